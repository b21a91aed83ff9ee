"""The settings of JAX and its compiler."""

from functools import cache

import jax

from bdx.files import cache_dir


def cache_compilations() -> None:
    """Keep compiled programs on disk, unless the user has already chosen a place for them."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(cache_dir() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


@cache
def compiler_options() -> dict[str, object]:
    """Return the options under which the networks run fastest on this backend."""
    if jax.default_backend() != "cpu":
        return {}
    # From JAX 0.11 on, an FFT waits for threads of the pool that runs it. Several at once deadlock.
    alone = {"xla_cpu_multi_thread_eigen": False} if jax.__version_info__ >= (0, 11) else {}
    return alone | {
        "xla_cpu_prefer_vector_width": 512,
        # Level 3 unrolls the short channel loops and then vectorises across rows, with gathers.
        "xla_backend_optimization_level": 2,
        # The first pass would drop the layers' barriers before fusion, in JAX 0.10. The second
        # would split each loop over cores that already have members of their own to train.
        "xla_disable_hlo_passes": "cse_barrier_expander,cpu-parallel-task-assigner",
    }
