"""The options of XLA that the kernels rely on, and what it compiles badly."""

from functools import cache

import jax
from jax.extend.core import Jaxpr, subjaxprs


@cache
def options() -> dict[str, object]:
    """Return the `compiler_options` of `jax.jit` under which the networks run fastest."""
    if jax.default_backend() != "cpu":
        return {}
    return {
        "xla_cpu_prefer_vector_width": 512,
        # Level 3 unrolls the short channel loops and then vectorises across rows, with gathers.
        "xla_backend_optimization_level": 2,
        # The first pass would drop the kernels' barriers before fusion, in JAX 0.10. The second
        # would split each loop over cores that already have members of their own to train.
        "xla_disable_hlo_passes": "cse_barrier_expander,cpu-parallel-task-assigner",
    }


def is_slow_in_loops(traced: Jaxpr) -> bool:
    """Tell whether a function's gradient would take many times as long in a loop on a CPU.

    That holds for XLA's own convolution, which `nn.Conv` uses. XLA hands its gradient to
    the fast library only outside of loops.

    Example:
        >>> ones = jax.numpy.ones(3)
        >>> is_slow_in_loops(jax.make_jaxpr(jax.numpy.convolve)(ones, ones).jaxpr)
        True
    """
    if any(step.primitive is jax.lax.conv_general_dilated_p for step in traced.eqns):
        return True
    return any(map(is_slow_in_loops, subjaxprs(traced)))
