"""Which windows go to training, validation and test. Only positions are handled here."""

import itertools
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from bdx.core.errors import BdxError
from bdx.pipeline.pieces import Pieces

PARTS = ("train", "validation", "test")
SHARES = (0.6, 0.2, 0.2)
# What each way of holding out a test part shows, and what it does not.
MEANINGS = {
    "units": "Whole units were held out, so the test is on bearings or machines that training "
    "never saw. It says nothing about other types of machine, other sensors or other conditions.",
    "conditions": "Whole operating conditions were held out, so the test is at a load or speed "
    "that training never saw. It says nothing about other bearings, machines or sensors.",
    "recordings": "Whole recordings were held out. They may come from the same bearings and "
    "machines as the training ones, so the accuracy says nothing about others.",
    "blocks": "Blocks of time were held out. They share no sample with training, but come from the "
    "same recordings, so the accuracy says nothing about another day, machine or condition.",
    "shuffled": "The paper protocol shuffles overlapping windows, so it leaks: test samples also "
    "lie in training windows, and the accuracy is too high.",
}
_TRIES = 20


class Stretch(NamedTuple):
    """Samples `start` to `stop`, exclusive, of one recording."""

    recording: int
    start: int
    stop: int


class Part(NamedTuple):
    """One class's windows in one part."""

    places: np.ndarray  # [window, 2]: the recording and the first sample
    without_overlap: int  # how many windows its stretches would hold end to end


def blocked(
    lengths: dict[int, int],
    window: int,
    count: int,
    shares: Sequence[float] = SHARES,
    pieces: Pieces | None = None,
) -> list[Part]:
    """Cut one class's recordings in time, then place windows. No two parts share a sample.

    Recordings that share samples are cut as the one timeline that they lie on. A timeline too
    short to cut goes whole to the part that is furthest below its share.

    Args:
        lengths: Samples by recording index; each is at least `window`.
        window: Samples per window.
        count: Windows wanted in all. They overlap within a part as far as that needs.
        shares: Of each part, in order of time. The first is the largest.
        pieces: Says where the recordings lie. Without it, they share nothing.
    """
    parts: list[list[Stretch]] = [[] for _ in shares]
    filled = np.zeros(len(shares))
    for length, offsets in sorted(_timelines(lengths, pieces), key=lambda item: -item[0]):
        if length >= len(shares) * window:
            held = [max(window, int(share * length)) for share in shares[1:]]
            edges = itertools.accumulate((0, length - sum(held), *held))
            cuts = dict(enumerate(itertools.pairwise(edges)))
        else:
            cuts = {int((filled / shares).argmin()): (0, length)}
        for part, (start, stop) in cuts.items():
            for recording, offset in offsets.items():
                first, last = max(start - offset, 0), min(stop - offset, lengths[recording])
                if last - first >= window:
                    parts[part].append(Stretch(recording, first, last))
                    filled[part] += last - first
    if not filled.all():
        raise BdxError(
            f"it is too short for one window of {window} samples in each of training, validation "
            f"and test: it has {sum(lengths.values())} samples. Give one recording of at least "
            f"{3 * window} samples, or three of {window}, or use a smaller window."
        )
    counts = np.maximum(_apportion(count, shares), 1)
    return [_place(part, window, wanted) for part, wanted in zip(parts, counts, strict=True)]


def _timelines(lengths: dict[int, int], pieces: Pieces | None) -> list[tuple[int, dict[int, int]]]:
    """Return each timeline's length, and where each of its recordings begins on it."""
    if pieces is None:
        return [(length, {recording: 0}) for recording, length in lengths.items()]
    members: dict[int, list[int]] = {}
    for recording, timeline in zip(lengths, pieces.timelines[list(lengths)], strict=True):
        members.setdefault(timeline, []).append(recording)
    timelines = []
    for recordings in members.values():
        offsets = (pieces.starts[recordings] - pieces.starts[recordings].min()).tolist()
        offset_of = dict(zip(recordings, offsets, strict=True))
        timelines.append((max(offset_of[i] + lengths[i] for i in recordings), offset_of))
    return timelines


def shuffled(
    lengths: dict[int, int],
    window: int,
    count: int,
    rng: np.random.Generator,
    shares: Sequence[float] = SHARES,
) -> list[Part]:
    """The papers' protocol: place windows, then deal them at random. Overlap makes it leak."""
    whole = spread(lengths, window, count)
    if len(whole.places) < 3:
        raise BdxError(f"it is too short for three windows of {window} samples. Record for longer.")
    ends = np.cumsum(1 + _apportion(len(whole.places) - 3, shares))
    parts = np.split(rng.permutation(whole.places), ends[:-1])
    return list(map(Part, parts, _apportion(whole.without_overlap, shares).tolist()))


def spread(lengths: dict[int, int], window: int, count: int) -> Part:
    """Place about `count` windows evenly over whole recordings."""
    return _place([Stretch(index, 0, length) for index, length in lengths.items()], window, count)


def held_out(
    labels: Sequence[object],
    units: Sequence[str | None],
    groups: np.ndarray,
    rng: np.random.Generator,
) -> tuple[str, set[int]]:
    """Choose whole units to test on, else whole recordings, else none.

    Args:
        groups: `[recording]`. Recordings with one number stay on one side.

    Returns:
        The key in `MEANINGS`, and the indices of the test recordings.
    """
    groupings = [("recordings", groups.tolist())]
    if all(units):
        groupings.insert(0, ("units", joined(groups, units).tolist()))
    for split, grouping in groupings:
        for _ in range(_TRIES):
            if chosen := _draw_groups(labels, grouping, rng):
                return split, {index for index, group in enumerate(grouping) if group in chosen}
    return "blocks", set()


def joined(*groupings: Iterable[Hashable]) -> np.ndarray:
    """Number items so that those which share a name in any of the groupings have one number."""
    listed = list(map(list, groupings))
    sets = DisjointSet(range(len(listed[0])))
    for names in listed:
        first_with: dict[Hashable, int] = {}
        for index, name in enumerate(names):
            sets.merge(first_with.setdefault(name, index), index)
    return np.array([sets[index] for index in range(len(listed[0]))])


def _draw_groups(
    labels: Sequence[object], groups: Sequence[object], rng: np.random.Generator
) -> set[object]:
    """Return about a fifth of each label's groups, or none if a label would lack a part.

    A group may hold several labels, as a machine does before and after a fault.
    """
    holds: dict[object, set[object]] = {}
    for label, group in zip(labels, groups, strict=True):
        holds.setdefault(group, set()).add(label)
    total = Counter(label for own in holds.values() for label in own)
    taken: Counter[object] = Counter()
    chosen, names = set(), list(holds)
    for group in (names[i] for i in rng.permutation(len(names))):
        wanted = any(taken[k] < max(1, round(SHARES[2] * total[k])) for k in holds[group])
        if wanted and all(taken[k] + 1 < total[k] for k in holds[group]):
            taken.update(holds[group])
            chosen.add(group)
    return chosen if len(taken) == len(total) else set()


def _place(stretches: Sequence[Stretch], window: int, count: int) -> Part:
    """Spread about `count` distinct windows evenly over the stretches, at least one on each."""
    sizes = np.array([stretch.stop - stretch.start for stretch in stretches])
    counts = _apportion(count, sizes / sizes.sum()).clip(1, sizes - window + 1)
    places = [
        (recording, first)
        for (recording, start, stop), wanted in zip(stretches, counts, strict=True)
        for first in np.linspace(start, stop - window, wanted).round().astype(int)
    ]
    return Part(np.array(places), int((sizes // window).sum()))


def _apportion(total: int, shares: Sequence[float] | np.ndarray) -> np.ndarray:
    """Return whole numbers in proportion to `shares` that add up to `total`."""
    return np.diff(np.round(total * np.cumsum(shares)).astype(int), prepend=0)
