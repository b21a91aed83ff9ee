"""Spectra and envelope spectra over orders of the shaft, each with its noise floor.

Everything here is NumPy alone, since SciPy takes longer to load than a screening takes to run.
Transforms use `norm="forward"` or are inverse ones, which keeps NumPy in single precision, and
get their zero padding beforehand, which lets it transform several rows at once.
"""

import math
from bisect import bisect_left, bisect_right
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bdx.signal.envelope import squared_envelope, whitened

PADDING = 2  # cells of a spectrum for each line that a segment resolves
_BAND_WIDTHS = 5  # each is half of the one before
_FLOOR_ORDERS = 1.5  # the width over which the floor is taken: more than one gap between harmonics
_WHITENED_TURNS = 128  # Whitening resolves no finer than a record of this length does.
_FADE = 0.01  # of the signal, at either end
_DYNAMIC_RANGE = 1e-10  # Rounding makes lines of its own below this share of the highest power.
_DITHER = 3e-4  # from peak to peak, which is 80 dB below the signal's peak
_FAST_LENGTHS = sorted(
    2**twos * 3**threes * 5**fives
    for twos in range(1, 32)
    for threes in range(7)
    for fives in range(5)
)


class Spectra(NamedTuple):
    """Power spectra that share one axis of orders."""

    step: float  # orders from one cell to the next; the first is at 0
    power: np.ndarray  # [row, cell]; a sine's peak is the square of its amplitude
    floor: np.ndarray  # [row, cell], the median power around each cell
    averages: float  # how many independent segments each cell rests on

    def at(self, row: int | np.ndarray, orders: np.ndarray) -> np.ndarray:
        """Return the power of a row, or of each of some rows, nearest to `orders`.

        Example:
            >>> power = np.array([[0.0, 1.0, 2.0]])
            >>> Spectra(0.5, power, power, averages=1).at(0, np.array([0.9, 0.4])).tolist()
            [2.0, 1.0]
        """
        cells = np.rint(np.abs(orders) / self.step).astype(int)
        return self.power[row, np.minimum(cells, self.power.shape[1] - 1)]


def fast_length(samples: float, *, at_most: bool = False) -> int:
    """Return the nearest even length above, or below, that a Fourier transform is quick at.

    Example:
        >>> fast_length(1009), fast_length(1009, at_most=True)
        (1024, 1000)
    """
    if at_most:
        return _FAST_LENGTHS[bisect_right(_FAST_LENGTHS, samples) - 1]
    return _FAST_LENGTHS[bisect_left(_FAST_LENGTHS, samples)]


def normalised(signal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `[time, channel]` without its offset and with a peak of 1, and each channel's peak.

    Faint noise, always the same, is added. In a signal without any, whitening would raise the
    rounding errors, which repeat as the signal does and so make lines.

    Example:
        >>> scaled, peaks = normalised(np.array([[3.0], [7.0]]))
        >>> scaled.round(2).tolist(), peaks.tolist()
        ([[-1.0], [1.0]], [2.0])
    """
    centred = np.array(signal.T, float, order="C")
    centred -= centred.mean(axis=1, keepdims=True)
    peaks = np.maximum(np.abs(centred).max(axis=1), 1e-300)
    noise = np.random.default_rng(0).random(len(signal), np.float32) - 0.5
    return ((centred / peaks[:, None]).astype(np.float32) + _DITHER * noise).T, peaks


def lines_of(signal: np.ndarray) -> np.ndarray:
    """Return the transform `[channel, line]` of a `normalised` signal `[time, channel]`.

    Its ends are faded, or the step between them would drown the quiet bands.

    Example:
        >>> abs(lines_of(np.array([[1.0], [0.0], [-1.0], [0.0]]))).tolist()
        [[0.0, 0.5, 0.0]]
    """
    samples = int(_FADE * len(signal))
    fade = np.hanning(2 * samples)[:samples]
    faded = np.array(signal.T, order="C")
    faded[:, :samples] *= fade
    faded[:, ::-1][:, :samples] *= fade
    return np.fft.rfft(faded, norm="forward")


def _padded(values: np.ndarray, size: int) -> np.ndarray:
    padded = np.zeros((*values.shape[:-1], size), values.dtype)
    padded[..., : values.shape[-1]] = values
    return padded


def slow_part(lines: np.ndarray, *, turns: float, highest_order: float) -> np.ndarray:
    """Return the signal `[..., time]` of `lines [..., line]`, decimated to keep `highest_order`.

    Example:
        >>> slow_part(np.ones((3, 5000), complex), turns=10, highest_order=4).shape
        (3, 90)
    """
    kept = math.ceil(highest_order * turns) + 1
    size = fast_length(2 * kept)
    return size * np.fft.irfft(_padded(lines[..., :kept], size // 2 + 1))


def levelled(lines: np.ndarray, *, block: int) -> np.ndarray:
    """Divide `[..., line]` by its RMS over about two blocks of lines, so that all count alike.

    With blocks of one order, this keeps impacts that do not slip at all, which `whitened` removes.
    It keeps the beats between tones too, though a tone weighs no more than two blocks of noise.

    Example:
        >>> abs(levelled(np.array([1, 1, 1, 1, 9, 9, 9, 9], complex), block=1))[[0, -1]].round(3)
        array([1., 1.])
    """
    count = lines.shape[-1]
    starts = np.arange(0, count, block)
    sizes = np.diff(starts, append=count)
    power = np.add.reduceat(np.abs(lines).astype(float) ** 2, starts, axis=-1) / sizes
    padded = np.concatenate([power[..., :1], power, power[..., -1:]], axis=-1)
    smooth = (padded[..., :-2] + 2 * power + padded[..., 2:]) / 4
    gains = 1 / np.sqrt(smooth + 1e-60)
    return lines * np.repeat(gains.astype(np.float32), sizes, axis=-1)


def bands_of(count: int, *, narrowest: float) -> list[tuple[int, int]]:
    """Return the whole of `count` lines, and its halves, quarters and so on, overlapping by half.

    Example:
        >>> bands_of(8, narrowest=4)
        [(0, 8), (0, 4), (2, 6), (4, 8)]
    """
    bands = [(0, count)]
    for halvings in range(1, _BAND_WIDTHS):
        width = count // 2**halvings
        if width < narrowest:
            break
        bands += [(first, first + width) for first in range(0, count - width + 1, width // 2)]
    return bands


def envelope_of(lines: np.ndarray, *, turns: float, highest_order: float) -> np.ndarray:
    """Return a band's squared envelope `[..., time]` over its mean, up to `highest_order`.

    Example:
        >>> beat = envelope_of(np.array([1, 1, 0, 0], complex), turns=1, highest_order=1)
        >>> beat.round(3).tolist()
        [2.0, 1.0, 0.0, 1.0]
    """
    kept = math.ceil(highest_order * turns) + 1
    # With this many points, squaring folds nothing back into the lines that are kept.
    size = fast_length(max(lines.shape[-1], kept) + kept)
    envelope = squared_envelope(_padded(lines, size))
    envelope_lines = np.fft.rfft(envelope, norm="forward")[..., :kept]
    envelope_lines /= np.maximum(envelope_lines[..., :1].real, 1e-30)
    return slow_part(envelope_lines, turns=turns, highest_order=highest_order)


def envelopes(
    lines: np.ndarray, bands: list[tuple[int, int]], *, turns: float, highest_order: float
) -> np.ndarray:
    """Demodulate `lines [channel, line]` in each band, first `whitened` and then `levelled`.

    Returns:
        `[channel, 2, band, time]`, as `envelope_of` gives each.

    Example:
        >>> envelopes(np.ones((3, 500), complex), [(0, 500)], turns=10, highest_order=4).shape
        (3, 2, 1, 90)
    """
    # The longer a record, the more of a steady train of impacts `whitened` takes for tones.
    if turns < _WHITENED_TURNS:
        white = whitened(lines)
    else:
        white = levelled(lines, block=round(turns / _WHITENED_TURNS))
    both = np.stack([white, levelled(lines, block=round(turns))], axis=1)
    found = [
        envelope_of(both[..., first:last], turns=turns, highest_order=highest_order)
        for first, last in bands
    ]
    return np.stack(found, axis=2)


def segment_power(values: np.ndarray, *, size: int, count: int) -> np.ndarray:
    """Return the power `[..., segment, cell]` of `count` Hann segments, spread over `[..., time]`.

    A segment of `size` samples has `PADDING * size // 2 + 1` cells.

    Example:
        >>> tone = 3 * np.sin(2 * np.pi * np.arange(256) / 8)
        >>> segment_power(tone, size=64, count=2).max(-1).round(2).tolist()
        [9.0, 9.0]
    """
    starts = np.linspace(0, values.shape[-1] - size, count).round().astype(int)
    segments = sliding_window_view(values, size, axis=-1)[..., starts, :]
    taper = np.hanning(size + 1)[:-1].astype(np.float32) * (4 * PADDING)
    tapered = (segments - segments.mean(-1, keepdims=True)) * taper
    return np.abs(np.fft.rfft(_padded(tapered, PADDING * size), norm="forward")) ** 2


def floor_of(power: np.ndarray, *, width: float) -> np.ndarray:
    """Return the running median of `[..., cell]` over about `width` cells.

    Example:
        >>> floor_of(np.array([1.0, 1, 1, 1, 50, 1, 1, 1, 1]), width=6).tolist()
        [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0]
    """
    cells = power.shape[-1]
    hop = max(1, min(round(width / 3), cells // 4))
    windows = sliding_window_view(power, 3 * hop, axis=-1)[..., ::hop, ::PADDING]
    medians = np.sort(windows, axis=-1)[..., windows.shape[-1] // 2]
    places = np.clip(np.arange(cells) / hop - 1.5, 0, medians.shape[-1] - 1)
    before = places.astype(int)
    share = (places - before).astype(power.dtype)
    floor = medians[..., before] * (1 - share) + medians.take(before + 1, -1, mode="clip") * share
    return np.maximum(floor, _DYNAMIC_RANGE * power.max(-1, keepdims=True) + 1e-36)


def order_spectra(
    values: np.ndarray, *, turns: float, segment_turns: float, highest_order: float
) -> Spectra:
    """Average the spectra of overlapping segments, by Welch's method.

    Args:
        values: `[row, time]`.
        turns: How often the shaft turns in that time.
        segment_turns: The length of a segment, unless the signal is shorter.
        highest_order: Where the spectra end.

    Example:
        >>> tone = np.sin(2 * np.pi * 3.5 * np.arange(1600) / 16)[None]
        >>> found = order_spectra(tone, turns=100, segment_turns=50, highest_order=6)
        >>> float(found.power.argmax() * found.step)
        3.5
    """
    samples = values.shape[-1]
    size = fast_length(samples * min(1, segment_turns / turns), at_most=True)
    count = 1 + math.ceil(2 * (samples / size - 1) - 0.2)
    step = samples / (turns * PADDING * size)
    power = segment_power(values, size=size, count=count)
    power = power[..., : math.ceil(highest_order / step)].mean(-2)
    floor = floor_of(power, width=_FLOOR_ORDERS / step)
    # Hann segments that overlap by half are nearly independent.
    return Spectra(step, power, floor, averages=2 * samples / size - 1)
