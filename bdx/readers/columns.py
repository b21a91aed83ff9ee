"""What every reader returns: a file's columns, each with what the file states about it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

import numpy as np

from bdx.core import units
from bdx.core.errors import BdxError
from bdx.core.recording import Role
from bdx.readers.dates import Start
from bdx.readers.limits import MAX_CHANNELS
from bdx.readers.rates import Rate

TIME, FREQUENCY, ORDER, ANGLE, SPEED = "time", "frequency", "order", "angle", "shaft speed"
# The roles of series that lie along an axis.
MEASURED = (Role.SIGNAL, Role.SPEED, Role.TACHOMETER)
LAST_ROW_IS_CUT = "It is cut short: its last row stops midway, and is left out."
CUT_SHORT = "the file is cut short. Copy it again, or export it once it is closed."

_HEAD = 2**15  # samples, which tell a column's role however long it is

_FEWEST_FALLS = 10
_LARGEST_OFFSET = 100  # of a sensor's voltage or the like. Times are often far larger.


class NoSignalError(BdxError):
    """A file holds no columns of numbers that could be a signal."""


@dataclass(frozen=True)
class Axis:
    """Where a column's samples lie.

    Attributes:
        domain: TIME, FREQUENCY, ORDER, ANGLE, SPEED or another word; "" if nothing says.
        rate: Samples per second.
        start: When the first was taken.
        offset_s: The first one's place on the file's own time axis.
        pauses: The samples before which time jumps.
        conflict: How the file contradicts itself about the rate, with the cure.

    Example:
        >>> Axis(rate=Rate(12_000, "the header")).may_be_time, Axis(FREQUENCY).may_be_time
        (True, False)
    """

    domain: str = ""
    rate: Rate | None = None
    start: Start = None
    offset_s: float | None = None
    pauses: tuple[int, ...] = ()
    conflict: str = ""

    @property
    def may_be_time(self) -> bool:
        """Whether nothing says that the axis is another one."""
        return self.domain in ("", TIME)


@dataclass(frozen=True, eq=False)
class Column:
    """One series, as the file holds it.

    Attributes:
        name: Its heading, or else its place.
        values: `[time]`, numbers. For a column of text, places in `words`.
        unit: What the file states for this column.
        axis: What the file states about its samples' places.
        group: Its sheet, struct or block.
        role: None until `roles.assign` decides, unless the format itself says.
        is_named: Whether the file gives it a name.
        aliases: Other names by which it can be chosen.
        shared_unit: What the file states for all its signals.
        point: Where it was measured, if that identifies it in place of a name.
        take: Columns of different takes were not measured together.
        words: The different cells of a column of text.
        matrix: `[time, series]`, if it is a column of one.

    Example:
        >>> column = Column("x", np.array([1.0, np.nan, 2.0, np.nan]), unit="g")
        >>> column.length, column.count, column.head.tolist()
        (3, 2, [1.0, 2.0])
    """

    name: str
    values: np.ndarray
    unit: str = ""
    axis: Axis = Axis()
    group: str = ""
    role: Role | None = None
    is_named: bool = True
    aliases: tuple[str, ...] = ()
    shared_unit: str = ""
    point: str = ""
    take: str = ""
    words: tuple[str, ...] = ()
    matrix: np.ndarray | None = None

    @cached_property
    def length(self) -> int:
        """The number of samples without the missing ones at the end, which only fill up a table."""
        if not len(self.values) or not np.isnan(self.values[-1]):
            return len(self.values)
        known = ~np.isnan(self.values[::-1])
        return len(known) - int(known.argmax()) if known.any() else 0

    @cached_property
    def count(self) -> int:
        """The number of samples that are not missing, in a column whose last rows are blank."""
        if self.length == len(self.values):
            return self.length
        return int(np.count_nonzero(~np.isnan(self.values)))

    @cached_property
    def head(self) -> np.ndarray:
        """The first samples that are not missing, as float64."""
        values = self.values[:_HEAD].real.astype(np.float64)
        known = np.isfinite(values)
        return values if known.all() else values[known]

    def with_axis(self, **changes: object) -> "Column":
        """Return the column with these fields of its axis replaced."""
        return replace(self, axis=replace(self.axis, **changes))  # type: ignore[arg-type]


@dataclass(frozen=True)
class FileContents:
    """A file's columns, which may differ in length, and what it states about them all.

    Example:
        >>> from bdx.readers.assemble import to_recording
        >>> axis = Axis(TIME, Rate(1000, "the header"))
        >>> contents = FileContents([Column("x", np.sin(np.arange(50)), "g", axis)], rpm=1500)
        >>> recording = to_recording(contents, channels=(), source="pump.bin")
        >>> recording.channels, recording.sample_rate_hz, recording.rpm
        (('x',), 1000.0, 1500)
    """

    columns: Sequence[Column]
    rpm: float | None = None
    warnings: tuple[str, ...] = ()


def swings(values: np.ndarray) -> bool:
    """Return whether a series' first `values` go up and down, so that float32 will do for it.

    An axis needs more digits. The stamps of sensors in turn also go back and forth, but each
    sensor's rise.

    >>> swings(np.sin(np.arange(50.0)))
    True
    >>> swings(np.arange(50.0))
    False
    """
    if np.count_nonzero(values[1:] < values[:-1]) < max(_FEWEST_FALLS, len(values) / 5):
        return False
    if values.min() < 0:
        return True
    if values.max() > _LARGEST_OFFSET:
        return False
    return not any(np.all(values[turn:] >= values[:-turn]) for turn in range(2, _FEWEST_FALLS))


def from_vector(heading: str, values: np.ndarray, unit: str = "", axis: Axis = Axis()) -> Column:
    """Return an array `[time]` as a column. Dates and durations become seconds."""
    name, unit_in_heading = units.split_name(heading)
    if values.dtype.kind in "mM" and len(values):
        return _from_moments(name, values)
    if values.dtype.kind not in "iufc":
        return Column(name, np.empty(0), role=Role.LABEL)
    unit = units.bare(unit) or unit_in_heading
    return Column(
        name or heading, values, unit, axis, aliases=(heading,) if unit_in_heading else ()
    )


def _from_moments(name: str, moments: np.ndarray) -> Column:
    first = moments[np.argmin(np.isnat(moments[:_HEAD]))]
    second = np.timedelta64(1, "s")
    if moments.dtype.kind == "m":
        return Column(name, moments / second, "s", role=Role.TIME)
    start = first.astype("datetime64[us]").item()
    axis = Axis(start=start if isinstance(start, datetime) else None)
    return Column(name, (moments - first) / second, "s", axis, role=Role.TIME)


def from_array(name: str, array: np.ndarray, axis: Axis = Axis()) -> list[Column]:
    """Return the series of a vector or matrix, whose longer axis is time."""
    array = np.squeeze(array)
    if array.ndim == 1:
        return [replace(from_vector(name or "1", array, axis=axis), is_named=bool(name))]
    if array.ndim != 2 or min(array.shape) > MAX_CHANNELS:
        raise BdxError(
            f"the array {name or 'in it'} has shape {array.shape}. Save one recording per file, "
            f"as [time] or [time, channel] with at most {MAX_CHANNELS} channels."
        )
    matrix = array.T if array.shape[0] < array.shape[1] else array
    prefix = f"{name}_" if name else ""
    return [
        replace(from_vector(f"{prefix}{place}", values, axis=axis), matrix=matrix, is_named=False)
        for place, values in enumerate(matrix.T, 1)
    ]


def by_group(columns: Sequence[Column]) -> dict[str, list[Column]]:
    """Return the columns of each group, in the file's order."""
    groups: dict[str, list[Column]] = {}
    for column in columns:
        groups.setdefault(column.group, []).append(column)
    return groups
