"""Spectra of one channel `[time]`, at `rate_hz`."""

import numpy as np
import scipy.signal

_FRAMES = 400  # of a spectrogram, at most


def spectrum(values: np.ndarray, rate_hz: float, size: int = 8192) -> tuple[np.ndarray, np.ndarray]:
    """Return frequencies and Welch's amplitude spectrum, in which a tone shows its peak value."""
    hz, power = scipy.signal.welch(
        values, rate_hz, nperseg=min(size, len(values)), scaling="spectrum"
    )
    return hz, np.sqrt(2 * power)


def spectrogram(values: np.ndarray) -> np.ndarray:
    """Return the power in dB, `[frequency, frame]`, up to the Nyquist frequency."""
    size = min(512, max(2, len(values) // 8))
    power = scipy.signal.spectrogram(values, window="hann", nperseg=size, noverlap=size // 2)[2]
    frames = np.array_split(power, min(_FRAMES, power.shape[1]), axis=1)
    return 10 * np.log10(np.stack([frame.mean(1) for frame in frames], axis=1) + 1e-30)


def envelope(values: np.ndarray, rate_hz: float, band_hz: tuple[float, float]) -> np.ndarray:
    """Return the magnitude of the analytic signal within a band."""
    size = scipy.fft.next_fast_len(len(values))
    lines, hz = scipy.fft.rfft(values - values.mean(), size), scipy.fft.rfftfreq(size, 1 / rate_hz)
    lines[(hz < band_hz[0]) | (hz > band_hz[1])] = 0
    return np.abs(scipy.fft.ifft(2 * lines, size))[: len(values)]
