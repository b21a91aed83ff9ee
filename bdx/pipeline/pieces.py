"""Training recordings as pieces that are fit to learn, with what a split must keep together."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bdx.core.errors import BdxError
from bdx.core.recording import Recording
from bdx.pipeline import idle, overlap
from bdx.pipeline.align import align
from bdx.pipeline.overlap import Overlap
from bdx.pipeline.preprocessing import require_window
from bdx.signal.resample import same_rate

_TIMELINE = 2**40  # samples between two timelines on the common axis; no recording is as long


class Echo(NamedTuple):
    """Shared samples that lie at two places of the common axis, since no one shift fits all."""

    start: int
    other_start: int
    length: int


@dataclass(frozen=True)
class Pieces:
    """Aligned recordings without their idle stretches.

    All pieces lie on one axis of samples. Those that share samples lie over each other there, on
    one timeline, and the others lie far apart.

    Attributes:
        recordings: The pieces. Most are a whole recording.
        band: The share of the Nyquist frequency that they keep.
        digests: A hash of each recording, as it was given.
        groups: `[piece]`. Pieces of one recording, or that share samples, have the same number.
        starts: `[piece]`, where each begins on the common axis.
        offsets: `[piece]`, where each begins in its own recording, after aligning.
        echoes: Shared samples that could not be laid over each other.
        notes: What was left out or kept together, for the user.

    Example:
        >>> noise = np.random.default_rng(0).normal(size=(2, 1000, 1))
        >>> pieces = whole([Recording(run, 1000, ("x",), "good") for run in noise], window=100)
        >>> places = np.array([[0, 0], [0, 50], [1, 120]])
        >>> pieces.touching(places, others=np.array([[0, 120]]), window=100).tolist()
        [False, True, False]
    """

    recordings: Sequence[Recording]
    band: float
    digests: tuple[str, ...]
    groups: np.ndarray
    starts: np.ndarray
    offsets: np.ndarray
    echoes: tuple[Echo, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def timelines(self) -> np.ndarray:
        """`[piece]`, the number of each one's timeline."""
        return _timelines(self.starts)

    def positions(self, places: np.ndarray) -> np.ndarray:
        """Map places `[window, 2]`, a piece and a sample in it, to the common axis."""
        return self.starts[places[:, 0]] + places[:, 1]

    def touching(
        self, places: np.ndarray, others: np.ndarray, window: int, others_window: int | None = None
    ) -> np.ndarray:
        """Tell which windows at `places` share a sample with any of the windows at `others`.

        Both are `window` samples long, unless the others have a length of their own.
        """
        others_window = others_window or window
        taken = self.positions(others)
        repeated = [taken]  # and the places at which an echo repeats them
        for start, other_start, length in self.echoes:
            for here, there in ((start, other_start), (other_start, start)):
                inside = (taken > here - others_window) & (taken < here + length)
                repeated.append(taken[inside] - here + there)
        taken = np.sort(np.concatenate(repeated))
        positions = self.positions(places)
        first = np.searchsorted(taken, positions - others_window, side="right")
        last = np.searchsorted(taken, positions + window, side="left")
        return first < last

    def separate_windows(self, places: np.ndarray, window: int) -> int:
        """Return how many windows would fit end to end in the samples that these cover."""
        gaps = np.diff(np.sort(self.positions(places)))
        return 1 + int(np.minimum(gaps, window).sum() // window)


def whole(given: Sequence[Recording], window: int, *, once_per_condition: bool = False) -> Pieces:
    """Return each recording, aligned, as one piece. This suits data that is known to be clean.

    Args:
        given: Labelled recordings. An exact copy of another one is refused.
        window: The samples that each must at least have.
        once_per_condition: Lets one recording, such as the only healthy one, serve every condition.
    """
    recordings, band = align(given)
    refuse_copies(recordings, once_per_condition=once_per_condition)
    for recording in recordings:
        require_window(recording, window)
    numbers = np.arange(len(recordings))
    digests = tuple(map(digest, given))
    return Pieces(
        recordings,
        band=band,
        digests=digests,
        groups=numbers,
        starts=numbers * _TIMELINE,
        offsets=np.zeros_like(numbers),
    )


def vetted(given: Sequence[Recording], window: int, *, once_per_condition: bool = False) -> Pieces:
    """Return a user's recordings without their idle stretches, and find the samples they share.

    Args:
        given: Labelled recordings.
        window: The samples that a piece must at least have.
        once_per_condition: As for `whole`.

    Example:
        >>> noise = np.random.default_rng(0).normal(size=(5000, 1))
        >>> parts = noise[:2000], noise[1500:3000], noise[3000:]
        >>> vetted([Recording(part, 1000, ("x",), "good") for part in parts], 100).groups.tolist()
        [0, 0, 2]
    """
    aligned = whole(given, window, once_per_condition=once_per_condition)
    recordings = aligned.recordings
    spans = idle.running_spans(recordings, window=window)
    shared = _shared(given, recordings)
    starts, echoes = _lay_out(len(recordings), shared)
    sharing = {index for found in shared for index in (found.first, found.second)}
    pieces: list[Recording] = []
    recording_of_piece = []
    piece_starts = []
    for index, recording in enumerate(recordings):
        for start, stop in spans[index]:
            if index in sharing:
                piece_starts.append(starts[index] + start)
            else:  # On a timeline of its own, it is cut into blocks by itself.
                piece_starts.append((len(recordings) + len(pieces)) * _TIMELINE)
            pieces.append(replace(recording, signal=recording.signal[start:stop]))
            recording_of_piece.append(index)
    _require_every_label(recordings, pieces, window)
    notes = _idle_notes(recordings, spans)
    if shared:
        first, second = recordings[shared[0].first], recordings[shared[0].second]
        notes.append(
            f"{len(sharing)} recordings share samples, such as {first.source} and "
            f"{second.source}. No shared sample lies on both sides of a split."
        )
    return replace(
        aligned,
        recordings=pieces,
        groups=_timelines(starts[recording_of_piece]),
        starts=np.array(piece_starts),
        offsets=np.array([start for running in spans for start, _ in running]),
        echoes=echoes,
        notes=tuple(notes),
    )


def digest(recording: Recording) -> str:
    """Return a short hash of the signal.

    Example:
        >>> recording = Recording(np.ones((9, 1)), 1000, ("x",))
        >>> digest(recording) == digest(replace(recording, source="copy.csv"))
        True
        >>> digest(recording) == digest(replace(recording, signal=np.zeros((9, 1))))
        False
    """
    return hashlib.sha256(np.ascontiguousarray(recording.signal).data).hexdigest()[:16]


def refuse_copies(recordings: Sequence[Recording], *, once_per_condition: bool = False) -> None:
    """Refuse an exact copy, which is most often a file that was listed under two labels."""
    seen: dict[object, Recording] = {}
    for recording in recordings:
        key = digest(recording), recording.condition if once_per_condition else None
        if key in seen:
            raise BdxError(
                f"{recording.source} holds the same signal as {seen[key].source}. "
                "Keep one of the two."
            )
        seen[key] = recording


def _require_every_label(
    recordings: Sequence[Recording], pieces: Sequence[Recording], window: int
) -> None:
    kept = {piece.label for piece in pieces}
    for recording in recordings:
        if recording.label not in kept:
            raise BdxError(
                f"{recording.source}: it is flat or idle, but for stretches shorter than a window "
                f"of {window} samples. Record the running machine for longer, or train with a "
                "smaller --window."
            )


def _shared(given: Sequence[Recording], aligned: Sequence[Recording]) -> list[Overlap]:
    """Find shared samples, and give their places in the aligned recordings."""
    shared = overlap.find([recording.signal for recording in aligned])
    # Two pieces that are resampled apart no longer hold the same samples, so look before that too.
    rate_hz = aligned[0].sample_rate_hz or np.nan
    rates_hz = np.array([recording.sample_rate_hz for recording in given], float)
    for faster_hz in np.unique(rates_hz):
        indices = np.flatnonzero(rates_hz == faster_hz).tolist()
        if same_rate(faster_hz, rate_hz) or len(indices) < 2:
            continue
        originals, _ = align([given[index] for index in indices])
        for found in overlap.find([recording.signal for recording in originals]):
            at_aligned_rate = Overlap(
                first=indices[found.first],
                second=indices[found.second],
                first_start=round(found.first_start * rate_hz / faster_hz),
                second_start=round(found.second_start * rate_hz / faster_hz),
                length=round(found.length * rate_hz / faster_hz),
            )
            shared.append(at_aligned_rate)
    return shared


def _timelines(starts: np.ndarray) -> np.ndarray:
    """Return the nearest timeline's number. A piece may begin before its timeline's origin."""
    return (starts + _TIMELINE // 2) // _TIMELINE


def _lay_out(count: int, shared: Sequence[Overlap]) -> tuple[np.ndarray, tuple[Echo, ...]]:
    """Place `count` recordings on the common axis, so that shared samples lie over each other."""
    neighbours: list[list[tuple[int, int]]] = [[] for _ in range(count)]
    for found in shared:
        shift = found.first_start - found.second_start
        neighbours[found.first].append((found.second, shift))
        neighbours[found.second].append((found.first, -shift))
    starts: dict[int, int] = {}
    for root in range(count):
        if root in starts:
            continue
        starts[root] = root * _TIMELINE
        waiting = [root]
        while waiting:
            recording = waiting.pop()
            for neighbour, shift in neighbours[recording]:
                if neighbour not in starts:
                    starts[neighbour] = starts[recording] + shift
                    waiting.append(neighbour)
    echoes = []
    for found in shared:
        start = starts[found.first] + found.first_start
        other_start = starts[found.second] + found.second_start
        if start != other_start:
            echoes.append(Echo(start, other_start, found.length))
    return np.array([starts[recording] for recording in range(count)]), tuple(echoes)


def _idle_notes(recordings: Sequence[Recording], spans: Sequence[list[idle.Span]]) -> list[str]:
    lost_s = np.zeros(len(recordings))
    for index, (recording, running) in enumerate(zip(recordings, spans, strict=True)):
        kept = sum(stop - start for start, stop in running)
        lost_s[index] = (len(recording.signal) - kept) / (recording.sample_rate_hz or np.nan)
    if not lost_s.any():
        return []
    worst = recordings[int(lost_s.argmax())]
    return [
        f"Idle or flat stretches were not learnt: {lost_s.sum():.3g} s in "
        f"{np.count_nonzero(lost_s)} of the recordings, most in {worst.source}."
    ]
