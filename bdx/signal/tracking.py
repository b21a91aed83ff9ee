"""Following a shaft's speed from the vibration alone.

Over a logarithmic axis of frequency, a change of speed shifts all of a machine's lines alike. So
the short spectra of a recording are aligned with each other, and no line need be known. Noise can
be aligned too, so a speed counts only if it sharpens the lines of the whole recording.
"""

import numpy as np

from bdx.signal import demodulation
from bdx.signal.angle import Speed, resample_in_angle, running_median, smoothed
from bdx.signal.peaks import noise_ceiling

MAINS_HZ = (50.0, 60.0)
MAINS_TOLERANCE = 0.0025  # A grid keeps within about 0.1 Hz.
HUM_HARMONICS = 20
_HIGHEST_ORDER = 32
_LOWEST_ORDER = 0.8
_CELL = 0.003  # of the logarithmic axis, as a share of the frequency
_FRAME_TURNS = (12, 24)  # Short frames catch a quick change, and longer ones then refine it.
_OVERLAP = 4  # frames that cover each sample
_MOST_FRAMES = 80
_LARGEST_STEP = 0.03  # of the speed, from one frame to the next
_FLOOR_ORDERS = 3
_JUDGED_TURNS = 64
_SHARPER = 0.25  # nats by which some spectrum must sharpen, which aligned noise does not reach
_STEADY = 0.002  # A smaller change of speed moves no line by much more than its width.


def track_speed(signal: np.ndarray, *, rate_hz: float, shaft_hz: float) -> Speed | None:
    """Return the speed over time, or None if it is steady or cannot be followed.

    Only the changes are measured, and the mean is `shaft_hz`. It takes 24 turns or more.

    Args:
        signal: `[time, channel]`.
        rate_hz: The sample rate.
        shaft_hz: The mean speed, in turns per second.

    Example:
        >>> turns = Speed(np.array([0, 4]), np.array([19, 21])).turns(8000, rate_hz=2000)
        >>> noise = np.random.default_rng(0).normal(size=8000)
        >>> signal = (np.sin(2 * np.pi * 7 * turns) + np.sin(2 * np.pi * turns) + noise)[:, None]
        >>> speed = track_speed(signal, rate_hz=2000, shaft_hz=20)
        >>> np.interp([1, 3], speed.times_s, speed.hz).round(1).tolist()
        [19.5, 20.5]
    """
    signal = signal[: demodulation.fast_length(len(signal), at_most=True)]
    seconds = len(signal) / rate_hz
    turns = seconds * shaft_hz
    if turns < 2 * _FRAME_TURNS[0]:
        return None
    carriers = _carriers(signal, seconds=seconds, turns=turns)
    samples = carriers.shape[1]
    angle = np.linspace(0, turns, samples, endpoint=False)
    straightened = carriers
    sharpness = None
    found = None
    for frame_turns in _FRAME_TURNS:
        if turns < 2 * frame_turns:
            break
        places, changes = _changes(straightened, turns=turns, frame_turns=frame_turns)
        if np.ptp(changes) < _STEADY / 2:
            break
        steps = np.gradient(angle) * np.exp(np.interp(angle / turns, places, changes))
        steps *= turns / steps.sum()
        trial_angle = np.cumsum(steps) - steps[0]
        trial = resample_in_angle(carriers.T, trial_angle, samples_per_turn=samples / turns)[0].T
        trial = np.pad(trial[:, :samples], ((0, 0), (0, max(0, samples - trial.shape[1]))), "edge")
        if sharpness is None:
            sharpness = _sharpness(carriers, turns=turns)
        trial_sharpness = _sharpness(trial, turns=turns)
        gain = trial_sharpness - sharpness
        is_sharper = gain.sum() > 0 and (found is not None or gain.max() > _SHARPER)
        if not is_sharper:
            break
        angle, straightened, sharpness = trial_angle, trial, trial_sharpness
        found = Speed(np.arange(samples) / samples * seconds, steps * samples / seconds)
    return found


def is_steady(speed: Speed) -> bool:
    """Tell whether a speed changes too little to blur a spectrum.

    Example:
        >>> is_steady(Speed(np.array([0, 1]), np.array([25, 25.01])))
        True
    """
    return bool(np.ptp(speed.hz) <= _STEADY * speed.hz.mean())


def _carriers(signal: np.ndarray, *, seconds: float, turns: float) -> np.ndarray:
    """Return `[row, time]`: each channel's low orders, and the envelopes of its two halves."""
    lines = demodulation.lines_of(demodulation.normalised(signal)[0])
    # The mains stay where they are, and would hold the frames in place.
    for centre in np.outer(MAINS_HZ, np.arange(1, HUM_HARMONICS + 1)).ravel() * seconds:
        reach = 1 + MAINS_TOLERANCE * centre
        lines[:, max(0, round(centre - reach)) : round(centre + reach) + 1] = 0
    highest_order = min(_HIGHEST_ORDER, lines.shape[1] / turns)
    level = demodulation.levelled(lines, block=round(turns))
    rows = [demodulation.slow_part(lines, turns=turns, highest_order=highest_order)]
    for half in np.array_split(level, 2, axis=1):
        rows.append(demodulation.envelope_of(half, turns=turns, highest_order=highest_order))
    return np.concatenate(rows)


def _changes(
    carriers: np.ndarray, *, turns: float, frame_turns: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return places from 0 to 1 in the signal, and at each the log of the relative speed."""
    samples = carriers.shape[1]
    size = demodulation.fast_length(samples * frame_turns / turns)
    count = min(1 + round(_OVERLAP * (samples / size - 1)), _MOST_FRAMES)
    power = demodulation.segment_power(carriers, size=size, count=count)
    patterns = _patterns(power, step=samples / (turns * demodulation.PADDING * size))
    shifts = _aligned(patterns)
    # The median drops frames without lines. The ends keep their own value, as a ramp needs.
    shifts[1:-1] = running_median(shifts, reach=1)[1:-1]
    changes = smoothed(shifts * _CELL, width=1)

    margin = size / samples / 2
    places = np.linspace(margin, 1 - margin, count)
    reach = min(_OVERLAP, count - 1)
    slopes = (changes[[reach, -1]] - changes[[0, -1 - reach]]) / (places[reach] - places[0])
    first, last = changes[[0, -1]] + slopes * [-margin, margin]
    return np.concatenate([[0], places, [1]]), np.concatenate([[first], changes, [last]])


def _patterns(power: np.ndarray, *, step: float) -> np.ndarray:
    """Map power `[row, frame, cell]` to its lines over the log axis, `[frame, row, cell]`."""
    floor = demodulation.floor_of(power, width=_FLOOR_ORDERS / step)
    levels = np.log(np.maximum(power / (noise_ceiling(1) * floor), 1))
    highest_order = min(_HIGHEST_ORDER, (power.shape[-1] - 2) * step)
    orders = np.exp(np.arange(np.log(_LOWEST_ORDER), np.log(highest_order), _CELL))
    before = (orders / step).astype(int)
    share = (orders / step - before).astype(np.float32)
    patterns = levels[..., before] * (1 - share) + levels[..., before + 1] * share
    # A high line covers fewer cells, and must count as much as a low one.
    return (patterns * np.sqrt(orders, dtype=np.float32)).swapaxes(0, 1)


def _aligned(patterns: np.ndarray) -> np.ndarray:
    """Return the shift `[frame]`, in cells, at which each frame best matches the others."""
    size = demodulation.fast_length(1.25 * patterns.shape[-1])
    transforms = np.fft.rfft(patterns, size, norm="forward")
    ramp = (2j * np.pi * np.arange(size // 2 + 1) / size).astype(np.complex64)
    reach = round(_LARGEST_STEP / _CELL)

    def best_shift(frame: int, template: np.ndarray, near: float) -> float:
        match = np.fft.irfft((transforms[frame] * template.conj()).sum(0), size)
        tried = round(near) + np.arange(-reach, reach + 1)
        values = match.take(tried, mode="wrap")
        best = int(values.argmax())
        if best in (0, 2 * reach):  # No line matches.
            return near
        before, top, after = values[best - 1 : best + 2].tolist()
        return tried[best] + (after - before) / (2 * (2 * top - before - after))

    # Each frame is matched first with those before it, and then with all the others.
    shifts = np.zeros(len(patterns))
    aligned = np.zeros_like(transforms)
    template = np.zeros_like(transforms[0])
    for frame in [*range(len(patterns)), *reversed(range(len(patterns)))]:
        is_matched = aligned[frame].any()
        template -= aligned[frame]
        near = shifts[frame] if is_matched else shifts[max(frame - 1, 0)]
        shifts[frame] = best_shift(frame, template, near)
        aligned[frame] = transforms[frame] * np.exp(ramp * np.float32(shifts[frame]))
        template += aligned[frame]
    return shifts


def _sharpness(carriers: np.ndarray, *, turns: float) -> np.ndarray:
    """Return for each row the log of its spectrum's norm, which rises as lines gather."""
    spectra = demodulation.order_spectra(
        carriers, turns=turns, segment_turns=_JUDGED_TURNS, highest_order=_HIGHEST_ORDER
    )
    heights = (spectra.power / spectra.floor)[:, round(_LOWEST_ORDER / spectra.step) :]
    return np.log(np.square(heights, dtype=float).sum(1) + 1) / 2
