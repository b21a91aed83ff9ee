"""Texts that tell apart whatever could make two traced programs differ, in any two processes.

Code is named by its place, which settles it only together with `of_source` and the libraries'
versions. So code from anywhere else has no fingerprint, and neither has a value of unknown kind.
"""

import dataclasses
import hashlib
import sys
from functools import partial
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np

# The packages whose code may be named. `programs` keys its store by the version of each.
TRUSTED = ("bdx", "optax")
_PLAIN = (type(None), bool, int, float, str, bytes)


class UnknownError(Exception):
    """A value cannot be told apart from all others."""


def of(value: Any) -> str:
    """Return a text that only values with the same effect on a program share.

    Raises:
        UnknownError: If there is none, as for a user's own module or function.

    Example:
        >>> from bdx.pipeline.front_ends import Spectrogram
        >>> of((Spectrogram(stft_window=64), 1.0))
        "tuple(bdx.pipeline.front_ends:Spectrogram(dict(tuple('stft_window',64))),1.0)"
    """
    try:
        return _of(value)
    except RecursionError:  # It holds itself.
        raise UnknownError from None


def name_of(kind: type) -> str:
    """Return the name under which a class of a `TRUSTED` package is found again."""
    name = f"{kind.__module__}:{kind.__qualname__}"
    if class_named(name) is not kind:
        raise UnknownError(name)
    return name


def class_named(name: str) -> Any:
    """Undo `name_of`. Nothing is imported."""
    module, _, attribute = name.partition(":")
    found = vars(_trusted_module(module)).get(attribute)
    if not isinstance(found, type):
        raise UnknownError(name)
    return found


def of_source(paths: list[Path]) -> str:
    """Return a hash of these files' names and contents."""
    digest = hashlib.sha256()
    for path in paths:
        digest.update(repr((path.parts[-2:], hashlib.sha256(path.read_bytes()).digest())).encode())
    return digest.hexdigest()


def _of(value: Any) -> str:
    # Exact types only, since a subclass may behave otherwise.
    kind = type(value)
    if kind in _PLAIN:
        return repr(value)
    if isinstance(value, np.number | np.bool_):
        return _joined(value.dtype.name, [value.tobytes()])
    if kind in (tuple, list):
        return _joined(kind.__name__, value)
    if kind is dict:
        return _joined("dict", value.items())
    if kind is partial:
        return _joined("partial", [value.func, value.args, value.keywords])
    if kind is FunctionType:
        return _of_function(value)
    if isinstance(value, tuple):
        return _joined(name_of(kind), value)
    if dataclasses.is_dataclass(kind):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(kind)}
        return _joined(name_of(kind), [fields])
    raise UnknownError(kind)


def _of_function(function: FunctionType) -> str:
    """Name a function by its code, and by the values that it closes over."""
    # `functools.wraps` can copy a function's names, but neither its code nor its globals.
    module = _trusted_module(function.__globals__.get("__name__", ""))
    if vars(module) is not function.__globals__:
        raise UnknownError(function)
    code = function.__code__
    # The positions tell two lambdas on one line apart.
    place = hashlib.sha256(repr(list(code.co_positions())).encode()).hexdigest()[:16]
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    name = f"{module.__name__}:{code.co_qualname}@{place}"
    return _joined(name, [enclosed, function.__defaults__, function.__kwdefaults__])


def _trusted_module(name: str) -> Any:
    if name.partition(".")[0] not in TRUSTED or name not in sys.modules:
        raise UnknownError(name)
    return sys.modules[name]


def _joined(name: str, parts: Any) -> str:
    return f"{name}({','.join(map(_of, parts))})"
