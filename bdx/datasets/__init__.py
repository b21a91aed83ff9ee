"""The registry of data sets: the public ones, each in its own file, and the simulator.

To add a public set, write a subclass of `builder.RecordingsBuilder` in a new file of this folder,
and give it a line in `PUBLIC`. Its key then works as `--config.data.source`.
"""

import pkgutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bdx.core import files
from bdx.core.recording import Recording
from bdx.datasets import prepared, simulate

if TYPE_CHECKING:
    from bdx.datasets.builder import RecordingsBuilder

SIMULATED = "simulated"
# The builders are named and not imported, because TFDS is slow to load and may be absent.
PUBLIC = {
    "seu": "bdx.datasets.seu:Seu",
    "cwru": "bdx.datasets.cwru:Cwru",
}


def names() -> tuple[str, ...]:
    """Return the name of every data set.

    Example:
        >>> {"simulated", "cwru"} <= set(names())
        True
    """
    return (SIMULATED, *PUBLIC)


def load(
    name: str,
    settings: Mapping[str, Any],
    *,
    folder: Path | None = None,
    channels: Sequence[str] = (),
    labels: Sequence[str] = (),
    seed: int = 0,
) -> list[Recording]:
    """Return a data set's labelled recordings.

    Args:
        name: One of `names()`.
        settings: The values of `--config.data.*` by name, such as `{"cwru_loads": (1, 2)}`. A
            public set chooses its files by them.
        folder: Where a public set's files lie. Without it they are downloaded.
        channels: The channels to keep; by default the set's usual ones.
        labels: The classes to keep; by default the set's usual ones.
        seed: Varies the simulator's runs.

    Example:
        >>> recordings = load("simulated", {}, labels=["healthy"], channels=["sensor2"])
        >>> [(recording.label, recording.signal.shape) for recording in recordings]
        [('healthy', (262144, 1))]
    """
    if name == SIMULATED:
        runs = simulate.one_run_each(labels or simulate.FAULTS, seed=seed)
        return [run.select(channels) for run in runs]

    def build() -> list[Recording]:
        builder = _builder(name)
        file_names = builder.choose_files(settings, labels)
        recordings = builder.load(file_names, folder, channels or builder.USUAL_CHANNELS)
        return [recording for recording in recordings if not labels or recording.label in labels]

    if not PUBLIC[name].startswith(f"{__name__}."):  # An edit of its code would go unnoticed.
        return build()
    request = PUBLIC[name], dict(settings), tuple(channels), tuple(labels)
    return prepared.recalled(request, folder, build)


def found_in(folder: Path) -> list[str]:
    """Return the public sets of which `folder` holds at least one file, at any depth."""
    present = {path.name.lower() for path in files.walk(folder)}
    found = []
    for name in PUBLIC:
        official = {Path(file_name).name.lower() for file_name in _builder(name).SOURCES}
        if present & official:
            found.append(name)
    return found


def _builder(name: str) -> type["RecordingsBuilder"]:
    return pkgutil.resolve_name(PUBLIC[name])
