"""The report of a screening, of one file or of many."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from bdx.report import combs, page
from bdx.report.page import Badge, Facts, Level, Link, Part, Section, Statement, Table
from bdx.report.viewer import FREQUENCY, PAGE_POINTS, Axis, Chart, Focus, Mark, Trace, View, Viewer
from bdx.signal.velocity import ZONE_MEANINGS

if TYPE_CHECKING:
    from bdx.condition.findings import Finding, Screening, Spectrum

_MOST_VIEWS = 200  # channels of all files. More would leave too few points to each.
_FLOOR_POINTS = 500  # It is smooth.
_SPECTRUM = "Spectrum"
_ENVELOPE = "Envelope spectrum"
_SHOWN_HARMONICS = 4.5  # of a bearing's fault, with the sidebands of the fourth
_SHOWN_ROTOR_ORDERS = 10.5
_SHOWN_MESH_HARMONICS = 3.3
FAULT_NAMES = {
    "inner": "Inner race",
    "outer": "Outer race",
    "ball": "Ball",
    "cage": "Cage",
    "bearing": "Bearing, part unknown",
}
_VERDICTS = {
    "none": "No fault of the bearing stands out.",
    "inner": "The signal points to a defect in the bearing's inner race.",
    "outer": "The signal points to a defect in the bearing's outer race.",
    "ball": "The signal points to a defect in a ball or roller.",
    "cage": "The signal points to a defect in the bearing's cage.",
    "bearing": "The signal points to a defect in a bearing, but does not tell in which part.",
}
ZONE_LEVELS: dict[str, Level] = {"A": "good", "B": "good", "C": "warning", "D": "danger"}


def render(results: Sequence["Screening"], errors: Sequence[str] = ()) -> str:
    """Return the HTML page of what `screen` returned. Several files get a table, worst first.

    `errors` are the messages about the files that could not be screened.
    """
    if len(results) == 1 and not errors:
        [found] = results
        return page.render(f"Screening of {found.file}", {}, [], _sections(found, PAGE_POINTS))

    ranked = sorted(results, key=_urgency, reverse=True)
    charted = _charted(ranked)
    views = sum(len(found.spectra) for found in ranked[:charted])
    folder = _shared_folder([found.file for found in results])
    rows = []
    parts = []
    for place, found in enumerate(ranked):
        points = PAGE_POINTS * len(found.spectra) // views if place < charted else 0
        anchor = f"file-{place + 1}"
        rows.append((Link(found.file.removeprefix(folder), anchor), *_row(found)))
        parts.append(Part(anchor, found.file, _sections(found, points)))
    header = (
        "File",
        "Verdict",
        "Score",
        "Other findings",
        "Velocity (mm/s)",
        "Zone",
        "Speed (rpm)",
    )
    caption = "The worst come first. A verdict of none is no clean bill of health."
    table = Table("Files", header, rows, caption)
    headlines = {
        "with a finding": str(sum(bool(found.findings) for found in results)),
        "without": str(sum(not found.findings and not found.stopped for found in results)),
    }
    if stopped := sum(found.stopped for found in results):
        headlines["stopped"] = str(stopped)
    if any(found.zone for found in results):
        headlines["in zone C or D"] = str(sum(found.zone in ("C", "D") for found in results))
    if errors:
        headlines["not screened"] = str(len(errors))
    title = f"Screening of {len(results)} files" + (f" in {folder}" if folder else "")
    return page.render(title, headlines, errors, [table, *parts])


def _shared_folder(files: Sequence[str]) -> str:
    """Return the folder that all these paths start with, and its separator; or ""."""
    shared = ""
    for names in zip(*(file.split(os.sep)[:-1] for file in files), strict=False):  # noqa: PTH206
        if len(set(names)) > 1:
            break
        shared += names[0] + os.sep
    return shared


def _urgency(found: "Screening") -> tuple[object, ...]:
    """Rank a damaging vibration first, then any finding, and a stopped machine last."""
    score = max([*found.scores.values(), *(finding.score for finding in found.findings)])
    return found.zone == "D", bool(found.findings), found.zone == "C", not found.stopped, score


def _charted(ranked: Sequence["Screening"]) -> int:
    """Return how many of the files have room for their charts. The first always has."""
    views = 0
    for count, found in enumerate(ranked):
        views += len(found.spectra)
        if count and views > _MOST_VIEWS:
            return count
    return len(ranked)


def _row(found: "Screening") -> tuple[object, ...]:
    others = [finding.fault for finding in found.findings if finding.fault != found.verdict]
    return (
        Badge("stopped" if found.stopped else found.verdict, _level(found)),
        "" if found.stopped else f"{max(found.scores.values()):.2f}",
        ", ".join(others),
        "" if found.velocity_mm_s is None else f"{found.velocity_mm_s:.3g}",
        Badge(found.zone, ZONE_LEVELS[found.zone]) if found.zone and not found.stopped else "",
        f"{found.rpm:.0f}",
    )


def _level(found: "Screening") -> Level:
    return "plain" if found.verdict == "none" else "danger"


def _sections(found: "Screening", points: int) -> list[Section]:
    """Return all that the page says of one file. With no points to spend, it has no charts."""
    statements = [_verdict(found)]
    statements += [_finding(found, finding) for finding in found.findings]
    if found.zone and not found.stopped:
        statements.append(_severity(found))
    statements += _meshes(found)
    notes = [*found.notes] if found.stopped else [_speed(found), *found.notes]
    if not points:
        notes.append("The page has no room for this file's spectra. Screen it alone to see them.")
        plain = [statement._replace(focus=None) for statement in statements]
        return [*plain, Facts({}, notes), *_tables(found)]
    return [*statements, Facts({}, notes), _viewer(found, points), *_tables(found)]


def _verdict(found: "Screening") -> Statement:
    if found.stopped:
        return Statement("Stopped.", "The bearing cannot be judged while the shaft stands still.")
    text = _VERDICTS[found.verdict]
    if found.verdict == "none":
        text += " That is no clean bill of health."
    return Statement(f"Verdict: {found.verdict}.", text, _level(found))


def _finding(found: "Screening", finding: "Finding") -> Statement:
    view = _place_of(found, finding.channel)
    hz = finding.frequency_hz
    if finding.fault in FAULT_NAMES:
        chart = _envelope_title(found, finding.fault)
        focus = Focus(view, chart, (0, _SHOWN_HARMONICS * hz), cursor=hz, combs=[finding.fault])
    else:
        x_range = (0, _SHOWN_ROTOR_ORDERS * found.rpm / 60)
        focus = Focus(view, _SPECTRUM, x_range, cursor=hz, combs=[combs.SHAFT])
    name = FAULT_NAMES.get(finding.fault, finding.fault.capitalize())
    return Statement(f"{name}, score {finding.score:.2f}.", finding.evidence, "warning", focus)


def _severity(found: "Screening") -> Statement:
    assert found.zone is not None
    level = ZONE_LEVELS[found.zone]
    meaning = ZONE_MEANINGS[found.zone]
    channel = max(found.velocities_mm_s, key=found.velocities_mm_s.__getitem__)
    text = (
        f"The velocity is {found.velocity_mm_s:.3g} mm/s RMS on channel {channel}. By "
        f"ISO 20816-3, that is {meaning}."
    )
    if level == "good" and found.verdict != "none":
        level = "plain"
        text += " A defect in a bearing often raises the velocity only at a late stage."
    return Statement(f"Severity: zone {found.zone}.", text, level)


def _meshes(found: "Screening") -> list[Statement]:
    statements = []
    for stage, mesh in enumerate(found.gears):
        name = combs.mesh_name(stage, stages=len(found.gears))
        x_range = (0, _SHOWN_MESH_HARMONICS * mesh.frequency_hz)
        focus = Focus(_place_of(found, mesh.channel), _SPECTRUM, x_range, combs=[name])
        statements.append(Statement("Gears.", mesh.evidence, focus=focus))
    return statements


def _speed(found: "Screening") -> str:
    source = f"as found from the {found.rpm_source}"
    if found.rpm_source == "stated":
        source = "as stated"
    text = f"The shaft turns at {found.rpm:.0f} rpm, {source}."
    if found.stated_rpm and round(found.stated_rpm) != round(found.rpm):
        text += f" The stated speed is {found.stated_rpm:.0f} rpm."
    if found.rpm_range:
        lowest, highest = found.rpm_range
        text += (
            f" It varies from {lowest:.0f} to {highest:.0f} rpm and was followed, so the charts "
            "show each line at the mean speed."
        )
    return text


def _tables(found: "Screening") -> list[Table]:
    tables = []
    if not found.stopped:
        rows = []
        for fault in sorted(found.scores, key=found.scores.__getitem__, reverse=True):
            hz = found.frequencies_hz.get(fault)
            expected = (f"{hz:.2f}", f"{60 * hz / found.rpm:.3f}") if hz else ("", "")
            rows.append((FAULT_NAMES[fault], f"{found.scores[fault]:.2f}", *expected))
        header = ("Fault", "Score", "Frequency (Hz)", "Order")
        tables.append(Table("Scores", header, rows, "A score of 1 is enough for a finding."))
    if len(found.velocities_mm_s) > 1:
        velocities = [(name, f"{mm_s:.3g}") for name, mm_s in found.velocities_mm_s.items()]
        tables.append(Table("Velocities", ("Channel", "RMS (mm/s)"), velocities))
    return tables


def _viewer(found: "Screening", points: int) -> Viewer:
    views = []
    for channel in found.spectra:
        charts = [_envelope_chart(_ENVELOPE, channel.envelope)]
        for finding in found.findings:
            if finding.channel == channel.channel and finding.fault in FAULT_NAMES:
                title = _envelope_title(found, finding.fault)
                if title != _ENVELOPE:
                    charts.append(_envelope_chart(title, found.envelopes[finding.fault][1]))
        charts.append(_chart(_SPECTRUM, channel.spectrum, channel.unit, "Peak amplitudes."))
        views.append(View(channel.channel, charts))
    if found.stopped:
        return Viewer(views, combs=combs.machine_combs({}), points=points)

    shaft_hz = found.rpm / 60
    driven = [gear.spacing_hz / shaft_hz for mesh in found.gears for gear in mesh.sidebands[1:]]
    lines = combs.machine_combs(
        {fault: hz / shaft_hz for fault, hz in found.frequencies_hz.items()},
        shafts=[1.0, *driven],
        meshes=[mesh.frequency_hz / shaft_hz for mesh in found.gears],
        switched_on=[finding.fault for finding in found.findings] or ("inner", "outer"),
    )
    first = _place_of(found, found.findings[0].channel) if found.findings else 0
    return Viewer(views, shaft_hz=shaft_hz, combs=lines, first=first, points=points)


def _place_of(found: "Screening", channel: str | None) -> int:
    names = [spectra.channel for spectra in found.spectra]
    return names.index(channel) if channel in names else 0


def _envelope_title(found: "Screening", fault: str) -> str:
    """Return the title of a fault's chart. A second fault may show in a band of its own."""
    channel, envelope = found.envelopes[fault]
    usual = found.spectra[_place_of(found, channel)].envelope
    if np.array_equal(envelope.amplitudes, usual.amplitudes):
        return _ENVELOPE
    return f"{_ENVELOPE} for the {fault} fault"


def _envelope_chart(title: str, envelope: "Spectrum") -> Chart:
    lowest_hz, highest_hz = envelope.band_hz
    caption = (
        f"Of the band from {lowest_hz:.0f} to {highest_hz:.0f} Hz, as a share of its mean "
        "squared envelope."
    )
    return _chart(title, envelope, "", caption)


def _chart(title: str, spectrum: "Spectrum", unit: str, caption: str) -> Chart:
    stride = max(1, len(spectrum.floor) // _FLOOR_POINTS)
    traces = [
        Trace(spectrum.amplitudes, step=spectrum.step_hz),
        Trace(spectrum.floor[::stride], step=stride * spectrum.step_hz, is_reference=True),
    ]
    caption += " The grey line is the noise floor."
    names = [Mark(line.frequency_hz, line.label) for line in spectrum.lines if line.label]
    y = Axis(unit, "amplitude")
    return Chart(title, x=FREQUENCY, y=y, traces=traces, caption=caption, names=names)
