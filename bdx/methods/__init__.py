"""One recipe for each method: its front end, its network, its head, and how they are stored.

`NAMES` is the registry. Each name is a module of this folder that defines `METHOD`. It is imported
only when it is asked for, so that `--help` need not load JAX.
"""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any

from bdx.core.errors import BdxError, require_choice

if TYPE_CHECKING:
    from bdx.methods.recipe import Method

DEFAULT = "auto"
PUBLISHED = ("gcnn", "ckam", "dscnn", "sadbn", "mlzsl")
NAMES = (DEFAULT, *PUBLISHED)
OWN = "own"  # what a model calls its method, if its network is a user's Flax module

# One of `NAMES`, or the class of a user's Flax module.
AnyMethod = str | Callable[..., Any]


class ModuleError(BdxError):
    """A stored model needs the class of a user's module, and got none or another."""


def get(name: AnyMethod) -> "Method":
    """Return the method called `name`, which is one of `NAMES`, or that of a user's module.

    >>> get("ckam").window
    2048
    """
    if callable(name):
        return import_module("bdx.methods.own").method_for(name)
    require_choice("--method", name, NAMES)
    return import_module(f"bdx.methods.{name}").METHOD


def stored_name(method: AnyMethod) -> str:
    """Return what a model calls its method."""
    return method if isinstance(method, str) else OWN
