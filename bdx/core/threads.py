"""Running a function on many items, with one thread for each core."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor


def cores() -> int:
    """Return how many cores this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def on_all_cores[Item, Output](
    function: Callable[[Item], Output], items: Iterable[Item]
) -> list[Output]:
    """Return the function's output for each item, in order.

    The threads gain time only if the function releases the interpreter's lock, as NumPy does.

    Example:
        >>> on_all_cores(abs, [-1, 2, -3])
        [1, 2, 3]
    """
    items = list(items)
    if len(items) < 2:
        return list(map(function, items))
    pool = ThreadPoolExecutor(cores())
    try:
        return list(pool.map(function, items))
    finally:  # After an error or an interrupt, the caller does not wait for the rest.
        pool.shutdown(wait=False, cancel_futures=True)


def ahead[Item, Output](
    function: Callable[[Item], Output], items: Iterable[Item]
) -> Iterator[Output]:
    """Map as `on_all_cores` does, but only a few items ahead of the caller, to bound memory.

    Example:
        >>> next(ahead(abs, range(-5, 10**12)))
        5
    """
    with ThreadPoolExecutor(cores()) as pool:
        pending = deque[Future[Output]]()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * cores():
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
