"""Dispatch, messages and exit statuses. Nothing heavy is imported until a command runs."""

import gc
import logging
import os
import sys
import time
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from bdx.cli.help import COMMANDS, USAGE
from bdx.cli.output import complain, open_streams, tell
from bdx.core.errors import BdxError, is_out_of_memory, nearest
from bdx.training import runtime

_RESUMING = ("search", "reproduce")


class _Messages(logging.Handler):
    """Looks standard error up each time, since a progress bar replaces it while it shows."""

    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage())


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, and exit with 0, 2 for a user's mistake, 1 for a failure, 130 if aborted."""
    started = time.monotonic()
    open_streams()
    command, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if command in ("--help", "-h", "help") or (command in COMMANDS and {"--help", "-h"} & {*rest}):
        print(COMMANDS.get(command, USAGE))
        return
    log = logging.getLogger("bdx")
    log.handlers, log.propagate = [_Messages()], False
    log.setLevel(logging.INFO)
    try:
        if command not in COMMANDS:
            raise BdxError(f"There is no command {command!r}.{nearest(command, COMMANDS)}")
        runtime.cache_compilations()
        # Collections would walk every imported object: they slow the imports, then the training.
        gc.disable()
        module = import_module(f"bdx.cli.{command}")
        gc.freeze()
        gc.enable()
        logging.getLogger("absl").setLevel(logging.ERROR)
        if status := module.run(rest, started):
            sys.exit(status)
    except BdxError as error:
        _fail(2, error)
    except OSError as error:
        _fail(1, error)
    except (MemoryError, RuntimeError, ValueError) as error:
        if not is_out_of_memory(error):
            raise
        _fail(1, _out_of_memory(command, error))
    except KeyboardInterrupt:
        if command in _RESUMING:
            _fail(130, "aborted. Run the same command to resume.")
        _fail(130, "aborted.")


def _out_of_memory(command: str, error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "out of memory. Use fewer or shorter recordings, or fewer channels."
    cause = str(error).splitlines()[0][:200]
    message = f"the device ran out of memory ({cause}). Stop other programs that use it"
    if command in ("train", *_RESUMING):
        return (
            f"{message}, train fewer networks at once with --config.placement.width, or use "
            "shorter windows or smaller batches."
        )
    return f"{message}, or run on the CPU with JAX_PLATFORMS=cpu."


def _fail(status: int, error: object) -> NoReturn:
    complain(error)
    # A normal exit would wait for training threads, and for hosts that may be gone.
    os._exit(status)
