"""Compiling the programs that train and apply networks."""

from collections.abc import Callable, Hashable
from typing import Any

import jax

from bdx.kernels import compiler


class Program:
    """`function(static, *arrays)`, compiled once for each `static` and each shape of the arrays.

    Args:
        function: A pure function. Its first argument is hashable, and the others are trees of
            arrays.
        donate: The positions of the arguments whose memory the outputs may take over.

    >>> power = Program(lambda exponent, array: array**exponent)
    >>> power(3, jax.numpy.arange(3)).tolist()
    [0, 1, 8]
    """

    def __init__(self, function: Callable[..., Any], *, donate: tuple[int, ...] = ()) -> None:
        self._jitted = jax.jit(
            function, static_argnums=0, donate_argnums=donate, compiler_options=compiler.options()
        )

    def __call__(self, static: Hashable, *arrays: Any) -> Any:
        """Return the function's result."""
        return self._jitted(static, *arrays)

    def lower(self, static: Hashable, *arrays: Any) -> jax.stages.Lowered:
        """Trace the function for these arrays or their shapes, in order to examine the program."""
        return self._jitted.lower(static, *arrays)
