"""Dispatch, messages and exit statuses. Nothing heavy is imported until a command runs."""

import gc
import logging
import os
import sys
import time
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType
from typing import NoReturn

from bdx.cli import output
from bdx.cli.help import COMMANDS, USAGE
from bdx.core.errors import BdxError, is_out_of_memory, nearest
from bdx.training import runtime

_RESUMABLE = ("search", "reproduce", "benchmark")
_HELP_FLAGS = ("--help", "-h")


class _Messages(logging.Handler):
    """Prints the log. It looks standard error up each time, since a progress bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        output.tell(record.getMessage())


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, and exit with 0, 2 for a user's mistake, 1 for a failure, 130 if aborted."""
    started = time.monotonic()
    output.open_streams()
    if arguments is None:
        arguments = sys.argv[1:]
    command, *command_arguments = arguments or ["help"]
    if command in ("help", *_HELP_FLAGS):
        topic = command_arguments[0] if command_arguments else ""
        print(COMMANDS.get(topic, USAGE))
        return
    if command == "--version":
        print(_version())
        return
    if command in COMMANDS and any(flag in command_arguments for flag in _HELP_FLAGS):
        print(COMMANDS[command])
        return
    _print_the_log()
    try:
        status = _load(command).run(command_arguments, started)
        gc.freeze()  # The exit would otherwise search every object for cycles, several times.
        if status:
            sys.exit(status)
    except BdxError as error:
        _fail(output.MISTAKE, error)
    except OSError as error:
        _fail(output.FAILURE, error)
    except (MemoryError, RuntimeError, ValueError) as error:
        if not is_out_of_memory(error):
            raise
        _fail(output.FAILURE, _out_of_memory(command, error))
    except KeyboardInterrupt:
        if command in _RESUMABLE:
            _fail(output.ABORTED, "aborted. Run the same command to resume.")
        _fail(output.ABORTED, "aborted.")


def _version() -> str:
    from importlib import metadata

    try:
        return f"bdx {metadata.version('bdx-jax')}"
    except metadata.PackageNotFoundError:
        return "bdx, from a checkout that is not installed"


def _print_the_log() -> None:
    log = logging.getLogger("bdx")
    log.handlers = [_Messages()]
    log.propagate = False
    log.setLevel(logging.INFO)


def _load(command: str) -> ModuleType:
    """Import the module whose `run(arguments, started)` carries the command out."""
    if command not in COMMANDS:
        raise BdxError(f"There is no command {command!r}.{nearest(command, COMMANDS)}")
    runtime.cache_compilations()
    # The garbage collector would walk every imported object, during the imports and the training.
    gc.disable()
    module = import_module(f"bdx.cli.{command}")
    gc.freeze()
    gc.enable()
    logging.getLogger("absl").setLevel(logging.ERROR)
    return module


def _out_of_memory(command: str, error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "out of memory. Use fewer or shorter recordings, or fewer channels."
    cause = str(error).splitlines()[0][:200]
    message = f"the device ran out of memory ({cause}). Stop other programs that use it"
    if command in ("train", *_RESUMABLE):
        return (
            f"{message}, train fewer networks at once with --config.placement.width, or use "
            "shorter windows or smaller batches."
        )
    return f"{message}, or run on the CPU with JAX_PLATFORMS=cpu."


def _fail(status: int, error: object) -> NoReturn:
    output.complain(error)
    # A normal exit would wait for training threads, and for hosts that may be gone.
    os._exit(status)
