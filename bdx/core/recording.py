"""A vibration recording and what is known about it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, time
from enum import StrEnum

import numpy as np

from bdx.core.errors import BdxError, nearest, plain, require


class Role(StrEnum):
    """What a file's column holds. Only signals become channels by themselves."""

    SIGNAL = "signal"
    TIME = "time"
    CLOCK_PART = "clock part"  # the hours, minutes, seconds or their fraction
    COUNTER = "counter"
    OTHER_AXIS = "other axis"  # such as frequency, order or angle
    SPEED = "speed"
    TACHOMETER = "tachometer"
    LABEL = "label"
    SETTING = "setting"


@dataclass(frozen=True, eq=False)
class Track:
    """A series beside the channels. It keeps its own rate when they are resampled.

    Attributes:
        name: Its column's name.
        values: float32 `[time]`, from the recording's start. Missing samples are NaN.
        sample_rate_hz: None where nothing states it.
        unit: That of the values, or "".
    """

    name: str
    values: np.ndarray
    sample_rate_hz: float | None
    unit: str = ""


@dataclass(frozen=True, eq=False)
class FileColumn:
    """One of a file's columns or arrays, and what became of it.

    Attributes:
        name: What `--channels` calls it.
        role: What it holds.
        unit: As the file states it, or "".
        sample_rate_hz: Its own rate, where the file states one.
        left_out: Why it is no channel, or "" if it is one.
        values: float32 `[time]` of a speed, tachometer or clock part, which a stored model may
            have as a channel, or of a few rising values, which may be pulse times. Otherwise None.
    """

    name: str
    role: Role
    unit: str = ""
    sample_rate_hz: float | None = None
    left_out: str = ""
    values: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Recording:
    """One continuous signal.

    Attributes:
        signal: `[time, channel]`, in the sensor's own unit. Missing samples are NaN.
        sample_rate_hz: None where nothing states it.
        channels: One name per column.
        label: The class, for training.
        source: What to call the recording in messages, usually its path.
        units: One per channel, such as "g", with "" where it is not known; or none at all.
        sample_rate_source: Where the rate comes from, in words.
        rpm: The shaft's speed, or its mean.
        condition: The operating condition, such as a load.
        unit: The physical bearing or machine.
        attributes: The label's description for zero-shot use, such as `{"size": "7"}`.
        pauses: The samples before which the file's time axis jumps.
        sample_rate_precision: The share by which the true rate may differ, since the file rounds.
        start_time: When the first sample was taken, with a time zone only if the file has one.
            It is a time of day where the file has no date, or one that could be read in two ways.
        possible_starts: For such a date, the start in each order that fits: "dmy" and "mdy".
        speed: The shaft's speed over time, in rpm.
        tachometer: The shaft's pulses.
        aliases: Other names that the file gives a channel, each with that channel's name.
        columns: Everything that the file holds, in its order.
        warnings: What is wrong with the file, such as that it is cut short.
        bearing: The bearing's name, such as "6205".
        geometry: Or its balls' count and diameter, its pitch diameter and any contact angle in °.
        orders: Or its fault orders: those of the inner race, the outer race, a ball and the cage.

    Example:
        >>> recording = Recording(np.zeros((12_000, 2)), sample_rate_hz=12_000, channels=("x", "y"))
        >>> len(recording.signal) / recording.sample_rate_hz
        1.0
    """

    signal: np.ndarray
    sample_rate_hz: float | None
    channels: tuple[str, ...]
    label: str | None = None
    source: str = "recording"
    units: tuple[str, ...] = ()
    sample_rate_source: str = "the caller"
    rpm: float | None = None
    condition: str | None = None
    unit: str | None = None
    attributes: Mapping[str, str] = field(default_factory=dict)
    pauses: tuple[int, ...] = ()
    sample_rate_precision: float = 0.0
    start_time: datetime | time | None = None
    speed: Track | None = None
    tachometer: Track | None = None
    aliases: Mapping[str, str] = field(default_factory=dict)
    columns: tuple[FileColumn, ...] = ()
    warnings: tuple[str, ...] = ()
    bearing: str | None = None
    geometry: tuple[float, ...] | None = None
    orders: tuple[float, ...] | None = None
    possible_starts: Mapping[str, datetime] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "sample_rate_hz", plain(self.sample_rate_hz))
        object.__setattr__(self, "rpm", plain(self.rpm))
        count = len(self.channels)
        fits = isinstance(self.signal, np.ndarray) and self.signal.shape[1:] == (count,)
        wanted = f"that of an array [time, {count}], one column per channel"
        require(fits, f"{self.source}: the signal's shape", np.shape(self.signal), wanted)
        require(len(self.units) in (0, count), f"{self.source}: units", self.units, "one a channel")

    def select(self, channels: Sequence[str]) -> "Recording":
        """Return the recording with these channels only; with all, if none is named.

        Args:
            channels: Their names, in the wanted order and in any letter case.

        Example:
            >>> Recording(np.zeros((9, 2)), 1000, ("DE", "FE")).select(["fe"]).channels
            ('FE',)
        """
        if not channels:
            return self
        places = [find_channel(self.channels, name, self.source, self.aliases) for name in channels]
        return replace(
            self,
            signal=self.signal[:, places],
            channels=tuple(self.channels[place] for place in places),
            units=tuple(self.units[place] for place in places) if self.units else (),
        )


def places_of(names: Sequence[str], name: str, aliases: Mapping[str, str]) -> list[int]:
    """Return where `name` is among `names`: as it is spelt, else in any case, else by an alias.

    >>> places_of(["DE", "FE"], "2", aliases={"2": "FE"})
    [1]
    """
    if name in names:
        return [place for place, known in enumerate(names) if known == name]
    wanted = name.casefold()
    if found := [place for place, known in enumerate(names) if known.casefold() == wanted]:
        return found
    meant = {known for alias, known in aliases.items() if alias.casefold() == wanted}
    return [place for place, known in enumerate(names) if known in meant]


def find_channel(names: Sequence[str], name: str, source: str, aliases: Mapping[str, str]) -> int:
    """Return the place of the one channel that `name` stands for.

    Args:
        names: The channels' names.
        name: What the user has asked for.
        source: What to call the recording if no channel fits, or several do.
        aliases: Other names, each with its channel's name.

    Example:
        >>> find_channel(["DE", "FE"], "de", "pump.mat", aliases={})
        0
    """
    found = places_of(names, name, aliases)
    if len(found) == 1:
        return found[0]
    choices = f"Choose from {listed(names)}."
    if found:
        raise BdxError(f"{source}: it has several channels called {name!r}. {choices}")
    raise BdxError(f"{source}: it has no channel called {name!r}. {choices}{nearest(name, names)}")


def listed(names: Sequence[str], most: int = 40) -> str:
    """Return names for a message, with only the first of very many.

    >>> listed(["x", "y", "z"], most=2)
    'x, y and 1 more'
    """
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def spoken(channel: str) -> str:
    """Return what a sentence calls a channel, whose name may be a bare number.

    >>> spoken("1"), spoken("drive end")
    ('sensor 1', 'drive end')
    """
    return f"sensor {channel}" if channel.isdecimal() else channel
