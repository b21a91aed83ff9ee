"""Getting measurements, screenings and spectra from the memory, or else from the files."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from bdx.condition.assessment import assess
from bdx.condition.monitoring import measurement
from bdx.condition.monitoring.measurement import Curves, Measurement
from bdx.condition.monitoring.memory import Memory, key_of
from bdx.condition.monitoring.plant import Facts, Listed, Watched
from bdx.core.errors import BdxError
from bdx.core.processes import in_processes
from bdx.readers.manifest import Entry

_FILES_A_PROCESS = 75
_SCREENINGS_A_PROCESS = 8
_BATCH = 100  # files in one transaction, which is the most that a kill loses


class Measured(NamedTuple):
    """A file that could be read."""

    listed: Listed
    key: str
    measurement: Measurement


class Skipped(NamedTuple):
    """A file that is left out, with a message that names it."""

    listed: Listed
    reason: str


class Sighting(NamedTuple):
    """A finding of `screen`."""

    fault: str
    score: float
    channel: str
    evidence: str


class Seen(NamedTuple):
    """What `screen` says of a recording. One that it refuses, as too short, shows nothing."""

    is_stopped: bool = False
    highest_score: float = 0.0
    sightings: Sequence[Sighting] = ()
    is_refused: bool = False


class _Wanted(NamedTuple):
    listed: Listed
    facts: Facts
    key: str


def measure_all(
    machines: Sequence[Watched], memory: Memory, on_progress: Callable[[int, int], None]
) -> list[list[Measured | Skipped]]:
    """Return what became of each file of each machine. Only new and changed files are read."""
    keyed = [_keyed(machine) for machine in machines]
    wanted = {item.key: item for items in keyed for item in items if isinstance(item, _Wanted)}
    known = memory.measurements()
    memory.forget(known.keys() - wanted.keys())
    missing = [item for key, item in wanted.items() if key not in known]

    reasons = {}
    measured = []
    outcomes = in_processes(_measure, missing, fewest_each=_FILES_A_PROCESS)
    for count, (item, outcome) in enumerate(zip(missing, outcomes, strict=True), 1):
        if isinstance(outcome, str):
            reasons[item.key] = outcome
        else:
            measured.append((item.key, *outcome))
            known[item.key] = outcome[0]
        if len(measured) == _BATCH or count == len(missing):
            memory.keep(measured)
            measured.clear()
        on_progress(count, len(missing))

    def outcome_of(item: _Wanted | Skipped) -> Measured | Skipped:
        if isinstance(item, Skipped):
            return item
        if item.key in reasons:
            return Skipped(item.listed, reasons[item.key])
        return Measured(item.listed, item.key, known[item.key])

    return [list(map(outcome_of, items)) for items in keyed]


def _keyed(machine: Watched) -> list[_Wanted | Skipped]:
    items: list[_Wanted | Skipped] = []
    for listed in machine.files:
        try:
            items.append(_Wanted(listed, machine.facts, _key(listed.entry, machine.facts)))
        except OSError as error:
            reason = f"{listed.entry.path}: it cannot be opened ({error.strerror}). Check the path."
            items.append(Skipped(listed, reason))
    return items


def _key(entry: Entry, facts: Facts) -> str:
    row = (entry.sample_rate_hz, entry.rpm, entry.channels, entry.signal_unit)
    bearing = (entry.bearing, entry.geometry, entry.orders)
    return key_of(entry.path, repr((row, bearing, facts.given, facts.machine, facts.tach)))


def _measure(item: _Wanted) -> tuple[Measurement, Curves] | str:
    """Return a file's measurement, or why there is none."""
    entry = item.listed.entry
    try:
        recording = measurement.read(entry, item.facts)
        if _key(entry, item.facts) != item.key:
            return f"{entry.path}: it is still being written. The next run reads it."
        return measurement.measure(recording, item.facts)
    except BdxError as error:
        return str(error)
    except OSError as error:
        return f"{entry.path}: it cannot be read ({error.strerror})."


def screened(measured: Measured, channel: str, *, facts: Facts, memory: Memory) -> Seen:
    """Return what `screen` finds on a channel of a recording, or on all if `channel` is ""."""
    if known := memory.screening(measured.key, channel):
        seen = Seen(*known)
        return seen._replace(sightings=[Sighting(*sighting) for sighting in seen.sightings])
    found = _screen((measured.listed.entry, facts, channel))
    if found is not None:
        memory.keep_screening(measured.key, channel, found)
    return found or Seen()


def screen_all(wanted: Sequence[tuple[Measured, Facts]], memory: Memory) -> None:
    """Screen all channels of many recordings side by side, so that `screened` need not."""
    missing = [pair for pair in wanted if not memory.screening(pair[0].key, "")]
    jobs = [(measured.listed.entry, facts, "") for measured, facts in missing]
    outcomes = in_processes(_screen, jobs, fewest_each=_SCREENINGS_A_PROCESS)
    for (measured, _), seen in zip(missing, outcomes, strict=True):
        if seen is not None:
            memory.keep_screening(measured.key, "", seen)


def _screen(job: tuple[Entry, Facts, str]) -> Seen | None:
    """Return what `screen` finds, or None if the file has gone. The next run then lists it."""
    entry, facts, channel = job
    try:
        recording = measurement.read(entry, facts)
    except (BdxError, OSError):
        return None
    try:
        live, _ = measurement.live_part(recording.select([channel] if channel else ()))
        if live is None:
            return Seen(is_refused=True)
        found = assess(live, facts.machine, tach=facts.tach)
    except BdxError:
        return Seen(is_refused=True)
    sightings = [
        Sighting(finding.fault, finding.score, finding.channel, finding.evidence)
        for finding in found.findings
    ]
    return Seen(found.stopped, max(found.scores.values()), sightings)


def curves_of(measured: Measured, *, facts: Facts, memory: Memory) -> Curves | None:
    """Return a recording's spectra, or None if they are forgotten and its file has changed."""
    if curves := memory.curves(measured.key):
        return curves
    outcome = _measure(_Wanted(measured.listed, facts, measured.key))
    if isinstance(outcome, str):
        return None
    memory.keep([(measured.key, *outcome)])
    return outcome[1]
