"""What an adaptation is given: its settings, and the unlabelled windows."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bdx.core.errors import require, require_choice

MATCH = "match"
TECHNIQUES = (MATCH, "adabn", "coral", "mmd", "dann")

_HEALTHY = re.compile(
    r"(healthy?|normal|nominal|good|ok|baseline|intact|undamaged|no.?fault|fault.?free)"
    r"([ _-]?(bearing|gear|gearbox|machine|condition|state|0))?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class AdaptationConfig:
    """How a trained classifier adapts to unlabelled windows.

    Attributes:
        technique: One of `TECHNIQUES`. All but the first train a network further, and assume that
            the new windows have the same mix of classes as the labelled ones.
        steps: Of that further training. With 0, it has half as many as the first.
        weight: Scales the term of the loss that draws the two conditions together.
    """

    technique: str = MATCH
    steps: int = 0
    weight: float = 1.0

    def __post_init__(self) -> None:
        require_choice("--adaptation", self.technique, TECHNIQUES)
        require(0 <= self.steps <= 10**6, "adaptation.steps", self.steps, "from 0 to 1,000,000")
        require(0 <= self.weight < math.inf, "adaptation.weight", self.weight, "0 or more")


class Unlabelled(NamedTuple):
    """Windows from new operating conditions, standardised as the labelled ones are."""

    inputs: np.ndarray  # [window, time, channel]
    speeds: np.ndarray  # [window], the shaft's turns per sample, or NaN
    recordings: np.ndarray  # [window], a number for each recording
    conditions: np.ndarray | None = None  # [window], a number for each condition that is named
    healthy: int | None = None  # the class of a machine without a fault; see `healthy_class`


def healthy_class(labels: Sequence[str]) -> int | None:
    """Return the index of the one label that is a usual word for a machine without a fault.

    >>> healthy_class(["abnormal", "Good bearing"]), healthy_class(["a", "b"])
    (1, None)
    """
    found = [index for index, label in enumerate(labels) if _HEALTHY.fullmatch(label.strip())]
    return found[0] if len(found) == 1 else None
