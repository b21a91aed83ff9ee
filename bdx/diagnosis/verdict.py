"""From a recording's evidence to its verdict, in NumPy or in JAX.

Diagnosis runs this in NumPy, and an export traces the same code. So every array has a fixed shape.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from bdx.diagnosis import lines, moments
from bdx.diagnosis.lines import Comparison
from bdx.diagnosis.novelty import Detector
from bdx.diagnosis.views import Seen
from bdx.signal.stretches import Array, share_of

# The confidence that a label needs under a condition that was trained on. A tie of two falls short.
_SURE_ALIKE = 0.5001
_UNSURE_WEIGHT = 2.0  # Under any other, it needs 0.5 at its class's centre, and 1 at the limit.

_SURGE_DB = 10.0  # A line that rises this far in one stretch makes its moment odd.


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
    comparison: Comparison | None  # of the fine spectrum, if the model has masks

    @property
    def novelty(self) -> Array:
        """The largest of the three. Above 1, the label is not to be trusted."""
        xp = self.trend.__array_namespace__()
        return xp.maximum(xp.maximum(self.distance, self.lines), self.doubt)


def moment_windows(windows: Array, count: Array, *, rows: int) -> tuple[Array, Array]:
    """Return the first window of each of `count` moments, and the one after its last: `[rows]`.

    Example:
        >>> first, last = moment_windows(np.array(7), np.array(3), rows=3)
        >>> first.tolist(), last.tolist()
        ([0, 2, 4], [2, 4, 7])
    """
    xp = windows.__array_namespace__()
    numbers = xp.minimum(xp.arange(rows), count - 1)
    middle = share_of(windows, 2 * numbers + 1, 2 * count)
    first = xp.where(windows > count, share_of(windows, numbers, count), middle)
    return first, xp.maximum(share_of(windows, numbers + 1, count), first + 1)


def evidence(
    seen: Mapping[str, Seen], samples: Array, windows: Array, total: Array, by_moment: Array
) -> Evidence:
    """Return the evidence, from the sums of the windows' probabilities: in all, and by moment."""
    xp = total.__array_namespace__()

    def mean(sums: Array) -> Array:
        return sums / xp.maximum(sums.sum(-1, keepdims=True), 1e-6)

    return Evidence(seen, samples, windows, probabilities=mean(total), by_moment=mean(by_moment))


def assess(detector: Detector, evidence: Evidence, *, trained_labels: bool = True) -> Assessment:
    """Weigh the evidence. Without `trained_labels`, the labels are zero-shot candidates."""
    finest = evidence.seen[detector.finest]
    xp = finest.features.__array_namespace__()
    alive = finest.alive
    labels = len(evidence.probabilities)
    by_view = _novelties(detector, evidence)
    trend = by_view.min(2).max(0)  # from the nearest class, in the worst view
    by_class = by_view.max(0)

    states = xp.where(trend > 1, labels, xp.argmax(evidence.by_moment, axis=1))
    main = moments.commonest(states, alive, count=labels + 1)
    usual = alive & (states == main)
    departs = states != main
    if trained_labels:
        # The network can miss a fault that fills only part of a window, or lies past the last.
        departs |= moments.left_class(_column(by_class, main), usual)
    view = detector.views[detector.finest]
    odd = departs & moments.stand_out(view, view.rotated(finest.features), usual)
    if labels > 1:
        chances = _column(evidence.by_moment, main)
        odd |= moments.other_label(chances, finest, windows=evidence.windows)

    by_lines = doubt = xp.zeros((), np.float32)
    comparison = None
    if (masks := detector.masks) is not None:
        seen = evidence.seen["lines"]
        comparison = masks.compare(lines.spectrum_of(seen, int(masks.stretch)))
        # Only a classifier can vouch for a new condition. To a model of one label it is a change.
        excess = comparison.excess(strict=labels == 1)
        squared = xp.square(xp.maximum(excess.max(), 0))  # as the other distances are
        # In less than one stretch, every line is smeared over its neighbours.
        by_lines = xp.where(evidence.samples >= masks.stretch, squared, by_lines)
        if trained_labels:
            surges = masks.surges(seen, main)[_rows_by_moment(seen, finest)]
            odd |= (surges > _SURGE_DB) & (main < labels)
        if trained_labels and labels > 1:
            label = xp.argmax(evidence.probabilities)
            doubt = _doubt(
                confidence=evidence.probabilities.max(),
                novelty=moments.median(_column(by_class, label), alive),
                distance_db=xp.where(masks.classes == label, comparison.distances, np.inf).min(),
            )
    odd &= alive
    return Assessment(
        distance=moments.median(trend, alive),
        lines=by_lines,
        doubt=doubt,
        trend=trend,
        alive=alive,
        states=states,
        main=main,
        odd=odd,
        mixed=moments.make_mixed(odd, alive),
        comparison=comparison,
    )


def _novelties(detector: Detector, evidence: Evidence) -> Array:
    """Return `[view, moment, class]`: each distance over its limit, and 0 at a dropout."""
    xp = evidence.by_moment.__array_namespace__()
    finest = evidence.seen[detector.finest]
    by_view = []
    for name, view in detector.views.items():
        seen = evidence.seen[name]
        # A recording shorter than a stretch varies that much more by chance.
        limit = view.limit * xp.maximum(1, np.float32(view.stretch) / evidence.samples)
        distances = view.distances(view.rotated(seen.features))
        novelties = xp.where(seen.alive[:, None], distances / limit, 0)
        by_view.append(novelties[_rows_by_moment(seen, finest)])
    return xp.stack(by_view)


def _rows_by_moment(seen: Seen, finest: Seen) -> Array:
    """Return the stretch of a view in which each moment lies."""
    xp = finest.features.__array_namespace__()
    numbers = xp.minimum(xp.arange(len(finest.features)), finest.count - 1)
    return numbers * seen.count // finest.count


def _column(values: Array, index: Array) -> Array:
    """Return a column of `[moment, class]`, or zeros for an index past the last."""
    xp = values.__array_namespace__()
    return xp.where(xp.arange(values.shape[1]) == index, values, 0).max(1)


def _doubt(*, confidence: Array, novelty: Array, distance_db: Array) -> Array:
    """Return the doubt about a label. The further a recording lies, the surer that must be.

    Args:
        confidence: The label's probability.
        novelty: The recording's distance from that label's class, over the limit.
        distance_db: That of its spectrum from the nearest training recording with that label.
    """
    xp = confidence.__array_namespace__()
    unsure = 1 - confidence
    elsewhere = xp.minimum(distance_db / lines.LIKE_DB, novelty + _UNSURE_WEIGHT * unsure)
    return xp.maximum(unsureness(confidence), elsewhere)


def unsureness(confidence: Array) -> Array:
    """Return the doubt that a label's probability alone leaves. It is above 1 up to a half."""
    return (1 - confidence) / (1 - _SURE_ALIKE)
