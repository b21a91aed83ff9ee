"""A search's split: folds that score its candidates, and a test part that none of them touches.

The split is made of spans, which are as long as the longest window that the search tries. Windows
of any shorter length can then be dealt to the same folds.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bdx.core.errors import BdxError
from bdx.core.recording import Recording
from bdx.pipeline import folds, splits, windows
from bdx.pipeline.folds import Fold, Folds
from bdx.pipeline.pieces import Pieces, vetted
from bdx.pipeline.preprocessing import Preprocessing, fit_preprocessing
from bdx.pipeline.windows import Part

_MOST_FOLDS = 5
# With fewer groups, a fold would train on just one, and could not learn what differs between them.
_GROUPS_TO_SPARE_ONE = 4
_ADVISED_SPANS = 6  # end to end, in a recording that serves for the folds and the test
_LATE_SHARE = 0.125  # of the spans' starts; since a span is long, it covers far more of the time


@dataclass(frozen=True)
class Nested:
    """Spans, and the folds that they are dealt to. Folds hold indices of spans.

    Attributes:
        classes: The labels.
        preprocessing: With the levels of the spans outside the test part.
        pieces: What the spans were cut from.
        spans: Standardised.
        validation: The folds that score the candidates.
        test: Each trains on no sample of its test spans. There are several only if the test is on
            the end of each recording, which is then judged by a model that never saw its group.
        has_one_condition: Whether the folds cannot show what a change of condition does.
        uses_speed: Whether candidates may learn with the rpm, where the recordings have one.
    """

    classes: tuple[str, ...]
    preprocessing: Preprocessing
    pieces: Pieces
    spans: Part
    validation: Folds
    test: Folds
    has_one_condition: bool
    uses_speed: bool = True

    @property
    def everything(self) -> Fold:
        """The fold of the model that is kept, which trains on all spans."""
        return Fold(np.arange(len(self.spans.labels)), np.empty(0, int))

    @property
    def tested(self) -> np.ndarray:
        """The indices of the test part's spans."""
        return np.concatenate([fold.test for fold in self.test.folds])

    def cut(self, *, window: int, count: int) -> Part:
        """Spread about `count` standardised windows of each class over all the pieces."""
        part = windows.spread_over_all(self.pieces, self.classes, window=window, count=count)
        self.preprocessing.standardize(part.windows)
        return part

    def training_rows(self, part: Part, fold: Fold) -> np.ndarray:
        """Return the indices of those windows of a `cut` that a fold may train on."""
        span = self.preprocessing.window
        window = part.windows.shape[1]
        held_out = fold.test
        if len(held_out):
            held_out = np.union1d(held_out, self.tested)
        if self.validation.split == "shuffled":
            held_out = held_out[:0]
        # Each window goes where the span with the nearest middle goes.
        middles = self.pieces.positions(self.spans.places) + span // 2
        order = np.argsort(middles, kind="stable")
        borders = (middles[order][1:] + middles[order][:-1]) // 2
        nearest = order[np.searchsorted(borders, self.pieces.positions(part.places) + window // 2)]
        is_free = ~self.pieces.touching(part.places, self.spans.places[held_out], window, span)
        rows = np.flatnonzero(is_free & np.isin(nearest, fold.train))
        for label in np.setdiff1d(part.labels, part.labels[rows]):
            raise BdxError(
                f"Class {self.classes[label]!r}: a fold has none of its windows to train on. Raise "
                "--config.data.windows_per_class, or record for longer."
            )
        return rows

    def subdivided(self, rows: np.ndarray, *, window: int) -> Part:
        """Return the spans with the indices `rows`, each cut into as many windows as it holds."""
        spans = self.spans.take(rows)
        _, time, channels = spans.windows.shape
        each = time // window
        places = self.places_in(rows, window=window)
        return Part(
            windows=spans.windows[:, : each * window].reshape(-1, window, channels),
            labels=np.repeat(spans.labels, each),
            speeds=np.repeat(spans.speeds, each),
            places=places,
            without_overlap=self.pieces.separate_windows(places, window),
        )

    def places_in(self, rows: np.ndarray, *, window: int) -> np.ndarray:
        """Return the `places` of the `subdivided` spans, without copying their samples."""
        each = self.spans.windows.shape[1] // window
        places = np.repeat(self.spans.places[rows], each, axis=0)
        places[:, 1] += np.tile(np.arange(each) * window, len(rows))
        return places

    def fingerprint(self) -> str:
        """Return a hash that differs for other data, wherever its files lie."""
        digest = hashlib.sha256(repr((self.classes, self.preprocessing)).encode())
        by_fold = [rows for fold in (*self.validation.folds, *self.test.folds) for rows in fold]
        for array in (self.spans.windows, self.spans.labels, self.spans.speeds, *by_fold):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()


def split(
    recordings: Sequence[Recording],
    *,
    span: int,
    spans_per_class: int,
    protocol: str = "grouped",
    scaling: str = "centred",
    seed: int = 0,
) -> Nested:
    """Set a test part aside, and deal the rest to folds by the strictest grouping that it allows.

    Args:
        recordings: Those of at least two classes.
        span: Samples per span.
        spans_per_class: In all parts together.
        protocol: "grouped" tests on whole units, conditions or recordings if it can spare some.
            "blocked" tests on the end of each recording. "paper" deals at random, which leaks.
        scaling: One of `preprocessing.SCALINGS`.
        seed: Fixes which group is the test part.

    Example:
        >>> from bdx.datasets.simulate import simulate
        >>> runs = [simulate(fault, 900, seed=n) for fault in ("ball", "inner") for n in range(4)]
        >>> nested = split(runs, span=100, spans_per_class=20)
        >>> nested.test.split, len(nested.tested), len(nested.validation.folds)
        ('recordings', 10, 3)
    """
    classes = windows.classes_of(recordings)
    windows.require_room(recordings, len(classes) * spans_per_class * span)
    pieces = vetted(recordings, span)
    spans = windows.spread_over_all(pieces, classes, window=span, count=spans_per_class)
    rng = np.random.default_rng(seed)
    if protocol == "paper":
        validation, test = _shuffled(spans.labels, rng)
    else:
        dealt = _draw(pieces, spans, np.arange(len(spans.labels)))
        by_group = _spare_a_group(dealt, spans.labels, rng) if protocol == "grouped" else None
        validation, test = by_group or _spare_the_ends(pieces, spans)

    # A span outside the folds may overlap the test part.
    untested = np.unique(np.hstack([rows for fold in validation.folds for rows in fold]))
    preprocessing = fit_preprocessing(
        pieces.recordings, pieces.band, spans.windows[untested], scaling
    )
    preprocessing.standardize(spans.windows)
    return Nested(
        classes=classes,
        preprocessing=preprocessing,
        pieces=pieces,
        spans=spans,
        validation=validation,
        test=test,
        has_one_condition=len(set(folds.conditions_of(pieces.recordings) or [])) < 2,
    )


def _draw(pieces: Pieces, spans: Part, rows: np.ndarray) -> Folds:
    """Deal the spans with the indices `rows` to folds, which hold places in `rows`."""
    return folds.draw(
        pieces,
        spans.places[rows],
        spans.labels[rows],
        window=spans.windows.shape[1],
        most=_MOST_FOLDS,
        advised=_ADVISED_SPANS,
    )


def _spare_a_group(
    dealt: Folds, labels: np.ndarray, rng: np.random.Generator
) -> tuple[Folds, Folds] | None:
    """Return the folds without one, and that one. None if they cannot spare any."""
    if dealt.split == "blocks" or len(dealt.folds) < _GROUPS_TO_SPARE_ONE:
        return None
    classes = len(set(labels))
    for index in rng.permutation(len(dealt.folds)):
        spared = dealt.folds[index]
        others = [
            Fold(np.intersect1d(fold.train, spared.train), np.intersect1d(fold.test, spared.train))
            for fold in dealt.folds
            if fold is not spared
        ]
        must_hold_every_label = [spared.test, np.hstack([fold.test for fold in others])]
        must_hold_every_label += [fold.train for fold in others]
        if all(len(set(labels[rows])) == classes for rows in must_hold_every_label):
            return Folds(dealt.split, others), Folds(dealt.split, [spared])
    return None


def _spare_the_ends(pieces: Pieces, spans: Part) -> tuple[Folds, Folds]:
    """Return folds of all but the end of each recording, and the test on those ends."""
    span = spans.windows.shape[1]
    late = _latest(pieces, spans)
    early = np.flatnonzero(~pieces.touching(spans.places, spans.places[late], span))
    _require_every_label(pieces, spans, early)
    name, dealt = _draw(pieces, spans, early)
    validation = Folds(name, [Fold(early[fold.train], early[fold.test]) for fold in dealt])
    _, fold_of_piece = folds.deal_pieces(pieces, most=_MOST_FOLDS)
    if fold_of_piece is None:
        return validation, Folds("blocks", [Fold(early, late)])
    if not np.isin(spans.places[late, 0], spans.places[early, 0]).any():  # whole short recordings
        return validation, Folds("recordings", [Fold(early, late)])

    fold_of_span = fold_of_piece[spans.places[:, 0]]
    test = []
    for number in np.unique(fold_of_span[late]):
        train = early[fold_of_span[early] != number]
        if set(spans.labels[train]) == set(spans.labels):
            test.append(Fold(train, late[fold_of_span[late] == number]))
    _require_every_label(pieces, spans, [row for fold in test for row in fold.test])
    return validation, Folds("ends", test)


def _require_every_label(pieces: Pieces, spans: Part, rows: Sequence[int] | np.ndarray) -> None:
    for label in np.setdiff1d(spans.labels, spans.labels[rows]):
        piece = pieces.recordings[spans.places[spans.labels == label][0, 0]]
        raise folds.too_short_error(piece, window=spans.windows.shape[1], advised=_ADVISED_SPANS)


def _latest(pieces: Pieces, spans: Part) -> np.ndarray:
    """Return the last spans of each long recording, and the last fifth of a class's short ones."""
    span = spans.windows.shape[1]
    positions = pieces.positions(spans.places)
    late = []
    short_ones: dict[int, list[np.ndarray]] = {}
    for rows in folds.series(pieces, spans.places, spans.labels):
        if np.ptp(positions[rows]) >= 2 * span:
            count = max(1, round(_LATE_SHARE * len(rows)))
            late.append(rows[np.argsort(positions[rows])][-count:])
        else:
            short_ones.setdefault(spans.labels[rows[0]], []).append(rows)
    labels_with_long_ones = {spans.labels[rows[0]] for rows in late}
    for label, of_label in short_ones.items():
        if label not in labels_with_long_ones:
            late += of_label[-max(1, round(splits.SHARES[-1] * len(of_label))) :]
    return np.sort(np.concatenate(late))


def _shuffled(labels: np.ndarray, rng: np.random.Generator) -> tuple[Folds, Folds]:
    """Deal each class's spans at random to training, validation and test, as the papers do."""
    parts = np.zeros(len(labels), int)
    for label in np.unique(labels):
        rows = rng.permutation(np.flatnonzero(labels == label))
        parts[rows] = np.resize([0, 1, 2, 0, 0], len(rows))
    train, validation, test = (np.flatnonzero(parts == part) for part in range(3))
    return Folds("shuffled", [Fold(train, validation)]), Folds("shuffled", [Fold(train, test)])
