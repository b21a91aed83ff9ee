"""Cross-validation: which windows each fold trains on, and which it is tested on."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bdx.core.errors import BdxError
from bdx.core.recording import Recording
from bdx.pipeline import splits
from bdx.pipeline.pieces import Pieces

_BLOCK_FOLDS = 3  # blocks of one recording are so alike that more folds tell little more
_SPEED_GAP = 1.05  # speeds that are closer than this ratio count as one condition
_VALIDATION_SHARE = 0.2


class Fold(NamedTuple):
    """Indices of windows. No training window shares a sample with a test window."""

    train: np.ndarray
    test: np.ndarray


class Folds(NamedTuple):
    """The folds, and what each holds out: a key of `splits.MEANINGS`."""

    split: str
    folds: list[Fold]


def draw(
    pieces: Pieces,
    places: np.ndarray,
    labels: np.ndarray,
    *,
    window: int,
    most: int,
    advised: int = _BLOCK_FOLDS,
) -> Folds:
    """Deal windows to at most `most` folds, by the strictest grouping that the data allows.

    Every fold trains on every label.

    Args:
        pieces: What the windows were cut from.
        places: `[window, 2]`, each window's piece and first sample.
        labels: `[window]`, class indices.
        window: Samples per window.
        most: The largest number of folds.
        advised: How many windows long a recording should be, as the error for a short class says.

    Example:
        >>> from bdx.datasets.simulate import simulate
        >>> from bdx.pipeline.windows import pool
        >>> runs = [simulate(fault, 2000, seed=n) for fault in ("ball", "inner") for n in (0, 1)]
        >>> data = pool(runs, window=100, windows_per_class=20, scaling="centred")
        >>> drawn = draw(data.pieces, data.part.places, data.part.labels, window=100, most=5)
        >>> drawn.split, [len(fold.test) for fold in drawn.folds]
        ('recordings', [12, 12])
    """
    split, fold_of_piece = deal_pieces(pieces, most=most)
    if fold_of_piece is None:
        fold_of_window = _blocks(
            pieces, places, labels, window=window, count=min(most, _BLOCK_FOLDS)
        )
    else:
        fold_of_window = fold_of_piece[places[:, 0]]
    folds = []
    untested = set(labels.tolist())
    for number in np.unique(fold_of_window):
        test = np.flatnonzero(fold_of_window == number)
        train = np.flatnonzero(~pieces.touching(places, places[test], window))
        if missing := set(labels.tolist()) - set(labels[train].tolist()):
            too_short = min(missing)
            continue
        folds.append(Fold(train, test))
        untested -= set(labels[test].tolist())
    if untested:
        piece = pieces.recordings[places[labels == too_short][0, 0]]
        raise too_short_error(piece, window=window, advised=advised)
    return Folds(split, folds)


def too_short_error(piece: Recording, *, window: int, advised: int) -> BdxError:
    """Return the error for the class of `piece`. `draw` explains the other arguments."""
    return BdxError(
        f"Class {piece.label!r}: it is too short to both train and test on windows of {window} "
        f"samples. Give one recording of at least {advised * window} samples, or {advised} of "
        f"{window} that do not overlap, or use a smaller window."
    )


def deal_pieces(
    pieces: Pieces, *, most: int, by_condition: bool = True
) -> tuple[str, np.ndarray | None]:
    """Deal whole pieces to folds, by the strictest grouping that gives each label two folds.

    Args:
        pieces: The training recordings.
        most: The largest number of folds.
        by_condition: Whether operating conditions may be held out.

    Returns:
        The key in `splits.MEANINGS`, and each piece's fold. That is None if only blocks of time
        can be held out.
    """
    return deal_recordings(pieces.recordings, pieces.groups, most=most, by_condition=by_condition)


def deal_recordings(
    recordings: Sequence[Recording], groups: np.ndarray, *, most: int, by_condition: bool = True
) -> tuple[str, np.ndarray | None]:
    """Do as `deal_pieces` does. Recordings with one number in `groups` stay together."""
    labels = [recording.label for recording in recordings]
    for split, names in _groupings(recordings):
        if split == "conditions" and not by_condition:
            continue
        fold_of_recording = deal_groups(labels, splits.joined(groups, names), most)
        if fold_of_recording is not None:
            return split, fold_of_recording
    return "blocks", None


def set_aside(
    pieces: Pieces, places: np.ndarray, labels: np.ndarray, folds: Sequence[Fold], *, window: int
) -> tuple[list[Fold], np.ndarray]:
    """Take validation windows from the first fold's training, for a method that chooses settings.

    They are the last fifth of each label's windows in time. `draw` explains the arguments.

    Returns:
        The folds, none of which tests on a sample of those windows, and the windows.
    """
    first = folds[0]
    train_labels = labels[first.train]
    lateness = share_of_time(pieces, places[first.train], train_labels)
    validation = first.train[lateness >= 1 - _VALIDATION_SHARE]
    for label in np.setdiff1d(labels, labels[validation]):
        validation = np.append(validation, first.train[train_labels == label][-1])

    spent = pieces.touching(places, places[validation], window)
    is_free = ~spent[first.train]
    # A label with hardly any windows keeps them for training. That harms only the choice.
    is_needed = ~np.isin(train_labels, train_labels[is_free])
    narrowed = [Fold(first.train[is_free | is_needed], first.test)]
    narrowed += [Fold(fold.train, fold.test[~spent[fold.test]]) for fold in folds[1:]]
    return [fold for fold in narrowed if len(fold.test)], np.sort(validation)


def conditions_of(recordings: Sequence[Recording]) -> list[Hashable] | None:
    """Return each one's operating condition: as stated, or else by its speed; None if unknown."""
    if all(recording.condition for recording in recordings):
        return [recording.condition for recording in recordings]
    if all(recording.rpm for recording in recordings):
        speeds = np.array([recording.rpm for recording in recordings], float)
        distinct = np.unique(speeds)
        after_gaps = distinct[1:][distinct[1:] > _SPEED_GAP * distinct[:-1]]
        return list(np.searchsorted(after_gaps, speeds, side="right"))
    return None


def _groupings(recordings: Sequence[Recording]) -> Iterator[tuple[str, Sequence[Hashable]]]:
    """Yield the ways to group recordings, the strictest first."""
    if all(recording.unit for recording in recordings):
        yield "units", [recording.unit for recording in recordings]
    if conditions := conditions_of(recordings):
        yield "conditions", conditions
    yield "recordings", range(len(recordings))


def deal_groups(labels: Sequence[Hashable], groups: np.ndarray, most: int) -> np.ndarray | None:
    """Give each group to the fold that has least of its labels. None if a label fills one fold.

    Groups go in their given order. So the first recordings of all labels, which were often made
    under the same condition, are held out together.
    """
    labels_in, groups_with = splits.labels_by_group(labels, groups.tolist())
    fold_count = min(most, max(groups_with.values()))
    dealt = [Counter[Hashable]() for _ in range(fold_count)]  # each fold's groups, by label

    def share_in(fold: Counter[Hashable], held: set[Hashable]) -> float:
        return sum(fold[label] / groups_with[label] for label in held)

    fold_of_group = {}
    for group, held in labels_in.items():
        emptiest = int(np.argmin([share_in(fold, held) for fold in dealt]))
        fold_of_group[group] = emptiest
        dealt[emptiest].update(held)
    for label in groups_with:
        if sum(fold[label] > 0 for fold in dealt) < 2:
            return None
    return np.array([fold_of_group[group] for group in groups.tolist()])


def _blocks(
    pieces: Pieces, places: np.ndarray, labels: np.ndarray, *, window: int, count: int
) -> np.ndarray:
    """Cut each timeline into `count` blocks. One that is too short goes whole to the next fold."""
    fold_of_window = (share_of_time(pieces, places, labels) * count).astype(int)
    positions = pieces.positions(places)
    short_ones = Counter[int]()  # dealt so far, by label
    for rows in series(pieces, places, labels):
        label = int(labels[rows[0]])
        if np.ptp(positions[rows]) < (count - 1) * window:
            fold_of_window[rows] = short_ones[label] % count
            short_ones[label] += 1
    return fold_of_window


def share_of_time(pieces: Pieces, places: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return how far each window lies along its label's windows on its timeline, from 0 to 1."""
    positions = pieces.positions(places)
    shares = np.zeros(len(places))
    for rows in series(pieces, places, labels):
        in_time_order = rows[np.argsort(positions[rows])]
        shares[in_time_order] = (np.arange(len(rows)) + 0.5) / len(rows)
    return shares


def series(pieces: Pieces, places: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    """Return the indices of the windows of each label on each timeline."""
    keys = pieces.timelines[places[:, 0]] * (labels.max() + 1) + labels
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
