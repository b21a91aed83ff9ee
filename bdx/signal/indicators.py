"""Classic condition indicators, of signals `[..., time]`. Frequencies are in cycles a sample."""

import numpy as np

_TINY = 1e-30
_WAVELET, _LEVELS = "db4", 4


def statistics(x: np.ndarray) -> dict[str, np.ndarray]:
    """Return 17 figures by name. Kurtosis and skewness are moments; their factors have no unit."""
    x = x.astype(np.float64)
    centred, size = x - x.mean(-1, keepdims=True), np.abs(x)
    squares = centred * centred
    variance, third, fourth = (own.mean(-1) for own in (squares, squares * centred, squares**2))
    rms, peak, level = np.sqrt((x * x).mean(-1)), size.max(-1), size.mean(-1) + _TINY
    power, frequency = np.abs(np.fft.rfft(centred)) ** 2, np.fft.rfftfreq(x.shape[-1])
    power /= power.sum(-1, keepdims=True) + _TINY
    centroid, mean_square = power @ frequency, power @ frequency**2
    spread = np.maximum(mean_square - centroid**2, 0)
    return {
        "mean": x.mean(-1),
        "variance": variance,
        "peak_to_peak": np.ptp(x, axis=-1),
        "rms": rms,
        "kurtosis": fourth,
        "skewness": third,
        "crest_factor": peak / (rms + _TINY),
        "impulse_factor": peak / level,
        "shape_factor": rms / level,
        "margin_factor": peak / (np.sqrt(size).mean(-1) ** 2 + _TINY),
        "kurtosis_factor": fourth / (variance**2 + _TINY),
        "skewness_factor": third / (variance**1.5 + _TINY),
        "centroid": centroid,
        "mean_square_frequency": mean_square,
        "rms_frequency": np.sqrt(mean_square),
        "frequency_variance": spread,
        "frequency_deviation": np.sqrt(spread),
    }


def wavelet_entropy(x: np.ndarray) -> np.ndarray:
    """Return the entropy, in nats, of the energy's shares in the bands of a wavelet transform."""
    import pywt

    levels = min(_LEVELS, pywt.dwt_max_level(x.shape[-1], _WAVELET))
    bands = pywt.wavedec(x.astype(np.float64), _WAVELET, "periodization", levels)
    energy = np.stack([(band * band).sum(-1) for band in bands]) + _TINY
    shares = energy / energy.sum(0)
    return -(shares * np.log(shares)).sum(0)


def seventeen(windows: np.ndarray) -> np.ndarray:
    """Map `[window, time, channel]` to `[window, 17 channel]`."""
    pieces = np.array_split(windows.swapaxes(1, 2), -(-len(windows) // 64))  # to stay in the cache
    return np.vstack([np.hstack(list(statistics(piece).values())) for piece in pieces])


def six(windows: np.ndarray) -> np.ndarray:
    """Map `[window, time, channel]` to the mean square, four factors and the wavelet entropy."""
    x = windows.swapaxes(1, 2)
    own = statistics(x)
    factors = [own[f"{name}_factor"] for name in ("crest", "shape", "impulse", "margin")]
    return np.hstack([own["rms"] ** 2, *factors, wavelet_entropy(x)])
