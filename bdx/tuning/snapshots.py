"""Snapshots: a search's progress on disk, from which it resumes.

Each is an Orbax folder in the workdir, named by its number of trials.
"""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from bdx.core import files
from bdx.core.errors import BdxError
from bdx.swarm import trials
from bdx.swarm.trials import Progress
from bdx.training.hosts import Arrays

if TYPE_CHECKING:
    from orbax.checkpoint import Checkpointer

_SUBFOLDER = "checkpoints"  # Stored workdirs have this name for their snapshots.
_ORBAX_OVERHEAD_BYTES = 2**18


def save(folder: Path, progress: Progress) -> None:
    """Write a snapshot into the workdir `folder`, then delete the older ones."""
    target = folder.absolute() / _SUBFOLDER / str(len(progress.trials))
    # Orbax renames a snapshot into place once it is whole, and leaves drafts when killed.
    for draft in target.parent.glob("*.orbax-checkpoint-tmp*"):
        shutil.rmtree(draft)
    if not target.exists():
        arrays = trials.pack(progress)
        with files.writing(target, ValueError):  # TensorStore's kind of error
            _require_room(folder, arrays)
            _checkpointer().save(target, arrays)
    for snapshot in _snapshots(folder):
        if snapshot != target:
            shutil.rmtree(snapshot)


@contextmanager
def saving(folder: Path | None) -> Iterator[Callable[[Progress], None]]:
    """Yield a function that starts a `save`, so that the search goes on meanwhile.

    Each call, and the end of the block, waits for the save before it and raises its error. Without
    a folder, nothing is saved.
    """
    if folder is None:
        yield lambda progress: None
        return
    with ThreadPoolExecutor(max_workers=1) as pool:
        pending: Future[Any] = pool.submit(_checkpointer)  # Orbax loads during the first iteration.

        def start_saving(progress: Progress) -> None:
            nonlocal pending
            pending.result()
            pending = pool.submit(save, folder, progress)

        yield start_saving
        pending.result()


def restore(folder: Path) -> Progress:
    """Return the progress in the workdir's newest snapshot, or that of a new search."""
    newest = max(_snapshots(folder), key=lambda path: int(path.name), default=None)
    if newest is None:
        return Progress()
    try:
        arrays = _checkpointer().restore(newest)
        return trials.unpack(jax.tree.map(np.asarray, arrays))
    except Exception as error:  # Orbax and TensorStore raise every kind of error.
        raise BdxError(
            f"--workdir: the checkpoint {newest} is damaged. Delete it to start the search again."
        ) from error


def _snapshots(folder: Path) -> list[Path]:
    return [path for path in folder.absolute().glob(f"{_SUBFOLDER}/*") if path.name.isdecimal()]


def _require_room(folder: Path, arrays: Arrays) -> None:
    """Raise `OSError` on a full disk, where Orbax's threads would print pages of tracebacks."""
    size = sum(np.asarray(array).nbytes for array in arrays.values())
    with tempfile.TemporaryFile(dir=folder) as trial_file:
        trial_file.write(bytes(_ORBAX_OVERHEAD_BYTES + size))


def _checkpointer() -> "Checkpointer":
    import orbax.checkpoint as ocp  # It is slow to load, and sets up the program's root logger.

    # Only host 0 keeps a workdir. Orbax's v1 API would wait for every host to save as well.
    alone = ocp.options.MultiprocessingOptions(active_processes={0})
    handler = ocp.PyTreeCheckpointHandler(multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)
