"""Writing the scores among a job's updates as TensorBoard's events."""

import re
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from tempfile import TemporaryFile

from bdx.core import files
from bdx.core.errors import require_extra
from bdx.training.progress import Callback, Observer, Update, as_observer

_FLUSH_EVERY_S = 5


@contextmanager
def logged(observer: Observer | Callback, logdir: str | PathLike[str] | None) -> Iterator[Observer]:
    """Yield an observer that also writes each update's scores to a new file in `logdir`.

    Args:
        observer: Still receives every update, and may still stop the job.
        logdir: The folder that `tensorboard --logdir` reads. With None, nothing is written.

    Raises:
        BdxError: At once, if tensorboardX is missing.
        WriteError: At once, if the folder cannot be written.
    """
    observer = as_observer(observer)
    if not logdir:
        yield observer
        return
    require_extra("--logdir", "logs", "tensorboardX")
    from tensorboardX import SummaryWriter

    # An absolute path is never taken for the address of a cloud's bucket.
    folder = Path(logdir).absolute()
    with files.writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
        # A file is named by the second, so a quick next job would replace this one's.
        earlier = len(list(folder.glob("events.out.tfevents.*")))
        writer = SummaryWriter(
            str(folder), flush_secs=_FLUSH_EVERY_S, filename_suffix=f".{earlier:03d}"
        )
    lock = threading.Lock()

    def report(update: Update) -> None:
        with lock:
            for name, value in update.scores.items():
                writer.add_scalar(tag_of(update, name), value, global_step=update.step)
        observer.report(update)

    with closing(writer):
        yield replace(observer, report=report)


def tag_of(update: Update, score: str) -> str:
    """Return the name of a score's curve. TensorBoard groups the curves by their first part.

    >>> tag_of(Update("gcnn: networks", 0.5, member="seed 0"), "loss")
    'gcnn/networks/loss/seed_0'
    """
    parts = [*update.stage.split(": "), score, update.member]
    return "/".join(re.sub(r"[^-\w.]+", "_", part) for part in parts if part)
