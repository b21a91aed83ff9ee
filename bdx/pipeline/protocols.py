"""Splits of labelled pieces, as stretches of samples.

A benchmark's tasks, the papers' experiments and the paper's search all draw their splits here.
`splits` has the arithmetic for one class, and `windows` cuts the stretches.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from bdx.core.errors import BdxError
from bdx.pipeline import splits
from bdx.pipeline.pieces import Pieces
from bdx.pipeline.splits import Stretch

NAMES = ("grouped", "blocked", "paper")

Stretches = tuple[Stretch, ...]


@dataclass(frozen=True, kw_only=True)
class Split:
    """The stretches that a model trains on, may choose its settings on, and is scored on."""

    train: Stretches
    validation: Stretches
    test: Stretches


class Plan(NamedTuple):
    """A protocol's split, with what is needed to cut it and to say what it shows."""

    kind: str  # a key of `splits.MEANINGS`
    stretches: Split
    counts: Sequence[int]  # each class's windows in training, validation and test


def plan(
    protocol: str,
    pieces: Pieces,
    among: Iterable[int] | None = None,
    *,
    window: int,
    windows_per_class: int,
    seed: int = 0,
    shares: Sequence[float] = splits.SHARES,
) -> Plan:
    """Split pieces by one of the protocols in `NAMES`.

    Args:
        protocol: "grouped" tests on whole units or recordings, where each class has several.
            "blocked" cuts each recording in time. "paper" deals windows at random, which leaks.
        pieces: The labelled recordings.
        among: The indices of those to split. By default they are all.
        window: Samples per window.
        windows_per_class: In the three parts together.
        seed: Fixes what is held out or dealt at random.
        shares: Of training, validation and test.

    Example:
        >>> from bdx.core.recording import Recording
        >>> from bdx.pipeline.pieces import whole
        >>> pieces = whole([Recording(np.arange(100.0)[:, None], 1000, ("x",), "good")], window=10)
        >>> blocked = plan("blocked", pieces, window=10, windows_per_class=10)
        >>> blocked.kind, blocked.stretches.test, blocked.counts
        ('blocks', (Stretch(recording=0, start=80, stop=100),), [6, 2, 2])
    """
    chosen = list(range(len(pieces.recordings)) if among is None else among)
    rng = np.random.default_rng(seed)
    counts = splits.counts(windows_per_class, shares)
    if protocol == "paper":
        deal = partial(
            splits.shuffled, window=window, count=windows_per_class, rng=rng, shares=shares
        )
        train, validation, test = _by_class(pieces, chosen, deal)
        return Plan("shuffled", Split(train=train, validation=validation, test=test), counts)

    kind = "blocks"
    tested: list[int] = []
    if protocol == "grouped":
        kind, tested = _whole_groups(pieces, chosen, rng)
    if tested:
        train_share, validation_share, test_share = shares
        kept_share = train_share + validation_share
        kept_shares = (train_share / kept_share, validation_share / kept_share)
        kept = [piece for piece in chosen if piece not in tested]
        train, validation = in_time(pieces, kept, kept_shares, window=window)
        test = whole(pieces, tested)
        counts = splits.counts(round(kept_share * windows_per_class), kept_shares)
        counts.append(round(test_share * windows_per_class))
    else:
        train, validation, test = in_time(pieces, chosen, shares, window=window)
    stretches = Split(train=train, validation=validation, test=test)
    return Plan(kind, kept_apart(pieces, stretches, window=window), counts)


def in_time(
    pieces: Pieces,
    among: Iterable[int],
    shares: Sequence[float],
    *,
    window: int,
    rng: np.random.Generator | None = None,
) -> list[Stretches]:
    """Cut each class's pieces into blocks of time, and return each part's stretches.

    `splits.blocks` explains the arguments, and `among` has the pieces' indices.
    """
    cut = partial(splits.blocks, window=window, shares=shares, pieces=pieces, rng=rng)
    return _by_class(pieces, among, cut)


def kept_apart(
    pieces: Pieces, split: Split, *, window: int, other_tests: Sequence[Stretch] = ()
) -> Split:
    """Return a split whose parts share no sample, even where recordings of two classes do.

    Args:
        pieces: Says where the recordings lie.
        split: Its test stays whole, and its validation gives way to that only.
        window: The samples that a remaining stretch must have.
        other_tests: Further stretches on which the same model is scored.
    """
    tested = [*split.test, *other_tests]
    validation = splits.without(split.validation, tested, pieces, shortest=window)
    train = splits.without(split.train, [*validation, *tested], pieces, shortest=window)
    for label in labels_of(pieces, split.train):
        if not (of_label(pieces, train, label) and of_label(pieces, validation, label)):
            raise BdxError(
                f"Class {label!r} shares so many samples with the test that nothing is left to "
                "train on. Give recordings that do not overlap."
            )
    return Split(train=tuple(train), validation=tuple(validation), test=split.test)


def whole(pieces: Pieces, among: Iterable[int]) -> Stretches:
    """Return the pieces with these indices, each as one stretch."""
    return tuple(Stretch(piece, 0, len(pieces.recordings[piece].signal)) for piece in among)


def of_label(pieces: Pieces, stretches: Iterable[Stretch], label: str | None) -> list[Stretch]:
    """Return those of the stretches whose recording has this label."""
    return [stretch for stretch in stretches if pieces.recordings[stretch.recording].label == label]


def labels_of(pieces: Pieces, stretches: Iterable[Stretch]) -> tuple[str, ...]:
    """Return the labels that the stretches have, sorted."""
    return tuple(sorted({str(pieces.recordings[one.recording].label) for one in stretches}))


def _by_class(
    pieces: Pieces,
    among: Iterable[int],
    split_class: Callable[[dict[int, int]], list[list[Stretch]]],
) -> list[Stretches]:
    """Join the parts that `split_class` makes of each class, given its pieces' lengths."""
    stretches = whole(pieces, among)
    by_class = []
    for label in labels_of(pieces, stretches):
        lengths = {piece: stop for piece, _, stop in of_label(pieces, stretches, label)}
        try:
            by_class.append(split_class(lengths))
        except BdxError as error:
            raise BdxError(f"Class {label!r}: {error}") from None
    by_part = zip(*by_class, strict=True)
    return [tuple(stretch for of_class in part for stretch in of_class) for part in by_part]


def _whole_groups(
    pieces: Pieces, among: Sequence[int], rng: np.random.Generator
) -> tuple[str, list[int]]:
    """Return the key in `splits.MEANINGS`, and the pieces that go whole to the test part."""
    labels = [pieces.recordings[piece].label for piece in among]
    units = [pieces.recordings[piece].unit for piece in among]
    kind, tested = splits.held_out(labels, units, pieces.groups[among], rng)
    return kind, [among[index] for index in sorted(tested)]
