"""Noise for training and testing."""

import numpy as np

_LEVEL_BELOW = 1e-3  # of the rate. If the power kept rising there, a long signal would only drift.


def noise(shape: tuple[int, ...], rng: np.random.Generator, slope: float = 0) -> np.ndarray:
    """Return float32 `[..., time, channel]` of unit variance, whose power falls as 1 / f^slope."""
    white = rng.standard_normal(shape, np.float32)
    if not slope:
        return white
    import scipy.fft

    samples = shape[-2]
    gains = np.maximum(scipy.fft.rfftfreq(samples), _LEVEL_BELOW)[:, None] ** (-slope / 2)
    gains = (gains / np.sqrt(np.mean(gains**2))).astype(np.float32)
    return scipy.fft.irfft(scipy.fft.rfft(white, axis=-2) * gains, samples, axis=-2)


def with_noise(
    signal: np.ndarray, snr_db: float | np.ndarray, rng: np.random.Generator, slope: float = 0
) -> np.ndarray:
    """Return a signal with Gaussian noise added.

    Args:
        signal: `[..., time, channel]`.
        snr_db: How far the noise lies below each channel's variance: one number, or `[...]`.
        rng: Draws the noise.
        slope: 0 for white noise, 1 for pink and 2 for brown.

    Example:
        >>> signal = (-1.0) ** np.arange(10_000)[:, None]
        >>> added = with_noise(signal, snr_db=20, rng=np.random.default_rng(0)) - signal
        >>> round(float(added.std()), 2)
        0.1
    """
    deviation = signal.std(axis=-2, dtype=np.float64, keepdims=True)
    ratio = 10 ** (-np.asarray(snr_db)[..., None, None] / 20)
    return signal + noise(signal.shape, rng, slope) * (deviation * ratio).astype(np.float32)
