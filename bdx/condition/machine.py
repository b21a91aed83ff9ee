"""What the user knows of a machine: its bearing, its gears and its size."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from bdx.core.errors import require, require_choice
from bdx.core.recording import Recording
from bdx.readers import manifest
from bdx.signal.bearing import orders_in
from bdx.signal.velocity import STRICTEST_CLASS, ZONE_LIMITS


@dataclass(frozen=True)
class Machine:
    """A machine, as seen from the shaft whose speed is stated.

    Attributes:
        orders: The fault orders of the bearing on that shaft, if they are known.
        teeth: Those of the gear on that shaft and of its mate, and so on for further stages.
        machine_class: Which of `ZONE_LIMITS` applies.

    Example:
        >>> gearbox = Machine(teeth=(20, 40, 15, 60))
        >>> gearbox.shafts, gearbox.meshes
        ([1.0, 0.5, 0.125], [20.0, 7.5])
    """

    orders: Mapping[str, float] | None = None
    teeth: Sequence[float] = ()
    machine_class: str = STRICTEST_CLASS

    def __post_init__(self) -> None:
        require_choice("--machine_class", self.machine_class, ZONE_LIMITS)
        are_counts = all(count in range(1, 2001) for count in self.teeth)
        are_pairs = len(self.teeth) == 1 or len(self.teeth) % 2 == 0
        wanted = "whole numbers: the teeth on this shaft and on its mate, and so on for each stage"
        require(are_counts and are_pairs, "--teeth", self.teeth, wanted)

    @property
    def shafts(self) -> list[float]:
        """The speed of each shaft, as a multiple of the first."""
        speeds = [1.0]
        for driving, driven in zip(self.teeth[::2], self.teeth[1::2], strict=False):
            speeds.append(speeds[-1] * driving / driven)
        return speeds

    @property
    def meshes(self) -> list[float]:
        """The order at which the teeth of each stage meet."""
        return [speed * teeth for speed, teeth in zip(self.shafts, self.teeth[::2], strict=False)]

    def of(self, recording: Recording) -> "Machine":
        """Return the machine with the bearing of a recording's manifest, if that has one."""
        return replace(self, orders=orders_in(recording) or self.orders)

    def with_row(self, row: dict[str, str]) -> "Machine":
        """Return the machine with the teeth and the class of a table's row, where it has them.

        >>> machine = Machine().with_row({"teeth": "19,57", "machine_class": "Large rigid"})
        >>> machine.meshes, machine.machine_class
        ([19.0], 'large_rigid')
        """
        teeth = manifest.numbers_in(row, "teeth") or self.teeth
        machine_class = re.sub(r"\W+", "_", row.get("machine_class", "").lower())
        return replace(self, teeth=teeth, machine_class=machine_class or self.machine_class)
