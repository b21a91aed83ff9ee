"""The caches of traced and compiled programs on disk. Importing this module does not import JAX."""

import os
import re
import sys
import time
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from bdx.core.files import cache_dir

MAX_CACHE_BYTES = 2**29
MAX_TRACE_BYTES = 2**26
_CACHE_FAILURE = re.compile(
    r"Error (reading|writing) persistent compilation cache entry for '(.*?)'"
)


class TraceStore(NamedTuple):
    """Where `traces` keeps its entries, and the `time.time()` since which it may."""

    folder: Path
    opened: float


trace_store: TraceStore | None = None


def cache_compilations() -> None:
    """Keep traced and compiled programs on disk, in the place that the user has chosen, if any.

    This changes the whole process. So a command calls it, and a library function never does.
    """
    jax = sys.modules.get("jax")
    chosen = os.environ.get("JAX_COMPILATION_CACHE_DIR")
    if jax:
        chosen = jax.config.jax_compilation_cache_dir or chosen
    if chosen is not None:
        if chosen and "://" not in chosen:  # A bucket cannot hold the traces.
            _keep_traces(Path(chosen, "bdx_traced").absolute())
        return
    _keep_traces(cache_dir() / "traced")
    # The path is part of each program's key, so two links to one folder would share nothing.
    folder = (cache_dir() / "compiled").resolve()
    settings = {
        "jax_compilation_cache_dir": str(folder),
        "jax_persistent_cache_min_compile_time_secs": 0,
    }
    for name, value in settings.items():
        if jax:
            jax.config.update(name, value)
        else:  # JAX reads the environment when it is imported.
            os.environ[name.upper()] = str(value)
    _trim(folder, most_bytes=MAX_CACHE_BYTES)
    _repair_on_failure(folder)


def _keep_traces(folder: Path) -> None:
    global trace_store
    if trace_store is None:  # The modules are as old as the first call.
        trace_store = TraceStore(folder, opened=time.time())
        _trim(folder, most_bytes=MAX_TRACE_BYTES)


def _trim(folder: Path, *, most_bytes: int) -> None:
    """Delete the files that were used longest ago, until the rest fit in `most_bytes`.

    JAX's own limit would not do: after one interrupted write, it fails every later one.
    """
    # Another command may be trimming too, and a cache that cannot be read only costs time.
    with suppress(OSError):
        entries = [(entry.stat(), entry.path) for entry in os.scandir(folder) if entry.is_file()]
        entries.sort(key=lambda entry: max(entry[0].st_atime, entry[0].st_mtime), reverse=True)
        total_bytes = 0
        for status, path in entries:
            total_bytes += status.st_size
            if total_bytes > most_bytes:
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
