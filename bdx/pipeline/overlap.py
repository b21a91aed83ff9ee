"""Find the recordings that hold the same samples, so that a split can keep them together.

Each channel is searched in three steps.

1. The steepest point of every block of samples is an anchor. Two copies choose mostly the same
   anchors, wherever they were cut. The phases of the spectrum around an anchor give one hash for
   each of four bands. No gain or offset changes a phase, and rounding spoils only the weak bands.
   A fifth hash, of fine detail, finds precise copies of a signal whose periods all look alike.
2. Equal hashes vote for a shift between two recordings.
3. The samples at that shift are compared. Any two runs of a steady machine share its periodic
   part, so a match counts only if they also share the part that could not have been predicted.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.cluster.hierarchy import DisjointSet

from bdx.signal import frames


class _Scale(NamedTuple):
    """The sizes, in samples, by which anchors are chosen and hashed."""

    block: int  # holds one anchor
    slope: int  # the distance over which steepness is measured
    frame: int  # is hashed around the anchor


# Short frames find short overlaps. Long ones hash only the lowest eighth of the spectrum, which
# survives where a slow signal was rounded, or where resampling left a fraction of a shift.
_SCALES = (_Scale(block=48, slope=3, frame=144), _Scale(block=512, slope=11, frame=1152))
_HASHED_BINS = slice(2, 66)  # two bits each; an offset reaches only bins 0 and 1
_HASHES = 5  # of 32 bits: one of fine detail, and one for each of four bands
_BATCH_SAMPLES = 2**16  # hashed at a time, to stay in the processor's cache

_FEWEST_VOTES = 2
_SPARE_TRIES = 4  # false shifts checked for a recording; periodic signals offer them without end
_LEAST_MOVING = 0.4  # share of the samples; a train of clean pulses is no evidence
_SHORTEST = 160  # samples
_PROBE = 2048  # at most this many samples decide whether a match is real
_CONTEXT = 8192  # samples on either side, in which a periodic signal would repeat itself
_COPY_REACH = 4  # samples on either side, in the filter that turns one copy into the other
_REPEAT_REACH = 16  # the same, in the filter that turns one period into another
_PREDICTOR_ORDER = 64  # past samples that predict the next, enough for a few dozen tones
_COPY_ERROR = 0.04  # of the deviation, beyond what the rounding explains
_SMOOTHING = np.array([1, 4, 6, 4, 1]) / 16
_PRODUCT_ROWS = 48  # few enough for BLAS to multiply them on one thread
_EDGE = 32  # samples that a filter's start may have spoilt at a recording's end


@dataclass(frozen=True, order=True)
class Overlap:
    """Recordings `first` < `second` hold the same `length` samples, from these starts."""

    first: int
    second: int
    first_start: int
    second_start: int
    length: int


@dataclass(frozen=True)
class _Candidate:
    """Sample `t` of recording `second` may be sample `t + shift` of recording `first`."""

    first: int
    second: int
    shift: int
    votes: np.ndarray  # the sorted places in `second` of the anchors that say so


def find(signals: Sequence[np.ndarray]) -> list[Overlap]:
    """Return the stretches that recordings share with earlier ones, in any one channel.

    A copy is found after any shift, gain or offset, and after rounding to about a tenth of the
    signal's deviation. A stretch that many recordings hold is not listed for every pair of them,
    only for enough pairs to connect them all. A signal that repeats itself exactly is not matched.

    Args:
        signals: Finite `[time, channel]` arrays of one sample rate and one channel count.

    Example:
        >>> noise = np.random.default_rng(0).normal(size=(3000, 1))
        >>> find([noise[:2000], -9.81 * noise[1500:]])
        [Overlap(first=0, second=1, first_start=1500, second_start=0, length=500)]
    """
    if len(signals) < 2:
        return []
    joined = DisjointSet(range(len(signals)))
    found: set[Overlap] = set()
    covered: dict[int, np.ndarray] = {}  # a recording's samples that an earlier one also holds
    for channel in range(signals[0].shape[1]):
        series = [signal[:, channel] for signal in signals]
        tries = [_SPARE_TRIES] * len(series)
        for candidate in _candidates(series):
            first, second = candidate.first, candidate.second
            is_known = second in covered and covered[second][candidate.votes].all()
            if tries[second] == 0 or (is_known and joined.connected(first, second)):
                continue
            overlap = _confirm(candidate, series[first], series[second])
            if overlap is None:
                tries[second] -= 1
                continue
            tries[second] += 1
            found.add(overlap)
            joined.merge(first, second)
            if second not in covered:
                covered[second] = np.zeros(len(series[second]), dtype=bool)
            covered[second][overlap.second_start : overlap.second_start + overlap.length] = True
    return sorted(found)


def _candidates(series: Sequence[np.ndarray]) -> Iterator[_Candidate]:
    """Yield the shifts that equal hashes vote for, those with the most votes first."""
    votes = np.concatenate([part for scale in _SCALES for part in _votes(series, scale)], axis=1)
    # After sorting, the votes for one shift between one pair lie side by side.
    votes = votes[:, np.lexsort(votes[::-1])]
    changes = np.diff(votes[:3], prepend=-1).any(axis=0)
    starts = np.flatnonzero(changes)
    counts = np.diff(starts, append=votes.shape[1])
    for index in np.argsort(-counts, kind="stable"):
        if counts[index] < _FEWEST_VOTES:
            return
        start = starts[index]
        first, second, shift = votes[:3, start].tolist()
        yield _Candidate(first, second, shift, votes=votes[3, start : start + counts[index]])


def _votes(series: Sequence[np.ndarray], scale: _Scale) -> Iterator[np.ndarray]:
    """Yield `[4, vote]` for each kind of hash: first, second, shift, and the place in second."""
    taper = np.hanning(scale.frame + 1)[:-1].astype(np.float32)
    anchors = [_anchors(samples, scale, taper) for samples in series]
    recordings = np.repeat(
        np.arange(len(series), dtype=np.int32), [len(places) for places, _ in anchors]
    )
    places = np.concatenate([places for places, _ in anchors])
    for kind in range(_HASHES):
        hashes = np.concatenate([hashes[:, kind] for _, hashes in anchors])
        # With its index in the low half, a plain sort orders the anchors by hash, then recording.
        keys = np.sort(hashes.astype(np.uint64) << 32 | np.arange(len(hashes), dtype=np.uint64))
        order = keys.astype(np.uint32)
        # Only neighbours are paired, so that n equal hashes give n - 1 votes and not n² / 2.
        equal = np.flatnonzero(np.diff(keys >> 32) == 0)
        earlier, later = order[equal], order[equal + 1]
        shifts = places[earlier] - places[later]
        votes = np.stack([recordings[earlier], recordings[later], shifts, places[later]])
        yield votes[:, votes[0] != votes[1]]


def _anchors(
    samples: np.ndarray, scale: _Scale, taper: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the places `[anchor]` and the hashes `[anchor, hash]` of one channel's anchors."""
    places = [np.empty(0, np.int32)]
    hashes = [np.empty((0, _HASHES), np.uint32)]
    half = scale.frame // 2
    for start in range(0, len(samples) - scale.frame, _BATCH_SAMPLES):
        batch = samples[start : start + _BATCH_SAMPLES + scale.frame]
        batch = np.ascontiguousarray(batch, dtype=np.float32)
        framed = frames.cut(batch, size=scale.frame, hop=1)[:-1]
        slopes = framed[:, half + scale.slope] - framed[:, half]
        steepness = np.zeros(_rounded_up(len(slopes), scale.block), np.float32)
        np.abs(slopes, out=steepness[: len(slopes)])
        steepest = steepness.reshape(-1, scale.block).argmax(axis=1)
        steepest += scale.block * np.arange(len(steepest))
        steepest = steepest[slopes[steepest] != 0]

        hashes.append(_hash(framed[steepest], slopes[steepest], taper))
        places.append((start + half + steepest).astype(np.int32))
    return np.concatenate(places), np.concatenate(hashes)


def _hash(framed: np.ndarray, slopes: np.ndarray, taper: np.ndarray) -> np.ndarray:
    """Return `[frame, hash]`. Taken relative to the anchor's slope, they are free of any gain."""
    # The fine detail of four steps tells one period of a very steady signal from the next.
    centre = len(taper) // 2
    steps = np.diff(framed[:, centre - 4 : centre + 1].astype(np.float64)) / slopes[:, None]
    detail = (np.rint(512 * steps) % 256).astype(np.uint8)

    spectra = fft.rfft(framed * taper)[:, _HASHED_BINS]
    signs = (spectra.view(np.float32) > 0) ^ (slopes[:, None] > 0)
    return np.hstack([detail, np.packbits(signs, axis=1)]).view(np.uint32)


def _confirm(candidate: _Candidate, first: np.ndarray, second: np.ndarray) -> Overlap | None:
    """Return the stretch that two channels share around the candidate's votes, if there is one."""
    shift = candidate.shift
    begin = max(0, -shift)
    end = min(len(second), len(first) - shift)
    source = first[begin + shift : end + shift]
    target = second[begin:end]

    votes = candidate.votes - begin
    middle = int(votes[len(votes) // 2])
    near = votes[np.abs(votes - middle) < _PROBE // 4]
    margin = _SCALES[0].frame // 3  # the taper hides the rest of a frame, so it may differ
    seed = slice(near[0] - margin, near[-1] + margin)
    if _moving(source[seed], target[seed]).mean() < _LEAST_MOVING:
        return None
    copy = _fit_copy(source, target, seed)
    if copy is None:
        return None
    start = middle - _shared_length(copy, source, target, middle, backwards=True)
    stop = middle + _shared_length(copy, source, target, middle, backwards=False)
    if stop - start < _SHORTEST:
        return None

    probe_start = max(start, min(middle - _PROBE // 2, stop - _PROBE))
    probe = slice(probe_start, min(stop, probe_start + _PROBE))
    if _moving(source[probe], target[probe]).sum() < _SHORTEST // 2:
        return None
    if not _is_faithful(source[probe], target[probe]):
        return None
    match = _match(copy, source, target, probe)
    if _repeats_itself(match, second, start=begin + probe.start):
        return None
    if not _is_unpredictable(match):
        return None
    return Overlap(
        first=candidate.first,
        second=candidate.second,
        first_start=begin + start + shift,
        second_start=begin + start,
        length=stop - start,
    )


def _moving(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return which samples are neither flat nor clipped, in either stretch."""
    moving = np.ones(len(source), dtype=bool)
    for samples in (source, target):
        moving[1:-1] &= samples[2:] != samples[:-2]
        moving &= (samples > samples.min()) & (samples < samples.max())
    return moving


@dataclass(frozen=True)
class _Copy:
    """The short filter and the offset that turn a source's samples into a target's."""

    taps: np.ndarray
    offset: float
    tolerance: float  # the squared error that a shared sample stays within

    def apply(self, source: np.ndarray, stretch: slice) -> np.ndarray:
        """Return the target's samples in this stretch, as the source gives them."""
        widened = _widen(source, stretch, reach=len(self.taps) // 2)
        return np.correlate(widened, self.taps) + self.offset


def _fit_copy(source: np.ndarray, target: np.ndarray, seed: slice) -> _Copy | None:
    """Return the copy that fits the seed, or None if the two are not alike there."""
    wanted = target[seed].astype(np.float64)
    neighbours = _neighbours(_widen(source, seed, _COPY_REACH), _COPY_REACH)
    taps, residual = _regress(wanted, neighbours)
    variance = wanted.var()
    if residual.var() >= variance / 4:
        return None
    # A plain gain places the ends exactly. Only resampled or filtered copies need more.
    centre = neighbours[:, _COPY_REACH, None]
    gain, gain_residual = _regress(wanted, centre)
    if gain_residual.var() < 2 * residual.var() + 1e-6 * variance:
        neighbours = centre
        taps = gain
        residual = gain_residual
    offset = wanted.mean() - neighbours.mean(axis=0) @ taps
    return _Copy(taps, offset, tolerance=9 * residual.var() + 1e-3 * variance)


def _shared_length(
    copy: _Copy, source: np.ndarray, target: np.ndarray, place: int, *, backwards: bool
) -> int:
    """Return for how many samples from `place` the copy holds. Brief errors do not end it."""
    room = place if backwards else len(target) - place
    length = 0
    while length < room:
        count = min(_BATCH_SAMPLES, room - length, length + _PROBE)
        start = place - length - count if backwards else place + length
        stretch = slice(start, start + count)
        errors = (target[stretch] - copy.apply(source, stretch)) ** 2
        if backwards:
            errors = errors[::-1]
        scores = np.maximum(1 - errors / copy.tolerance, -3)
        held = int(np.argmax(np.cumulative_sum(scores, include_initial=True)))
        length += held
        if held <= count // 2:
            break
    if room - length <= _EDGE and len(copy.taps) > 1:
        return room
    return length


@dataclass(frozen=True)
class _Match:
    """A stretch of the target, beside the same stretch as it is copied from the source."""

    original: np.ndarray
    copied: np.ndarray
    moving: np.ndarray  # only these samples count as evidence
    error: float  # their median difference
    is_rounded: bool  # whether rounding can explain that difference


def _match(copy: _Copy, source: np.ndarray, target: np.ndarray, probe: slice) -> _Match:
    """Return how well the copy holds in the probe."""
    original = target[probe].astype(np.float64)
    copied = copy.apply(source, probe)
    moving = _moving(source[probe], target[probe])
    error = float(np.median(np.abs(original - copied)[moving]))
    source_resolution = np.abs(copy.taps).sum() * _resolution(source[probe])
    third_digit = np.median(np.abs(original[moving])) / 200  # text and float16 round in proportion
    is_rounded = bool(error < max(source_resolution, _resolution(original), third_digit))
    return _Match(original, copied, moving, error, is_rounded)


def _is_faithful(source: np.ndarray, target: np.ndarray) -> bool:
    """Return whether two stretches differ by no more than rounding or resampling explains.

    Two turns of a real bearing can come within a tenth of each other, so being alike is too little.
    Both are smoothed first, since resampling spoils the top of the spectrum.
    """
    smooth_source = np.convolve(source, _SMOOTHING, mode="valid")
    smooth_target = np.convolve(target, _SMOOTHING, mode="valid")
    neighbours = _neighbours(smooth_source, _COPY_REACH)
    _, residual = _regress(smooth_target[_COPY_REACH:-_COPY_REACH], neighbours)
    rounding = sum(
        _resolution(samples) ** 2 / 12 * (_SMOOTHING @ _SMOOTHING) / smooth.var()
        for samples, smooth in ((source, smooth_source), (target, smooth_target))
    )
    # A tachometer's deviation lies in its edges, and would excuse any error between them.
    steps = np.abs(np.diff(target))
    usual_step = float(np.median(steps[steps > 0]))
    allowed = min(_COPY_ERROR * smooth_target.std(), usual_step / 4)
    return bool(residual.var() < allowed**2 + 2 * rounding * smooth_target.var())


def _resolution(samples: np.ndarray) -> float:
    """Return the smallest gap between two values of a stretch that is not flat."""
    return float(np.diff(np.unique(samples)).min())


def _is_unpredictable(match: _Match) -> bool:
    """Return whether the two stretches share more than their own pasts would predict."""
    if _share_surprises(match, stride=1):
        return True
    # Sample by sample, a slow signal's surprises drown in its rounding.
    return match.is_rounded and _share_surprises(match, stride=4)


def _share_surprises(match: _Match, *, stride: int) -> bool:
    """Return whether two signals err alike when each sample is predicted from those before it.

    Tones, drift and ringing are predictable, so they leave no trace. Only signs are compared, so
    that one impact counts as few samples. The signals are first averaged over `stride` samples.
    """
    kept = len(match.original) - len(match.original) % stride
    original = match.original[:kept].reshape(-1, stride).mean(axis=1)
    copied = match.copied[:kept].reshape(-1, stride).mean(axis=1)
    moving = match.moving[:kept:stride]
    order = min(_PREDICTOR_ORDER, len(original) // 8)
    counted = moving[order:]
    if counted.sum() < _SHORTEST // 2:
        return False

    rows = frames.cut(original, size=order + 1, hop=1)
    weights, surprises = _regress_robustly(rows[:, -1], rows[:, :-1])
    copied_surprises = copied[order:] - np.correlate(copied[:-1], weights)
    surprises, copied_surprises = surprises[counted], copied_surprises[counted]
    rises = surprises > np.median(surprises)
    copied_rises = copied_surprises > np.median(copied_surprises)
    agreement = 2 * np.mean(rises == copied_rises) - 1
    # By chance alone, agreement has a deviation of one over the root of the count.
    return bool(agreement > max(0.35, 8 / np.sqrt(len(rises))))


def _repeats_itself(match: _Match, samples: np.ndarray, start: int) -> bool:
    """Return whether a stretch has a match nearby in its recording, about as good as its copy.

    `samples` is the target's whole channel, in which the stretch begins at `start`.
    """
    length = len(match.original)
    begin = max(0, start - _CONTEXT)
    context = samples[begin : start + length + _CONTEXT].astype(np.float64)
    start -= begin

    # The later half is the pattern, so that even a recording no longer than it has room to repeat.
    half = length // 2
    slopes = np.diff(context)
    pattern = slopes[start + half : start + length - 1]
    size = fft.next_fast_len(len(slopes), real=True)
    products = fft.irfft(fft.rfft(slopes, size) * fft.rfft(pattern, size).conj(), size)
    energy = np.cumulative_sum(slopes**2, include_initial=True)
    energies = energy[len(pattern) :] - energy[: -len(pattern)]
    likeness = products[: len(energies)] ** 2 / (energies + 1e-9 * energy[-1])
    apart = 3 * _REPEAT_REACH
    likeness[max(0, start + half - apart) : start + half + apart] = -1
    best = int(np.argmax(likeness))

    repeat = _widen(context, slice(best, best + length - half), _REPEAT_REACH)
    neighbours = _neighbours(repeat, _REPEAT_REACH)
    _, residual = _regress_robustly(match.original[half:], neighbours)
    counted = match.moving[half:]
    if not counted.any():
        return True
    repeat_error = np.median(np.abs(residual[counted]))
    return bool(repeat_error < max(2.5 * match.error, _resolution(match.original) / 2))


def _widen(samples: np.ndarray, stretch: slice, reach: int) -> np.ndarray:
    """Return a stretch and `reach` samples on either side, as float64. The ends are repeated."""
    begin, end = stretch.start - reach, stretch.stop + reach
    if begin >= 0 and end <= len(samples):
        return samples[begin:end].astype(np.float64)
    return samples[np.clip(np.arange(begin, end), 0, len(samples) - 1)].astype(np.float64)


def _neighbours(samples: np.ndarray, reach: int) -> np.ndarray:
    """Return `[time, 2 * reach + 1]`: each inner sample, with `reach` others on either side."""
    return frames.cut(samples, size=2 * reach + 1, hop=1)


def _rounded_up(count: int, multiple: int) -> int:
    return math.ceil(count / multiple) * multiple


def _regress(wanted: np.ndarray, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the least-squares weights of `inputs` `[time, input]`, and what they leave over."""
    wanted = wanted - wanted.mean()
    inputs = inputs - inputs.mean(axis=0)
    # One large product would wake BLAS's threads, which is 20 times slower on a busy machine.
    padded = np.zeros((_rounded_up(len(inputs), _PRODUCT_ROWS), inputs.shape[1]))
    padded[: len(inputs)] = inputs
    blocks = padded.reshape(-1, _PRODUCT_ROWS, inputs.shape[1])
    gram = (blocks.mT @ blocks).sum(axis=0)
    ridge = 1e-13 * np.trace(gram) + np.finfo(float).tiny  # a pure tone makes `gram` singular
    weights = np.linalg.solve(gram + ridge * np.eye(len(gram)), np.einsum("ti,t", inputs, wanted))
    return weights, wanted - np.einsum("ti,i", inputs, weights)


def _regress_robustly(wanted: np.ndarray, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the same as `_regress`, but fitted again without the samples that impacts spoil."""
    _, residual = _regress(wanted, inputs)
    errors = np.abs(residual)
    usual = errors <= 4 * np.median(errors)
    weights, _ = _regress(wanted[usual], inputs[usual])
    residual = wanted - np.einsum("ti,i", inputs, weights)
    return weights, residual - np.median(residual)
