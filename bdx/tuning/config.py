"""The settings of a search, and its presets."""

from dataclasses import dataclass, replace

from bdx import methods
from bdx.core.errors import require, require_choice
from bdx.methods import dscnn
from bdx.pipeline.sources import DataConfig
from bdx.swarm.space import Ranges
from bdx.swarm.swarm import SwarmConfig
from bdx.training.placement import PlacementConfig

_MAX_STEPS = 10**8


@dataclass(frozen=True)
class TrainConfig:
    """Each candidate gets `steps`, scored `checkpoints` times. The winner gets `final_steps`."""

    steps: int = 300
    checkpoints: int = 10
    final_steps: int = 1800
    batch_size: int = 32

    def __post_init__(self) -> None:
        for name in ("steps", "final_steps"):
            steps = getattr(self, name)
            require(1 <= steps <= _MAX_STEPS, f"train.{name}", steps, f"from 1 to {_MAX_STEPS:,}")
        wanted = f"from 1 to train.steps, which is {self.steps}"
        require(1 <= self.checkpoints <= self.steps, "train.checkpoints", self.checkpoints, wanted)
        require(2 <= self.batch_size <= 1024, "train.batch_size", self.batch_size, "from 2 to 1024")


@dataclass(frozen=True)
class SearchConfig:
    """All settings of a search. A `time_limit_s` of 0 means none; it counts anew in each run."""

    data: DataConfig = DataConfig()
    space: Ranges = dscnn.SpaceConfig()
    swarm: SwarmConfig = SwarmConfig()
    train: TrainConfig = TrainConfig()
    placement: PlacementConfig = PlacementConfig()
    time_limit_s: float = 0.0
    target_fitness: float = 0.0
    method: str = "dscnn"

    def __post_init__(self) -> None:
        method = methods.get(self.method)
        require(type(self.space) is type(method.space), "method", self.method, "set by --method")
        require(
            self.time_limit_s >= 0, "time_limit_s", self.time_limit_s, "positive, or 0 for none"
        )
        require(0 <= self.target_fitness < 1, "target_fitness", self.target_fitness, "from 0 to 1")


PRESETS = {
    # The paper's settings: five epochs of 3,072 windows are 480 steps.
    "seu": SearchConfig(
        DataConfig("seu", windows_per_class=1024, fitness_windows=1025),
        swarm=SwarmConfig(size=50, iterations=100),
        train=TrainConfig(steps=480, final_steps=1920),
    ),
    "cwru": SearchConfig(DataConfig("cwru")),
    "demo": SearchConfig(
        DataConfig("simulated", fitness_windows=192),
        swarm=SwarmConfig(size=4, iterations=5),
        train=TrainConfig(steps=150, checkpoints=5, final_steps=600),
    ),
    "own": SearchConfig(
        DataConfig(protocol="grouped", windows_per_class=1000), swarm=SwarmConfig(iterations=10)
    ),
}


def preset(name: str, method: str = "dscnn") -> SearchConfig:
    """Return the preset called `name`, with the search space of `method`."""
    require_choice("--config", name, PRESETS)
    require_choice("--method", method, methods.PUBLISHED)
    return replace(PRESETS[name], method=method, space=methods.get(method).space)
