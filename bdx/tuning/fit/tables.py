"""Each front end's output for all windows and their changed copies, computed once for a search.

All folds and all candidates read one array, and differ only in which rows they take. So the
choice of a window or of an augmentation changes no shape, and costs no compilation.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bdx.core import threads
from bdx.diagnosis import validation
from bdx.pipeline import changes
from bdx.pipeline.folds import Fold
from bdx.pipeline.front_ends import FrontEnd, Unchanged
from bdx.pipeline.nested import Nested
from bdx.pipeline.views import Views
from bdx.training import inference
from bdx.training.trainer import Examples
from bdx.tuning.fit import mixing
from bdx.tuning.fit.mixing import Mixing

_PIECE_VALUES = 2**21  # of the windows that are changed and described at a time
_LEAST_DEVIATION = 0.05  # so that a feature that hardly varies is not blown up


class Scored(NamedTuple):
    """The windows that score a candidate: all spans, and then perhaps a changed copy of each."""

    windows: np.ndarray  # [row, time, channel]
    speeds: np.ndarray  # [row]; NaN unless the search uses the speed
    spans: np.ndarray  # [row], the index of each one's span


class _Block(NamedTuple):
    """The rows of one length of window."""

    by_copy: Mapping[str, np.ndarray]  # of the training windows; "" names the unchanged ones
    seen: Sequence[np.ndarray]  # for each fold, the indices of the windows that it trains on
    scored: np.ndarray  # one for each row of `Scored`


@dataclass(frozen=True)
class InputTable:
    """The inputs and labels of all rows, and which rows belong to which window.

    With a `mixing`, the inputs are those of its mixtures, in place of the channels.
    """

    examples: Examples
    blocks: Mapping[int, _Block]
    mixing: Mixing | None = None

    def training_rows(self, window: int, fold: int, copies: Mapping[str, float]) -> np.ndarray:
        """Return a fold's unchanged windows, and the given share of each kind of copy."""
        block = self.blocks[window]
        seen = block.seen[fold]
        rows = [block.by_copy[""][seen]]
        for kind, share in copies.items():
            evenly = np.linspace(0, len(seen) - 1, round(share * len(seen))).astype(int)
            if len(evenly):
                rows.append(block.by_copy[kind][seen[evenly]])
        return np.concatenate(rows)

    def as_member_rows(self, rows: np.ndarray) -> np.ndarray:
        """Repeat training rows up to the table's length, with as many of each class."""
        labels = self.examples.labels
        classes = labels.max() + 1
        counts = np.bincount(np.arange(len(labels)) % classes)
        return validation.balanced(rows, counts, labels)

    def levels(self, window: int, fold: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and the deviation `[feature]` of a fold's unchanged training windows."""
        inputs = self.examples.inputs[self.training_rows(window, fold, copies={})]
        return inputs.mean(0), inputs.std(0) + _LEAST_DEVIATION


def piece_speeds(nested: Nested) -> np.ndarray:
    """Return each piece's turns per sample; all NaN if too few recordings have an rpm."""
    if not nested.uses_speed:
        return np.full(len(nested.pieces.recordings), np.nan, np.float32)
    return validation.filled_speeds(nested.pieces, nested.preprocessing.sample_rate_hz)


def scored_windows(nested: Nested, *, seed: int) -> Scored:
    """Return the spans. With a single condition, simulated changes stand in for another."""
    spans = nested.spans
    speeds = piece_speeds(nested)[spans.places[:, 0]]
    numbers = np.arange(len(speeds))
    if not nested.has_one_condition:
        return Scored(spans.windows, speeds, numbers)
    windows = np.concatenate([spans.windows, spans.windows])
    speeds = np.concatenate([speeds, speeds])
    for turn, kind in enumerate(changes.KINDS):
        rows = len(numbers) + numbers[turn :: len(changes.KINDS)]
        rng = np.random.default_rng([seed, turn])
        windows[rows], speeds[rows] = changes.changed(windows[rows], speeds[rows], kind, rng)
    return Scored(windows, speeds, np.tile(numbers, 2))


def build(
    nested: Nested,
    scored: Scored,
    folds: Sequence[Fold],
    *,
    front_end: FrontEnd,
    counts: Mapping[int, int],
    kinds: Sequence[str],
    seed: int,
) -> InputTable:
    """Describe all windows that candidates with this front end can train on or be scored on.

    Args:
        nested: The split.
        scored: The windows that score the candidates. A shorter window is the start of one.
        folds: All that will be trained on.
        front_end: Makes the table's inputs.
        counts: For each length of window, how many training windows each class gets.
        kinds: The changes of which every training window gets a copy.
        seed: Fixes the changes.
    """
    inputs: list[np.ndarray] = []
    labels: list[np.ndarray] = []

    def add(windows: np.ndarray, speeds: np.ndarray, of: np.ndarray, kind: str = "") -> np.ndarray:
        first = sum(map(len, labels))
        inputs.extend(_described(front_end, windows, speeds, kind=kind, seed=seed + first))
        labels.append(of)
        return np.arange(first, first + len(of), dtype=np.int32)

    blocks = {}
    for window, count in counts.items():
        part = nested.cut(window=window, count=count)
        speeds = piece_speeds(nested)[part.places[:, 0]]
        blocks[window] = _Block(
            by_copy={kind: add(part.windows, speeds, part.labels, kind) for kind in ("", *kinds)},
            seen=[nested.training_rows(part, fold) for fold in folds],
            scored=add(
                scored.windows[:, :window], scored.speeds, nested.spans.labels[scored.spans]
            ),
        )
    return InputTable(Examples(np.concatenate(inputs), np.concatenate(labels)), blocks)


def with_mixed_channels(
    table: InputTable, views: Views, *, channels: int, folds: Sequence[int]
) -> InputTable:
    """Return the table of a few mixtures, which are learnt from what these folds train on."""
    window = min(table.blocks)
    rows = np.unique(np.hstack([table.training_rows(window, fold, copies={}) for fold in folds]))
    inputs, labels = table.examples
    learnt = mixing.fit(inputs[rows], views, channels=channels)
    return InputTable(Examples(learnt.mixed(inputs), labels), table.blocks, learnt)


def _described(
    front_end: FrontEnd, windows: np.ndarray, speeds: np.ndarray, *, kind: str, seed: int
) -> list[np.ndarray]:
    """Return what the front end makes of the windows after a change of `kind`, in pieces."""
    size = max(32, _PIECE_VALUES // windows[0].size // 32 * 32)

    def describe(start: int) -> np.ndarray:
        piece = np.ascontiguousarray(windows[start : start + size])
        piece_speeds = speeds[start : start + size]
        if kind:
            rng = np.random.default_rng([seed, start])
            piece, piece_speeds = changes.changed(piece, piece_speeds, kind, rng)
        if front_end == Unchanged():
            return piece
        return inference.apply_front_end(front_end, piece, piece_speeds)

    return threads.on_all_cores(describe, range(0, len(windows), size))
