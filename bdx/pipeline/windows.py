"""From labelled recordings to standardised windows in three parts."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bdx.core.errors import BdxError
from bdx.core.recording import Recording
from bdx.pipeline import protocols, splits
from bdx.pipeline.pieces import Pieces, vetted, whole
from bdx.pipeline.preprocessing import Preprocessing, fit_preprocessing, speed_of
from bdx.pipeline.protocols import Plan, Split
from bdx.pipeline.splits import Stretch

MAX_VALUES = 2**28  # 1 GiB of windows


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
    stretches: Split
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

    def test_for(self, source: "Dataset") -> Part:
        """Return the test part under the scaling of `source`, which is all that its model knows."""
        window = self.preprocessing.window
        unscaled = _copied(self.pieces.recordings, self.test.places, window)
        return self.test._replace(windows=source.preprocessing.standardize(unscaled))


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
) -> Dataset:
    """Split labelled recordings into three parts of windows, standardised by the training part.

    Args:
        recordings: Those of at least two classes.
        protocol: One of `protocols.NAMES`.
        window: Samples per window.
        windows_per_class: In the three parts together.
        scaling: One of `preprocessing.SCALINGS`.
        vet: Leave idle stretches out, and keep the samples that recordings share in one part.
        seed: Fixes what is held out or dealt at random.

    Example:
        >>> from bdx.datasets.simulate import simulate
        >>> runs = [simulate(fault, 5000, seed=0) for fault in ("healthy", "outer")]
        >>> dataset = build(runs, protocol="blocked", window=256, windows_per_class=10)
        >>> dataset.split, dataset.train.windows.shape, dataset.test.labels.tolist()
        ('blocks', (12, 256, 3), [0, 0, 1, 1])
    """
    pieces = pieces_of(recordings, window=window, windows_per_class=windows_per_class, vet=vet)
    plan = protocols.plan(
        protocol, pieces, window=window, windows_per_class=windows_per_class, seed=seed
    )
    dataset = as_planned(pieces, plan, window=window, scaling=scaling)
    if protocol != "grouped":
        return dataset
    count = round(splits.SHARES[0] * windows_per_class)
    everything = spread_over_all(pieces, dataset.classes, window=window, count=count)
    dataset.preprocessing.standardize(everything.windows)
    return replace(dataset, everything=everything)


def pieces_of(
    recordings: Sequence[Recording],
    *,
    window: int,
    windows_per_class: int,
    vet: bool,
    once_per_condition: bool = False,
) -> Pieces:
    """Return the pieces to cut, if the recordings have two classes and their windows would fit.

    `build` and `pieces.whole` explain the keywords.
    """
    require_room(recordings, len(classes_of(recordings)) * windows_per_class * window)
    if vet:
        return vetted(recordings, window, once_per_condition=once_per_condition)
    return whole(recordings, window, once_per_condition=once_per_condition)


def as_planned(pieces: Pieces, plan: Plan, *, window: int, scaling: str) -> Dataset:
    """Cut a protocol's three parts, and standardise them by the training part.

    `build` explains the keywords.
    """
    stretches = plan.stretches
    classes = protocols.labels_of(pieces, stretches.train)
    parts = []
    for name, count in zip(splits.PARTS, plan.counts, strict=True):
        parts.append(spread(pieces, vars(stretches)[name], classes, window=window, count=count))
    train, validation, test = parts
    return Dataset(
        classes=classes,
        preprocessing=standardize_by_first(pieces, parts, scaling=scaling),
        split=plan.kind,
        pieces=pieces,
        stretches=stretches,
        train=train,
        validation=validation,
        test=test,
    )


def standardize_by_first(pieces: Pieces, parts: Sequence[Part], *, scaling: str) -> Preprocessing:
    """Scale the parts' windows in place by the levels of the first part, and return those steps."""
    preprocessing = fit_preprocessing(pieces.recordings, pieces.band, parts[0].windows, scaling)
    for part in parts:
        preprocessing.standardize(part.windows)
    return preprocessing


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
    pieces = pieces_of(recordings, window=window, windows_per_class=windows_per_class, vet=True)
    count = round(splits.SHARES[0] * windows_per_class)
    part = spread_over_all(pieces, classes, window=window, count=count)
    preprocessing = standardize_by_first(pieces, [part], scaling=scaling)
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
    everything = protocols.whole(pieces, range(len(pieces.recordings)))
    return spread(pieces, everything, classes, window=window, count=count)


def spread(
    pieces: Pieces,
    stretches: Sequence[Stretch],
    classes: Sequence[str],
    *,
    window: int,
    count: int,
    exactly: bool = False,
) -> Part:
    """Cut about `count` windows of each class, evenly from its stretches, and leave them unscaled.

    With `exactly`, the windows are thinned or repeated until each class has that many.
    """
    by_class = []
    for label in classes:
        placed = splits.place(protocols.of_label(pieces, stretches, label), window, count)
        by_class.append(placed.exactly(count) if exactly else placed)
    part = cut(pieces.recordings, by_class, window)
    # Stretches can overlap, where recordings share samples or windows were dealt at random.
    separate = pieces.separate_windows(part.places, window)
    return part._replace(without_overlap=min(part.without_overlap, separate))


def cut(recordings: Sequence[Recording], by_class: Sequence[splits.Places], window: int) -> Part:
    """Copy one part's windows out of the recordings, as they are. A class may have no places."""
    places = np.concatenate([part.places for part in by_class])
    counts = [len(part.places) for part in by_class]
    labels = np.repeat(np.arange(len(by_class), dtype=np.int32), counts)
    speeds = np.array([speed_of(recording) for recording in recordings], np.float32)
    return Part(
        windows=_copied(recordings, places, window),
        labels=labels,
        speeds=speeds[places[:, 0]],
        places=places,
        without_overlap=sum(part.without_overlap for part in by_class),
    )


def _copied(recordings: Sequence[Recording], places: np.ndarray, window: int) -> np.ndarray:
    windows = [recordings[piece].signal[start : start + window] for piece, start in places]
    return np.ascontiguousarray(np.stack(windows))
