"""Two descriptions of a stretch of signal `[channel, time]`, of any length."""

from typing import Any

import numpy as np

FRAME = 256
_WEIGHT = 2  # of the level and the kurtosis, beside one band
_ENVELOPE_BANDS = 24
_LOWEST_LINE = 12  # of the envelope, in a stretch of the full length


def timbre(x: np.ndarray, full: int) -> np.ndarray:
    """Return `[channel, feature]`: the log spectrum's shape, the level and the kurtosis."""
    frame = min(FRAME, full)
    variance = (x * x).mean(1, keepdims=True) + 1e-60
    x, taper = x / np.sqrt(variance), np.hanning(frame + 2)[1:-1]
    kurtosis = np.square(x * x).mean(1, keepdims=True)
    x = np.pad(x, ((0, 0), (0, max(0, frame - x.shape[1]))))
    frames = np.lib.stride_tricks.sliding_window_view(x, frame, axis=1)[:, :: frame // 2]
    power = power_of(np.fft.rfft(frames * taper)[..., 1:]).mean(1) / (taper @ taper)
    return np.hstack(
        [np.log(power + 1e-6), _WEIGHT * np.log(np.hstack([variance, kurtosis + 1e-3]))]
    )


def rhythm(x: np.ndarray, full: int) -> np.ndarray:
    """Return `[channel, band]`: the whitened signal's log envelope spectrum, in widening bands.

    It tells apart faults that ring the same resonance at different rates. A stretch shorter than
    `full` gets the same bands.
    """
    lines = np.fft.rfft(x.astype(np.float32))[:, 1:]
    envelope = power_of(np.fft.ifft(lines / (np.abs(lines) + 1e-30), x.shape[1] // 2))
    envelope = envelope / (envelope.mean(1, keepdims=True) + 1e-30) - 1
    power = power_of(np.fft.rfft(envelope, full // 2)) / envelope.shape[1]
    highest = min(full // 4, 64 * _LOWEST_LINE)
    edges = np.unique(
        np.geomspace(min(_LOWEST_LINE, highest / 2), highest, _ENVELOPE_BANDS + 1).astype(int)
    )
    return np.log1p(np.add.reduceat(power, edges, axis=1)[:, :-1] / np.diff(edges))


def power_of(lines: Any) -> Any:
    """Return the squared magnitudes of a NumPy or JAX spectrum."""
    return lines.real**2 + lines.imag**2
