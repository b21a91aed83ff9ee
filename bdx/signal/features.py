"""Spectral, envelope and order features of windows `[batch, time, channel]`, in JAX.

None of them depends on a window's offset or gain.
"""

import jax
import jax.numpy as jnp
import numpy as np

from bdx.signal.stretches import power_of

BANDS = 256
ORDERS = np.arange(0.625, 17, 0.25)  # the edges of the bins that hold a bearing's first harmonics
SHAPE_BINS = 24
_BURST_BANDS = 16
# What each of one channel's features is, in the order of `describe`.
KINDS = np.repeat(
    ["spectrum", "bursts", "peaks", "floor", "shape"],
    [BANDS, 2 * _BURST_BANDS, len(ORDERS) - 1, 1, SHAPE_BINS],
)
MIN_WINDOW = 128
_FINE_LINES = 512


def _normalized(windows: jax.Array) -> jax.Array:
    """Return `[batch, channel, time]` with zero mean and unit variance."""
    x = windows.swapaxes(1, 2)
    x -= x.mean(-1, keepdims=True)
    return x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-30)


def _frames(x: jax.Array, lines: int) -> jax.Array:
    """Return the power `[batch, channel, frame, line]` of Hann frames; 1 for white noise."""
    x = jnp.pad(x, ((0, 0), (0, 0), (0, max(0, 2 * lines - x.shape[-1]))))
    parts = 4 if x.shape[-1] <= 16 * lines else 2  # Few frames are worth more overlap.
    hop = 2 * lines // parts
    hops = x[..., : x.shape[-1] // hop * hop].reshape(*x.shape[:2], -1, hop)
    count, taper = hops.shape[2] - parts + 1, np.hanning(2 * lines + 2)[1:-1].astype(np.float32)
    frames = jnp.concatenate([hops[:, :, i : i + count] for i in range(parts)], axis=-1)
    return power_of(jnp.fft.rfft(frames * (taper / np.linalg.norm(taper))))[..., 1:]


def spectrum(windows: jax.Array) -> jax.Array:
    """Return the log power in `BANDS` bands, `[batch, channel, band]`: the machine's resonances."""
    return jnp.log(_frames(_normalized(windows), BANDS).mean(2) + 1e-6)


def bursts(windows: jax.Array) -> jax.Array:
    """Return two measures of how unevenly each of a few bands is excited, `[batch, channel, n]`."""
    power = _frames(_normalized(windows), _BURST_BANDS) + 1e-9
    power /= power.mean(2, keepdims=True)
    return jnp.concatenate(
        [jnp.log((power * power).mean(2)), jnp.log(jnp.sqrt(power).mean(2)) * 8], -1
    )


def fine_lines(windows: jax.Array) -> jax.Array:
    """Return the log of each line over its neighbours, `[batch, channel, line]`: the tones."""
    power = _frames(_normalized(windows), min(_FINE_LINES, windows.shape[1] // 4 * 2)).mean(2)
    padded = jnp.pad(power, ((0, 0), (0, 0), (7, 7)), mode="symmetric")
    around = sum(padded[..., i : i + power.shape[-1]] for i in range(15)) / 15
    return jnp.log(power / (around + 1e-12) + 0.3)


def envelope_orders(windows: jax.Array, speeds: jax.Array, top_order: float) -> jax.Array:
    """Return the whitened signal's envelope spectrum over shaft orders, `[batch, channel, bin]`.

    First come the peaks between `ORDERS` and their floor, which tell how often impacts come. The
    last `SHAPE_BINS` reach up to `top_order`, and tell one impact's shape, and so a defect's size.

    Args:
        speeds: `[batch]`, in turns of the shaft per sample.
    """
    time = windows.shape[1] // 4 * 4
    lines = jnp.fft.rfft(_normalized(windows[:, :time]))[..., 1:]
    envelope = power_of(jnp.fft.ifft(lines * jax.lax.rsqrt(power_of(lines) + 1e-12)))
    ramp = np.minimum(np.arange(time // 2) + 0.5, np.arange(time // 2)[::-1] + 0.5) * 16 / time
    taper = np.sin(np.pi / 2 * np.minimum(ramp, 1), dtype=np.float32) ** 2
    power = power_of(jnp.fft.rfft((envelope * (time / 2) - 1) * taper)) * (2 / time)
    totals = jnp.pad(jnp.cumsum(power, -1), ((0, 0), (0, 0), (1, 0)))

    def pooled(orders: np.ndarray) -> jax.Array:
        # Line k covers k ± 0.5. A bin past the last line takes that line's value.
        edges = (speeds * time)[:, None, None] * orders.astype(np.float32) + 0.5
        high = jnp.minimum(edges[..., 1:], power.shape[-1] - 0.01)
        low = jnp.minimum(edges[..., :-1], power.shape[-1] - 1)

        def total(edge: jax.Array) -> jax.Array:
            line = edge.astype(jnp.int32)
            below, own = (jnp.take_along_axis(a, line, -1, mode="clip") for a in (totals, power))
            return below + (edge - line) * own

        return jnp.maximum(total(high) - total(low), 0) / (high - low)

    shape = jnp.log(pooled(np.geomspace(min(8, top_order / 4), top_order, SHAPE_BINS + 1)) + 1e-3)
    low = jnp.log1p(pooled(ORDERS))
    floor = low.mean(-1, keepdims=True)
    return jnp.concatenate(
        [jnp.maximum(low - floor, 0), floor, shape - shape.mean(-1, keepdims=True)], -1
    )


def describe(windows: jax.Array, speeds: jax.Array, top_order: float) -> jax.Array:
    """Return `[batch, channel * feature]`: for each channel, the features that `KINDS` names."""
    parts = spectrum(windows), bursts(windows), envelope_orders(windows, speeds, top_order)
    return jnp.concatenate(parts, axis=-1).reshape(len(windows), -1)
