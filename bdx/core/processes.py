"""Running a function on many items in other processes, where threads would wait for each other."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from logging.handlers import BufferingHandler

import numpy as np

from bdx.core import threads

_IDLE_S = 5  # after which a worker ends
_KEPT_BYTES = 30 * 2**20


def in_processes[Item, Output](
    function: Callable[[Item], Output], items: Sequence[Item], *, fewest_each: int
) -> Iterator[Output]:
    """Yield the function's output for each item, in order. What it logs is logged here.

    Args:
        function: One that a module defines.
        items: Its arguments.
        fewest_each: How many of them repay the start of a process. Fewer run in threads.

    Example:
        >>> list(in_processes(abs, [-1, 2, -3], fewest_each=10))
        [1, 2, 3]
    """
    workers = min(threads.cores(), len(items) // fewest_each)
    if workers < 2:
        yield from threads.ahead(function, items)
        return

    import joblib  # Unlike those of `multiprocessing`, its workers do not run the user's script.

    parallel = joblib.Parallel(
        workers,
        backend="loky",
        return_as="generator",
        idle_worker_timeout=_IDLE_S,
        initializer=_prepare,
        initargs=(os.getpid(),),
    )
    for output, messages in parallel(joblib.delayed(_logged)(function, item) for item in items):
        for level, message in messages:
            logging.getLogger("bdx").log(level, "%s", message)
        yield output


def _prepare(parent: int) -> None:
    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    # glibc keeps freed memory up to the size of the largest block that it has freed. Without this
    # one, it would hand back each item's arrays, and spend much of the time on fresh pages.
    np.empty(_KEPT_BYTES, np.uint8)


def _logged[Item, Output](
    function: Callable[[Item], Output], item: Item
) -> tuple[Output, list[tuple[int, str]]]:
    handler = BufferingHandler(capacity=1000)
    logging.getLogger("bdx").addHandler(handler)
    try:
        output = function(item)
    finally:
        logging.getLogger("bdx").removeHandler(handler)
    return output, [(record.levelno, record.getMessage()) for record in handler.buffer]
