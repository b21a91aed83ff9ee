"""The steps from a recording to a network's input, which a model carries with it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bdx.core.errors import BdxError
from bdx.core.recording import Recording
from bdx.pipeline.align import conform, flat_channels

# What each window loses: its offset; nothing that is its own; or its offset and its amplitude.
SCALINGS = ("centred", "dataset", "window")
MAX_WINDOW = 2**16  # samples


@dataclass(frozen=True)
class Preprocessing:
    """All that turns a recording into a network's input. Tuples have one item per channel."""

    sample_rate_hz: float
    channels: tuple[str, ...]
    units: tuple[str, ...]
    may_be_flat: tuple[bool, ...]  # whether it was flat in a training recording
    band: float  # the share of the Nyquist frequency that is kept
    window: int  # samples
    scaling: str  # one of SCALINGS
    mean: tuple[float, ...]  # over the training windows
    deviation: tuple[float, ...]

    def check(self) -> None:
        """Raise ValueError or TypeError unless these steps could have come from training."""
        lists = self.units, self.may_be_flat, self.mean, self.deviation
        if not (
            0 < self.sample_rate_hz < np.inf
            and 0.1 < self.band <= 1
            and type(self.window) is int
            and 0 < self.window <= MAX_WINDOW
            and self.scaling in SCALINGS
            and set(map(type, self.channels + self.units)) == {str}
            and set(map(type, self.may_be_flat)) == {bool}
            and set(map(len, lists)) == {len(self.channels)}
            and all(map(math.isfinite, self.mean + self.deviation))
        ):
            raise ValueError("its preprocessing makes no sense")

    def select(self, recording: Recording) -> Recording:
        """Drop a recording's further channels, if it has all of ours by name."""
        have, want = ({c.casefold() for c in of} for of in (recording.channels, self.channels))
        named = want < have and not any(map(str.isdecimal, want))
        return recording.select(self.channels) if named else recording

    def prepare(self, recording: Recording) -> Recording:
        """Return a new recording as the training recordings were, or refuse it."""
        recording = conform(
            self.select(recording), self.sample_rate_hz, self.channels, self.band, self.units
        )
        require_window(recording, self.window)
        for dead in np.flatnonzero(flat_channels(recording.signal) > self.may_be_flat):
            raise BdxError(
                f"{recording.source}: channel {self.channels[dead]} is flat, but carried a signal "
                "in training. Check its sensor and cable."
            )
        return recording

    def standardize(self, windows: Any) -> Any:
        """Scale float32 `[window, time, channel]`: a NumPy array in place, or one of JAX."""
        mean, deviation = np.array(self.mean), np.array(self.deviation)
        if self.scaling != "dataset":
            window_means, window_deviations = levels(windows)
            mean = window_means[:, None]
            if self.scaling == "window":
                deviation = window_deviations[:, None]
        return scale(windows, mean, deviation)


def fit_preprocessing(
    aligned: Sequence[Recording], band: float, windows: np.ndarray, scaling: str
) -> Preprocessing:
    """Return the steps for recordings like these, with the levels of the training `windows`."""
    first = aligned[0]
    assert first.sample_rate_hz is not None
    flat = np.any([flat_channels(recording.signal) for recording in aligned], axis=0)
    overall = overall_levels(windows, centred=scaling == "centred")
    mean, deviation = (tuple(level.tolist()) for level in overall)
    source = first.sample_rate_hz, first.channels, first.units, tuple(flat.tolist())
    return Preprocessing(*source, band, windows.shape[1], scaling, mean, deviation)


def scale(windows: Any, mean: Any, deviation: Any) -> Any:
    """Standardise `[window, time, channel]` in place. A channel that never varies becomes zero."""
    windows -= mean
    windows /= deviation.__array_namespace__().where(deviation > 0, deviation, 1)
    return windows


def levels(windows: Any) -> tuple[Any, Any]:
    """Return the mean and deviation `[window, channel]` of `[window, time, channel]`."""
    means = []
    deviations = []
    for start in range(0, len(windows), 64):  # in pieces, so that the float64 copy stays small
        piece = windows[start : start + 64].swapaxes(1, 2)
        # Flattening lays time out last in memory, where the sums run fast.
        piece = piece.ravel().astype(float).reshape(piece.shape)
        means.append(piece.mean(-1))
        deviations.append(piece.std(-1))
    numpy = windows.__array_namespace__()
    return numpy.concatenate(means), numpy.concatenate(deviations)


def overall_levels(windows: np.ndarray, *, centred: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and deviation `[channel]` of `[window, time, channel]`.

    With `centred`, the deviation is that of the windows once each has lost its own mean.
    """
    means, deviations = levels(windows)
    variance = (deviations**2).mean(0)
    if not centred:
        variance += means.var(0)
    return means.mean(0), np.sqrt(variance)


def speed_of(recording: Recording) -> float:
    """Return the shaft's turns per sample, or NaN."""
    return (recording.rpm or np.nan) / 60 / (recording.sample_rate_hz or np.nan)


def require_window(recording: Recording, window: int) -> None:
    """Refuse a recording that holds no whole window."""
    if len(recording.signal) < window:
        raise BdxError(
            f"{recording.source}: it is too short, with {len(recording.signal)} samples at "
            f"{recording.sample_rate_hz:g} Hz where one window needs {window}. Record for longer, "
            "or train with a smaller --window."
        )
