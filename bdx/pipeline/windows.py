"""From labelled recordings to standardised windows in three parts."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bdx.core.errors import BdxError
from bdx.core.recording import Recording
from bdx.pipeline import splits
from bdx.pipeline.pieces import Pieces, vetted, whole
from bdx.pipeline.preprocessing import Preprocessing, fit_preprocessing, speed_of

MAX_VALUES = 2**28  # 1 GiB of windows
PROTOCOLS = ("grouped", "blocked", "paper")


class Part(NamedTuple):
    """The windows of training, validation or test, sorted by class."""

    windows: np.ndarray  # [window, time, channel], float32, standardised
    labels: np.ndarray  # [window], int32
    speeds: np.ndarray  # [window], the shaft's turns per sample, or NaN
    places: np.ndarray  # [window, 2]: the piece and the first sample
    without_overlap: int

    def sample(self, count: int) -> "Part":
        """Return at most `count` windows, spread evenly over the classes and over time."""
        total = len(self.labels)
        count = min(count, total)
        kept = ((np.arange(count) + 0.5) * total / count).astype(int)
        return self.take(kept)

    def take(self, rows: np.ndarray) -> "Part":
        """Return the windows with these indices."""
        arrays = self.windows[rows], self.labels[rows], self.speeds[rows], self.places[rows]
        return Part(*arrays, without_overlap=min(self.without_overlap, len(rows)))


@dataclass(frozen=True)
class Dataset:
    """What a method trains, chooses and finally tests on."""

    classes: tuple[str, ...]
    preprocessing: Preprocessing
    split: str  # a key of `splits.MEANINGS`
    pieces: Pieces
    train: Part
    validation: Part
    test: Part
    everything: Part | None = None  # under `grouped`: from all recordings, for the saved model

    def fingerprint(self) -> str:
        """Return a hash that differs for other data, wherever its files lie."""
        whole = hashlib.sha256(repr((self.classes, self.preprocessing)).encode())
        for part in (self.train, self.validation, self.test):
            whole.update(part.windows.data)
            whole.update(part.labels.data)
        return whole.hexdigest()


@dataclass(frozen=True)
class Pool:
    """Windows of all recordings, to cross-validate a model on, and then to fit it on."""

    classes: tuple[str, ...]
    preprocessing: Preprocessing
    pieces: Pieces
    part: Part


def build(
    recordings: Sequence[Recording],
    *,
    protocol: str,
    window: int,
    windows_per_class: int,
    scaling: str = "dataset",
    vet: bool = False,
    seed: int = 0,
    shares: Sequence[float] = splits.SHARES,
) -> Dataset:
    """Split by one of `PROTOCOLS`, and standardise by the training part alone.

    With `vet`, idle stretches are left out, and shared samples stay within one part.
    """
    classes = _classes(recordings)
    _require_room(recordings, len(classes) * windows_per_class * window)
    pieces = vetted(recordings, window) if vet else whole(recordings, window)
    rng, count = np.random.default_rng(seed), windows_per_class
    split, tested = "shuffled" if protocol == "paper" else "blocks", set[int]()
    if protocol == "grouped":
        labels, units = zip(*((r.label, r.unit) for r in pieces.recordings), strict=True)
        split, tested = splits.held_out(labels, units, pieces.groups, rng)

    def place(lengths: dict[int, int]) -> list[splits.Part]:
        if split == "shuffled":
            return splits.shuffled(lengths, window, count, rng, shares)
        if not tested:
            return splits.blocked(lengths, window, count, shares, pieces)
        kept, held = ({i: n for i, n in lengths.items() if (i in tested) == t} for t in (0, 1))
        inner = [share / sum(shares[:2]) for share in shares[:2]]
        test = splits.spread(held, window, round(shares[2] * count))
        return [*splits.blocked(kept, window, round(sum(shares[:2]) * count), inner, pieces), test]

    by_class = []
    for label in classes:
        try:
            by_class.append(place(pieces.lengths(label)))
        except BdxError as error:
            raise BdxError(f"Class {label!r}: {error}") from None
    by_part = [list(placed) for placed in zip(*by_class, strict=True)]
    if split != "shuffled" and len(set(pieces.timelines)) < len(pieces.recordings):
        by_part = _without_shared_samples(pieces, by_part, classes, window)
    if protocol == "grouped":
        by_part.append(_spread(pieces, classes, window, round(shares[0] * count)))
    parts = [_cut(pieces.recordings, placed, window) for placed in by_part]
    steps = fit_preprocessing(pieces.recordings, pieces.band, parts[0].windows, scaling)
    for part in parts:
        steps.standardize(part.windows)
    return Dataset(classes, steps, split, pieces, *parts)


def pool(
    recordings: Sequence[Recording], *, window: int, windows_per_class: int, scaling: str
) -> Pool:
    """Spread as many windows over the vetted recordings as `build` would give to training."""
    classes = _classes(recordings)
    _require_room(recordings, len(classes) * windows_per_class * window)
    pieces = vetted(recordings, window)
    placed = _spread(pieces, classes, window, round(splits.SHARES[0] * windows_per_class))
    part = _cut(pieces.recordings, placed, window)
    steps = fit_preprocessing(pieces.recordings, pieces.band, part.windows, scaling)
    steps.standardize(part.windows)
    return Pool(classes, steps, pieces, part)


def cover(recordings: Sequence[Recording], steps: Preprocessing, count: int) -> np.ndarray:
    """Return about `count` standardised windows, spread over recordings that are in no part."""
    recordings = [steps.prepare(recording) for recording in recordings]
    lengths = {i: len(recording.signal) for i, recording in enumerate(recordings)}
    part = _cut(recordings, [splits.spread(lengths, steps.window, count)], steps.window)
    return steps.standardize(part.windows)


def _classes(recordings: Sequence[Recording]) -> tuple[str, ...]:
    for recording in recordings:
        if not isinstance(recording.label, str):
            raise BdxError(
                f"{recording.source}: it has no label. Give each recording one, as text."
            )
    classes = tuple(sorted({str(recording.label) for recording in recordings}))
    if len(classes) < 2:
        raise BdxError(
            f"This method needs at least two classes, and the data has {list(classes)}. Add "
            "recordings with another label, or use `bdx train` with the method auto."
        )
    return classes


def _require_room(recordings: Sequence[Recording], samples: int) -> None:
    if samples * len(recordings[0].channels) > MAX_VALUES:
        raise BdxError(
            "The windows would take more than 1 GiB. Lower --config.data.windows_per_class, or "
            "keep fewer channels."
        )


def _spread(pieces: Pieces, classes: Sequence[str], window: int, count: int) -> list[splits.Part]:
    return [splits.spread(pieces.lengths(label), window, count) for label in classes]


def _without_shared_samples(
    pieces: Pieces, by_part: list[list[splits.Part]], classes: Sequence[str], window: int
) -> list[list[splits.Part]]:
    """Drop the windows that touch a later part, as those of two classes on one timeline can."""
    later = np.empty((0, 2), int)
    cleared: list[list[splits.Part]] = []
    for placed in reversed(by_part):
        kept = []
        for label, part in zip(classes, placed, strict=True):
            places = part.places[~pieces.touching(part.places, later, window)]
            if not len(places):
                raise BdxError(
                    f"Class {label!r}: its recordings share so many samples with others that no "
                    "test could be held out. Give recordings that do not overlap."
                )
            kept.append(splits.Part(places, pieces.separate_windows(places, window)))
        later = np.concatenate([later, *(part.places for part in kept)])
        cleared.insert(0, kept)
    return cleared


def _cut(recordings: Sequence[Recording], by_class: Sequence[splits.Part], window: int) -> Part:
    places = np.concatenate([part.places for part in by_class])
    windows = np.stack([recordings[i].signal[start : start + window] for i, start in places])
    counts = [len(part.places) for part in by_class]
    labels = np.repeat(np.arange(len(by_class), dtype=np.int32), counts)
    speeds = np.array(list(map(speed_of, recordings)), np.float32)[places[:, 0]]
    separate = sum(part.without_overlap for part in by_class)
    return Part(np.ascontiguousarray(windows), labels, speeds, places, separate)
