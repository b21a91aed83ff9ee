"""What unlabelled recordings of a new condition gain, and what they risk.

    python -m benchmarks.adaptation DATA [--tasks hit adi sadbn ...] [--models FOLDER]

DATA holds cwru/, hit/, adi/ and mfpt/. A model adapts to the first half of each new recording, and
is scored on the second half. `match` trains nothing, so each model is trained once, and then
adapted as `bdx.train(adapt_to=)` would. FOLDER keeps the trained models for another run.
"""

import argparse
import json
import logging
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import bdx
from bdx import methods
from bdx.core.settings import override
from bdx.datasets.simulate import FAULTS, Rig, simulate
from bdx.diagnosis import adapting, train
from bdx.methods import adaptation
from bdx.methods.adaptation import AdaptationConfig, Unlabelled
from bdx.methods.recipe import Facts, Job
from bdx.pipeline import windows
from bdx.training.journal import Journal
from bdx.training.trainer import Examples, Task
from benchmarks import common, rigs

LEFT_OUT_SPEED = {"hit": "1200", "adi": "2400"}
# A brief training, for the tasks that need many models.
BRIEF = {"method.steps": 500, "method.noisy_copies": 0}
FURTHEST_LOADS = "03"
SIMULATED_RIGS = 4
TEST_WINDOWS = 100  # of each class, at a new load


class Network(NamedTuple):
    """What a network is measured with, across CWRU's loads."""

    settings: dict
    techniques: tuple[str, ...]
    loads: str


NETWORKS = {
    "sadbn": Network({"structure": "100-100"}, ("match", "coral", "mmd", "dann"), loads="0123"),
    # It is much slower, but has batch norm.
    "ckam": Network({}, ("match", "adabn"), loads=FURTHEST_LOADS),
}


def recordings_of(data, rig):
    """Return adi as it is, and hit without its rpm."""
    recordings = rigs.listed(data, rig)
    return [replace(one, rpm=None) for one in recordings] if rig == "hit" else recordings


class Trained:
    """A model of some recordings, which adapts to others without training again."""

    def __init__(self, recordings, folder, settings=None):
        if not folder.exists():
            bdx.train(recordings, settings=settings, out=folder)
        self.model = bdx.load(folder)
        window = self.model.steps.window
        count = train.default_count(recordings, window)
        self.pool = windows.pool(
            recordings, window=window, windows_per_class=count, scaling=self.model.steps.scaling
        )

    def adapted(self, recordings):
        auto = methods.get("auto")
        new = adapting.prepared(recordings, self.pool, auto, AdaptationConfig(), uses_rpm=True)
        return adapting.adapted(self.model, self.pool, new, Journal())


def pieces(recording, count, samples):
    """Cut so many recordings out of one. They overlap, since healthy signal is scarce."""
    starts = np.linspace(0, len(recording.signal) - samples, count).astype(int)
    return [replace(recording, signal=recording.signal[start:][:samples]) for start in starts]


def plant(recordings, faults, window):
    """Return nine healthy recordings for each one of `faults`, all of two windows."""
    [healthy] = filter(rigs.is_healthy, recordings)
    faulty = [piece for fault in faults for piece in pieces(fault, 1, 2 * window)]
    return pieces(healthy, 9 * max(1, len(faults)), 2 * window) + faulty


def counts(model, recordings):
    """Return how the windows and the recordings were judged, as numbers that add up."""
    figures = bdx.evaluate(model, recordings)
    confusion = np.array(figures.confusion)
    healthy = adaptation.healthy_class(figures.labels)
    rows = figures.recordings
    counted = {
        "windows": confusion.sum(),
        "errors": confusion.sum() - confusion.trace(),
        "healthy_windows": confusion[healthy].sum(),
        "false_alarms": confusion[healthy].sum() - confusion[healthy, healthy],
        "faults_as_healthy": confusion[:, healthy].sum() - confusion[healthy, healthy],
        "miscalibrated": figures.calibration_error * confusion.sum(),
        "recordings": len(rows),
        "flagged": sum(row.flagged for row in rows),
        "healthy_recordings": sum(map(rigs.is_healthy, rows)),
        "healthy_not_cleared": sum(
            rigs.is_healthy(row) and row.verdict != row.label for row in rows
        ),
        "wrong_not_flagged": sum(not row.flagged and row.verdict != row.label for row in rows),
    }
    return {name: float(count) for name, count in counted.items()}


def combined(several, how):
    return {key: float(how([one[key] for one in several])) for key in several[0]}


def at_new_condition(trained, new, old):
    """Return the counts at the new condition for each mix of unlabelled recordings."""
    unlabelled, tested = rigs.between(new, 0, 0.5), rigs.between(new, 0.5, 1)
    faults = [one for one in unlabelled if not rigs.is_healthy(one)]
    window = trained.model.steps.window
    balanced = trained.adapted(unlabelled)
    one_fault = [trained.adapted(plant(unlabelled, [fault], window)) for fault in faults[::3]]
    return {
        "without": counts(trained.model, tested),
        "balanced": counts(balanced, tested),
        "nine in ten, every fault": counts(
            trained.adapted(plant(unlabelled, faults, window)), tested
        ),
        "nine in ten, one fault": combined([counts(model, tested) for model in one_fault], np.mean),
        "all healthy": counts(trained.adapted(plant(unlabelled, [], window)), tested),
        "old, without": counts(trained.model, rigs.between(old, 0.5, 1)),
        "old, balanced": counts(balanced, rigs.between(old, 0.5, 1)),
    }


def summed(cases):
    """Return the counts of each named case `(trained, new, old)`, and their sums."""
    by_case = {}
    for name, case in cases:
        by_case[name] = at_new_condition(*case)
        errors = {mix: figures["errors"] for mix, figures in by_case[name].items()}
        common.say(case=name, **errors)
    several = list(by_case.values())
    return by_case | {
        "all": {mix: combined([one[mix] for one in several], sum) for mix in several[0]}
    }


def each_speed_left_out(rig, data, models):
    recordings = recordings_of(data, rig)
    for speed, new in by_condition(recordings).items():
        old = [one for one in recordings if one.condition != speed]
        yield speed, (Trained(old, models / f"{rig} {speed}"), new, old)


def hit_from_one_speed(data, models):
    by_speed = by_condition(recordings_of(data, "hit"))
    for source, old in by_speed.items():
        trained = Trained(old, models / f"hit only {source}")
        for target, new in by_speed.items():
            if target != source:
                yield f"{source} to {target}", (trained, new, old)


def by_condition(recordings):
    names = sorted({one.condition for one in recordings}, key=int)
    return {name: [one for one in recordings if one.condition == name] for name in names}


def mfpt_loads(data, models):
    """Train at the two lightest loads and adapt to the heaviest, and the other way round."""
    by_name = {Path(one.source).stem: one for one in rigs.listed(data, "mfpt")}

    def chosen(baseline, *loads):
        faults = [f"{race}RaceFault_vload_{load}" for race in ("Inner", "Outer") for load in loads]
        return [by_name[name] for name in (f"baseline_{baseline}", *faults)]

    for name, old, new in (
        ("light to heavy", chosen(1, 1, 2), chosen(3, 7)),
        ("heavy to light", chosen(3, 6, 7), chosen(1, 1)),
    ):
        yield name, (Trained(old, models / f"mfpt {name}", BRIEF), new, old)


def simulated_rigs(data, models):
    """Draw rigs, train at one speed or two, and adapt to one that is a quarter faster or slower."""

    def runs(rig, shaft_hz, seed):
        rig = replace(rig, shaft_hz=shaft_hz)
        rpm = 60 * shaft_hz
        return [replace(simulate(fault, 2**16, seed=seed, rig=rig), rpm=rpm) for fault in FAULTS]

    for number in range(SIMULATED_RIGS):
        rng = np.random.default_rng(number)
        teeth, shaft_hz, noise = rng.integers(13, 29), rng.uniform(20, 35), rng.uniform(0.3, 1)
        rig = Rig(teeth=int(teeth), noise=noise, channels=1)
        is_faster, has_two_speeds = divmod(number % 4, 2)
        change = 1.25 if is_faster else 0.75
        old = runs(rig, shaft_hz, seed=0)
        old += runs(rig, shaft_hz / change if has_two_speeds else shaft_hz, seed=1)
        trained = Trained(old, models / f"simulated {number}", BRIEF)
        yield str(number), (trained, runs(rig, shaft_hz * change, seed=2), old)


def unknown(data, models):
    """Leave out a speed and three faults in turn, and give the verdicts on that fault."""
    found = {}
    for rig, speed in LEFT_OUT_SPEED.items():
        recordings = recordings_of(data, rig)
        new = [one for one in recordings if one.condition == speed]
        unlabelled = rigs.between(new, 0, 0.5)
        verdicts = {}
        faulty = [one for one in new if not rigs.is_healthy(one)]
        for whole in sorted(faulty, key=lambda one: one.label)[:6:2]:
            [fault], [tested] = rigs.between([whole], 0, 0.5), rigs.between([whole], 0.5, 1)
            old = [one for one in recordings if one.condition != speed and one.label != fault.label]
            trained = Trained(old, models / f"{rig} {speed} without {fault.label}", BRIEF)
            window = trained.model.steps.window
            by_mix = {
                "without": trained.model,
                "all healthy": trained.adapted(plant(unlabelled, [], window)),
                "nine in ten, with it": trained.adapted(plant(unlabelled, [fault], window)),
                "balanced, with it": trained.adapted(unlabelled),
            }
            verdicts[fault.label] = {
                mix: model.diagnose(tested).verdict for mix, model in by_mix.items()
            }
            common.say(rig=rig, fault=fault.label, **verdicts[fault.label])
        found[rig] = verdicts
    return found


def windows_at(data, load, pool, *, start, stop, counts):
    """Return windows of a share of each class's recording, with their labels and speeds."""
    by_class = sorted(
        rigs.between(rigs.ten_classes(data, load), start, stop), key=lambda r: r.label
    )
    cut = [
        windows.cover([recording], pool.preprocessing, count)
        for recording, count in zip(by_class, counts, strict=True)
    ]
    labels = np.repeat(np.arange(len(cut)), counts)
    speeds = np.array([one.rpm / 60 / one.sample_rate_hz for one in by_class], np.float32)
    return np.concatenate(cut), labels, speeds[labels]


def across_loads(data, name, source, journal):
    """Return the accuracies of a network of one load, by technique, mix and new load."""
    method = methods.get(name)
    network = NETWORKS[name]
    config = override(method.config, network.settings)
    recordings = rigs.ten_classes(data, source)
    pool = windows.pool(recordings, window=method.window, windows_per_class=300, scaling="centred")
    part, watched = pool.part, pool.part.sample(64)
    task = Task(Examples(part.windows, part.labels), Examples(watched.windows, watched.labels))
    facts = Facts(12_000, part.speeds, watched.speeds, recordings=part.places[:, 0])
    job = Job([task], classes=len(pool.classes), facts=[facts], journal=journal)
    fits = method.complete(config, job)

    healthy = adaptation.healthy_class(pool.classes)
    evenly = np.full(len(pool.classes), TEST_WINDOWS)
    mostly_healthy = np.where(np.arange(len(evenly)) == healthy, 810, 10)
    for target in network.loads.replace(source, ""):
        tested, labels, test_speeds = windows_at(
            data, target, pool, start=0.5, stop=1, counts=evenly
        )
        by_way = {("none", "balanced"): fits[0]}
        mixes = {"balanced": evenly}
        if {source, target} == set(FURTHEST_LOADS):
            mixes["nine in ten"] = mostly_healthy
            by_way["none", "nine in ten"] = fits[0]
        for mix, wanted in mixes.items():
            inputs, numbers, speeds = windows_at(
                data, target, pool, start=0, stop=0.5, counts=wanted
            )
            # Each class has one recording. A shuffle keeps its number from telling the class.
            shuffled = np.random.default_rng(0).permutation(len(wanted))[numbers]
            new = [Unlabelled(inputs, speeds, shuffled, healthy=healthy)]
            further = replace(job, journal=journal.within(f"to {target} {mix}"))
            for technique in network.techniques:
                how = AdaptationConfig(technique)
                [fit] = adaptation.adapted(method, config, further, fits, new, how)
                by_way[technique, mix] = fit
        for (technique, mix), fit in by_way.items():
            right = fit.classifier.probabilities(tested, test_speeds).argmax(1) == labels
            old = fit.classifier.probabilities(part.windows, part.speeds).argmax(1) == part.labels
            figures = {
                "accuracy": right.mean(),
                "false_alarm_rate": 1 - right[labels == healthy].mean(),
                "old_load": old.mean(),
            }
            common.say(network=name, pair=f"{source}>{target}", how=technique, mix=mix, **figures)
            yield f"{technique}, {mix}", figures
            if mix == "balanced" and network.loads != FURTHEST_LOADS and len(mixes) > 1:
                yield f"{technique}, balanced, furthest loads", figures


def loads(name, data, models):
    """Train a network at one of CWRU's loads, and adapt it to each other one."""
    by_way = {}
    for source in NETWORKS[name].loads:
        journal = Journal(models / f"{name} {source}")
        for way, figures in across_loads(data, name, source, journal):
            by_way.setdefault(way, []).append(figures)
    return {
        way: combined(pairs, np.mean)
        | {"worst_pair": min(one["accuracy"] for one in pairs), "pairs": len(pairs)}
        for way, pairs in by_way.items()
    }


CASES = {
    "hit": partial(each_speed_left_out, "hit"),
    "hit_pairs": hit_from_one_speed,
    "adi": partial(each_speed_left_out, "adi"),
    "mfpt": mfpt_loads,
    "simulated": simulated_rigs,
}
TASKS = [*CASES, "unknown", *NETWORKS]


def measured(task, data, models):
    if task in CASES:
        return summed(CASES[task](data, models))
    if task in NETWORKS:
        return loads(task, data, models)
    return unknown(data, models)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--models", type=Path)
    arguments = parser.parse_args()
    logging.getLogger("bdx").setLevel(logging.ERROR)
    path = common.RESULTS / "adaptation.json"
    with tempfile.TemporaryDirectory() as scratch:
        for task in arguments.tasks:
            figures = measured(task, arguments.data, arguments.models or Path(scratch))
            earlier = json.loads(path.read_text()) if path.exists() else {}
            earlier.pop("machine", None)
            common.save("adaptation", earlier | {task: figures})


if __name__ == "__main__":
    main()
