"""Matrix products, laid out as XLA's fast library wants them on a CPU.

That library takes float32 or bfloat16 operands, and sums in float32. It wants the left one as
`[rows, summed]`. For a weight's gradient autodiff hands it the transpose, and XLA then falls back
to a routine without bfloat16, which is also slow on small matrices.
"""

import math
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jax import lax

from bdx.kernels import precision
from bdx.kernels.fusion import barrier

Pair = tuple[jax.Array, jax.Array]

_WORTH_ROUNDING = 40  # products for each value that is rounded
_SHORT_SUM = 512  # rows; a longer float32 sum is as fast in XLA's other routine
_BLOCK = 256  # rows

_einsum = partial(jnp.einsum, precision=lax.Precision.HIGHEST, preferred_element_type=jnp.float32)


def matmul(left: jax.Array, right: jax.Array) -> jax.Array:
    """Return `left @ right` in float32. The leading axes of both must be the same."""
    return _einsum("...ik,...kj->...ij", left, right)


def inner(left: jax.Array, right: jax.Array) -> jax.Array:
    """Return `left @ right.mT` in float32, without transposing anything."""
    return _einsum("...ik,...jk->...ij", left, right)


def rearranged(rearrange: Callable[[jax.Array], jax.Array], x: jax.Array) -> jax.Array:
    """Return `rearrange(x)`, for a function that only moves values and pads with zeros.

    bfloat16 values move as integers. XLA would convert them to float32 and back for each move.
    """
    if x.dtype != jnp.bfloat16:
        return rearrange(x)
    moved = rearrange(lax.bitcast_convert_type(x, jnp.uint16))
    return lax.bitcast_convert_type(moved, jnp.bfloat16)


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def linear(x: jax.Array, weights: jax.Array, rounds: bool) -> jax.Array:
    """Return `x [..., rows, in] @ weights [..., in, out]`, with a fast gradient.

    If it `rounds`, the operands of all three products are rounded to the compute type.

    >>> with precision.computing_in(precision.BFLOAT16):
    ...     linear(jnp.array([[1.001]]), jnp.array([[2.0]]), rounds=True).item()
    2.0
    """
    output, _ = _forward(x, weights, rounds)
    return output


def _forward(x: jax.Array, weights: jax.Array, rounds: bool) -> tuple[jax.Array, Pair]:
    if rounds:
        x = precision.rounded(x)
        weights = precision.rounded(weights)
    return matmul(x, weights), (x, weights)


def _backward(rounds: bool, operands: Pair, gradient: jax.Array) -> Pair:
    x, weights = operands
    if rounds:
        gradient = precision.rounded(gradient)
    if x.dtype == jnp.float32 and x.shape[-2] > _SHORT_SUM:
        of_weights = _summed_in_blocks(x, gradient)
    else:
        of_weights = matmul(rearranged(_stored_transpose, x), gradient)
    return inner(gradient, weights), of_weights


linear.defvjp(_forward, _backward)


def mix(x: jax.Array, weights: jax.Array) -> jax.Array:
    """Return `x [rows, in] @ weights [in, out]`, in the compute type if that saves time."""
    inputs, outputs = weights.shape
    products_per_value = inputs * outputs / (inputs + outputs)
    return linear(x, weights, rounds=products_per_value >= _WORTH_ROUNDING)


def _summed_in_blocks(x: jax.Array, gradient: jax.Array) -> jax.Array:
    """Return `x.mT @ gradient`. A block of rows stays in the cache while XLA transposes it."""
    *leading, rows, _ = x.shape
    block = math.gcd(rows, _BLOCK)
    if block < _BLOCK // 2:
        return matmul(x.mT, gradient)
    x = x.reshape(*leading, rows // block, block, -1)
    gradient = gradient.reshape(*leading, rows // block, block, -1)
    return barrier(_einsum("...ri,...ro->...io", x, gradient)).sum(-3)


def _stored_transpose(x: jax.Array) -> jax.Array:
    transposed = barrier(barrier(x).mT)
    # Until it is flattened, XLA keeps it in the old order, which the fast library refuses.
    return barrier(transposed.ravel()).reshape(transposed.shape)
