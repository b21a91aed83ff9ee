"""The choice of data, and loading it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bdx.core.errors import BdxError, require, require_choice
from bdx.core.recording import Recording
from bdx.datasets import simulate
from bdx.pipeline import windows
from bdx.pipeline.preprocessing import SCALINGS
from bdx.readers import manifest
from bdx.readers.manifest import Inputs

SOURCES = ("own", "simulated", "seu", "cwru")
_SIMULATED_SAMPLES = 2**18


@dataclass(frozen=True)
class DataConfig:
    """Which recordings to use, and how to cut them into windows."""

    source: str = "own"
    protocol: str = "blocked"  # or "grouped", or "paper", which leaks
    window: int = 1024  # samples
    windows_per_class: int = 600
    fitness_windows: int = 320  # at most this many validation windows score each checkpoint
    scaling: str = "auto"  # or one of SCALINGS; see `resolved`
    cwru_loads: tuple[int, ...] = (1, 2, 3)
    seu_set: str = "gearset"
    seu_conditions: tuple[str, ...] = ("30_2",)

    def __post_init__(self) -> None:
        require_choice("data.source", self.source, SOURCES)
        require_choice("data.protocol", self.protocol, windows.PROTOCOLS)
        require_choice("data.scaling", self.scaling, ("auto", *SCALINGS))
        require_choice("data.seu_set", self.seu_set, ("gearset", "bearingset"))
        for name, known in (("cwru_loads", range(4)), ("seu_conditions", ("20_0", "30_2"))):
            chosen = getattr(self, name)
            distinct = 0 < len(set(chosen) & set(known)) == len(chosen)
            require(distinct, f"data.{name}", chosen, f"some of {', '.join(map(str, known))}")
        require(self.window >= 1, "data.window", self.window, "positive")
        count = self.windows_per_class
        require(count >= 5, "data.windows_per_class", count, "at least 5")
        require(self.fitness_windows >= 1, "data.fitness_windows", self.fitness_windows, "positive")


def resolved(
    config: DataConfig, inputs: Inputs = Inputs(), *, as_given: bool = False
) -> DataConfig:
    """Return the config with the source and the scaling that it stands for.

    A user's own windows lose their offset, unless `as_given`. Public sets keep it, as published.
    """
    source = "own" if inputs.data is not None else config.source
    scaling = config.scaling
    if scaling == "auto":
        scaling = "centred" if source == "own" and not as_given else "dataset"
    return replace(config, source=source, scaling=scaling)


def load(config: DataConfig, inputs: Inputs = Inputs(), seed: int = 0) -> windows.Dataset:
    """Return the windows of the user's own data, or else of the configured source."""
    return cut(resolved(config, inputs), recordings(config, inputs, seed), seed)


def cut(
    config: DataConfig, labelled: Sequence[Recording], seed: int, *, as_given: bool = False
) -> windows.Dataset:
    """Return the windows of these recordings. A user's own are vetted first, unless `as_given`."""
    config = resolved(config, as_given=as_given)
    return windows.build(
        labelled,
        protocol=config.protocol,
        window=config.window,
        windows_per_class=config.windows_per_class,
        scaling=config.scaling,
        vet=config.source == "own" and not as_given,
        seed=seed,
    )


def recordings(config: DataConfig, inputs: Inputs, seed: int = 0) -> list[Recording]:
    """Return the user's own recordings, or else those of the configured source."""
    data, data_dir, given = inputs
    if data_dir and (data is not None or config.source not in ("seu", "cwru")):
        raise BdxError("--data_dir is for the public sets, seu and cwru. Give your own as --data.")
    if data is not None:
        return manifest.load(data, given)
    # The builders are imported as needed: TFDS is slow to load, and may be absent.
    if config.source == "seu":
        from bdx.datasets import seu

        names = seu.file_names(config.seu_set, config.seu_conditions)
        return seu.Seu.load(names, data_dir, given.channels or seu.CHANNELS[-3:])
    if config.source == "cwru":
        from bdx.datasets import cwru

        return cwru.Cwru.load(cwru.file_names(config.cwru_loads), data_dir, given.channels)
    if config.source == "own":
        raise BdxError(
            "Say what to search on: --config=demo, cwru or seu, or your own --data=PATH."
        )
    runs = (simulate.simulate(fault, _SIMULATED_SAMPLES, seed=seed) for fault in simulate.FAULTS)
    return [run.select(given.channels) for run in runs]
