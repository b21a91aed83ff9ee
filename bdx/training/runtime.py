"""The cache of compiled programs on disk. Importing this module does not import JAX."""

import os
import re
import sys
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from bdx.core.files import cache_dir

MAX_CACHE_BYTES = 2**29
_CACHE_FAILURE = re.compile(
    r"Error (reading|writing) persistent compilation cache entry for '(.*?)'"
)


def cache_compilations() -> None:
    """Keep compiled programs on disk, unless the user has already chosen a place for them.

    This changes the whole process. So a command calls it, and a library function never does.
    """
    jax = sys.modules.get("jax")
    if "JAX_COMPILATION_CACHE_DIR" in os.environ or (jax and jax.config.jax_compilation_cache_dir):
        return
    folder = cache_dir() / "compiled"
    settings = {
        "jax_compilation_cache_dir": str(folder),
        "jax_persistent_cache_min_compile_time_secs": 0,
    }
    for name, value in settings.items():
        if jax:
            jax.config.update(name, value)
        else:  # JAX reads the environment when it is imported.
            os.environ[name.upper()] = str(value)
    _trim(folder)
    _repair_on_failure(folder)


def _trim(folder: Path) -> None:
    """Delete the files that were used longest ago, until the rest fit in `MAX_CACHE_BYTES`.

    JAX's own limit would not do: after one interrupted write, it fails every later one.
    """
    # Another command may be trimming too, and a cache that cannot be read only costs time.
    with suppress(OSError):
        entries = [(entry.stat(), entry.path) for entry in os.scandir(folder) if entry.is_file()]
        entries.sort(key=lambda entry: max(entry[0].st_atime, entry[0].st_mtime), reverse=True)
        total_bytes = 0
        for status, path in entries:
            total_bytes += status.st_size
            if total_bytes > MAX_CACHE_BYTES:
                Path(path).unlink(missing_ok=True)


def _repair_on_failure(folder: Path) -> None:
    """Delete a program's entries when JAX fails on one, so that it stores the program anew.

    JAX only warns, and never replaces an entry. The warning names the program, but not the file.
    """
    show_warning = warnings.showwarning

    def repair_or_show(message: Warning | str, *place: Any, **options: Any) -> None:
        failure = _CACHE_FAILURE.match(str(message))
        if failure is None:
            show_warning(message, *place, **options)
        elif failure[1] == "reading":
            with suppress(OSError):
                for path in folder.iterdir():
                    if path.name.startswith(f"{failure[2]}-"):
                        path.unlink(missing_ok=True)

    warnings.filterwarnings("always", _CACHE_FAILURE.pattern)
    warnings.showwarning = repair_or_show
