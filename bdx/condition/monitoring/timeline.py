"""A machine's recordings in order of time, and the sensor that each channel belongs to."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, time
from typing import NamedTuple

from bdx.condition.monitoring.plant import Watched
from bdx.condition.monitoring.reading import Measured, Skipped
from bdx.core.errors import BdxError
from bdx.readers import dates, stamps
from bdx.readers.stamps import Named, Stamp

_USUAL_LENGTHS = 3  # recordings of one length, after which a shorter one is in doubt
_SHORTER = 0.9


class Event(NamedTuple):
    """A recording at its place in time."""

    measured: Measured
    moment: datetime
    sensors: tuple[str, ...]  # one name for each channel
    is_after_repair: bool


class _Timed(NamedTuple):
    measured: Measured
    moment: datetime
    point: str  # what its path shares with the other files of its measuring point


def seconds_of(moment: datetime) -> float:
    """Return the seconds since 1970. A time without a zone counts as UTC."""
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def arrange(
    machine: Watched, outcomes: Sequence[Measured | Skipped]
) -> tuple[list[Event], list[Skipped]]:
    """Return the recordings that can be placed, the earliest first, and the files that cannot."""
    skipped = [outcome for outcome in outcomes if isinstance(outcome, Skipped)]
    measured = [outcome for outcome in outcomes if isinstance(outcome, Measured)]
    named = [stamps.in_path(item.listed.name) for item in measured]
    cells = [_cell(item) for item in measured]
    told = [machine.facts.date_order] if machine.facts.date_order else None
    cell_orders = told or stamps.fitting_orders(cell for cell in cells if isinstance(cell, dict))
    name_orders = told or stamps.fitting_orders(name.stamp for name in named)

    timed = []
    for item, name, cell in zip(measured, named, cells, strict=True):
        try:
            if isinstance(cell, BdxError):
                raise cell
            if cell:
                moment = stamps.moment_of(cell, cell_orders)
            else:
                moment = _own_moment(item, name, told or dates.ORDERS, name_orders)
        except BdxError as error:
            skipped.append(Skipped(item.listed, f"{item.listed.entry.path}: {error}"))
            continue
        timed.append(_Timed(item, moment, _point(name)))
    timed.sort(key=lambda item: seconds_of(item.moment))
    events, too_short = _with_sensors(timed, machine.repairs)
    return events, skipped + too_short


def _cell(item: Measured) -> Stamp | BdxError:
    try:
        return stamps.in_cell(item.listed.time) if item.listed.time else {}
    except BdxError as error:
        return BdxError(f"in the manifest, its time {error}")


def _own_moment(
    item: Measured, name: Named, file_orders: Sequence[str], name_orders: Sequence[str]
) -> datetime:
    """Return the time by the file, or by its name. Either may give what the other lacks."""
    stated, clock = item.measurement.stamp, item.measurement.clock
    if not stated and not name.stamp:
        raise BdxError(
            "neither the file nor its name says when it was recorded. Put the time in the name, "
            "as 2024-03-01_10-15, or in a manifest's column time."
        )
    if len(set(stated.values())) == 1 or not name.stamp or (len(file_orders) == 1 and stated):
        moment = stamps.moment_of(stated, file_orders)
        if moment.time() != time():
            return moment
        same_day = [other for other in name.stamp.values() if other.date() == moment.date()]
        return same_day[0] if same_day else moment
    moment = stamps.moment_of(name.stamp, name_orders)
    if clock is not None and moment.time() == time():
        return datetime.combine(moment.date(), clock)
    return moment


def _point(name: Named) -> str:
    """Return a path without its time, or else without its last number."""
    rest = name.rest if name.stamp else re.sub(r"\d+(?=\D*$)", "", name.rest)
    return " ".join(re.findall(r"[^\W_]+", rest))


def _first_round(timed: Sequence[_Timed]) -> set[tuple[str, tuple[str, ...]]]:
    """Return the kinds of file that take turns from the start, as a route's points do."""
    paths = defaultdict(set)
    for item in timed:
        paths[_kind(item)].add(item.measured.listed.entry.path)
    kinds = set()
    for item in timed:
        if _kind(item) in kinds:
            break
        kinds.add(_kind(item))
    return {kind for kind in kinds if len(paths[kind]) > 1}


def _kind(item: _Timed) -> tuple[str, tuple[str, ...]]:
    return item.point, item.measured.measurement.channels


def _with_sensors(
    timed: Sequence[_Timed], repairs: Sequence[datetime]
) -> tuple[list[Event], list[Skipped]]:
    """Name each channel's sensor, and leave out a file that is shorter than its kind always is."""
    kinds = _first_round(timed)
    has_points = len({point for point, _ in kinds}) > 1
    pending = sorted(map(seconds_of, repairs))
    is_after_repair = False
    spellings: dict[str, str] = {}
    latest: dict[str, tuple[str, ...]] = {}  # each point's last sensors
    lengths = defaultdict[object, list[float]](list)
    events, skipped = [], []
    for item in timed:
        listed, _, measurement = item.measured
        point = item.point if has_points else ""
        names = [f"{point} {channel}".strip() for channel in measurement.channels]
        are_new = not any(name.casefold() in spellings for name in names)
        if are_new and len(kinds) < 2 and len(latest.get(point, ())) == len(names):
            sensors = latest[point]  # Some loggers name the channels anew in each file.
        else:
            sensors = tuple(spellings.setdefault(name.casefold(), name) for name in names)
        latest[point] = sensors

        is_after_repair |= listed.is_after_repair
        while pending and pending[0] <= seconds_of(item.moment):
            is_after_repair = True
            del pending[0]
        seconds = measurement.samples / measurement.rate_hz if measurement.rate_hz else 0
        usual = lengths[sensors][-_USUAL_LENGTHS:]
        lengths[sensors].append(seconds)
        is_usual = len(usual) == _USUAL_LENGTHS and min(usual) > 0.99 * max(usual)
        if is_usual and 0 < seconds < _SHORTER * min(usual):
            reason = (
                f"{listed.entry.path}: it lasts {seconds:.3g} s, where those before it last "
                f"{usual[-1]:.3g} s. It may be cut short, or still being written."
            )
            skipped.append(Skipped(listed, reason))
            continue
        events.append(Event(item.measured, item.moment, sensors, is_after_repair))
        is_after_repair = False
    return events, skipped
