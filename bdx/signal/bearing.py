"""The frequencies at which a rolling bearing's defects strike."""

import math
import re
from collections.abc import Sequence

from bdx.core.errors import BdxError, nearest, require

# The balls' count, their diameter and the pitch diameter in inches, as the Case Western Reserve
# University Bearing Data Center gives them for its SKF bearings.
BEARINGS = {"6205": (9, 0.3126, 1.537), "6203": (8, 0.2656, 1.122)}


def fault_orders(
    *, balls: float, ball_diameter: float, pitch_diameter: float, angle_deg: float = 0
) -> dict[str, float]:
    """Return each defect's rate as a multiple of the shaft's, for a fixed outer race.

    The diameters share any unit. A ball's defect strikes both races, so twice per spin.
    """
    ratio = ball_diameter / pitch_diameter * math.cos(math.radians(angle_deg))
    return {
        "inner": balls / 2 * (1 + ratio),
        "outer": balls / 2 * (1 - ratio),
        "cage": (1 - ratio) / 2,
        "ball": pitch_diameter / ball_diameter * (1 - ratio**2),
    }


def orders_of(
    bearing: str | int | None, geometry: Sequence[float] | None = None
) -> dict[str, float]:
    """Return the fault orders of a known bearing, or of `(balls, ball, pitch[, angle])`."""
    if (bearing is None) == (geometry is None):
        raise BdxError(
            f"Give either --bearing={'|'.join(BEARINGS)} or "
            "--geometry=BALLS,BALL_DIAMETER,PITCH_DIAMETER[,ANGLE]."
        )
    if geometry is None:
        # A maker's name and the suffixes for seals and clearance leave the geometry as it is.
        name = re.sub(r"^\D*(\d+)(\D.*)?$", r"\1", str(bearing))
        if name not in BEARINGS:
            raise BdxError(
                f"--bearing: bdx knows {' and '.join(BEARINGS)}, not {bearing!r}. Take the "
                f"dimensions from its data sheet, as --geometry.{nearest(name, BEARINGS)}"
            )
        geometry = BEARINGS[name]
    wanted = "3 to 100 balls, their diameter, a larger pitch diameter, and any angle from 0 to 90"
    require(len(geometry) in (3, 4), "--geometry", geometry, wanted)
    balls, ball, pitch, angle = (*geometry, 0)[:4]
    sound = balls in range(3, 101) and 0 < ball < pitch <= 100 * ball and 0 <= angle <= 90
    require(sound, "--geometry", geometry, wanted)
    return fault_orders(balls=balls, ball_diameter=ball, pitch_diameter=pitch, angle_deg=angle)
