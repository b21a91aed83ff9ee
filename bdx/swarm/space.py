"""From the unit cube to networks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from bdx.core.errors import require
from bdx.pipeline.front_ends import FrontEnd, Unchanged
from bdx.training.padding import Family, LayerWidths, Member

MAX_WIDTH = 512
_RATE_LIMITS = (1e-30, 1e30)


@dataclass(frozen=True)
class Space:
    """Inclusive ranges: one linear axis per width, then a logarithmic one for the learning rate."""

    widths: Mapping[str, tuple[int, int]]
    learning_rate: tuple[float, float]

    @property
    def axes(self) -> int:
        """The cube's dimension."""
        return len(self.widths) + 1

    def member(self, position: Sequence[float], seed: int) -> Member:
        """Return the candidate at `position [axis]`. Every whole width gets an equal share.

        >>> member = Space({"width": (1, 6)}, (1e-4, 1e-2)).member([0.5, 0.5], seed=0)
        >>> member.widths["width"], member.learning_rate
        (4, 0.001)
        """
        *width_shares, rate_share = position
        widths = {}
        for name, share in zip(self.widths, width_shares, strict=True):
            low, high = self.widths[name]
            widths[name] = min(low + int(share * (high - low + 1)), high)
        low_rate, high_rate = self.learning_rate
        rate = low_rate * (high_rate / low_rate) ** rate_share
        # Six digits read well, and are what history.csv must hold to name a candidate exactly.
        return Member(learning_rate=float(f"{rate:.6g}"), widths=widths, seed=seed)


def require_ranges(
    ranges: Mapping[str, Sequence[float]], *, width_limits: tuple[int, int] = (2, MAX_WIDTH)
) -> None:
    """Refuse ranges of widths, or of the learning rate, that are no ordered pairs."""
    for name, ends in ranges.items():
        least, most = _RATE_LIMITS if name == "learning_rate" else width_limits
        ordered = len(ends) == 2 and least <= ends[0] <= ends[1] <= most
        require(ordered, f"space.{name}", ends, f"LOW,HIGH between {least:g} and {most:g}")


@dataclass(frozen=True)
class Ranges:
    """A network's search space, as settings.

    A subclass has a LOW,HIGH field for each width, named as in the network, and `learning_rate`.
    """

    NETWORK: ClassVar[Any]  # called as `NETWORK(classes, **widths)`
    WIDTH_STEPS: ClassVar[Mapping[str, int]]  # see `Family`, for the next two as well
    FRONT_END: ClassVar[FrontEnd] = Unchanged()
    LAYER_WIDTHS: ClassVar[LayerWidths | None] = None

    def __post_init__(self) -> None:
        require_ranges(vars(self))

    def build(self) -> Space:
        """Return the map from the unit cube to candidates."""
        ranges = {name: (low, high) for name, (low, high) in vars(self).items()}
        rate = ranges.pop("learning_rate")
        return Space(widths=ranges, learning_rate=rate)

    def family(self, classes: int) -> Family:
        """Return the networks that the space holds."""
        widest = {name: high for name, (_, high) in self.build().widths.items()}
        return Family(
            self.NETWORK(classes, **widest),
            width_steps=self.WIDTH_STEPS,
            front_end=self.FRONT_END,
            layer_widths=type(self).LAYER_WIDTHS,
        )
