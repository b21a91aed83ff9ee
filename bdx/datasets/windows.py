"""From labelled recordings to standardised windows in three parts."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bdx.datasets import splits
from bdx.datasets.align import align
from bdx.datasets.preprocessing import Preprocessing, fit_preprocessing, require_window, speed_of
from bdx.errors import BdxError
from bdx.recording import Recording

MAX_VALUES = 2**28  # 1 GiB of windows
PROTOCOLS = ("grouped", "blocked", "paper")


class Part(NamedTuple):
    """The windows of training, validation or test, sorted by class."""

    windows: np.ndarray  # [window, time, channel], float32, standardised
    labels: np.ndarray  # [window], int32
    speeds: np.ndarray  # [window], the shaft's turns per sample, or NaN
    without_overlap: int

    def sample(self, count: int) -> "Part":
        """Return at most `count` windows, spread evenly over the classes and over time."""
        total = len(self.labels)
        count = min(count, total)
        kept = ((np.arange(count) + 0.5) * total / count).astype(int)
        return Part(self.windows[kept], self.labels[kept], self.speeds[kept], self.without_overlap)


@dataclass(frozen=True)
class Dataset:
    """What a method trains, chooses and finally tests on."""

    classes: tuple[str, ...]
    preprocessing: Preprocessing
    split: str  # a key of `splits.MEANINGS`
    recordings: Sequence[Recording]  # aligned
    digests: tuple[str, ...]  # of the recordings as they were given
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


def build(
    recordings: Sequence[Recording],
    *,
    protocol: str,
    window: int,
    windows_per_class: int,
    scaling: str = "dataset",
    seed: int = 0,
    shares: Sequence[float] = splits.SHARES,
) -> Dataset:
    """Split by one of `PROTOCOLS`, and standardise by the training part alone."""
    classes = _classes(recordings)
    if len(classes) * windows_per_class * window * len(recordings[0].channels) > MAX_VALUES:
        raise BdxError(
            "The windows would take more than 1 GiB. Lower --config.data.windows_per_class, or "
            "keep fewer channels."
        )
    given, (recordings, band) = recordings, usable(recordings, window)
    rng, count = np.random.default_rng(seed), windows_per_class
    split, tested = "shuffled" if protocol == "paper" else "blocks", set[int]()
    if protocol == "grouped":
        labels, units = zip(*((r.label, r.unit) for r in recordings), strict=True)
        split, tested = splits.held_out(labels, units, rng)

    def place(lengths: dict[int, int]) -> list[splits.Part]:
        if split == "shuffled":
            return splits.shuffled(lengths, window, count, rng, shares)
        if not tested:
            return splits.blocked(lengths, window, count, shares)
        kept, held = ({i: n for i, n in lengths.items() if (i in tested) == t} for t in (0, 1))
        inner = [share / sum(shares[:2]) for share in shares[:2]]
        test = splits.spread(held, window, round(shares[2] * count))
        return [*splits.blocked(kept, window, round(sum(shares[:2]) * count), inner), test]

    by_class = []
    for label in classes:
        lengths = {i: len(r.signal) for i, r in enumerate(recordings) if r.label == label}
        try:
            by_class.append(place(lengths))
        except BdxError as error:
            raise BdxError(f"Class {label!r}: {error}") from None
        if protocol == "grouped":
            by_class[-1].append(splits.spread(lengths, window, round(shares[0] * count)))
    parts = [_cut(recordings, pieces, window) for pieces in zip(*by_class, strict=True)]
    steps = fit_preprocessing(recordings, band, parts[0].windows, scaling)
    for part in parts:
        steps.standardize(part.windows)
    return Dataset(classes, steps, split, recordings, tuple(map(digest, given)), *parts)


def usable(recordings: Sequence[Recording], window: int) -> tuple[list[Recording], float]:
    """Return what `align` does, once every recording is known to be of use for training."""
    recordings, band = align(recordings)
    _refuse_copies(recordings)
    for recording in recordings:
        require_window(recording, window)
    return recordings, band


def cover(recordings: Sequence[Recording], steps: Preprocessing, count: int) -> np.ndarray:
    """Return about `count` standardised windows, spread over recordings that are in no part."""
    recordings = [steps.prepare(recording) for recording in recordings]
    lengths = {i: len(recording.signal) for i, recording in enumerate(recordings)}
    part = _cut(recordings, [splits.spread(lengths, steps.window, count)], steps.window)
    return steps.standardize(part.windows)


def digest(recording: Recording) -> str:
    """Return a short hash of the signal."""
    return hashlib.sha256(np.ascontiguousarray(recording.signal).data).hexdigest()[:16]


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


def _refuse_copies(recordings: Sequence[Recording]) -> None:
    """A copy could land in another part than its original, or carry another label."""
    seen: dict[str, Recording] = {}
    for recording in recordings:
        if (own := digest(recording)) in seen:
            raise BdxError(
                f"{recording.source} holds the same signal as {seen[own].source}. "
                "Keep one of the two."
            )
        seen[own] = recording


def _cut(recordings: Sequence[Recording], pieces: Sequence[splits.Part], window: int) -> Part:
    places = np.concatenate([piece.places for piece in pieces])
    windows = np.stack([recordings[i].signal[start : start + window] for i, start in places])
    labels = np.repeat(np.arange(len(pieces), dtype=np.int32), [len(p.places) for p in pieces])
    speeds = np.array(list(map(speed_of, recordings)), np.float32)[places[:, 0]]
    separate = sum(piece.without_overlap for piece in pieces)
    return Part(np.ascontiguousarray(windows), labels, speeds, separate)
