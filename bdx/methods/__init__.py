"""One short recipe per method: its network, its training, its head and its search space."""

from importlib import import_module
from typing import TYPE_CHECKING

from bdx.core.errors import require_choice

if TYPE_CHECKING:
    from bdx.methods.recipe import Method

DEFAULT = "auto"
PUBLISHED = ("gcnn", "ckam", "dscnn", "sadbn", "mlzsl")
NAMES = (DEFAULT, *PUBLISHED)


def get(name: str) -> "Method":
    """Return the method called `name`."""
    require_choice("--method", name, NAMES)
    return import_module(f"bdx.methods.{name}").METHOD
