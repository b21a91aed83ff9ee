"""Ctrl-C as a request to finish."""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_FINISHING = "Finishing with the best model so far. Press Ctrl-C again to abort."
_log = logging.getLogger(__name__)


@contextmanager
def first_is_gentle(pressed: threading.Event) -> Iterator[None]:
    """Let the first Ctrl-C only set `pressed`. A second one aborts as usual."""
    if threading.current_thread() is not threading.main_thread():  # signals never reach it
        yield
        return

    def handle(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        pressed.set()
        # The signal may have interrupted a write to the log's stream, so another thread logs.
        threading.Thread(target=_log.warning, args=(_FINISHING,)).start()

    previous_handler = signal.signal(signal.SIGINT, handle)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous_handler)
