"""Naming the faults of a machine that was never trained on: `bdx.screen`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

from bdx.condition.assessment import assess
from bdx.condition.findings import Screening
from bdx.condition.machine import Machine
from bdx.condition.shaft import Tach, with_tachometer
from bdx.core import files
from bdx.core.errors import BdxError
from bdx.core.recording import Recording, places_of
from bdx.readers import manifest
from bdx.readers.manifest import Entry, Given, OnError
from bdx.signal.bearing import given_orders
from bdx.signal.velocity import STRICTEST_CLASS

Source = Recording | str | PathLike[str]


def screen(
    recording: Source | Sequence[Source] = (),
    *more: Source | Sequence[Source],
    data: str | PathLike[str] | None = None,
    rpm: float | None = None,
    bearing: str | int | None = None,
    geometry: Sequence[float] | None = None,
    orders: Sequence[float] | None = None,
    tach: str | None = None,
    teeth: Sequence[float] = (),
    machine_class: str = STRICTEST_CLASS,
    report: str | PathLike[str] | None = None,
    sample_rate_hz: float | None = None,
    channels: Sequence[str] = (),
    signal_unit: str | None = None,
    on_result: Callable[[Screening], None] | None = None,
    on_error: OnError | None = None,
) -> Any:
    """Find the speed and the faults that explain each recording's spectra, and say how bad it is.

    Args:
        recording, more: Files, folders, manifests, recordings in memory, or lists of these.
        data: A manifest, whose files are screened after the others.
        rpm: The nameplate's speed, unless the recording states or measures one. The true speed is
            sought from 5% below it to 2% above. The outer race must stand still.
        bearing: The name of a bearing that bdx knows, such as "6205".
        geometry: Or the balls' count and diameter, the pitch diameter and any contact angle in °.
        orders: Or the fault orders of the inner race, the outer race, a ball and the cage. Without
            any of the three, a fault is placed by its order and its sidebands.
        tach: "CHANNEL" or "CHANNEL:PULSES": a tachometer's waveform, or its pulses' times in
            seconds, and how many pulses make a turn.
        teeth: Those of the gear on the shaft and of its mate, and so on for further stages.
        machine_class: For the zone: "medium_rigid", "medium_flexible", "large_rigid" or
            "large_flexible". A medium machine has 15 to 300 kW.
        report: An HTML file to write, with each recording's findings and spectra.
        sample_rate_hz: For a recording that does not state its rate.
        channels: The channels to search; all by default.
        signal_unit: Such as "g", for a recording that states no unit. The velocity needs one.
        on_result: Receives each result as soon as it is ready.
        on_error: Receives the error of each bad file among several, and the others go on. Without
            it, the first bad file raises its `BdxError`.

    Returns:
        A `Screening` for one file or recording, and otherwise a list of them.

    Example:
        >>> from bdx.datasets.simulate import Rig, simulate
        >>> recording = simulate("outer", 20_000, seed=0, rig=Rig(channels=1, noise=0.3))
        >>> found = screen(recording, rpm=1850, bearing="6205")
        >>> found.verdict, round(found.rpm, -2)
        ('outer', 1800.0)
    """
    page = files.page_path(report)
    machine = Machine(given_orders(bearing, geometry, orders), tuple(teeth), machine_class)
    tachometer = Tach.parse(tach) if tach else None
    given = Given(sample_rate_hz, rpm, channels, signal_unit)
    is_single = not more and data is None and is_one_recording(recording)
    if not is_single and not (recording or more or data):
        raise BdxError("Give the recordings to screen: files, folders or a manifest.")

    errors = []

    def leave_out(error: BdxError) -> None:
        if is_single or on_error is None:
            raise error
        errors.append(str(error))
        on_error(error)

    items = manifest.listed([recording, *more], on_error=leave_out)
    listed = manifest.entries_or_none(Path(data), on_error=leave_out) if data else []
    results = []
    for item in chain(items, listed):
        try:
            result = _screen_one(item, given, machine, tachometer)
        except BdxError as error:
            leave_out(error)
            continue
        results.append(result)
        if on_result:
            on_result(result)
    if page and results:
        _write_page(page, results, errors)
    return results[0] if is_single else results


def _screen_one(
    item: Entry | Recording, given: Given, machine: Machine, tach: Tach | None
) -> Screening:
    """Screen a recording. What its row of a manifest says comes before the arguments."""
    if isinstance(item, Entry):
        row = {name: cell for name, cell in item.cells.items() if manifest.is_filled(cell)}
        try:
            machine = machine.with_row(row)
            tach = Tach.parse(row["tach"]) if "tach" in row else tach
        except BdxError as error:
            problem = str(error).replace("--", "the column ")
            raise BdxError(f"{item.path}: {problem}") from None
    return assess(read(item, given, tach), machine, tach=tach)


def is_one_recording(source: object) -> bool:
    """Tell whether something is one recording or its file, and no list, folder or manifest.

    Example:
        >>> is_one_recording("pump.wav"), is_one_recording(["pump.wav"]), is_one_recording(".")
        (True, False, False)
    """
    if isinstance(source, str | PathLike):
        return not Path(source).is_dir() and not manifest.is_manifest(Path(source))
    return isinstance(source, Recording)


def read(item: Entry | Recording, given: Given, tach: Tach | None) -> Recording:
    """Return a recording with the user's facts, and with the named column as its tachometer."""
    if tach is None:
        return given.read(item)
    if isinstance(item, Recording):
        return given.read(with_tachometer(item, tach))
    recording = given.read(item)
    left_out = [column for column in recording.columns if column.left_out]
    places = places_of([column.name for column in left_out], tach.channel, {})
    if places and left_out[places[0]].values is None:  # It is a channel that was not chosen.
        recording = given.read(replace(item, channels=(*recording.channels, tach.channel)))
    return with_tachometer(recording, tach)


def _write_page(page: Path, results: Sequence[Screening], errors: Sequence[str]) -> None:
    from bdx.report.screening import render  # Only a page needs Jinja.

    files.write_atomically(page, render(results, errors))
