"""Descriptions of a user's model that change when its code does, so that no stale run is shown."""

import hashlib
import inspect
import re
from contextlib import suppress
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import numpy as np

_ADDRESS = re.compile("0x[0-9a-f]+")
_NO_EFFECT = ("n_jobs", "verbose")  # parameters of an estimator


def of_network(network: nn.Module, window: tuple[int, int]) -> str:
    """Return a hash of what a module computes as it starts and trains, through all its layers.

    Example:
        >>> from bdx.nets.gcnn import GlobalPoolCNN
        >>> len({of_network(GlobalPoolCNN(classes), (256, 1)) for classes in (2, 2, 3)})
        2
    """

    def start(windows: jax.Array) -> Any:
        key = jax.random.key(0)
        return network.init_with_output({"params": key, "dropout": key}, windows, train=True)

    traced = jax.make_jaxpr(start)(np.zeros((2, *window), np.float32))
    return _hash(_described([str(traced), *map(np.asarray, traced.consts)]))


def of_estimator(estimator: Any) -> str:
    """Return a hash of an estimator's parameters, and of its classes' and functions' source.

    Example:
        >>> from sklearn.svm import SVC
        >>> len({of_estimator(SVC(C=cost)) for cost in (1, 1, 2)})
        2
    """
    return _hash(_described(estimator))


def _described(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_described, value))}]"
    if isinstance(value, dict):
        return _described([entry for entry in value.items() if entry[0] not in _NO_EFFECT])
    if isinstance(value, np.ndarray) and value.dtype != object:
        return hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, partial):
        return _described([value.func, value.args, value.keywords])
    if inspect.isclass(value):
        # A class from a notebook or from FILE.py has no source to be found, but its functions do.
        own = {name: one for name, one in vars(value).items() if _is_described(name, one)}
        bases = [base for base in value.__bases__ if not base.__module__.startswith("sklearn.")]
        return _described([value.__qualname__, own, bases])
    if inspect.isfunction(value):
        with suppress(OSError):
            return inspect.getsource(value)
        return _described(value.__code__)
    if inspect.iscode(value):  # typed at a prompt
        return _described([value.co_code, value.co_consts, value.co_names])
    if hasattr(value, "get_params"):
        return _described([type(value), value.get_params(deep=False)])
    if hasattr(value, "fit"):
        return _described([type(value), vars(value)])
    return _ADDRESS.sub("", repr(value))


def _is_described(name: str, attribute: Any) -> bool:
    """Tell a class's functions and plain constants from its caches and Python's own entries."""
    is_constant = isinstance(attribute, int | float | str) and not name.startswith("__")
    return is_constant or inspect.isfunction(attribute)


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
