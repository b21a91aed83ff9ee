"""One recipe for each method: its front end, its network, its head, and how they are stored.

`NAMES` is the registry. Each name is a module of this folder that defines `METHOD`. It is imported
only when it is asked for, so that `--help` need not load JAX.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from bdx.core.errors import require_choice

if TYPE_CHECKING:
    from bdx.methods.recipe import Method

DEFAULT = "auto"
PUBLISHED = ("gcnn", "ckam", "dscnn", "sadbn", "mlzsl")
NAMES = (DEFAULT, *PUBLISHED)


def get(name: str) -> "Method":
    """Return the method called `name`, which is one of `NAMES`.

    >>> get("ckam").window
    2048
    """
    require_choice("--method", name, NAMES)
    return import_module(f"bdx.methods.{name}").METHOD
