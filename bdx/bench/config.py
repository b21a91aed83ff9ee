"""The settings that all rows of a benchmark share. A workdir keeps to those it began with."""

import math
from dataclasses import dataclass

from bdx.core.errors import require, require_choice
from bdx.methods.adaptation import AdaptationConfig
from bdx.pipeline.preprocessing import MAX_WINDOW, SCALINGS
from bdx.training.placement import PlacementConfig

NOISE_SLOPES = {"white": 0, "pink": 1, "brown": 2}


@dataclass(frozen=True)
class BenchConfig:
    """How the folds are drawn and cut.

    Attributes:
        window: Samples per window for every row. With 0, each method has its own.
        windows_per_class: For training. With 0, it suits the window, the channels and the classes.
        scaling: One of `preprocessing.SCALINGS`, always fitted to the training windows.
        conditions: "pairs" trains under one condition and tests under each other. "left_out" trains
            under all but one. "auto" is the first if every condition has every label.
        unit_folds: The most folds that the units are dealt to.
        snr_db: The levels of the added noise.
        noise: Its colours.
        shots: The numbers of labelled examples in each class.
        healthy_share: The share of healthy windows among those to adapt to. With 0, it is the
            recordings' own.
        adaptation_steps: As `AdaptationConfig.steps`, for the techniques that train.
        adaptation_weight: As `AdaptationConfig.weight`.
        placement: How the networks are spread over the machine.

    Example:
        >>> BenchConfig(shots=(0,))
        Traceback (most recent call last):
        bdx.core.errors.BdxError: shots is (0,), but must be different numbers from 1 on.
    """

    window: int = 0
    windows_per_class: int = 0
    scaling: str = "centred"
    conditions: str = "auto"
    unit_folds: int = 5
    snr_db: tuple[float, ...] = (-4.0, 0.0, 4.0, 8.0)
    noise: tuple[str, ...] = ("white",)
    shots: tuple[int, ...] = (5,)
    healthy_share: float = 0.0
    adaptation_steps: int = 0
    adaptation_weight: float = 1.0
    placement: PlacementConfig = PlacementConfig()

    def __post_init__(self) -> None:
        is_usable = self.window == 0 or 16 <= self.window <= MAX_WINDOW
        require(is_usable, "--window", self.window, f"from 16 to {MAX_WINDOW} samples")
        count = self.windows_per_class
        require(count == 0 or count >= 5, "windows_per_class", count, "at least 5")
        require_choice("scaling", self.scaling, SCALINGS)
        require_choice("conditions", self.conditions, ("auto", "pairs", "left_out"))
        require(self.unit_folds >= 2, "unit_folds", self.unit_folds, "at least 2")
        are_levels = _differ(self.snr_db) and all(map(math.isfinite, self.snr_db))
        require(are_levels, "snr_db", self.snr_db, "different, finite numbers")
        require(_differ(self.noise), "noise", self.noise, "different colours")
        for colour in self.noise:
            require_choice("noise", colour, NOISE_SLOPES)
        are_counts = _differ(self.shots) and min(self.shots) >= 1
        require(are_counts, "shots", self.shots, "different numbers from 1 on")
        require(0 <= self.healthy_share < 1, "healthy_share", self.healthy_share, "from 0 to 0.99")
        AdaptationConfig(steps=self.adaptation_steps, weight=self.adaptation_weight)  # checks them


def _differ(values: tuple[object, ...]) -> bool:
    return 0 < len(set(values)) == len(values)
