"""The one switch between the kernels' forms for a CPU and those for an accelerator.

It acts while a function is traced, so only the chosen form costs time. `jax.jit` keeps the traces
of both apart. This module also starts the backend for a process that only applies models.
"""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import wraps
from typing import Any, cast

import jax

_RESERVING = "XLA_PYTHON_CLIENT_PREALLOCATE"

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


def on_accelerator[Kernel: Callable[..., Any]](
    accelerator_form: Callable[..., Any],
) -> Callable[[Kernel], Kernel]:
    """Decorate a kernel, so that on an accelerator another function takes its arguments."""

    def decorate(cpu_form: Kernel) -> Kernel:
        @wraps(cpu_form)
        def kernel(*arguments: Any, **keywords: Any) -> Any:
            form = accelerator_form if is_accelerator() else cpu_form
            return form(*arguments, **keywords)

        return cast(Kernel, kernel)

    return decorate


def start_without_reserving() -> None:
    """Start JAX so that it takes a GPU's memory only as needed, and not three quarters at once.

    This changes nothing if JAX has started already, or if the user has chosen. The environment
    ends as it was, so other programs that this one starts keep JAX's default.
    """
    if _RESERVING in os.environ:
        return
    os.environ[_RESERVING] = "false"
    try:
        jax.devices()
    finally:
        os.environ.pop(_RESERVING, None)
