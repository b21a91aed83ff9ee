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
    """The windows of training, validation or test, sorted by class.

    Example:
        >>> labels = np.repeat([0, 1], 4)
        >>> windows = np.zeros((8, 16, 1))
        >>> part = Part(windows, labels, np.zeros(8), np.zeros((8, 2)), without_overlap=8)
        >>> part.sample(4).labels.tolist(), part.take(np.array([7, 0])).labels.tolist()
        ([0, 0, 1, 1], [1, 0])
    """

    windows: np.ndarray  # [window, time, channel], float32, standardised
    labels: np.ndarray  # [window], int32
    speeds: np.ndarray  # [window], the shaft's turns per sample, or NaN
    places: np.ndarray  # [window, 2]: the piece and the first sample
    without_overlap: int  # how many windows its samples would hold end to end

    def sample(self, count: int) -> "Part":
        """Return at most `count` windows, spread evenly over the classes and over time."""
        total = len(self.labels)
        count = min(count, total)
        kept = ((np.arange(count) + 0.5) * total / count).astype(int)
        return self.take(kept)

    def take(self, rows: np.ndarray) -> "Part":
        """Return the windows with these indices."""
        return Part(
            windows=self.windows[rows],
            labels=self.labels[rows],
            speeds=self.speeds[rows],
            places=self.places[rows],
            without_overlap=min(self.without_overlap, len(rows)),
        )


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
        digest = hashlib.sha256(repr((self.classes, self.preprocessing)).encode())
        for part in (self.train, self.validation, self.test):
            digest.update(part.windows.data)
            digest.update(part.labels.data)
        return digest.hexdigest()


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
    """Split labelled recordings into three parts of windows, standardised by the training part.

    Args:
        recordings: Those of at least two classes.
        protocol: "grouped" tests on whole units or recordings, where each class has several.
            "blocked" cuts each recording in time. "paper" deals windows at random, which leaks.
        window: Samples per window.
        windows_per_class: In the three parts together.
        scaling: One of `preprocessing.SCALINGS`.
        vet: Leave idle stretches out, and keep the samples that recordings share in one part.
        seed: Fixes what is held out or dealt at random.
        shares: Of training, validation and test.

    Example:
        >>> from bdx.datasets.simulate import simulate
        >>> runs = [simulate(fault, 5000, seed=0) for fault in ("healthy", "outer")]
        >>> dataset = build(runs, protocol="blocked", window=256, windows_per_class=10)
        >>> dataset.split, dataset.train.windows.shape, dataset.test.labels.tolist()
        ('blocks', (12, 256, 3), [0, 0, 1, 1])
    """
    classes = classes_of(recordings)
    require_room(recordings, len(classes) * windows_per_class * window)
    pieces = vetted(recordings, window) if vet else whole(recordings, window)
    rng = np.random.default_rng(seed)
    split, tested = _choose_split(protocol, pieces, rng)

    def place(label: str) -> list[splits.Places]:
        lengths = pieces.lengths(label)
        if split == "shuffled":
            return splits.shuffled(lengths, window, windows_per_class, rng, shares)
        if split == "blocks":
            return splits.blocked(lengths, window, windows_per_class, shares, pieces)
        return splits.grouped(lengths, window, windows_per_class, shares, pieces, tested=tested)

    by_class = []
    for label in classes:
        try:
            by_class.append(place(label))
        except BdxError as error:
            raise BdxError(f"Class {label!r}: {error}") from None
    by_part = [list(placed) for placed in zip(*by_class, strict=True)]
    some_share_samples = len(set(pieces.timelines)) < len(pieces.recordings)
    if some_share_samples and split != "shuffled":
        by_part = _without_shared_samples(pieces, by_part, classes, window)

    train, validation, test = (cut(pieces.recordings, placed, window) for placed in by_part)
    preprocessing = fit_preprocessing(pieces.recordings, pieces.band, train.windows, scaling)
    for part in (train, validation, test):
        preprocessing.standardize(part.windows)
    everything = None
    if protocol == "grouped":
        count = round(shares[0] * windows_per_class)
        everything = spread_over_all(pieces, classes, window=window, count=count)
        preprocessing.standardize(everything.windows)
    return Dataset(
        classes=classes,
        preprocessing=preprocessing,
        split=split,
        pieces=pieces,
        train=train,
        validation=validation,
        test=test,
        everything=everything,
    )


def pool(
    recordings: Sequence[Recording], *, window: int, windows_per_class: int, scaling: str
) -> Pool:
    """Spread as many windows over the vetted recordings as `build` would give to training.

    `build` explains the arguments.

    Example:
        >>> from bdx.datasets.simulate import simulate
        >>> runs = [simulate(fault, 5000, seed=0) for fault in ("healthy", "outer")]
        >>> pool(runs, window=256, windows_per_class=10, scaling="centred").part.windows.shape
        (12, 256, 3)
    """
    classes = classes_of(recordings)
    require_room(recordings, len(classes) * windows_per_class * window)
    pieces = vetted(recordings, window)
    count = round(splits.SHARES[0] * windows_per_class)
    part = spread_over_all(pieces, classes, window=window, count=count)
    preprocessing = fit_preprocessing(pieces.recordings, pieces.band, part.windows, scaling)
    preprocessing.standardize(part.windows)
    return Pool(classes, preprocessing, pieces, part)


def cover(recordings: Sequence[Recording], preprocessing: Preprocessing, count: int) -> np.ndarray:
    """Return standardised windows `[window, time, channel]` of recordings that are in no part.

    Args:
        recordings: The windows are spread evenly over them.
        preprocessing: That of the data set whose windows these must resemble.
        count: About how many windows are wanted.

    Example:
        >>> from bdx.datasets.simulate import simulate
        >>> runs = [simulate(fault, 5000, seed=0) for fault in ("healthy", "outer")]
        >>> dataset = build(runs, protocol="blocked", window=256, windows_per_class=10)
        >>> cover([simulate("ball", 5000, seed=0)], dataset.preprocessing, count=7).shape
        (7, 256, 3)
    """
    prepared = [preprocessing.prepare(recording) for recording in recordings]
    lengths = {index: len(recording.signal) for index, recording in enumerate(prepared)}
    placed = splits.spread(lengths, preprocessing.window, count)
    return preprocessing.standardize(cut(prepared, [placed], preprocessing.window).windows)


def _choose_split(protocol: str, pieces: Pieces, rng: np.random.Generator) -> tuple[str, set[int]]:
    """Return the key in `splits.MEANINGS`, and the pieces that go whole to the test part."""
    if protocol == "paper":
        return "shuffled", set()
    if protocol == "grouped":
        labels = [piece.label for piece in pieces.recordings]
        units = [piece.unit for piece in pieces.recordings]
        return splits.held_out(labels, units, pieces.groups, rng)
    return "blocks", set()


def classes_of(recordings: Sequence[Recording]) -> tuple[str, ...]:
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


def require_room(recordings: Sequence[Recording], samples: int) -> None:
    if samples * len(recordings[0].channels) > MAX_VALUES:
        raise BdxError(
            "The windows would take more than 1 GiB. Lower --config.data.windows_per_class, or "
            "keep fewer channels."
        )


def spread_over_all(pieces: Pieces, classes: Sequence[str], *, window: int, count: int) -> Part:
    """Cut about `count` windows of each class from all its pieces."""
    by_class = [splits.spread(pieces.lengths(label), window, count) for label in classes]
    return cut(pieces.recordings, by_class, window)


def _without_shared_samples(
    pieces: Pieces, by_part: list[list[splits.Places]], classes: Sequence[str], window: int
) -> list[list[splits.Places]]:
    """Drop the windows that touch a later part, as those of two classes on one timeline can."""
    later = np.empty((0, 2), int)
    cleared: list[list[splits.Places]] = []
    for placed in reversed(by_part):
        kept = []
        for label, part in zip(classes, placed, strict=True):
            places = part.places[~pieces.touching(part.places, later, window)]
            if not len(places):
                raise BdxError(
                    f"Class {label!r}: its recordings share so many samples with others that no "
                    "test could be held out. Give recordings that do not overlap."
                )
            kept.append(splits.Places(places, pieces.separate_windows(places, window)))
        later = np.concatenate([later, *(part.places for part in kept)])
        cleared.insert(0, kept)
    return cleared


def cut(recordings: Sequence[Recording], by_class: Sequence[splits.Places], window: int) -> Part:
    """Copy one part's windows out of the recordings, as they are. A class may have no places."""
    places = np.concatenate([part.places for part in by_class])
    windows = np.stack(
        [recordings[piece].signal[start : start + window] for piece, start in places]
    )
    counts = [len(part.places) for part in by_class]
    labels = np.repeat(np.arange(len(by_class), dtype=np.int32), counts)
    speeds = np.array([speed_of(recording) for recording in recordings], np.float32)
    return Part(
        windows=np.ascontiguousarray(windows),
        labels=labels,
        speeds=speeds[places[:, 0]],
        places=places,
        without_overlap=sum(part.without_overlap for part in by_class),
    )
