"""Windows `[batch, time, channel]` as time-frequency images, in JAX."""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np

from bdx.signal import frames

SIDE = 64
_DECADES = (-2.5, 1.5)  # the colours' range, around white noise of unit variance
_PEAKS = np.array([3, 2, 1], np.float32)  # of red, green and blue, in quarters of that range


def log_stft(windows: jax.Array, size: int) -> jax.Array:
    """Return the log10 magnitudes of the STFT, `[batch, channel, frame, size // 2 + 1]`.

    Args:
        windows: `[batch, time, channel]`.
        size: The even length of the Hamming frames, which overlap by half.

    Example:
        >>> jax.eval_shape(lambda: log_stft(jnp.zeros((5, 1024, 2)), 128)).shape
        (5, 2, 15, 65)
    """
    hamming = np.hamming(size + 1)[:-1].astype(np.float32)
    framed = frames.cut(windows.swapaxes(1, 2), size=size, hop=size // 2)
    lines = jnp.fft.rfft(framed * (hamming / np.linalg.norm(hamming)))
    return jnp.log10(jnp.abs(lines) + 1e-6)


def stft_image(windows: jax.Array, size: int) -> jax.Array:
    """Return `log_stft` as colour images `[batch, frequency, time, 3 * channel]`.

    Both sides are `SIDE` long. Colours run from blue through green to red, each from 0 to 1. Where
    a row would hold several lines, they are laid side by side in as many columns.

    Example:
        >>> jax.eval_shape(lambda: stft_image(jnp.zeros((5, 1024, 2)), 128)).shape
        (5, 64, 64, 6)
    """
    levels = log_stft(windows, size)
    lines_per_row = size // 2 // SIDE
    if lines_per_row > 1:
        kept = levels[..., 1 : SIDE * lines_per_row + 1]
        rows = kept.reshape(*levels.shape[:3], SIDE, lines_per_row)
        levels = rows.swapaxes(3, 4).reshape(*levels.shape[:2], -1, SIDE)
    # Each column comes three times, so that the colours' loop runs along whole rows.
    to_columns = np.repeat(_resizing(levels.shape[2], SIDE), len(_PEAKS), axis=0)
    to_rows = _resizing(levels.shape[3], SIDE)
    colours = _colour((levels @ to_rows.T).mT @ to_columns.T)  # [batch, channel, row, column]
    return jnp.moveaxis(colours, 1, -1).reshape(len(windows), SIDE, SIDE, -1)


@cache
def _resizing(length: int, wanted: int) -> np.ndarray:
    """Return `[wanted, length]`: linear interpolation, which also averages when it shrinks."""
    centres = (np.arange(wanted) + 0.5) * length / wanted - 0.5
    reach = max(length / wanted, 1)
    weights = np.maximum(1 - abs(centres[:, None] - np.arange(length)) / reach, 0)
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)


def _colour(levels: jax.Array) -> jax.Array:
    """Apply the colour map called jet, to rows in which each level comes three times."""
    low, high = _DECADES
    quarters = 4 * jnp.clip((levels - low) / (high - low), 0, 1)
    return jnp.clip(1.5 - abs(quarters - np.tile(_PEAKS, SIDE)), 0, 1)
