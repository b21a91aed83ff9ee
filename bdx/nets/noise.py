"""Random masks for dropout and Gibbs sampling.

JAX's own generator costs more on a CPU than these small networks do. Here it draws only a seed,
and a hash of each element's position does the rest inside the loop that uses the values.
"""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp


def _mix(x: jax.Array) -> jax.Array:
    """Scramble uint32 values, with the constants of MurmurHash3's finaliser."""
    x = (x ^ x >> 16) * jnp.uint32(0x85EBCA6B)
    x = (x ^ x >> 13) * jnp.uint32(0xC2B2AE35)
    return x ^ x >> 16


def bernoulli(key: jax.Array, chance: jax.Array | float, shape: tuple[int, ...]) -> jax.Array:
    """Return booleans that are True with probability `chance`.

    A narrower last axis gets the leading columns of a wider one's draw, so padding changes nothing.
    """
    rows = jnp.arange(math.prod(shape[:-1]), dtype=jnp.uint32).reshape(*shape[:-1], 1)
    starts = jax.lax.optimization_barrier(_mix(rows + jax.random.bits(key)))
    bits = _mix(starts + jnp.arange(shape[-1], dtype=jnp.uint32))
    return (bits >> 8).astype(jnp.int32) < chance * 2**24


def dropout(module: nn.Module, x: jax.Array, rate: float, *, train: bool) -> jax.Array:
    """Zero a share `rate` of `x` while training, with the module's dropout key."""
    if not train or not rate:
        return x
    return jnp.where(bernoulli(module.make_rng("dropout"), 1 - rate, x.shape), x / (1 - rate), 0)
