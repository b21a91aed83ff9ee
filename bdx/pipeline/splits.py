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
    "rigs": "Whole rigs were held out, so the test is on a bearing type or a set of channels that "
    "training never saw.",
    "units": "Whole units were held out, so the test is on bearings or machines that training "
    "never saw. It says nothing about other types of machine, other sensors or other conditions.",
    "conditions": "Whole operating conditions were held out, so the test is at a load or speed "
    "that training never saw. It says nothing about other bearings, machines or sensors.",
    "recordings": "Whole recordings were held out. They may come from the same bearings and "
    "machines as the training ones, so the accuracy says nothing about others.",
    "blocks": "Blocks of time were held out. They share no sample with training, but come from the "
    "same recordings, so the accuracy says nothing about another day, machine or condition.",
    "ends": "There were too few units, conditions or recordings to spare one for the test. So the "
    "test is on the end of each recording, as judged by a model that never trained on its group. "
    "The search chose its settings on the start of the same recordings, which flatters it.",
    "shuffled": "The paper protocol shuffles overlapping windows, so it leaks: test samples also "
    "lie in training windows, and the accuracy is too high.",
}
_TRIES = 20


class Stretch(NamedTuple):
    """Samples `start` to `stop`, exclusive, of one recording."""

    recording: int
    start: int
    stop: int


class Places(NamedTuple):
    """Where one class's windows in one part lie."""

    places: np.ndarray  # [window, 2]: the recording and the first sample
    without_overlap: int  # how many windows its stretches would hold end to end

    def exactly(self, count: int) -> "Places":
        """Thin or repeat the places evenly, until there are `count`."""
        kept = np.arange(count) * len(self.places) // max(count, 1)
        return self._replace(places=self.places[kept])


class _Timeline(NamedTuple):
    """Recordings that lie over each other where they share samples."""

    length: int
    offsets: dict[int, int]  # where each recording begins, by its index


def blocks(
    lengths: dict[int, int],
    window: int,
    shares: Sequence[float] = SHARES,
    pieces: Pieces | None = None,
    rng: np.random.Generator | None = None,
) -> list[list[Stretch]]:
    """Cut one class's recordings in time, and return each part's stretches of `window` or more.

    Recordings that share samples are cut as the one timeline that they lie on. A timeline too
    short to cut goes whole to the part that is furthest below its share.

    Args:
        lengths: Samples by recording index; each is at least `window`.
        window: Samples per window.
        shares: Of each part, in order of time. The first is the largest.
        pieces: Says where the recordings lie. Without it, they share nothing.
        rng: With it, the parts lie anywhere on each timeline, and the short timelines are dealt
            in any order.

    Example:
        >>> blocks({0: 100}, window=20)[-1]
        [Stretch(recording=0, start=80, stop=100)]
    """
    timelines = _timelines(lengths, pieces)
    if rng is None:
        timelines.sort(key=lambda timeline: -timeline.length)
    else:
        timelines = [timelines[index] for index in rng.permutation(len(timelines))]
        timelines.sort(key=lambda timeline: timeline.length < len(shares) * window)
    parts: list[list[Stretch]] = [[] for _ in shares]
    filled = np.zeros(len(shares))
    for timeline in timelines:
        if timeline.length >= len(shares) * window:
            sizes = _sizes(timeline.length, shares, window, rng)
        else:
            sizes = [(int((filled / shares).argmin()), timeline.length)]
        stop = 0
        for part, size in sizes:
            start, stop = stop, stop + size
            for recording, offset in timeline.offsets.items():
                first = max(start - offset, 0)
                last = min(stop - offset, lengths[recording])
                if last - first >= window:
                    parts[part].append(Stretch(recording, first, last))
                    filled[part] += last - first
    if not filled.all():
        count = len(shares)
        names = "training, validation and test" if count == 3 else f"{count} parts"
        raise BdxError(
            f"it is too short for one window of {window} samples in each of {names}: it has "
            f"{sum(lengths.values())} samples. Give one recording of at least {count * window} "
            f"samples, or {'three' if count == 3 else count} of {window}, or use a smaller window."
        )
    return parts


def _sizes(
    length: int, shares: Sequence[float], window: int, rng: np.random.Generator | None
) -> list[tuple[int, int]]:
    """Return the part and the size of each block of a timeline, in order of time."""
    later = [max(window, int(share * length)) for share in shares[1:]]
    first = length - sum(later)  # Each later part gets a window, and the first the rest.
    sizes = list(enumerate([first, *later]))
    if rng is None:
        return sizes
    if first >= 2 * window:  # In two blocks, it lets the other parts start at any sample.
        cut = int(rng.integers(window, first - window + 1))
        sizes[:1] = [(0, cut), (0, first - cut)]
    return [sizes[index] for index in rng.permutation(len(sizes))]


def without(
    stretches: Iterable[Stretch], others: Iterable[Stretch], pieces: Pieces, *, shortest: int
) -> list[Stretch]:
    """Return the remains of `stretches` that share no sample with `others`, if long enough.

    Args:
        stretches: Those to keep.
        others: Their samples are taken out, also where another recording repeats them.
        pieces: Says where the recordings lie.
        shortest: The samples that a remaining stretch must have.

    Example:
        >>> from bdx.core.recording import Recording
        >>> from bdx.pipeline.pieces import whole
        >>> pieces = whole([Recording(np.arange(100.0)[:, None], 1000, ("x",))], window=10)
        >>> without([Stretch(0, 0, 100)], [Stretch(0, 5, 60)], pieces, shortest=10)
        [Stretch(recording=0, start=60, stop=100)]
    """
    origins = pieces.starts.tolist()
    taken = [(origins[piece] + start, origins[piece] + stop) for piece, start, stop in others]
    for (start, stop), echo in itertools.product(list(taken), pieces.echoes):
        for here, there in itertools.permutations((echo.start, echo.other_start)):
            first, last = max(start, here), min(stop, here + echo.length)
            if first < last:
                taken.append((first - here + there, last - here + there))
    taken_starts, taken_stops = np.array(sorted(taken), int).reshape(-1, 2).T

    remains = []
    for piece, start, stop in stretches:
        starts, stops = taken_starts - origins[piece], taken_stops - origins[piece]
        is_inside = (starts < stop) & (stops > start)
        for first, last in zip(starts[is_inside].tolist(), stops[is_inside].tolist(), strict=True):
            remains.append(Stretch(piece, start, first))
            start = max(start, last)
        remains.append(Stretch(piece, start, stop))
    return [stretch for stretch in remains if stretch.stop - stretch.start >= shortest]


def _timelines(lengths: dict[int, int], pieces: Pieces | None) -> list[_Timeline]:
    if pieces is None:
        return [_Timeline(length, {recording: 0}) for recording, length in lengths.items()]
    members: dict[int, list[int]] = {}
    for recording, timeline in zip(lengths, pieces.timelines[list(lengths)], strict=True):
        members.setdefault(timeline, []).append(recording)
    timelines = []
    for recordings in members.values():
        starts = pieces.starts[recordings]
        offsets = dict(zip(recordings, (starts - starts.min()).tolist(), strict=True))
        length = max(offsets[recording] + lengths[recording] for recording in recordings)
        timelines.append(_Timeline(length, offsets))
    return timelines


def shuffled(
    lengths: dict[int, int],
    window: int,
    count: int,
    rng: np.random.Generator,
    shares: Sequence[float] = SHARES,
) -> list[list[Stretch]]:
    """Place `count` windows of one class, then deal them at random, as the papers do.

    Each stretch is one window. Overlapping windows end in different parts, so this leaks. `blocks`
    explains the other arguments.
    """
    places = spread(lengths, window, count).places
    if len(places) < 3:
        raise BdxError(f"it is too short for three windows of {window} samples. Record for longer.")
    sizes = 1 + _apportion(len(places) - 3, shares)  # at least one for each part
    parts = []
    for part in np.split(rng.permutation(places), np.cumsum(sizes)[:-1]):
        parts.append([Stretch(piece, start, start + window) for piece, start in part.tolist()])
    return parts


def counts(total: int, shares: Sequence[float]) -> list[int]:
    """Share out a class's windows, so that each part gets at least one.

    Example:
        >>> counts(50, SHARES), counts(2, SHARES)
        ([30, 10, 10], [1, 1, 1])
    """
    return np.maximum(_apportion(total, shares), 1).tolist()


def spread(lengths: dict[int, int], window: int, count: int) -> Places:
    """Place about `count` windows evenly over whole recordings.

    Example:
        >>> spread({0: 30, 1: 10}, window=10, count=4).places.tolist()
        [[0, 0], [0, 10], [0, 20], [1, 0]]
    """
    return place([Stretch(index, 0, length) for index, length in lengths.items()], window, count)


def held_out(
    labels: Sequence[Hashable],
    units: Sequence[str | None],
    groups: np.ndarray,
    rng: np.random.Generator,
) -> tuple[str, set[int]]:
    """Choose whole units to test on, else whole recordings, else none.

    Args:
        labels: Each recording's label.
        units: Each one's physical bearing or machine, or None.
        groups: `[recording]`. Recordings with one number stay on one side.
        rng: Draws the choice.

    Returns:
        The key in `MEANINGS`, and the indices of the test recordings.

    Example:
        >>> labels, units = ["good", "good", "worn", "worn"], ["a", "b", "c", "d"]
        >>> split, tested = held_out(labels, units, np.arange(4), np.random.default_rng(0))
        >>> split, sorted(labels[index] for index in tested)
        ('units', ['good', 'worn'])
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
    """Number items so that those which share a name in any of the groupings have one number.

    Example:
        >>> joined("aabc", "wxxy").tolist()
        [0, 0, 0, 3]
    """
    listed = [list(names) for names in groupings]
    sets = DisjointSet(range(len(listed[0])))
    for names in listed:
        first_with: dict[Hashable, int] = {}
        for index, name in enumerate(names):
            sets.merge(first_with.setdefault(name, index), index)
    return np.array([sets[index] for index in range(len(listed[0]))])


def labels_by_group(
    labels: Sequence[Hashable], groups: Sequence[int]
) -> tuple[dict[int, set[Hashable]], Counter[Hashable]]:
    """Return the labels in each group, and how many groups hold each label.

    A group may hold several labels, as a machine does before and after a fault.
    """
    labels_in: dict[int, set[Hashable]] = {}
    for label, group in zip(labels, groups, strict=True):
        labels_in.setdefault(group, set()).add(label)
    return labels_in, Counter(itertools.chain.from_iterable(labels_in.values()))


def _draw_groups(
    labels: Sequence[Hashable], groups: Sequence[int], rng: np.random.Generator
) -> set[int]:
    """Return about a fifth of each label's groups, or none if a label would lack a part."""
    labels_in, groups_with = labels_by_group(labels, groups)
    wanted = {label: max(1, round(SHARES[-1] * count)) for label, count in groups_with.items()}
    taken: Counter[Hashable] = Counter()
    chosen = set()
    for group in rng.permutation(list(labels_in)).tolist():
        held = labels_in[group]
        is_wanted = any(taken[label] < wanted[label] for label in held)
        leaves_some = all(taken[label] + 1 < groups_with[label] for label in held)
        if is_wanted and leaves_some:
            taken.update(held)
            chosen.add(group)
    return chosen if len(taken) == len(groups_with) else set()


def place(stretches: Sequence[Stretch], window: int, count: int) -> Places:
    """Spread about `count` distinct windows evenly over the stretches, at least one on each.

    Example:
        >>> place([Stretch(3, 10, 40)], window=10, count=2).places.tolist()
        [[3, 10], [3, 30]]
    """
    sizes = np.array([stretch.stop - stretch.start for stretch in stretches])
    counts = _apportion(count, sizes / sizes.sum()).clip(1, sizes - window + 1)
    places = []
    for stretch, wanted in zip(stretches, counts, strict=True):
        starts = np.linspace(stretch.start, stretch.stop - window, wanted).round().astype(int)
        places += [(stretch.recording, start) for start in starts]
    return Places(np.array(places), without_overlap=int((sizes // window).sum()))


def _apportion(total: int, shares: Sequence[float] | np.ndarray) -> np.ndarray:
    """Return whole numbers in proportion to `shares` that add up to `total`."""
    return np.diff(np.round(total * np.cumsum(shares)).astype(int), prepend=0)
