"""A machine's trends and spectra, as charts for the page."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from bdx.condition.explanation import UNPLACED
from bdx.condition.monitoring import reading, wording
from bdx.condition.monitoring.alarm import Rise
from bdx.condition.monitoring.baseline import LEARNING, Sample
from bdx.condition.monitoring.indicators import KURTOSIS, VIEWS, Indicator, indicators_of
from bdx.condition.monitoring.measurement import CELLS
from bdx.condition.monitoring.memory import Memory
from bdx.condition.monitoring.sensor import Course
from bdx.condition.monitoring.summary import Followed
from bdx.condition.monitoring.timeline import seconds_of
from bdx.report import combs
from bdx.report.viewer import FREQUENCY, PAGE_POINTS, Axis, Chart, Image, Mark, Trace, View, Viewer
from bdx.signal.bearing import given_orders
from bdx.signal.velocity import ZONE_LIMITS

_MOST_VIEWS = 400  # of all machines, though each has at least one
_SHARE_IN_ALARM = 4  # of the page's points, against that of a machine without an alarm
_WATERFALL_ROWS = 60
_WATERFALL_RANGE_DB = 60
_NEAR = 4  # A zone's limit is drawn if the velocity comes within this factor of it.
_DATE = Axis("", "date")
_LEVELLED = "Bearing's lines, in the levelled signal"
_TITLES = {
    "overall": "Overall level",
    "velocity": "Velocity",
    "band": "Level in bands",
    "line": "Bearing's lines",
    "order": "Shaft's orders",
    "sidebands": "Sidebands of the mesh",
    "kurtosis": "Kurtosis",
}
_CAPTIONS = {
    "overall": "The RMS of the whole signal, without single knocks.",
    "velocity": "The RMS from 10 to 1,000 Hz.",
    "line": "How deeply the first three harmonics of each line modulate the signal.",
    "sidebands": "Their RMS, as a share of the mesh's.",
    "kurtosis": "It is 3 for noise, and more for impacts.",
}
_SPECTRA = ("Spectrum", "Spectrum's low end", "Envelope spectrum")


class _Shown(NamedTuple):
    """One sensor at one speed."""

    sensor: str
    course: Course
    rises: Mapping[Indicator, Rise]


def viewers_of(machines: Sequence[Followed], memory: Memory) -> list[Viewer | None]:
    """Return each machine's charts, or None if it never ran. The page's size stays bounded."""
    shown = []
    room = _MOST_VIEWS - len(machines)
    for followed in machines:
        views = _to_show(followed)[: 1 + max(room, 0)]
        room -= max(len(views) - 1, 0)
        shown.append(views)
    weights = [
        len(views) * (_SHARE_IN_ALARM if any(view.rises for view in views) else 1)
        for views in shown
    ]
    return [
        _viewer(followed, views, memory, points=2 * PAGE_POINTS * weight // sum(weights))
        if views
        else None
        for followed, views, weight in zip(machines, shown, weights, strict=True)
    ]


def _to_show(followed: Followed) -> list[_Shown]:
    """Return each sensor at each speed: the blamed one first, and then the latest."""
    faults = followed.watch.steps[-1].faults if followed.events else ()
    ranked = []
    for name, sensor in followed.watch.sensors.items():
        for course in sensor.courses:
            alarm = sensor.alarm
            is_blamed = bool(faults and alarm) and name == faults[0].source
            is_cause = bool(is_blamed and alarm and alarm.baseline is course.baseline)
            rank = (not is_cause, -course.samples[-1].event)
            ranked.append((rank, _Shown(name, course, alarm.rises if alarm else {})))
    return [shown for _, shown in sorted(ranked, key=lambda pair: pair[0])]


def _viewer(followed: Followed, shown: Sequence[_Shown], memory: Memory, *, points: int) -> Viewer:
    # The page shows times as the last recording's clock did.
    offset = followed.events[-1].moment.utcoffset() or timedelta()
    seconds = (
        np.array([seconds_of(event.moment) for event in followed.events]) + offset.total_seconds()
    )
    views = []
    for one in shown:
        name = one.sensor
        if len(followed.watch.sensors[name].courses) > 1:
            rpm = one.course.baseline.setting.rpm
            first = wording.when(followed.events[one.course.samples[0].event].moment)
            name += f" at {rpm:.0f} rpm, from {first}" if rpm else f", from {first}"
        charts = [
            *_trends(followed, one, seconds),
            *_spectra(followed, one.course, seconds, memory),
        ]
        views.append(View(name, charts))

    machine = followed.machine.facts.machine
    last = shown[0].course.samples[-1]
    entry = followed.events[last.event].measured.listed.entry
    orders = machine.orders or {}
    if entry.orders or entry.geometry:
        orders = given_orders(None, None if entry.orders else entry.geometry, entry.orders) or {}
    faults = [blamed.fault or "" for blamed in followed.watch.steps[-1].faults]
    lines = combs.machine_combs(
        orders, shafts=machine.shafts, meshes=machine.meshes, switched_on=faults
    )
    shaft_hz = last.setting.rpm / 60 if last.setting.rpm else None
    return Viewer(views, shaft_hz=shaft_hz, combs=lines, chooser="Sensor", points=points)


def _trends(followed: Followed, shown: _Shown, seconds: np.ndarray) -> list[Chart]:
    """Return a chart for each kind of indicator that was measured. The largest rise comes first."""
    course, machine = shown.course, followed.machine.facts.machine
    values = 10 ** (np.array([sample.levels for sample in course.samples]) / 20)
    times = seconds[[sample.event for sample in course.samples]]
    groups: dict[str, dict[Indicator, int]] = {
        title: {} for title in (*_TITLES.values(), _LEVELLED)
    }
    for place, indicator in enumerate(indicators_of(machine)):
        if indicator.kind in _TITLES and np.isfinite(values[:, place]).any():
            is_levelled = indicator.name.endswith(VIEWS[-1])
            groups[_LEVELLED if is_levelled else _TITLES[indicator.kind]][indicator] = place
    growth = {
        title: max((shown.rises[item].decibels for item in group if item in shown.rises), default=0)
        for title, group in groups.items()
    }
    for title in (_TITLES["line"], _LEVELLED):
        # The strongest line would hide that of the bearing's part which it is.
        placed = {line: place for line, place in groups[title].items() if line.fault != UNPLACED}
        if placed and (not growth[title] or placed.keys() & shown.rises.keys()):
            groups[title] = placed
    if growth[_LEVELLED] <= growth[_TITLES["line"]]:
        del groups[_LEVELLED]

    charts = []
    for title in sorted(filter(groups.get, groups), key=lambda title: -growth[title]):
        group = groups[title]
        # The cursor reads the first trace, and the limit is its own.
        ranked = sorted(group, key=lambda item: -shown.rises.get(item, Rise(0, 0)).decibels)
        factor, unit = wording.shown_as(ranked[0], course.baseline.setting.unit)
        traces = [
            Trace(
                factor * values[:, group[item]], x=times, name=item.name if len(group) > 1 else ""
            )
            for item in ranked
        ]
        limit = factor * 10 ** (course.baseline.limit[group[ranked[0]]] / 20)
        limits = []
        if np.isfinite(limit) and (len(group) == 1 or growth[title]):
            limits.append(
                Mark(float(limit), "limit" if len(group) == 1 else f"limit of the {ranked[0].name}")
            )
        if ranked[0].kind == "velocity":
            zones = zip("CD", ZONE_LIMITS[machine.machine_class][1:], strict=True)
            highest = np.nanmax(traces[0].values)
            limits += [Mark(mm_s, f"zone {zone}") for zone, mm_s in zones if mm_s < _NEAR * highest]
        y_axis = Axis("kurtosis") if ranked[0] == KURTOSIS else Axis(unit, "amplitude")
        caption = _CAPTIONS.get(ranked[0].kind, "")
        charts.append(Chart(title, _DATE, y_axis, traces, caption=caption, limits=limits))
    return charts


def _spectra(
    followed: Followed, course: Course, seconds: np.ndarray, memory: Memory
) -> list[Chart]:
    """Return the last spectra over the baseline's, and a waterfall of evenly chosen recordings."""
    last = _decibels(followed, course.samples[-1], memory)
    if last is None:
        return []
    steps_hz, latest = last

    def on_its_axes(samples: Sequence[Sample]) -> np.ndarray:
        found = [_decibels(followed, sample, memory, steps_hz=steps_hz) for sample in samples]
        return np.array([np.full_like(latest, np.nan) if one is None else one[1] for one in found])

    # The lower median leaves out what is missing, as NaN sorts last.
    learnt = np.sort(on_its_axes(course.baseline.learnt[:LEARNING] or course.samples[:1]), axis=0)
    usual = learnt[(len(learnt) - 1) // 2]
    when = wording.when(followed.events[course.samples[-1].event].moment)
    charts = []
    for place, title in enumerate(_SPECTRA):
        cells = int(np.isfinite(latest[place]).sum())
        is_envelope = title == _SPECTRA[-1]
        factor, unit = (100, "%") if is_envelope else (1, course.baseline.setting.unit)
        now, before = (factor * 10 ** (row[place, :cells] / 20) for row in (latest, usual))
        traces = [
            Trace(now, step=steps_hz[place], name=when),
            Trace(before, step=steps_hz[place], name="baseline", is_reference=True),
        ]
        if cells:
            charts.append(Chart(title, FREQUENCY, Axis(unit, "amplitude"), traces))

    by_time = {seconds[sample.event]: sample for sample in course.samples}
    times = np.array(list(by_time))
    times = times[np.unique(np.linspace(0, len(times) - 1, _WATERFALL_ROWS).round().astype(int))]
    if len(times) > 1:
        cells = int(np.isfinite(latest[0]).sum())
        rows = on_its_axes([by_time[time] for time in times])[:, 0, :cells]
        highest = float(np.nanmax(rows))
        lowest = max(float(np.nanpercentile(rows, 5)), highest - _WATERFALL_RANGE_DB)
        image = Image(
            rows,
            x=steps_hz[0] * np.arange(cells),
            y=times,
            label="dB",
            colour_range=(lowest, highest),
        )
        charts.append(Chart("Waterfall", FREQUENCY, _DATE, image=image))
    return charts


def _decibels(
    followed: Followed, sample: Sample, memory: Memory, *, steps_hz: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return a sample's steps `[spectrum]` and levels `[spectrum, cell]`, at `steps_hz` if any."""
    measured = followed.events[sample.event].measured
    curves = reading.curves_of(measured, facts=followed.machine.facts, memory=memory)
    if curves is None:
        return None
    decibels = curves.decibels[:, sample.channel].astype(float)
    if steps_hz is None or np.array_equal(steps_hz, curves.steps_hz):
        return curves.steps_hz, decibels
    cells = np.rint(np.arange(CELLS) * (steps_hz / curves.steps_hz)[:, None]).astype(int)
    return steps_hz, np.take_along_axis(decibels, np.minimum(cells, CELLS - 1), axis=1)
