"""A vibration recording and what is known about it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bdx.errors import BdxError, nearest, require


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
        rpm: The shaft's speed.
        condition: The operating condition, such as a load.
        unit: The physical bearing or machine.
        attributes: The label's description for zero-shot use, such as `{"size": "7"}`.
        pauses: The samples before which the file's time axis jumps.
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

    def __post_init__(self) -> None:
        count = len(self.channels)
        fits = isinstance(self.signal, np.ndarray) and self.signal.shape[1:] == (count,)
        wanted = f"that of an array [time, {count}], one column per channel"
        require(fits, f"{self.source}: the signal's shape", np.shape(self.signal), wanted)
        require(len(self.units) in (0, count), f"{self.source}: units", self.units, "one a channel")

    def select(self, channels: Sequence[str]) -> "Recording":
        """Return the recording with these channels only; with all, if none is named."""
        if not channels:
            return self
        columns = [find_channel(self.channels, name, self.source) for name in channels]
        names, units = (tuple(of[i] for i in columns if of) for of in (self.channels, self.units))
        return replace(self, signal=self.signal[:, columns], channels=names, units=units)


def find_channel(names: Sequence[str], name: str, source: str) -> int:
    """Return the place of the one channel called `name`, in that letter case or else in any."""
    found = [i for i, own in enumerate(names) if own == name]
    found = found or [i for i, own in enumerate(names) if own.casefold() == name.casefold()]
    if len(found) == 1:
        return found[0]
    raise BdxError(
        f"{source}: it has {'several channels' if found else 'no channel'} called {name!r}. "
        f"Choose from {', '.join(names)}.{'' if found else nearest(name, names)}"
    )
