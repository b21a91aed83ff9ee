"""A search's progress on disk."""

import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import jax
import numpy as np

from bdx.core import files
from bdx.core.errors import BdxError
from bdx.swarm import trials
from bdx.swarm.trials import Progress

if TYPE_CHECKING:
    from orbax.checkpoint import Checkpointer


def save(folder: Path, progress: Progress) -> None:
    """Write a checkpoint, named by its number of trials, then delete the others."""
    target = folder.absolute() / "checkpoints" / str(len(progress.trials))
    # Orbax renames a checkpoint into place once it is whole, and leaves drafts when killed.
    for draft in target.parent.glob("*.orbax-checkpoint-tmp*"):
        shutil.rmtree(draft)
    if not target.exists():
        with files.writing(target, ValueError):  # TensorStore's kind of error
            arrays = trials.pack(progress)
            # On a full disk Orbax's threads print pages of tracebacks, so try the room first.
            with tempfile.TemporaryFile(dir=folder) as probe:
                probe.write(
                    bytes(2**18 + sum(np.asarray(a).nbytes for a in jax.tree.leaves(arrays)))
                )
            _checkpointer().save(target, arrays)
    for older in set(_checkpoints(folder)) - {target}:
        shutil.rmtree(older)


def restore(folder: Path) -> Progress:
    """Return the newest checkpoint, or the start."""
    newest = max(_checkpoints(folder), key=lambda path: int(path.name), default=None)
    if newest is None:
        return Progress()
    try:
        return trials.unpack(jax.tree.map(np.asarray, _checkpointer().restore(newest)))
    except Exception as error:  # Orbax and TensorStore raise every kind of error.
        raise BdxError(
            f"--workdir: the checkpoint {newest} is damaged. Delete it to start the search again."
        ) from error


def _checkpoints(folder: Path) -> list[Path]:
    return [path for path in folder.absolute().glob("checkpoints/*") if path.name.isdecimal()]


def _checkpointer() -> "Checkpointer":
    import orbax.checkpoint as ocp  # It is slow to load, and sets up the program's root logger.

    # Only host 0 keeps a workdir. Orbax's v1 API would wait for every host to save as well.
    alone = ocp.options.MultiprocessingOptions(active_processes={0})
    handler = ocp.PyTreeCheckpointHandler(multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)
