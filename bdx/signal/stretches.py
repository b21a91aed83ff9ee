"""Descriptions of stretches of signal `[stretch, channel, time]`, in NumPy or in JAX.

Diagnosis runs them in NumPy, and an export traces the same code. Each takes `full`, the usual
length in samples. A shorter stretch gets the same features.
"""

from typing import Any

import numpy as np

Array = Any  # of NumPy or of JAX

FRAME = 256
_WEIGHT = 2  # of the level and the kurtosis, beside one band
_LOG_OF_SILENCE = float(np.log(1e-60))  # stands for the level of a flat channel
_ENVELOPE_BANDS = 24
_LOWEST_LINE = 12  # of the envelope, in a stretch of the full length
_BANDS_PER_OCTAVE = 64
_CELL = 128  # samples that count as a dropout if none of them changes


def layout(samples: Array, *, full: int, hop: int, most: int) -> tuple[Array, Array]:
    """Spread at most `most` stretches evenly over `samples`, about `hop` apart.

    Returns:
        Their number, and `[most]` starts, of which those past that number repeat the last.
    """
    xp = samples.__array_namespace__()
    room = xp.maximum(samples - full, 0)
    count = xp.minimum(room // hop + 1, most)
    gaps = xp.maximum(count - 1, 1)
    numbers = xp.minimum(xp.arange(most), count - 1)
    return count, share_of(room, numbers, gaps)


def share_of(total: Array, part: Array, whole: Array) -> Array:
    """Return `total * part // whole`, without the product, which could overflow 32 bits."""
    return total // whole * part + total % whole * part // whole


def centred(x: Array) -> Array:
    """Remove each channel's offset. A flat channel becomes exactly zero."""
    x = x - x[..., :1]
    return x - x.mean(-1, keepdims=True)


def liveliness(x: Array) -> Array:
    """Return the share of each stretch, `[stretch]`, in which any channel moves."""
    size = min(_CELL, x.shape[-1])
    cells = x[..., : x.shape[-1] // size * size].reshape(*x.shape[:2], -1, size)
    moving = (cells != cells[..., :1]).any((1, 3))
    return moving.astype(np.float32).mean(1)


def timbre(x: Array, full: int) -> Array:
    """Return `[stretch, channel, feature]`: the log spectrum's shape, level and kurtosis."""
    xp = x.__array_namespace__()
    variance = (x * x).mean(-1, keepdims=True)
    divisor = xp.where(variance > 0, variance, 1)
    level = xp.where(variance > 0, xp.log(divisor), _LOG_OF_SILENCE)
    x = x / xp.sqrt(divisor)
    kurtosis = xp.square(x * x).mean(-1, keepdims=True)

    frame = min(FRAME, full)
    hop = frame // 2
    x = _padded(x, frame)
    hops = x[..., : x.shape[-1] // hop * hop].reshape(*x.shape[:2], -1, hop)
    frames = xp.concat([hops[:, :, :-1], hops[:, :, 1:]], axis=-1)
    power = power_of(xp.fft.rfft(frames * _taper(2 * hop))[..., 1:]).mean(2)
    moments = xp.concat([level, xp.log(kurtosis + 1e-3)], axis=-1)
    return xp.concat([xp.log(power + 1e-6), _WEIGHT * moments], axis=-1)


def rhythm(x: Array, full: int) -> Array:
    """Return `[stretch, channel, band]`: the whitened signal's log envelope spectrum.

    It tells apart faults that ring the same resonance at different rates. The bands widen.
    """
    xp = x.__array_namespace__()
    lines = xp.fft.rfft(x)[..., 1:]
    envelope = power_of(xp.fft.ifft(lines * (1 / (xp.abs(lines) + 1e-30))))
    envelope = envelope / (envelope.mean(-1, keepdims=True) + 1e-30) - 1
    power = power_of(xp.fft.rfft(_padded(envelope, full // 2))) / envelope.shape[-1]
    highest = min(full // 4, 64 * _LOWEST_LINE)
    lowest = min(_LOWEST_LINE, highest / 2)
    edges = np.unique(np.geomspace(lowest, highest, _ENVELOPE_BANDS + 1).astype(int))
    numbers = np.arange(edges[-1])[:, None]
    pooling = ((numbers >= edges[:-1]) & (numbers < edges[1:])) / np.diff(edges)
    return xp.log1p(power[..., : edges[-1]] @ pooling.astype(np.float32))


def fine_spectrum(x: Array, full: int) -> Array:
    """Return the power density `[stretch, channel, band]` in the bands of `band_edges`.

    `full` is a power of two.
    """
    xp = x.__array_namespace__()
    tapered = x * _taper(x.shape[-1]) / np.float32(full)  # keeps large values' squares finite
    power = power_of(xp.fft.rfft(_padded(tapered, full)))
    octaves = [
        power[..., start:stop].reshape(*x.shape[:2], -1, width).mean(-1)
        for start, stop, width in _octaves(full)
    ]
    return xp.concat(octaves, axis=-1)


def band_edges(full: int) -> np.ndarray:
    """Return the first line of each band, and the line after the last: `[band + 1]`.

    Low bands are single lines. From line 128 on, a band is 0.8 to 1.6% wide.
    """
    return np.concatenate([*(np.arange(*octave) for octave in _octaves(full)), [full // 2]])


def power_of(lines: Array) -> Array:
    """Return the squared magnitudes of a spectrum."""
    return lines.real**2 + lines.imag**2


def _octaves(full: int) -> list[tuple[int, int, int]]:
    """Return ranges of lines: the start, the stop, and the lines in each of its bands."""
    # Line 1 holds what is left of a drifting offset.
    octaves = [(2, min(2 * _BANDS_PER_OCTAVE, full // 2), 1)]
    while (start := octaves[-1][1]) < full // 2:
        octaves.append((start, 2 * start, start // _BANDS_PER_OCTAVE))
    return octaves


def _taper(length: int) -> np.ndarray:
    """Return a Hann window that gives white noise of unit variance a power of 1."""
    taper = np.hanning(length + 2)[1:-1]
    return (taper / np.linalg.norm(taper)).astype(np.float32)


def _padded(x: Array, length: int) -> Array:
    if x.shape[-1] >= length:
        return x
    return x.__array_namespace__().pad(x, ((0, 0), (0, 0), (0, length - x.shape[-1])))
