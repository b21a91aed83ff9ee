"""`bdx.monitor`."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from os import PathLike
from pathlib import Path

from bdx.condition.machine import Machine
from bdx.condition.monitoring import handover, reading, summary, timeline
from bdx.condition.monitoring.history import Watch
from bdx.condition.monitoring.memory import Memory
from bdx.condition.monitoring.plant import Facts, Watched, machines_of
from bdx.condition.monitoring.results import Condition
from bdx.condition.monitoring.summary import Followed
from bdx.condition.shaft import Tach
from bdx.core import files
from bdx.core.errors import BdxError
from bdx.core.threads import on_all_cores
from bdx.readers import require_facts
from bdx.readers.manifest import Given
from bdx.signal.bearing import given_orders
from bdx.signal.velocity import STRICTEST_CLASS

AnyPath = str | PathLike[str]


def monitor(
    plant: AnyPath,
    *,
    report: AnyPath | None = None,
    csv: AnyPath | None = None,
    machines: AnyPath | None = None,
    repaired: str | Sequence[str] = (),
    date_order: str | None = None,
    rpm: float | None = None,
    bearing: str | int | None = None,
    geometry: Sequence[float] | None = None,
    orders: Sequence[float] | None = None,
    tach: str | None = None,
    teeth: Sequence[float] = (),
    machine_class: str = STRICTEST_CLASS,
    sample_rate_hz: float | None = None,
    channels: Sequence[str] = (),
    signal_unit: str | None = None,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> list[Condition]:
    """Say which machines are getting worse, what is wrong with them, and what to do.

    A file that cannot be used stops nothing: its machine lists it as `left_out`. What was measured
    is kept in bdx's cache, so the next call reads only new and changed files.

    Args:
        plant: A manifest, a folder of one machine's recordings, or a folder of such folders.
        report: An HTML file to write, with the ranking and each machine's trends and spectra.
        csv: A CSV file to write, with the ranking.
        machines: A CSV file with a row of facts for each machine; by default the plant's
            machines.csv. Its facts come before those below, which are every machine's.
        repaired: Repairs, as "MACHINE@TIME", or as "TIME" for the only machine. Each ends the
            machine's alarms, and starts new baselines.
        date_order: "dmy", "mdy" or "ymd", for dates that could be read in two ways.
        rpm, bearing, geometry, orders, tach, teeth, machine_class: As for `screen`.
        sample_rate_hz, channels, signal_unit: As for `screen`.
        on_progress: Receives how many of the files to be read are done, and their number.

    Returns:
        A `Condition` for each machine, the worst first.

    Raises:
        BdxError: If no recording at all can be used, or a manifest or a fact is wrong.

    Example:
        >>> import tempfile
        >>> import numpy as np
        >>> from bdx.datasets.simulate import Rig, simulate
        >>> rig = Rig(channels=1, noise=0.3)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     for day in range(1, 15):
        ...         fault = "healthy" if day < 13 else "outer"
        ...         recording = simulate(fault, 5120, seed=day, rig=rig)
        ...         np.save(f"{folder}/2025-03-{day:02}.npy", recording.signal)
        ...     [pump] = monitor(folder, sample_rate_hz=5120, rpm=1800, bearing="6205")
        >>> pump.state, pump.since, pump.fault
        ('alert', '2025-03-14T00:00:00', 'outer')
    """
    plant = Path(plant)
    page = files.page_path(report)
    table = handover.table_path(csv)
    require_facts(sample_rate_hz, rpm, signal_unit)
    facts = Facts(
        given=Given(
            sample_rate_hz,
            rpm,
            (channels,) if isinstance(channels, str) else tuple(channels),
            signal_unit,
        ),
        machine=Machine(given_orders(bearing, geometry, orders), tuple(teeth), machine_class),
        tach=Tach.parse(tach) if tach else None,
        date_order=date_order,
    )
    watched = machines_of(
        plant,
        facts,
        table=Path(machines) if machines else None,
        repaired=[repaired] if isinstance(repaired, str) else repaired,
        outputs=[path for path in (page, table) if path],
    )
    with closing(Memory(plant)) as memory:
        followed = _follow_all(watched, memory, on_progress)
        ends_s = [timeline.seconds_of(one.events[-1].moment) for one in followed if one.events]
        now_s = max(ends_s, default=0)
        ranked = [(one, summary.condition_of(one, now_s=now_s)) for one in followed]
        ranked.sort(key=lambda pair: summary.urgency(*pair), reverse=True)
        conditions = [condition for _, condition in ranked]
        _require_a_recording(conditions)
        if page:
            handover.write_page(page, plant, ranked, memory)
    if table:
        handover.write_table(table, conditions)
    return conditions


def _follow_all(
    machines: Sequence[Watched], memory: Memory, on_progress: Callable[[int, int], None]
) -> list[Followed]:
    outcomes = reading.measure_all(machines, memory, on_progress)
    followed = []
    for machine, own in zip(machines, outcomes, strict=True):
        events, skipped = timeline.arrange(machine, own)
        screener = partial(reading.screened, facts=machine.facts, memory=memory)
        followed.append(Followed(machine, events, skipped, Watch(machine.facts.machine, screener)))
    firsts = [(one.events[0].measured, one.machine.facts) for one in followed if one.events]
    reading.screen_all(firsts, memory)

    def walk(one: Followed) -> None:
        for event in one.events:
            one.watch.take(event)

    on_all_cores(walk, followed)
    return followed


def _require_a_recording(conditions: Sequence[Condition]) -> None:
    if any(condition.history for condition in conditions):
        return
    first, *others = [item.reason for condition in conditions for item in condition.left_out]
    raise BdxError(
        f"{first} None of the other {len(others)} files can be used." if others else first
    )
