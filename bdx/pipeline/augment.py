"""Noise for training and testing."""

import numpy as np


def noise(shape: tuple[int, ...], rng: np.random.Generator, slope: float = 0) -> np.ndarray:
    """Return float32 `[..., time, channel]` of unit variance, whose power falls as 1 / f^slope."""
    white = rng.standard_normal(shape, np.float32)
    if not slope:
        return white
    import scipy.fft

    # Below a thousandth of the rate the power stays level, or a long signal would only drift.
    gains = np.maximum(scipy.fft.rfftfreq(shape[-2]), 1e-3)[:, None] ** (-slope / 2)
    gains = (gains / np.sqrt(np.mean(gains**2))).astype(np.float32)
    return scipy.fft.irfft(scipy.fft.rfft(white, axis=-2) * gains, shape[-2], axis=-2)


def with_noise(
    signal: np.ndarray, snr_db: float | np.ndarray, rng: np.random.Generator, slope: float = 0
) -> np.ndarray:
    """Add noise to `[..., time, channel]`, at `snr_db [...]` below each channel's variance."""
    level = signal.std(-2, np.float64, keepdims=True) * 10 ** (
        -np.asarray(snr_db)[..., None, None] / 20
    )
    return signal + noise(signal.shape, rng, slope) * level.astype(np.float32)
