"""What `bdx.monitor` returns."""

from dataclasses import dataclass

from bdx.core.results import Result


@dataclass(frozen=True, kw_only=True)
class Moment(Result):
    """A machine at one recording, as it could be known then.

    Attributes:
        file: The recording's path.
        time: When it was taken, in ISO 8601.
        state: "learning", "normal", "alert", "danger" or "stopped".
        channel, fault: Those of the worst fault that stood then, which a stop does not end.
    """

    file: str
    time: str
    state: str
    channel: str | None
    fault: str | None


@dataclass(frozen=True, kw_only=True)
class Fault(Result):
    """One thing that is wrong with a machine.

    Attributes:
        fault: "inner", "outer", "ball", "cage", "bearing", "gear", "unbalance", "misalignment" or
            "looseness"; or None if the vibration has risen in no pattern that is known.
        channel: The sensor at which it began.
        also_on: The other sensors that it has reached.
        state: "alert" or "danger".
        since: When its alert began, in ISO 8601.
        evidence: What speaks for it, in sentences.
    """

    fault: str | None
    channel: str
    also_on: list[str]
    state: str
    since: str
    evidence: str


@dataclass(frozen=True, kw_only=True)
class LeftOut(Result):
    """A file that could not be used, and a message that names the cause and the cure."""

    file: str | None
    reason: str


@dataclass(frozen=True, kw_only=True)
class Condition(Result):
    """What `monitor` says of one machine. It is also the dict that `bdx monitor --json` prints.

    Attributes:
        machine: Its name.
        state: That of its last recording.
        since: When that state began, in ISO 8601; None without a recording.
        channel, fault: Those of its worst fault, or None.
        velocity_mm_s: The highest RMS velocity when it last ran, or None if no unit is known.
        zone: Its zone of ISO 20816-3, from "A" to "D".
        alarm: "alert" or "danger" if one stands, even on a stopped machine; otherwise None.
        time_left_hours: The shortest and the longest likely time from the last recording to a
            bearing's failure, or None unless a trend supports that.
        evidence: What the state rests on, in sentences.
        next_step: What to do about it.
        faults: Every fault that stands, the worst first.
        notes: What else to know, such as that a sensor is dead.
        left_out: The files that could not be used.
        history: One entry for each recording, in order of time.
    """

    machine: str
    state: str
    since: str | None
    channel: str | None
    fault: str | None
    velocity_mm_s: float | None
    zone: str | None
    alarm: str | None
    time_left_hours: list[float] | None
    evidence: str
    next_step: str
    faults: list[Fault]
    notes: list[str]
    left_out: list[LeftOut]
    history: list[Moment]

    @property
    def state_in_words(self) -> str:
        """The state, and the alarm that stands on a stopped machine."""
        if self.alarm and self.alarm != self.state:
            return f"{self.state}, in {self.alarm}"
        return self.state
