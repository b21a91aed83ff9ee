"""From a bearing's lines to a label: a small logistic regression, and its limits."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from bdx.condition.families import Constants
from bdx.diagnosis.bearings.evidence import FAULTS, FEATURES, Setup
from bdx.heads import calibration

_NEW_FAMILY = 0.5  # by which a feature may exceed what its label has shown


@dataclass(frozen=True, eq=False)
class BearingHead:
    """What a model has learnt from the lines of its training recordings.

    Attributes:
        kernel: `[fault, label]`, with the temperature in it. Lines that fit no fault have no
            weight, since they mean something else on each rig.
        bias: `[label]`, likewise.
        examples: `[example, feature]`, the distinct features of the training stretches.
        example_labels: `[example]`.
        constants: Those of `screen` at the time of training, so that a refit changes no answer.
        setups: Those of the training recordings.
        rivals_network: Whether it did about as well as the network on held-out units, or better.
    """

    kernel: np.ndarray
    bias: np.ndarray
    examples: np.ndarray
    example_labels: np.ndarray
    constants: Constants
    setups: tuple[Setup, ...]
    rivals_network: bool = False

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        """Map `[stretch, feature]` to `[stretch, label]`."""
        return calibration.softmax(features[:, : len(FAULTS)] @ self.kernel + self.bias)

    def novelty(self, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return `[stretch]`, above 1 where it has lines that no example of its label had."""
        excess = (features[:, None] - self.examples).max(-1)  # [stretch, example]
        nearest = np.where(labels[:, None] == self.example_labels, excess, np.inf).min(1)
        return np.maximum(nearest, 0) / _NEW_FAMILY

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Return the head as JSON and arrays."""
        description = {
            "constants": asdict(self.constants),
            "setups": [setup._asdict() for setup in self.setups],
            "rivals_network": self.rivals_network,
        }
        names = ("kernel", "bias", "examples", "example_labels")
        return description, {name: getattr(self, name) for name in names}


def restore(
    description: Mapping[str, Any], arrays: Mapping[str, np.ndarray], *, classes: int
) -> BearingHead:
    """Undo `BearingHead.stored`. Parts that do not fit each other raise ValueError."""
    constants = {name: float(value) for name, value in description["constants"].items()}
    setups = [
        Setup(
            orders=tuple(map(float, setup["orders"])),
            channels=tuple(map(str, setup["channels"])),
            sample_rate_hz=float(setup["sample_rate_hz"]),
        )
        for setup in description["setups"]
    ]
    head = BearingHead(
        **arrays,
        constants=Constants(**constants),
        setups=tuple(setups),
        rivals_network=bool(description["rivals_network"]),
    )
    if not (
        head.kernel.shape == (len(FAULTS), classes)
        and head.bias.shape == (classes,)
        and head.examples.shape == (len(head.example_labels), FEATURES)
        and set(head.example_labels.tolist()) == set(range(classes))
        and all(len(setup.orders) == len(FAULTS) for setup in setups)
        and all(0 <= value < 100 for value in constants.values())
        and head.constants.enough > 0
    ):
        raise ValueError("what it has learnt of bearings makes no sense")
    return head
