"""Windows as time-frequency images, in JAX, so that a network can make its own."""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np

SIDE = 64
_DECADES = (-2.5, 1.5)  # the colours' range, around white noise of unit variance


@cache
def _resizing(length: int, wanted: int) -> np.ndarray:
    """Return `[wanted, length]`: linear interpolation, which also averages when it shrinks."""
    centres = (np.arange(wanted) + 0.5) * length / wanted - 0.5
    weights = np.maximum(1 - abs(centres[:, None] - np.arange(length)) / max(length / wanted, 1), 0)
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)


def log_stft(windows: jax.Array, size: int) -> jax.Array:
    """Map `[batch, time, channel]` to log10 magnitudes `[batch, channel, frame, size // 2 + 1]`.

    Frames are Hamming windows of even `size` at 50% overlap.
    """
    hop, x = size // 2, windows.swapaxes(1, 2)
    halves = x[..., : x.shape[-1] // hop * hop].reshape(*x.shape[:2], -1, hop)
    frames = jnp.concatenate([halves[:, :, :-1], halves[:, :, 1:]], axis=-1)
    taper = np.hamming(size + 1)[:-1].astype(np.float32)
    return jnp.log10(jnp.abs(jnp.fft.rfft(frames * (taper / np.linalg.norm(taper)))) + 1e-6)


def stft_image(windows: jax.Array, size: int) -> jax.Array:
    """Map `[batch, time, channel]` to colour planes `[3 channel, frequency, time, batch]`.

    Both sides are `SIDE` long. Colours run from blue through green to red, each from 0 to 1.
    With two or more lines for each row, a frame takes as many columns.
    """
    levels = log_stft(windows, size)
    if (fold := size // 2 // SIDE) > 1:
        lines = levels[..., 1 : SIDE * fold + 1].reshape(*levels.shape[:3], SIDE, fold)
        levels = lines.swapaxes(3, 4).reshape(*levels.shape[:2], -1, SIDE)
    across, down = (_resizing(length, SIDE) for length in levels.shape[2:])
    return _colour(jnp.einsum("hf,wt,bctf->chwb", down, across, levels))


def _colour(levels: jax.Array) -> jax.Array:
    low, high = _DECADES
    quarters = 4 * jnp.clip((levels - low) / (high - low), 0, 1)
    return jnp.concatenate([jnp.clip(1.5 - abs(quarters - peak), 0, 1) for peak in (3, 2, 1)])
