"""The settings that choose a job's data, and the way from them to its windows."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bdx import datasets
from bdx.core.errors import BdxError, require, require_choice
from bdx.core.recording import Recording
from bdx.pipeline import protocols, windows
from bdx.pipeline.align import names_bearing
from bdx.pipeline.preprocessing import SCALINGS
from bdx.readers import manifest
from bdx.readers.manifest import Inputs

OWN = "own"  # the source that stands for a user's own recordings
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DataConfig:
    """Which recordings to use, and how to cut them into windows.

    Attributes:
        source: "own", or a data set of the registry in `bdx.datasets`.
        protocol: How to split: "blocked", "grouped", or "paper", which leaks.
        window: Samples per window.
        windows_per_class: In the three parts together.
        fitness_windows: At most this many validation windows score each checkpoint of a search.
        scaling: One of `SCALINGS`, or "auto", which `resolved` replaces.
        cwru_loads: CWRU's loads, in hp.
        seu_set: SEU's "gearset" or "bearingset".
        seu_conditions: SEU's operating conditions.

    Example:
        >>> DataConfig("cwru", cwru_loads=(1, 4))
        Traceback (most recent call last):
        bdx.core.errors.BdxError: data.cwru_loads is (1, 4), but must be some of 0, 1, 2, 3.
    """

    source: str = OWN
    protocol: str = "blocked"
    window: int = 1024
    windows_per_class: int = 600
    fitness_windows: int = 320
    scaling: str = "auto"
    cwru_loads: tuple[int, ...] = (1, 2, 3)
    seu_set: str = "gearset"
    seu_conditions: tuple[str, ...] = ("30_2",)

    def __post_init__(self) -> None:
        require_choice("data.source", self.source, (OWN, *datasets.names()))
        require_choice("data.protocol", self.protocol, protocols.NAMES)
        require_choice("data.scaling", self.scaling, ("auto", *SCALINGS))
        require_choice("data.seu_set", self.seu_set, ("gearset", "bearingset"))
        _require_some_of("data.cwru_loads", self.cwru_loads, (0, 1, 2, 3))
        _require_some_of("data.seu_conditions", self.seu_conditions, ("20_0", "30_2"))
        require(self.window >= 1, "data.window", self.window, "positive")
        count = self.windows_per_class
        require(count >= 5, "data.windows_per_class", count, "at least 5")
        require(self.fitness_windows >= 1, "data.fitness_windows", self.fitness_windows, "positive")


def _require_some_of(name: str, chosen: Sequence[object], known: Sequence[object]) -> None:
    """Refuse the setting `name` unless it lists one or more of `known`, each only once."""
    is_valid = 0 < len(set(chosen) & set(known)) == len(chosen)
    require(is_valid, name, chosen, f"some of {', '.join(map(str, known))}")


def resolved(
    config: DataConfig, inputs: Inputs = Inputs(), *, as_given: bool = False
) -> DataConfig:
    """Return the config with the source and the scaling that it stands for.

    A user's own windows lose their offset. Those of a data set keep it, as in the papers.

    Args:
        config: The settings.
        inputs: If they hold a user's recordings, the source becomes "own".
        as_given: Keep the offset of a user's windows too, as a workdir of format 1 did.

    Example:
        >>> resolved(DataConfig("own")).scaling, resolved(DataConfig("cwru")).scaling
        ('centred', 'dataset')
    """
    source = OWN if inputs.data is not None else config.source
    scaling = config.scaling
    if scaling == "auto":
        scaling = "centred" if source == OWN and not as_given else "dataset"
    return replace(config, source=source, scaling=scaling)


def recordings(
    config: DataConfig, inputs: Inputs, seed: int = 0, *, labels: Sequence[str] = ()
) -> list[Recording]:
    """Return the user's own recordings, or else those of the configured data set.

    Args:
        config: Names the data set, and the part of it to use.
        inputs: The user's recordings or `--data_dir`, and the flags for reading them.
        seed: Varies the simulator's runs.
        labels: The classes to take from a data set; by default its usual ones. A user's own
            recordings are all returned.

    Example:
        >>> found = recordings(DataConfig("simulated"), Inputs(), labels=["inner", "outer"])
        >>> [recording.label for recording in found]
        ['inner', 'outer']
    """
    is_public = inputs.data is None and config.source in datasets.PUBLIC
    if inputs.data_dir and not is_public:
        *others, last = datasets.PUBLIC
        public = f"{', '.join(others)} and {last}"
        raise BdxError(f"--data_dir is for the public sets, {public}. Give your own as --data.")
    if inputs.data is not None:
        own = manifest.load(inputs.data, inputs.given)
        if any(map(names_bearing, own)):
            _log.warning(
                "The bearings' geometry is not used here. For a model that carries over to other "
                "machines, use bdx train."
            )
        return own
    if config.source == OWN:
        raise BdxError(
            "Say what to search on: --config=demo, cwru or seu, or your own --data=PATH."
        )
    return datasets.load(
        config.source,
        vars(config),
        folder=inputs.data_dir,
        channels=inputs.given.channels,
        labels=labels,
        seed=seed,
    )


def cut(
    config: DataConfig, labelled: Sequence[Recording], seed: int, *, as_given: bool = False
) -> windows.Dataset:
    """Split recordings into training, validation and test windows.

    Args:
        config: The protocol, the windows' size and number, and their scaling.
        labelled: The recordings. A user's own are vetted first: see `windows.build`.
        seed: Fixes the split.
        as_given: Neither vet a user's recordings nor remove their offset.

    Example:
        >>> from bdx.datasets.simulate import simulate
        >>> runs = [simulate(fault, 5000, seed=0) for fault in ("healthy", "outer")]
        >>> dataset = cut(DataConfig(window=256, windows_per_class=10), runs, seed=0)
        >>> dataset.preprocessing.scaling, len(dataset.train.labels), len(dataset.test.labels)
        ('centred', 12, 4)
    """
    config = resolved(config, as_given=as_given)
    return windows.build(
        labelled,
        protocol=config.protocol,
        window=config.window,
        windows_per_class=config.windows_per_class,
        scaling=config.scaling,
        vet=config.source == OWN and not as_given,
        seed=seed,
    )


def load(config: DataConfig, inputs: Inputs = Inputs(), seed: int = 0) -> windows.Dataset:
    """Get the `recordings`, and `cut` them into windows.

    Example:
        >>> dataset = load(DataConfig("simulated", window=256, windows_per_class=10))
        >>> dataset.train.windows.shape
        (36, 256, 3)
    """
    return cut(resolved(config, inputs), recordings(config, inputs, seed), seed)
