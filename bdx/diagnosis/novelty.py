"""How far a recording lies from everything that a model was trained on.

Stretches of signal are seen by their timbre and by their rhythm. In each view, the distance to a
class is Mahalanobis's, under the spread within the classes. `lines` adds a view of the whole
recording's fine spectrum. None needs a network, so they serve every method, and a model of healthy
recordings alone.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bdx.core.recording import Recording
from bdx.diagnosis import lines, views
from bdx.diagnosis.lines import Masks
from bdx.diagnosis.views import Seen
from bdx.signal.stretches import Array

_FLOORS = {"timbre": 0.1, "brief": 0.1, "rhythm": 0.05}  # the variance that any feature is allowed
_FOLDS = 4
# A limit is at least these multiples of what held-out parts score.
_TIME_MARGIN = 3.0  # the upper quartile of held-out halves
_TAIL_MARGIN = 1.3  # their 98th percentile
_RECORDING_MARGIN = 1.6  # the upper quartile of held-out recordings
_LOWEST_LIMIT = 1.0
_ONE_FILE = 1.25  # the most by which any one recording may raise a limit
_OUTLIER = 4.0  # A stretch that lies this much further out than is usual in its file is not learnt.


class View(NamedTuple):
    """The classes' centres, and the axes of the spread around them, for each channel."""

    stretch: np.ndarray  # [], samples
    centres: np.ndarray  # [class, channel, axis]
    axes: np.ndarray  # [channel, feature, axis]
    variances: np.ndarray  # [channel, axis]
    limit: np.ndarray  # [], the distance that makes a novelty of 1
    # In an adapted model, where some classes lie at the new conditions.
    new_centres: np.ndarray | None = None  # [group, channel, axis]
    new_classes: np.ndarray | None = None  # [group]

    def rotated(self, features: Array) -> Array:
        """Map `[row, channel, feature]` to `[row, channel, axis]`."""
        return (features.swapaxes(0, 1) @ self.axes).swapaxes(0, 1)

    def distance(self, rotated: Array, centre: Array) -> Array:
        """Return how far each row lies from `centre [channel, axis]`, in its worst channel."""
        return ((rotated - centre) ** 2 / self.variances).mean(2).max(1)

    def distances(self, rotated: Array) -> Array:
        """Return each rotated row's distance from each class, `[row, class]`."""
        xp = rotated.__array_namespace__()
        by_class = [self.distance(rotated, centre)[:, None] for centre in self.centres]
        if self.new_centres is not None and self.new_classes is not None:
            for label, centre in zip(self.new_classes.tolist(), self.new_centres, strict=True):
                distance = self.distance(rotated, centre)[:, None]
                by_class[label] = xp.minimum(by_class[label], distance)
        return xp.concat(by_class, axis=1)

    def stored(self) -> dict[str, np.ndarray]:
        """Return the arrays that it has, by name."""
        return {name: array for name, array in self._asdict().items() if array is not None}


class Detector(NamedTuple):
    """What a model keeps of its training. Format 1 has no `masks`, and no view `brief`."""

    views: Mapping[str, View]
    masks: Masks | None = None

    @property
    def stretches(self) -> dict[str, int]:
        """The samples in a stretch of each view."""
        sizes = {name: int(view.stretch) for name, view in self.views.items()}
        if self.masks is not None:
            sizes["lines"] = int(self.masks.stretch)
        return sizes

    @property
    def finest(self) -> str:
        """The view with the most stretches. Those are a recording's moments."""
        return "brief" if "brief" in self.views else "timbre"

    def look(self, signal: np.ndarray) -> dict[str, Seen]:
        """Describe `[time, channel]` in every view. Views that would be equal share the work."""
        by_recipe: dict[object, Seen] = {}
        seen = {}
        for name, full in self.stretches.items():
            kind = views.KINDS[name]
            recipe = kind.describe, kind.most, kind.overlap, full
            if recipe not in by_recipe:
                by_recipe[recipe] = views.look(name, signal, full)
            seen[name] = by_recipe[recipe]
        return seen


def fit(recordings: Sequence[Recording], groups: np.ndarray | None = None) -> Detector:
    """Learn aligned recordings. Classes are in the order of their sorted labels.

    Args:
        groups: `[recording]`. Those with one number are not independent, as one file's pieces.

    Example:
        >>> from bdx.datasets.simulate import simulate
        >>> detector = fit([simulate("healthy", 20_000, seed=seed) for seed in range(2)])
        >>> detector.stretches
        {'timbre': 2048, 'brief': 1024, 'rhythm': 4096, 'lines': 2048}
    """
    if groups is None:
        groups = np.arange(len(recordings))
    classes = np.unique([str(recording.label) for recording in recordings], return_inverse=True)[1]
    fitted = {name: _fit_view(name, recordings, classes, groups) for name in _FLOORS}
    return Detector(fitted, lines.fit(recordings, classes, groups))


def extended(
    detector: Detector, groups: Sequence[Sequence[Recording]], classes: Sequence[int]
) -> Detector:
    """Return a detector that also knows groups of like recordings, each as one of its `classes`.

    The spread and the limits stay. Fitted anew, they would widen to span all the conditions.
    """
    moved = {}
    for name, view in detector.views.items():
        centres = []
        for group in groups:
            seen = [views.look(name, recording.signal, int(view.stretch)) for recording in group]
            features = np.concatenate([_typical(one, _FLOORS[name]) for one in seen])
            centres.append(view.rotated(features).mean(0))
        moved[name] = view._replace(
            new_centres=np.array(centres, np.float32), new_classes=np.array(classes)
        )
    assert detector.masks is not None
    return Detector(moved, lines.extended(detector.masks, groups, classes))


def _fit_view(
    name: str, recordings: Sequence[Recording], classes: np.ndarray, groups: np.ndarray
) -> View:
    """Set the limit so as to leave room for what held-out times and recordings score."""
    stretch = views.stretch_for(name, recordings)
    described = []
    for recording in recordings:
        seen = views.look(name, recording.signal, stretch)
        described.append(_typical(seen, _FLOORS[name]))
    features = np.concatenate(described)
    source = np.repeat(np.arange(len(recordings)), list(map(len, described)))
    labels = classes[source]

    def centred(rows: np.ndarray) -> View:
        known, indices = np.unique(labels[rows], return_inverse=True)
        centres = np.array([features[rows & (labels == label)].mean(0) for label in known])
        apart = (features[rows] - centres[indices]).swapaxes(0, 1)
        variances, axes = np.linalg.eigh(apart.swapaxes(1, 2) @ apart / rows.sum())
        rotated = np.einsum("kcf,cfa->kca", centres, axes)
        return View(
            stretch=np.array(stretch),
            centres=rotated.astype(np.float32),
            axes=axes.astype(np.float32),
            variances=(variances.clip(0) + _FLOORS[name]).astype(np.float32),
            limit=np.array(1.0),
        )

    def held_out(folds: np.ndarray) -> _Scores:
        """Return each recording's typical distance in each fold, from a view of the other folds."""
        scores, owners = [], []
        for fold in np.unique(folds):
            kept = folds != fold
            tested = ~kept & np.isin(labels, labels[kept])
            if tested.any():
                view = centred(kept)
                found = view.distances(view.rotated(features[tested])).min(1)
                indices, firsts = np.unique(source[tested], return_index=True)
                scores += [np.median(part) for part in np.split(found, firsts[1:])]
                owners += indices.tolist()
        return _Scores(np.array(scores), np.array(owners, int))

    halves = np.concatenate([2 * np.arange(len(rows)) // len(rows) for rows in described])
    turns = np.zeros(len(recordings), int)
    for label in np.unique(classes):
        turns[classes == label] = np.unique(groups[classes == label], return_inverse=True)[1]
    by_time = held_out(halves)
    by_recording = held_out(turns[source] % _FOLDS)
    if not len(by_time.values):  # Each recording is one stretch, so others stand in for its times.
        by_time = by_recording
    limit = max(
        _LOWEST_LIMIT,
        _TIME_MARGIN * by_time.percentile(75),
        _TAIL_MARGIN * by_time.percentile(98),
        _RECORDING_MARGIN * by_recording.percentile(75),
    )
    return centred(np.ones(len(labels), bool))._replace(limit=np.array(limit, np.float32))


class _Scores(NamedTuple):
    values: np.ndarray
    recordings: np.ndarray  # whose each value is

    def percentile(self, share: float) -> float:
        """Return a percentile, but little more than it is without the worst recording."""
        if not len(self.values):
            return 0.0
        found = float(np.percentile(self.values, share))
        rest = self.values[self.recordings != self.recordings[self.values.argmax()]]
        if len(rest):
            return min(found, _ONE_FILE * float(np.percentile(rest, share)))
        return found


def _typical(seen: Seen, floor: float) -> np.ndarray:
    """Return a recording's features without the stretches that are unlike the rest of it."""
    features = seen.features[seen.alive].astype(float)
    apart = np.square(features - np.median(features, axis=0)).mean(2).max(1)
    return features[apart <= _OUTLIER * (np.median(apart) + floor)]
