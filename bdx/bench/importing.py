"""Finding the model that a user names as `FILE.py:NAME` or `MODULE:NAME`."""

import pkgutil
import runpy
import sys
from pathlib import Path
from typing import Any

from bdx.core.errors import BdxError, nearest


def imported(place: str) -> Any:
    """Return the object at a place. A module may also lie in the current folder.

    Example:
        >>> imported("sklearn.svm:SVC").__name__
        'SVC'
    """
    source, _, name = place.rpartition(":")
    if source.endswith(".py"):
        defined = _defined_in(Path(source))
        if name not in defined:
            raise BdxError(f"--methods: {source} defines no {name}.{nearest(name, defined)}")
        return defined[name]
    _search_also(Path.cwd())
    try:
        return pkgutil.resolve_name(place)
    except (ImportError, AttributeError, ValueError) as error:
        raise BdxError(
            f"--methods: cannot import {place} ({error}). Install it, or give FILE.py:NAME."
        ) from None


def _defined_in(path: Path) -> dict[str, Any]:
    """Run a file, which may import its neighbours, and return what it defines."""
    if not path.is_file():
        raise BdxError(f"--methods: there is no file {path}. Check the path.")
    _search_also(path.resolve().parent)
    try:
        return runpy.run_path(str(path.resolve()))
    except SyntaxError as error:
        raise BdxError(f"--methods: {path}, line {error.lineno}: {error.msg}. Mend it.") from None
    except ImportError as error:
        raise BdxError(f"--methods: {path} cannot run ({error}). Install what it needs.") from None


def _search_also(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
