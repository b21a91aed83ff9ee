"""Front ends: the stage between standardised windows and a network.

A front end is a frozen dataclass, called in JAX on a batch. Training, diagnosis and the ONNX export
all call the same one. Its fields are stored with the model.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from bdx.core.errors import require
from bdx.signal import features, images

_LARGEST_SIDE = 128
_BANDS_PER_COARSE_BAND = 4


class FrontEnd(Hashable, Protocol):
    """Turns windows and their facts into a network's input."""

    def __call__(self, windows: jax.Array, speeds: ArrayLike = 0.0) -> jax.Array:
        """Map `[batch, time, channel]` to `[batch, ...]`.

        Args:
            windows: Standardised samples.
            speeds: The shaft's turns per sample, `[batch]`. An unknown speed is 0 or NaN.
        """


@dataclass(frozen=True)
class Unchanged:
    """Hands the network its input as it is."""

    def __call__(self, windows: jax.Array, speeds: ArrayLike = 0.0) -> jax.Array:
        return windows


@dataclass(frozen=True)
class Square:
    """Folds each window row by row into an image `[batch, side, side, channel]`.

    >>> Square()(np.arange(16).reshape(1, 16, 1))[0, :2, :, 0].tolist()
    [[0, 1, 2, 3], [4, 5, 6, 7]]
    """

    def __call__(self, windows: jax.Array, speeds: ArrayLike = 0.0) -> jax.Array:
        batch, time, channels = windows.shape
        side = math.isqrt(time)
        return windows.reshape(batch, side, side, channels)

    @staticmethod
    def shape(window: int, channels: int) -> tuple[int, int, int]:
        """Return the image that `window` samples fold into, or refuse a window that does not."""
        side = math.isqrt(window)
        folds = side * side == window and side % 4 == 0 and side <= _LARGEST_SIDE
        wanted = "the square of a multiple of 4 up to 128, such as 256, 576, 1024 or 4096"
        require(folds, "data.window", window, wanted)
        return side, side, channels


@dataclass(frozen=True)
class Spectrogram:
    """Draws each window's short-time Fourier transform as `[batch, frequency, time, 3 channel]`.

    Attributes:
        stft_window: The samples in each Hamming frame.

    >>> jax.eval_shape(Spectrogram(), np.zeros((5, 1024, 2), np.float32)).shape
    (5, 64, 64, 6)
    """

    stft_window: int = 120

    def __call__(self, windows: jax.Array, speeds: ArrayLike = 0.0) -> jax.Array:
        return images.stft_image(windows, self.stft_window)


@dataclass(frozen=True)
class VisibleUnits:
    """Scales each channel of each window to run from 0 to 1, and joins them as `[batch, unit]`.

    Attributes:
        spectrum: Whether the magnitude spectrum takes the place of the samples.

    >>> VisibleUnits(spectrum=False)(np.array([[[2.0], [4.0], [3.0]]])).tolist()
    [[0.0, 1.0, 0.5]]
    """

    spectrum: bool = True

    def __call__(self, windows: ArrayLike, speeds: ArrayLike = 0.0) -> jax.Array:
        values = jnp.swapaxes(windows, 1, 2)
        if self.spectrum:
            values = jnp.abs(jnp.fft.rfft(values))[..., 1:]
        low = values.min(-1, keepdims=True)
        high = values.max(-1, keepdims=True)
        units = (values - low) / jnp.maximum(high - low, 1e-30)
        return units.reshape(len(units), -1)


@dataclass(frozen=True)
class SpectralFeatures:
    """Describes each window by its spectrum, its bursts and its envelope, as `[batch, feature]`.

    Attributes:
        nominal: The speed, in turns per sample, that stands in for an unknown one.
        top_order: The highest shaft order of the envelope spectrum.
    """

    nominal: float
    top_order: float

    def __call__(self, windows: jax.Array, speeds: ArrayLike = 0.0) -> jax.Array:
        speeds = jnp.broadcast_to(speeds, len(windows))
        speeds = jnp.where(speeds > 0, speeds, self.nominal)
        return features.describe(windows, speeds, self.top_order)

    def for_attributes(self, windows: jax.Array, speeds: ArrayLike = 0.0) -> jax.Array:
        """The front end of the attribute head, which gives `[batch, channel, feature]`.

        Its coarse bands carry over to a new bearing, and its fine lines tell the load.
        """
        batch, _, channels = windows.shape
        described = self(windows).reshape(batch, channels, -1)
        bands = described[..., : features.BANDS]
        coarse = bands.reshape(batch, channels, -1, _BANDS_PER_COARSE_BAND).mean(-1)
        impacts = described[..., np.isin(features.KINDS, ("bursts", "peaks"))]
        return jnp.concatenate([coarse, impacts, features.fine_lines(windows)], axis=-1)
