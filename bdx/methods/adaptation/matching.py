"""Naming the recordings of a new condition after the labelled classes, in NumPy.

1. Spectra are whitened by their spread within the labelled classes. That spread holds what the
   speed and the load do, so distances then feel those least.
2. New recordings that sound alike form one group, which counts once however large it is. So the
   mix of classes plays no part.
3. The groups of one condition get their classes together, with one shift that they all share.
4. A group is left without a class if another class fits it nearly as well, if it lies much further
   from its class than the other groups do from theirs, or if another group has as good a claim.
   So is one whose class even the labelled spectra do not tell from the others.
"""

from typing import NamedTuple

import numpy as np
from scipy.cluster import hierarchy
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist, pdist
from scipy.special import gammaln

from bdx.methods.adaptation.whitening import Whitening, means_of, span_of

UNMATCHED = -1

_ALIKE = 0.45  # of the way to the nearest other class, within which two recordings are one group
_SHIFT_ROUNDS = 5
_LEAST_LEAD = 1.15  # how much further the next class must lie
_OUTLIER = 2.0  # how much further than the other groups one may lie from its class
_CLAIM_POWER = 6  # A group's claim to a class is its size over this power of its distance.
_LEAST_CLAIM = 4.5  # over that of any rival
_UNSTEADY = 5.0  # how much more than is usual a recording's spectrum may vary
# About how often a match is right if every class has a group of its own, and otherwise.
_TRUST_IF_COMPLETE = 0.99
_TRUST = 0.9
_TINY = 1e-9


class Group(NamedTuple):
    """New recordings that sound alike."""

    recordings: np.ndarray  # their numbers, with the most typical first
    condition: int
    label: int  # or `UNMATCHED`
    is_complete: bool  # whether every class has a group of its own at this condition
    misfit: float  # its distance from its class, over what is usual among the other groups
    holds_most: bool  # whether it has over two thirds of its condition's windows

    @property
    def trust(self) -> float:
        """The probability that the label is right."""
        return _TRUST_IF_COMPLETE if self.is_complete else _TRUST


class _Guess(NamedTuple):
    """A class for each group."""

    classes: np.ndarray
    is_clear: np.ndarray  # [group], whether no other class that is open to it fits nearly as well
    one_each: bool
    log_probability: float  # up to a constant


class _Naming(NamedTuple):
    """What the groups of one condition are called. `Group` explains the fields."""

    classes: np.ndarray  # [group], or `UNMATCHED`
    misfits: np.ndarray  # [group]
    is_complete: bool


def match(
    whitening: Whitening,
    spectra: np.ndarray,
    recordings: np.ndarray,
    *,
    conditions: np.ndarray,
    healthy: int | None = None,
) -> list[Group]:
    """Sort new recordings into groups, and give each group one of the classes or none.

    Args:
        whitening: That of the labelled windows.
        spectra: `[window, band]`, of the new recordings.
        recordings: `[window]`, the number of each one's recording, from 0 and without a gap.
        conditions: `[recording]`. Recordings with one number share an operating condition.
        healthy: The class of a machine without a fault, if there is one. A group that holds most of
            its condition's windows is then never taken for a fault.

    Returns:
        The groups. A recording whose sound changes is in none.

    Example:
        >>> from bdx.methods.adaptation.whitening import fit
        >>> rng = np.random.default_rng(0)
        >>> labels = np.repeat([0, 1, 2], 20)
        >>> whitening = fit(rng.normal(20 * np.eye(3, 8)[labels]), labels, recordings=labels)
        >>> recordings = np.repeat([0, 1, 2, 3], 10)
        >>> shifted = rng.normal(20 * np.eye(3, 8)[np.repeat([0, 0, 0, 2], 10)] + 3)
        >>> groups = match(whitening, shifted, recordings, conditions=np.zeros(4, int))
        >>> sorted((group.label, len(group.recordings)) for group in groups)
        [(0, 3), (2, 1)]
    """
    points = whitening.applied(spectra)
    means = means_of(points, recordings)
    windows = np.bincount(recordings)
    spreads = means_of(np.square(points - means[recordings]).sum(1), recordings)
    is_steady = spreads <= _UNSTEADY * max(np.median(spreads), whitening.noise)

    groups = []
    for condition in np.unique(conditions[is_steady]).tolist():
        members = np.flatnonzero(is_steady & (conditions == condition))
        numbers = _alike(whitening, means[members])
        centres = means_of(means[members], numbers)
        sizes = np.bincount(numbers, weights=windows[members])
        naming = _named(whitening, centres, sizes, healthy=healthy)
        holds_most = _holds_most(sizes)
        for number, label in enumerate(naming.classes.tolist()):
            alike = members[numbers == number]
            off_centre = np.linalg.norm(means[alike] - centres[number], axis=1)
            group = Group(
                recordings=alike[off_centre.argsort()],
                condition=condition,
                label=label,
                is_complete=naming.is_complete,
                misfit=float(naming.misfits[number]),
                holds_most=bool(holds_most[number]),
            )
            groups.append(group)
    return groups


def _alike(whitening: Whitening, means: np.ndarray) -> np.ndarray:
    """Return a group's number for each of the recordings `[recording, axis]`."""
    if len(means) == 1:
        return np.zeros(1, int)
    nearest = cdist(means, whitening.centres).argmin(1)
    reaches = _ALIKE * whitening.gaps[nearest] + _TINY
    first, second = np.triu_indices(len(means), 1)
    reach = np.minimum(reaches[first], reaches[second])
    # Along the few directions between the classes, chance hardly moves a recording. An unknown
    # fault may show only in the others, where each of the two brings its own noise.
    by_class = pdist(means @ span_of(whitening.centres)) / reach
    overall = pdist(means) / np.sqrt(reach**2 + 4 * whitening.noise)
    tree = hierarchy.linkage(np.maximum(by_class, overall), method="average")
    return hierarchy.fcluster(tree, 1, criterion="distance") - 1


def _named(
    whitening: Whitening, means: np.ndarray, sizes: np.ndarray, *, healthy: int | None
) -> _Naming:
    """Give each of a condition's groups `[group, axis]` a class or none."""
    between = span_of(whitening.centres)
    points, centres = means @ between, whitening.centres @ between
    guesses = [_guess(points, centres, one_each=one_each) for one_each in (False, True)]
    guess = max(guesses, key=lambda guess: guess.log_probability)
    classes = guess.classes
    is_complete = guess.one_each and len(means) >= max(3, len(centres))

    residuals = means - whitening.centres[classes]
    distances = np.linalg.norm(residuals - _shift(residuals), axis=1) + _TINY
    claims = np.log(sizes) - _CLAIM_POWER * np.log(distances)
    named = np.full(len(means), UNMATCHED)
    misfits = np.ones(len(means))
    holds_most = _holds_most(sizes)
    for group in np.flatnonzero(guess.is_clear & _nameable(whitening, healthy)[classes]):
        others = np.arange(len(means)) != group
        if others.any():
            misfits[group] = distances[group] / np.median(distances[others])
        if misfits[group] > _OUTLIER:
            continue
        rivals = claims[others & (classes == classes[group])]
        if (claims[group] - rivals < np.log(_LEAST_CLAIM)).any():
            continue
        # A plant runs healthy most of the time, and a false alarm on all of that costs most.
        if holds_most[group] and healthy not in (None, classes[group]):
            continue
        named[group] = classes[group]
    return _Naming(named, misfits, is_complete)


def _holds_most(sizes: np.ndarray) -> np.ndarray:
    """Tell for each group whether it has over twice the windows of all the others."""
    return sizes > 2 * (sizes.sum() - sizes)


def _nameable(whitening: Whitening, healthy: int | None) -> np.ndarray:
    """Tell for each class whether it is safe from confusion with another, in either direction."""
    is_distinct = whitening.twins == np.arange(len(whitening.twins))
    is_nameable = is_distinct.copy()
    is_nameable[whitening.twins[~is_distinct]] = False
    if healthy is not None:  # One faint fault must not keep a whole plant unfamiliar.
        is_nameable[healthy] = is_distinct[healthy]
    return is_nameable


def _guess(points: np.ndarray, centres: np.ndarray, *, one_each: bool) -> _Guess:
    """Fit the classes and the shift in turn.

    Args:
        points: `[group, axis]`.
        centres: `[class, axis]`.
        one_each: Whether the groups have different classes, as far as those go round. Otherwise the
            classes come in any proportions. Only many groups that look different make the first
            much the likelier, so it does not deal faults out to a few kinds of healthy recording.
    """
    groups, count = len(points), len(centres)
    shift = np.zeros(points.shape[1])
    if one_each:
        shift = _shift(points - centres.mean(0)) * min(1, groups / count)
    for _ in range(_SHIFT_ROUNDS):
        squares = cdist(points - shift, centres, "sqeuclidean")
        classes = squares.argmin(1)
        if one_each:
            rows, columns = linear_sum_assignment(squares)
            classes[rows] = columns
        shift = _shift(points - centres[classes])

    own = squares[np.arange(groups), classes]
    is_open = np.arange(count) != classes[:, None]
    if one_each:
        is_open[:, classes] = False
        dealt = min(groups, count)
        prior = gammaln(count - dealt + 1) - gammaln(count + 1) - (groups - dealt) * np.log(count)
    else:  # All proportions are equally likely.
        tallies = np.bincount(classes, minlength=count)
        prior = gammaln(count) - gammaln(groups + count) + gammaln(tallies + 1).sum()
    # A group must not vouch for its class by its own part in the shift.
    residuals = points - centres[classes]
    apart = cdist(points - (residuals.sum(0) - residuals) / groups, centres)
    nearest_open = np.where(is_open, apart, np.inf).min(1)
    is_clear = nearest_open >= _LEAST_LEAD * apart[np.arange(groups), classes]
    # That of Gaussian residuals, at the variance that suits them best.
    likelihood = -points.size / 2 * np.log(own.sum() + shift @ shift + _TINY)
    return _Guess(classes, is_clear, one_each, float(prior + likelihood))


def _shift(residuals: np.ndarray) -> np.ndarray:
    """Return the part that all of `[group, axis]` share, if it is as large as each one's own."""
    return residuals.sum(0) / (len(residuals) + 1)
