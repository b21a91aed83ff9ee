"""The one switch between the kernels' forms for a CPU and those for an accelerator.

It acts while a function is traced, so only the chosen form costs time. `jax.jit` keeps the traces
of both apart.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import jax

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_forced = jax.make_user_context(default_value=None)


def is_accelerator() -> bool:
    """Return whether the kernels take their forms for an accelerator."""
    if _forced.value is None:
        return jax.default_backend() != "cpu"
    return _forced.value


def forms(*, accelerator: bool) -> AbstractContextManager[Any]:
    """Return a context in which this thread traces the given forms, whatever its backend is.

    >>> with forms(accelerator=True):
    ...     is_accelerator()
    True
    """
    return _forced(accelerator)


def on_accelerator(
    accelerator_form: Callable[..., Any],
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Decorate a kernel, so that on an accelerator another function takes its arguments."""

    def decorate(cpu_form: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        @wraps(cpu_form)
        def kernel(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
            form = accelerator_form if is_accelerator() else cpu_form
            return form(*arguments, **keywords)

        return kernel

    return decorate
