"""The options of XLA that the kernels rely on."""

from functools import cache

import jax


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
