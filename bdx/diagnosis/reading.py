"""Reading a recording with all that the user says of it, the bearing and tachometer included."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bdx.condition import screening
from bdx.condition.shaft import Tach, shaft_of
from bdx.core.recording import Recording
from bdx.diagnosis.speed import part_of
from bdx.pipeline.align import names_bearing
from bdx.readers.manifest import Entry, Given
from bdx.signal.bearing import given_orders


@dataclass(frozen=True)
class Reader:
    """The facts for recordings that leave them out. `bdx.train` explains each.

    Example:
        >>> import numpy as np
        >>> bare = Recording(np.zeros((9, 1)), 1000, ("x",))
        >>> recording = Reader(Given(rpm=1500), geometry=(8, 10, 40)).read(bare)
        >>> recording.rpm, recording.geometry
        (1500, (8, 10, 40))
    """

    given: Given = Given()
    bearing: str | int | None = None
    geometry: Sequence[float] | None = None
    orders: Sequence[float] | None = None
    tach: str | None = None

    def __post_init__(self) -> None:
        # A mistake in these is not any one file's.
        given_orders(self.bearing, self.geometry, self.orders)
        if self.tach:
            Tach.parse(self.tach)

    def read(self, item: Entry | Recording) -> Recording:
        """Return the recording of an entry, or one already in memory, with these facts."""
        tach = Tach.parse(self.tach) if self.tach else None
        recording = screening.read(item, self.given, tach)
        # A recording without a rate is refused later, by name.
        if tach and recording.sample_rate_hz:
            shaft = shaft_of(recording, tach)
            recording = part_of(recording, shaft, start=0, stop=len(recording.signal))
        if names_bearing(recording):
            return recording
        return replace(
            recording,
            bearing=None if self.bearing is None else str(self.bearing),
            geometry=None if self.geometry is None else tuple(self.geometry),
            orders=None if self.orders is None else tuple(self.orders),
        )
