"""Compiling the programs that train and apply networks."""

from collections.abc import Callable, Hashable, Mapping
from functools import partial, wraps
from typing import Any

import jax

from bdx.kernels import compiler
from bdx.training import traces

# For a program that runs for a moment, such as a draw of random numbers, compiling takes longest.
UNOPTIMISED = {"xla_backend_optimization_level": 0}


class Program:
    """`function(static, *arrays)`, compiled once for each `static` and each shape of the arrays.

    In a command, its trace comes from the store of `traces`, which does not serve `jax.grad`.

    Args:
        function: A pure function. Its first argument is hashable, and the others are trees of
            arrays.
        donate: The positions of the arguments whose memory the outputs may take over.
        options: The compiler's, in place of those that suit the networks.

    >>> power = Program(lambda exponent, array: array**exponent)
    >>> power(3, jax.numpy.arange(3)).tolist()
    [0, 1, 8]
    """

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        donate: tuple[int, ...] = (),
        options: Mapping[str, Any] | None = None,
    ) -> None:
        @wraps(function)
        def recalled(static: Hashable, *arrays: Any) -> Any:
            return traces.call(function, static, arrays)

        chosen = dict(compiler.options() if options is None else options)
        jit = partial(jax.jit, static_argnums=0, donate_argnums=donate, compiler_options=chosen)
        self._traced = jit(function)
        self._recalled = jit(recalled)

    def __call__(self, static: Hashable, *arrays: Any) -> Any:
        """Return the function's result."""
        if traces.is_open():
            return self._recalled(static, *arrays)
        return self._traced(static, *arrays)

    def lower(self, static: Hashable, *arrays: Any) -> jax.stages.Lowered:
        """Trace the function for these arrays or their shapes, in order to examine the program."""
        return self._traced.lower(static, *arrays)
