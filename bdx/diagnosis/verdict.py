"""From a recording's evidence to its verdict, in NumPy or in JAX.

Diagnosis runs this in NumPy, and an export traces the same code. So every array has a fixed shape,
and masks stand where rows would be dropped. A *moment* is one stretch of the finest view, with
the share of the recording's time around it.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from bdx.diagnosis import lines
from bdx.diagnosis.novelty import Detector, View
from bdx.diagnosis.views import Seen
from bdx.signal.stretches import Array, share_of

_SURE_ALIKE = 0.5  # the confidence that a label needs under a condition that was trained on
_UNSURE_WEIGHT = 2.5  # Under any other, it needs 0.6 at its class's centre, and 1 at the limit.

_FURTHER = 2.0  # Further than usual by this factor, a moment has left its class.
_CONTRAST = 2.0  # how much further than usual an odd moment lies from the rest of its recording
_LEAST_SPREAD = 0.15  # keeps very steady moments from making any other odd
_SURGE_DB = 10.0
_LOG_ODDS = 7.0  # against the usual label, that a run of windows must add up to
_SURE_REST = 0.7  # the probability that the usual label must have elsewhere
_SCATTERED_SHARE, _ADJACENT_SHARE = 0.09, 0.045  # of a recording, that odd moments must fill


class Evidence(NamedTuple):
    """What was measured on one recording."""

    seen: Mapping[str, Seen]  # by view
    samples: Array  # [], its length
    windows: Array  # [], their number
    probabilities: Array  # [label], the mean over its windows
    by_moment: Array  # [moment, label], the same for each moment; zeros where all is flat


class Assessment(NamedTuple):
    """What the evidence says. Each novelty is scaled so that 1 is its limit."""

    distance: Array  # [], the novelty of the typical moment
    lines: Array  # [], that of the fine spectrum
    doubt: Array  # [], that of a label which is not likely enough
    trend: Array  # [moment], each one's novelty
    alive: Array  # [moment]
    states: Array  # [moment], a label's index, or the number of labels where it is unfamiliar
    main: Array  # [], the state of most moments
    odd: Array  # [moment], whether it clearly differs from most of the recording
    mixed: Array  # []

    @property
    def novelty(self) -> Array:
        """The largest of the three. Above 1, the label is not to be trusted."""
        xp = self.trend.__array_namespace__()
        return xp.maximum(xp.maximum(self.distance, self.lines), self.doubt)


def moment_windows(windows: Array, moments: Array, *, rows: int) -> tuple[Array, Array]:
    """Return the first window of each of `moments`, and the one after its last, as `[rows]`."""
    xp = windows.__array_namespace__()
    numbers = xp.minimum(xp.arange(rows), moments - 1)
    middle = share_of(windows, 2 * numbers + 1, 2 * moments)
    first = xp.where(windows > moments, share_of(windows, numbers, moments), middle)
    return first, xp.maximum(share_of(windows, numbers + 1, moments), first + 1)


def evidence(
    seen: Mapping[str, Seen], samples: Array, windows: Array, total: Array, by_moment: Array
) -> Evidence:
    """Return the evidence, from the sums of the windows' probabilities: in all, and by moment."""
    xp = total.__array_namespace__()
    means = (sums / xp.maximum(sums.sum(-1, keepdims=True), 1e-6) for sums in (total, by_moment))
    return Evidence(seen, samples, windows, *means)


def assess(detector: Detector, evidence: Evidence, *, trained_labels: bool = True) -> Assessment:
    """Weigh the evidence. Without `trained_labels`, the labels are zero-shot candidates."""
    finest = detector.finest
    moments = evidence.seen[finest]
    xp, alive = moments.features.__array_namespace__(), moments.alive
    numbers = xp.minimum(xp.arange(len(alive)), moments.count - 1)
    rotated, novelties = {}, []
    for name, view in detector.views.items():
        seen = evidence.seen[name]
        rows = numbers * seen.count // moments.count
        rotated[name] = view.rotated(seen.features)[rows]
        # A recording shorter than a stretch varies that much more by chance.
        limit = view.limit * xp.maximum(1, np.float32(view.stretch) / evidence.samples)
        novelties.append(xp.where(seen.alive[rows, None], view.distances(rotated[name]) / limit, 0))
    by_view = xp.stack(novelties)  # [view, moment, class]
    trend, by_class = by_view.min(2).max(0), by_view.max(0)

    labels = evidence.by_moment.shape[1]
    states = xp.where(trend > 1, labels, xp.argmax(evidence.by_moment, axis=1))
    tallies = (states[:, None] == xp.arange(labels + 1)) & alive[:, None]
    main = xp.argmax(tallies.astype(np.float32).sum(0))
    usual = alive & (states == main)
    departs = states != main
    if trained_labels:
        # The network can miss a fault that fills only part of a window, or lies past the last.
        from_main = xp.where(xp.arange(labels) == main, by_class, 0).max(1)
        departs |= from_main > xp.minimum(1, _FURTHER * _median(from_main, usual))
    odd = departs & (_contrasts(detector.views[finest], rotated[finest], usual) > _CONTRAST)
    if labels > 1:
        odd |= _other_label(evidence, moments, main)

    by_lines = doubt = xp.zeros((), np.float32)
    if (masks := detector.masks) is not None:
        seen = evidence.seen["lines"]
        # Only a classifier can vouch for a new condition. To a model of one label it is a change.
        comparison = masks.compare(lines.spectrum_of(seen, int(masks.stretch)), strict=labels == 1)
        squared = xp.square(xp.maximum(comparison.excess.max(), 0))  # as the other distances are
        # In less than one stretch, every line is smeared over its neighbours.
        by_lines = xp.where(evidence.samples >= masks.stretch, squared, by_lines)
        if trained_labels:
            surges = masks.surges(seen, main)[numbers * seen.count // moments.count]
            odd |= (surges > _SURGE_DB) & (main < labels)
        if trained_labels and labels > 1:
            label = xp.argmax(evidence.probabilities)
            from_label = xp.where(xp.arange(labels) == label, by_class, 0).max(1)
            distance_db = xp.where(masks.classes == label, comparison.distances, np.inf).min()
            doubt = _doubt(evidence.probabilities.max(), _median(from_label, alive), distance_db)
    odd &= alive
    return Assessment(
        distance=_median(trend, alive),
        lines=by_lines,
        doubt=doubt,
        trend=trend,
        alive=alive,
        states=states,
        main=main,
        odd=odd,
        mixed=_enough(odd, alive),
    )


def _doubt(confidence: Array, novelty: Array, distance_db: Array) -> Array:
    """Return the doubt about a label. The further a recording lies, the surer that must be.

    Args:
        novelty: The recording's distance from that label's class, over the limit.
        distance_db: That of its spectrum from the nearest training recording with that label.
    """
    xp, unsure = confidence.__array_namespace__(), 1 - confidence
    elsewhere = xp.minimum(distance_db / lines.LIKE_DB, novelty + _UNSURE_WEIGHT * unsure)
    return xp.maximum(unsure / (1 - _SURE_ALIKE), elsewhere)


def _contrasts(view: View, rotated: Array, usual: Array) -> Array:
    """Return how far each moment lies from the usual ones, over how far those lie themselves."""
    xp = rotated.__array_namespace__()
    weights = usual.astype(np.float32)
    centre = (rotated * weights[:, None, None]).sum(0) / xp.maximum(weights.sum(), 1)
    distances = view.distance(rotated, centre)
    return distances / (_median(distances, usual) + _LEAST_SPREAD)


def _other_label(evidence: Evidence, moments: Seen, main: Array) -> Array:
    """Tell which moments lie in a run whose windows together clearly have another label."""
    xp, alive = moments.features.__array_namespace__(), moments.alive
    is_main = xp.arange(evidence.by_moment.shape[1]) == main
    chance = xp.where(is_main, evidence.by_moment, 0).max(1)
    against = xp.log(xp.maximum(1 - chance, 0) + 1e-4) - xp.log(chance + 1e-4)
    # Moments that share a window share its evidence.
    against = xp.where(alive, against, 0) * xp.minimum(evidence.windows / moments.count, 1)
    after = xp.cumsum(against)
    is_later = np.triu(np.ones((len(alive), len(alive)), bool))
    best_end = xp.where(is_later, after, -np.inf).max(1)
    best_start = xp.where(is_later.T, after - against, np.inf).min(1)
    return (
        (against > 0) & (best_end - best_start > _LOG_ODDS) & (_median(chance, alive) > _SURE_REST)
    )


def _enough(odd: Array, alive: Array) -> Array:
    """Tell whether the odd moments are more than a passing knock. Four in a row always are."""
    xp = odd.__array_namespace__()
    share = odd.astype(np.float32).sum() / xp.maximum(alive.astype(np.float32).sum(), 1)
    pairs = odd[:-1] & odd[1:]
    adjacent = pairs.any() & (share >= _ADJACENT_SHARE)
    return adjacent | (share >= _SCATTERED_SHARE) | (pairs[:-2] & pairs[2:]).any()


def _median(values: Array, kept: Array) -> Array:
    """Return the median of the `kept` values, or 0 if there are none."""
    xp = values.__array_namespace__()
    count = kept.astype(np.int32).sum()
    ordered = xp.sort(xp.where(kept, values, np.inf))
    middle = (ordered[xp.maximum(count - 1, 0) // 2] + ordered[count // 2]) / 2
    return xp.where(count > 0, middle, 0)
