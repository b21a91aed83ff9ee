"""Spectra of one channel `[time]`, at `rate_hz`. Each transforms a few frames at a time."""

from collections.abc import Callable, Iterator

import numpy as np

_FRAMES = 400  # of a spectrogram, at most
_BATCH = 2**16  # samples that are transformed at once


def spectrum(values: np.ndarray, rate_hz: float, size: int = 8192) -> tuple[np.ndarray, np.ndarray]:
    """Return frequencies and Welch's amplitude spectrum, in which a tone shows its peak value."""
    return _averaged(values, rate_hz, size, lambda frames: frames)


def envelope_spectrum(
    values: np.ndarray, rate_hz: float, band_hz: tuple[float, float], size: int = 2**16
) -> tuple[np.ndarray, np.ndarray]:
    """Return frequencies and the amplitude spectrum of the envelope within a band."""
    return _averaged(values, rate_hz, size, lambda frames: envelope(frames, rate_hz, band_hz))


def spectrogram(values: np.ndarray) -> np.ndarray:
    """Return the power density in dB per cycle a sample, `[frequency, frame]`."""
    size = min(512, max(2, len(values) // 8))
    frames = _frames(values, size)
    # The window's bandwidth of 1.5 lines turns a tone's power into a density.
    power = [
        _mean_power(stretch, lambda frames: frames) * size / 1.5
        for stretch in np.array_split(frames, min(_FRAMES, len(frames)))
    ]
    return 10 * np.log10(np.stack(power, axis=1) + 1e-30)


def envelope(values: np.ndarray, rate_hz: float, band_hz: tuple[float, float]) -> np.ndarray:
    """Return the magnitude of the analytic signal within a band, along the last axis."""
    size = values.shape[-1]
    lines = np.fft.rfft(values - values.mean(-1, keepdims=True))
    hz = np.fft.rfftfreq(size, 1 / rate_hz)
    lines[..., (hz < band_hz[0]) | (hz > band_hz[1])] = 0
    return np.abs(np.fft.ifft(2 * lines, size))


def _averaged(
    values: np.ndarray, rate_hz: float, size: int, transform: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    size = min(size, len(values))
    power = _mean_power(_frames(values, size), transform)
    return np.fft.rfftfreq(size, 1 / rate_hz), np.sqrt(2 * power)


def _frames(values: np.ndarray, size: int) -> np.ndarray:
    """Return a view `[frame, time]` of frames that overlap by half."""
    return np.lib.stride_tricks.sliding_window_view(values, size)[:: size - size // 2]


def _mean_power(frames: np.ndarray, transform: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Return the one-sided power `[frequency]` under a Hann window, without each frame's mean."""
    size = frames.shape[1]
    window = np.hanning(size + 1)[:-1]
    total = np.zeros(size // 2 + 1)
    for batch in _batches(frames):
        batch = transform(batch.astype(np.float64))
        lines = np.fft.rfft((batch - batch.mean(1, keepdims=True)) * window)
        total += np.square(np.abs(lines)).sum(0)
    total[1 : (size + 1) // 2] *= 2  # These lines have a twin at the negative frequency.
    return total / len(frames) / window.sum() ** 2


def _batches(frames: np.ndarray) -> Iterator[np.ndarray]:
    count = max(1, _BATCH // frames.shape[1])
    for start in range(0, len(frames), count):
        yield frames[start : start + count]
