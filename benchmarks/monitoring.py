"""How early, how rightly and how quickly `monitor` warns, with its defaults.

    python -m benchmarks.monitoring DATA [--only ims femto time_left rotor changes speed]

DATA holds ims/, femto/, adi/, cwru/, hit/ and mfpt/. The limits were chosen with ims, femto and
adi's rotor in view. `changes` tries them on the other recordings. `speed` needs a quiet machine.
"""

import argparse
import json
import os
import shutil
import statistics
import tempfile
from collections import Counter
from datetime import timedelta
from functools import partial
from pathlib import Path

import numpy as np

import bdx
from bdx.condition.machine import Machine
from bdx.condition.monitoring import reading, timeline
from bdx.condition.monitoring.history import Watch
from bdx.condition.monitoring.memory import Memory
from bdx.condition.monitoring.plant import Facts, machines_of
from bdx.condition.monitoring.time_left import extrapolated
from bdx.readers.manifest import Given
from bdx.signal.bearing import given_orders
from benchmarks import common, lives
from benchmarks.commands import timed
from benchmarks.common import say

ALARMS = ("alert", "danger")
HEALTHY = ("healthy", "Normal")
HEALTHY_PIECES, FAULTY_PIECES = 16, 4
FAULTS = {"inner": "inner", "outer": "outer", "ball": "ball", "IR": "inner", "OR": "outer"}
FAULTS |= {"misaligned": "misalignment", "bent": "bent shaft"}


def unbroken(warns):
    """Return for how many of the last entries a warning has stood."""
    return [*warns[::-1], False].index(False)


def ims(data, scratch):
    rows = []
    signals = [bdx.read(path).signal for path in sorted((data / "ims").iterdir())][:-1]
    for left_out in ((), ("geometry",), ("geometry", "rpm", "signal_unit")):
        facts = {name: fact for name, fact in lives.IMS_FACTS.items() if name not in left_out}
        [found] = bdx.monitor(data / "ims", **facts)
        *running, last = found.history
        indices = [lives.ims_index(entry.time) for entry in running]
        warns = [entry.state in ALARMS for entry in running]
        late = [entry for entry, index in zip(running, indices, strict=True) if index >= 600]
        dangers = [entry.time for entry in running if entry.state == "danger"]
        row = say(
            without=left_out,
            first_alert=indices[warns.index(True)],
            withdrawn=sum(warns) - unbroken(warns),
            plain_rule_for_good=indices[-unbroken(lives.plain_rule(signals))],
            right_sensor=statistics.mean(entry.channel == "bearing_1" for entry in late),
            right_fault=statistics.mean(entry.fault == "outer" for entry in late),
            danger_hours=(lives.ims_index(last.time) - lives.ims_index(dangers[0])) / 6,
            last=last.state,
            faults=len(found.faults),
        )
        rows.append(row)
    return rows


def femto(data, scratch):
    machines = lives.femto(data)
    plant = lives.write_plant(scratch / "femto", machines, signal_unit="g", geometry="13,3.5,25.6")
    rows = []
    for found in sorted(bdx.monitor(plant), key=lambda found: found.machine):
        warns = np.array([entry.state in ALARMS for entry in found.history])
        plain = lives.plain_rule([signal for _, signal, _, _ in machines[found.machine]])
        early = round(0.4 * len(warns))
        row = say(
            life=found.machine,
            snapshots=len(warns),
            warning=unbroken(warns),
            danger=sum(entry.state == "danger" for entry in found.history),
            early_share=warns[:early].mean(),
            plain_warning=unbroken(plain),
            plain_early_share=plain[:early].mean(),
            fault=found.fault,
        )
        rows.append(row)
    return rows


def time_left(data, scratch):
    """Replay each life, with a range that is fitted on the other six."""
    ims_facts = Facts(
        Given(rpm=2000, signal_unit="mg"),
        Machine(given_orders(geometry=lives.IMS_FACTS["geometry"])),
    )
    plants = {
        data / "ims": ims_facts,
        lives.write_plant(scratch / "lives", lives.femto(data), signal_unit="g"): Facts(),
    }
    ratios, in_alarm = {}, {}
    for plant, facts in plants.items():
        machines = machines_of(plant, facts)
        memory = Memory(plant)
        outcomes = reading.measure_all(machines, memory, lambda *_: None)
        for machine, measured in zip(machines, outcomes, strict=True):
            events, _ = timeline.arrange(machine, measured)
            watch = Watch(
                machine.facts.machine, partial(reading.screened, facts=machine.facts, memory=memory)
            )
            estimates = []
            for event in events:
                watch.take(event)
                if watch.steps[-1].state != "stopped":
                    estimates.append((event.moment, extrapolated(watch, events)))
            *estimates, (end, _) = estimates
            ratios[machine.name] = np.array(
                [(end - moment) / timedelta(hours=hours) for moment, hours in estimates if hours]
            )
            in_alarm[machine.name] = sum(step.state in ALARMS for step in watch.steps)

    def fitted(names):
        """Return the 80% range of the true over the extrapolated time. Lives count alike."""
        shares = np.linspace(0.02, 0.98, 25)
        pooled = [np.quantile(ratios[name], shares) for name in names if len(ratios[name])]
        return np.quantile(pooled, [0.1, 0.9])

    rows = []
    for name, own in ratios.items():
        lowest, highest = fitted(set(ratios) - {name})
        held = int(np.sum((own >= lowest) & (own <= highest)))
        rows.append(say(life=name, in_alarm=in_alarm[name], ranges=len(own), held=held))
    share = sum(row["held"] for row in rows) / sum(row["ranges"] for row in rows)
    return {"lives": rows, **say(held_share=share, factors_of_all=fitted(ratios).tolist())}


def spliced(folder, rig, recordings, is_wanted, *, seconds):
    """Monitor pieces of a healthy recording, followed by those of each wanted one."""
    machines = {}
    healthy = {}
    for recording in recordings:
        if recording.label in HEALTHY:
            parts = lives.pieces(recording, count=HEALTHY_PIECES, seconds=seconds(recording))
            healthy.setdefault(recording.condition, (recording, parts))
    for number, faulty in enumerate(filter(is_wanted, recordings)):
        before, parts = healthy[faulty.condition]
        later = lives.pieces(faulty, count=FAULTY_PIECES, seconds=seconds(before))
        history = [(part, before.sample_rate_hz, before.rpm) for part in parts]
        history += [(part, faulty.sample_rate_hz, faulty.rpm) for part in later]
        name = f"{faulty.label}|{faulty.condition}|{number}"
        machines[name] = [(3600 * hour, *entry) for hour, entry in enumerate(history)]
    found = bdx.monitor(lives.write_plant(folder, machines, geometry=lives.GEOMETRIES[rig]))
    false_alarms = {
        condition.machine.split("|")[1]: condition.history[HEALTHY_PIECES - 1].state in ALARMS
        for condition in found
    }
    figures = {"healthy_series": len(false_alarms), "false_alarms": sum(false_alarms.values())}
    return found, figures


def rotor(data, scratch):
    rows = []
    recordings = lives.labelled(data, "adi")
    for seconds in (0.25, 0.5, 1.0):
        found, figures = spliced(
            scratch / f"rotor{seconds}",
            "adi",
            recordings,
            lambda recording: recording.label.startswith("unbalance") and recording.rpm >= 1200,
            seconds=lambda _, seconds=seconds: seconds,
        )
        said = Counter(str(condition.fault) if condition.alarm else "quiet" for condition in found)
        rows.append(say(seconds=seconds, series=len(found), said=dict(said), **figures))
    return rows


def changes(data, scratch):
    def fault_of(label):
        return next((fault for start, fault in FAULTS.items() if label.startswith(start)), None)

    rows = []
    for rig in ("cwru", "hit", "mfpt", "adi"):
        found, figures = spliced(
            scratch / rig,
            rig,
            lives.labelled(data, rig),
            lambda recording: fault_of(recording.label),
            seconds=lambda recording: max(1, 1200 / recording.rpm),
        )
        for fault in sorted({fault_of(condition.machine) for condition in found}):
            own = [condition for condition in found if fault_of(condition.machine) == fault]
            said = Counter(str(one.fault) if one.alarm else "quiet" for one in own)
            rows.append(say(rig=rig, fault=fault, series=len(own), said=dict(said), **figures))
    return rows


def write_copies(data, folder, *, count, ending):
    """Write IMS's life again and again, as machines of 250 recordings or of a tenth of all."""
    signals = [bdx.read(path).signal for path in sorted((data / "ims").iterdir())][:-1]
    each = max(250, count // 10)
    written = {}
    for number in range(count):
        machine, place = divmod(number, each)
        moment = lives.START + timedelta(hours=place)
        path = folder / f"machine {machine}" / f"{moment:%Y-%m-%d_%H-%M}{ending}"
        path.parent.mkdir(parents=True, exist_ok=True)
        index = place * len(signals) // each
        if index in written:
            shutil.copyfile(written[index], path)
        elif ending == ".npy":
            np.save(path, signals[index].astype(np.int16))
        else:
            np.savetxt(path, signals[index] / 1000, fmt="%.3f", delimiter="\t")
        written[index] = path
    return path


def speed(data, scratch):
    rows = []
    for count, ending in ((1000, ".npy"), (1000, ".txt"), (10_000, ".npy")):
        folder = scratch / "speed"
        last = write_copies(data, folder / "plant", count=count, ending=ending)
        unit = "mg" if ending == ".npy" else "g"
        command = ["monitor", "plant", "--rpm=2000", "--geometry=16,0.331,2.815,15.17", "--json"]
        command += ["--sample_rate_hz=20480", f"--signal_unit={unit}"]
        facts = {"files": count, "format": ending, "repeats": 1}
        rows.append(timed("first run", command, folder, **facts))
        shutil.copyfile(last, last.with_stem("2030-01-01_00-00"))
        rows.append(timed("one file added", command, folder, **facts))
        rows.append(timed("with the page", [*command, "--report=page.html"], folder, **facts))
        shutil.rmtree(folder)
    return rows


def main():
    parts = {part.__name__: part for part in (ims, femto, time_left, rotor, changes, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    stored = common.RESULTS / "monitoring.json"
    earlier = json.loads(stored.read_text()) if stored.exists() else {}
    figures = {name: earlier[name] for name in parts if name in earlier}
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["BDX_CACHE_DIR"] = scratch
        for name in arguments.only:
            figures[name] = parts[name](arguments.data.absolute(), Path(scratch))
            common.save("monitoring", figures)


if __name__ == "__main__":
    main()
