"""The frequencies at which a rolling bearing's defects strike."""

import math
import re
from collections.abc import Sequence

from bdx.core.errors import BdxError, nearest, require
from bdx.core.recording import Recording

# The balls' count, their diameter and the pitch diameter in inches, as the Case Western Reserve
# University Bearing Data Center gives them for its SKF bearings.
BEARINGS = {"6205": (9, 0.3126, 1.537), "6203": (8, 0.2656, 1.122)}


def fault_orders(
    *, balls: float, ball_diameter: float, pitch_diameter: float, angle_deg: float = 0
) -> dict[str, float]:
    """Return each defect's rate as a multiple of the shaft's, for a fixed outer race.

    A ball's defect strikes both races, and so twice per spin.

    Args:
        balls: The number of rolling elements.
        ball_diameter: Theirs, in any unit.
        pitch_diameter: That of the circle through their centres, in the same unit.
        angle_deg: The contact angle.

    Example:
        >>> fault_orders(balls=8, ball_diameter=10, pitch_diameter=40)
        {'inner': 5.0, 'outer': 3.0, 'cage': 0.375, 'ball': 3.75}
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
    """Return the `fault_orders` that a user's flags stand for. Exactly one must be given.

    Args:
        bearing: A name in `BEARINGS`, with or without a maker's prefix and suffix.
        geometry: The number of balls, their diameter, the pitch diameter, and any angle in °.

    Example:
        >>> round(orders_of("SKF 6205-2RS")["outer"], 4), orders_of(None, (8, 10, 40))["outer"]
        (3.5848, 3.0)
    """
    if (bearing is None) == (geometry is None):
        raise BdxError(
            f"Give either --bearing={'|'.join(BEARINGS)} or "
            "--geometry=BALLS,BALL_DIAMETER,PITCH_DIAMETER[,ANGLE]."
        )
    if geometry is None:
        geometry = _known_geometry(bearing)
    wanted = "3 to 100 balls, their diameter, a larger pitch diameter, and any angle from 0 to 90"
    require(len(geometry) in (3, 4), "--geometry", geometry, wanted)
    balls, ball, pitch = geometry[:3]
    angle = geometry[3] if len(geometry) == 4 else 0
    is_possible = balls in range(3, 101) and 0 < ball < pitch <= 100 * ball and 0 <= angle <= 90
    require(is_possible, "--geometry", geometry, wanted)
    return fault_orders(balls=balls, ball_diameter=ball, pitch_diameter=pitch, angle_deg=angle)


def given_orders(
    bearing: str | int | None = None,
    geometry: Sequence[float] | None = None,
    orders: Sequence[float] | None = None,
) -> dict[str, float] | None:
    """Return the `fault_orders` of whichever is given, or None if none is.

    Args:
        bearing, geometry: As for `orders_of`.
        orders: Those of the inner race, the outer race, a ball and the cage, from a data sheet.
            The ball's may be its spin, or twice that.

    Example:
        >>> given_orders(orders=(5.42, 3.58, 2.36, 0.4))
        {'inner': 5.42, 'outer': 3.58, 'cage': 0.4, 'ball': 4.72}
    """
    given = [value for value in (bearing, geometry, orders) if value is not None]
    if len(given) > 1:
        raise BdxError("Give only one of --bearing, --geometry and --orders.")
    if orders is None:
        return orders_of(bearing, geometry) if given else None
    wanted = (
        "INNER,OUTER,BALL,CAGE as multiples of the shaft's speed, with the inner race's above "
        "the outer's and the cage's below 1, as in 5.42,3.58,4.71,0.4"
    )
    require(len(orders) == 4, "--orders", orders, wanted)
    inner, outer, ball, cage = map(float, orders)
    require(0.1 < cage < 1 < outer <= inner < 100 and cage < ball < 100, "--orders", orders, wanted)
    # The races tell the ratio of the diameters, and so the spin, up to the contact angle.
    ratio = (inner - outer) / (inner + outer)
    if ball * ratio < 0.6 * (1 - ratio**2):
        ball *= 2
    return {"inner": inner, "outer": outer, "cage": cage, "ball": ball}


def orders_in(recording: Recording) -> dict[str, float] | None:
    """Return the `fault_orders` of the bearing that a recording's manifest gives, or None.

    Dimensions and orders come before a name, which bdx need not know then.

    Example:
        >>> import numpy as np
        >>> orders_in(Recording(np.zeros((9, 1)), 1000, ("x",), geometry=(8, 10, 40)))["outer"]
        3.0
    """
    try:
        if recording.orders:
            return given_orders(orders=recording.orders)
        if recording.geometry:
            return given_orders(geometry=recording.geometry)
        return given_orders(bearing=recording.bearing)
    except BdxError as error:
        cause = str(error).replace("--", "the column ")
        raise BdxError(f"{recording.source}: in the manifest, {cause}") from None


def _known_geometry(bearing: str | int | None) -> Sequence[float]:
    # A maker's name and the suffixes for seals and clearance leave the geometry as it is.
    name = re.sub(r"^\D*(\d+)(\D.*)?$", r"\1", str(bearing))
    if name not in BEARINGS:
        raise BdxError(
            f"--bearing: bdx knows {' and '.join(BEARINGS)}, not {bearing!r}. Take the "
            f"dimensions from its data sheet, as --geometry.{nearest(name, BEARINGS)}"
        )
    return BEARINGS[name]
