"""Dispatch, messages and exit statuses. Nothing heavy is imported until a command runs."""

import gc
import io
import logging
import os
import sys
import time
from collections.abc import Sequence
from importlib import import_module

from bdx.cli.help import COMMANDS, USAGE
from bdx.cli.output import complain, tell
from bdx.errors import BdxError, nearest


class _Messages(logging.Handler):
    """Looks standard error up each time, since a progress bar replaces it while it shows."""

    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage())


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, and exit with 0, 2 for a user's mistake, 1 for a failure, 130 if aborted."""
    started = time.monotonic()
    command, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if command in ("--help", "-h", "help") or (command in COMMANDS and {"--help", "-h"} & {*rest}):
        print(COMMANDS.get(command, USAGE))
        return
    if isinstance(sys.stdout, io.TextIOWrapper):  # A terminal may lack a label's script.
        sys.stdout.reconfigure(errors="backslashreplace")
    log = logging.getLogger("bdx")
    log.handlers, log.propagate = [_Messages()], False
    log.setLevel(logging.INFO)
    try:
        if command not in COMMANDS:
            raise BdxError(f"There is no command {command!r}.{nearest(command, COMMANDS)}")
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
    except MemoryError:
        _fail(1, "out of memory. Use fewer or shorter recordings, or fewer channels.")
    except KeyboardInterrupt:
        resumes = command in ("search", "reproduce")
        _fail(130, "aborted." + " Run the same command to resume." * resumes)


def _fail(status: int, error: object) -> None:
    complain(error)
    # A normal exit would wait for training threads, and for hosts that may be gone.
    os._exit(status)
