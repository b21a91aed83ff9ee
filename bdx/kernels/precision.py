"""The compute type: float32, or bfloat16 where the hardware multiplies it twice as fast.

Parameters, statistics, sums and the optimiser always stay float32. On a CPU so do the activations,
since it has no other arithmetic in bfloat16 than the matrix product. Only the operands of large
products are rounded there.
"""

from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

FLOAT32 = "float32"
BFLOAT16 = "bfloat16"

_LEAST_CUDA_CAPABILITY = 8.0  # An older GPU only emulates bfloat16.
_DROPPED_BITS = 16
_CPU_FLAGS = Path("/proc/cpuinfo")

_compute_type = jax.make_user_context(default_value=FLOAT32)


@cache
def fastest() -> str:
    """Return the compute type in which this machine trains fastest."""
    device = jax.local_devices()[0]
    if device.platform == "cpu":
        is_native = _CPU_FLAGS.exists() and "avx512_bf16" in _CPU_FLAGS.read_text()
    elif "NVIDIA" in device.device_kind or "Tesla" in device.device_kind:
        is_native = float(device.compute_capability) >= _LEAST_CUDA_CAPABILITY
    else:
        is_native = True
    return BFLOAT16 if is_native else FLOAT32


def computing_in(compute_type: str) -> AbstractContextManager[Any]:
    """Return a context in which this thread traces the kernels and their gradients in that type.

    >>> with computing_in(BFLOAT16):
    ...     rounded(jnp.float32(3.1416)).item()
    3.140625
    """
    return _compute_type(compute_type)


def compute_type() -> str:
    """Return the type that `computing_in` has set. Outside it that is float32."""
    return _compute_type.value


def rounded(x: jax.Array) -> jax.Array:
    """Return float32 `x` in the compute type. This has no gradient.

    A tie rounds away from zero. XLA's own conversion sends it to the even neighbour, and takes
    three times as long on a CPU.
    """
    if compute_type() == FLOAT32:
        return x
    bits = lax.bitcast_convert_type(x, jnp.uint32) + (1 << (_DROPPED_BITS - 1))
    return lax.bitcast_convert_type((bits >> _DROPPED_BITS).astype(jnp.uint16), jnp.bfloat16)
