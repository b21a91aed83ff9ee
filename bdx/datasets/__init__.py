"""The registry of data sets: the public ones, each in its own file, and the simulator.

To add a public set, declare a `public.PublicSet` called `DATASET` in a new file of this folder,
and give it a line in `PUBLIC`. Its key then works as `--config.data.source`.

Like every command, `bdx datasets` is a function of the same name: calling this package calls
`describe`.

Example:
    >>> from bdx import datasets
    >>> datasets("hit").conditions, datasets()[0].name
    (['600', '900', '1200'], 'seu')
"""

import importlib
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any, overload

from bdx.core.errors import BdxError, require, require_choice
from bdx.core.recording import Recording
from bdx.datasets import choosing, locating, prepared, simulate
from bdx.datasets.description import Description, description_of
from bdx.datasets.public import PublicSet

SIMULATED = "simulated"
# The module of each public set.
PUBLIC = {
    "seu": "bdx.datasets.seu",
    "cwru": "bdx.datasets.cwru",
    "hit": "bdx.datasets.hit",
    "adi": "bdx.datasets.adi",
    "mfpt": "bdx.datasets.mfpt",
    "paderborn": "bdx.datasets.paderborn",
    "jnu": "bdx.datasets.jnu",
}


def names() -> tuple[str, ...]:
    """Return the name of every data set.

    Example:
        >>> {"simulated", "cwru"} <= set(names())
        True
    """
    return (SIMULATED, *PUBLIC)


@overload
def describe(name: str) -> Description: ...
@overload
def describe(name: None = None) -> list[Description]: ...
def describe(name: str | None = None) -> Description | list[Description]:
    """Return the facts of one public set, or a list of all, as `bdx datasets` does.

    This reads no recording, and imports neither TFDS nor JAX.

    Args:
        name: A public set, such as "hit".

    Example:
        >>> describe("mfpt").classes, describe("mfpt").licence
        (['healthy', 'inner', 'outer'], 'CC BY-NC-SA 4.0')
    """
    if name is None:
        return [describe(known) for known in PUBLIC]
    return description_of(_public(name))


def recordings(
    name: str,
    *,
    data_dir: str | os.PathLike[str] | None = None,
    subset: str | None = None,
    labels: Sequence[str] = (),
    conditions: Sequence[str] = (),
    units: Sequence[str] = (),
    channels: Sequence[str] = (),
    repeats: int | None = None,
    seed: int = 0,
) -> list[Recording]:
    """Return a data set's recordings under all its conditions, as a benchmark needs them.

    Each has its label and, where the set states them, its condition, unit, rpm and geometry.

    Args:
        name: One of `names()`.
        data_dir: A folder that holds a public set's files. Without it they are downloaded.
        subset: One of the set's `subsets`; by default the first.
        labels: The classes to keep.
        conditions: The conditions to keep. By default, all of which `data_dir` holds a file.
        units: The physical bearings to keep.
        channels: The channels to keep; by default the set's usual ones.
        repeats: The most files to read of each label, unit and condition. By default, as many as
            make no more than 256 files in all.
        seed: Varies the simulator's runs.

    Example:
        >>> found = recordings("simulated", labels=["healthy"], channels=["sensor2"])
        >>> [(recording.label, recording.signal.shape) for recording in found]
        [('healthy', (262144, 1))]
    """
    require_choice("The data set", name, names())
    require(repeats is None or repeats >= 1, "repeats", repeats, "positive")
    if name == SIMULATED:
        if data_dir or subset or conditions or units:
            raise BdxError("The simulator has no --data_dir, subsets, conditions or units.")
        runs = simulate.one_run_each(labels or simulate.FAULTS, seed=seed)
        return [run.select(channels) for run in runs]

    dataset = _public(name)
    if subset is not None:
        require_choice("The subset", subset, dataset.subsets)
    wanted = dataset.subset(subset)
    wanted = choosing.having(wanted, "label", labels)
    wanted = choosing.having(wanted, "condition", conditions)
    wanted = choosing.having(wanted, "unit", units)
    if data_dir is None:
        located = locating.fetch(dataset, choosing.first_repeats(wanted, repeats))
    else:
        copy = locating.Copy(dataset, Path(data_dir))
        wanted = choosing.in_copy(wanted, copy, may_lack_conditions=not conditions)
        located = copy.find(choosing.first_repeats(wanted, repeats))
    return choosing.without_copies(_read(dataset, located, channels))


def load(
    name: str,
    settings: Mapping[str, Any],
    *,
    folder: Path | None = None,
    channels: Sequence[str] = (),
    labels: Sequence[str] = (),
    seed: int = 0,
) -> list[Recording]:
    """Return the `recordings` of a search or a reproduction, whose settings may choose the files.

    Args:
        name, channels, labels, seed: As for `recordings`.
        settings: The values of `--config.data.*` by name, such as `{"cwru_loads": (1, 2)}`.
        folder: Where a public set's files lie. Without it they are downloaded.

    Example:
        >>> [recording.label for recording in load("simulated", {}, labels=["healthy"])]
        ['healthy']
    """
    choose = _public(name).choose if name in PUBLIC else None
    if choose is None:
        return recordings(name, data_dir=folder, labels=labels, channels=channels, seed=seed)
    dataset = _public(name)
    found = _read(dataset, locating.locate(dataset, choose(settings, labels), folder), channels)
    # These sets have one unit to a class, which no split can hold out. Trying to would use up
    # random numbers, and so change the split of a stored workdir.
    return [replace(one, unit=None) for one in found if not labels or one.label in labels]


def found_in(folder: Path) -> list[str]:
    """Return the public sets of which `folder` holds at least one file, at any depth."""
    found = []
    for dataset in map(_public, PUBLIC):
        if any(map(locating.Copy(dataset, folder).holds, dataset.files)):
            found.append(dataset.name)
    return found


def _public(name: str) -> PublicSet:
    require_choice("The public data set", name, PUBLIC)
    return importlib.import_module(PUBLIC[name]).DATASET


def _read(
    dataset: PublicSet, located: Sequence[locating.Located], channels: Sequence[str]
) -> list[Recording]:
    def build() -> list[Recording]:
        from bdx.datasets import builder  # TFDS is slow to load, and may be absent.

        return builder.load(dataset, located, channels or dataset.usual_channels)

    if not PUBLIC[dataset.name].startswith(f"{__name__}."):  # An edit of it would go unnoticed.
        return build()
    paths = [(file.name, str(path)) for file, path in located]
    return prepared.recalled((dataset.name, paths, tuple(channels)), build)


class _CallablePackage(ModuleType):
    """Lets `bdx.datasets` be both the command's function and the package that holds the sets."""

    def __call__(self, name: str | None = None) -> Description | list[Description]:
        return describe(name)


sys.modules[__name__].__class__ = _CallablePackage
