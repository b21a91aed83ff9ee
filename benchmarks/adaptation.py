"""What unlabelled recordings of a new condition gain, and what they risk.

    python -m benchmarks.adaptation DATA [--tasks hit adi unknown_hit ...] [--models FOLDER]

DATA holds cwru/, hit/, adi/ and mfpt/. A model adapts to the first half of each new recording, and
is scored on the second half. `match` trains nothing, so each model is trained once, and then
adapted as `bdx.train(adapt_to=)` would. FOLDER keeps the trained models for another run.
"""

import argparse
import json
import logging
import tempfile
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import bdx
from bdx import methods
from bdx.datasets.simulate import FAULTS, Rig, simulate
from bdx.diagnosis import adapting, train
from bdx.methods import adaptation
from bdx.methods.adaptation import AdaptationConfig
from bdx.pipeline import windows
from bdx.training.journal import Journal
from benchmarks import common, rigs

# A brief training, for the tasks that need many models.
BRIEF = {"method.steps": 500, "method.noisy_copies": 0}
# Each fault that is left out needs a model of its own.
BRIEFEST = BRIEF | {"method.steps": 300, "data.windows_per_class": 40}
SIMULATED_RIGS = 4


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
        count = (settings or {}).get("data.windows_per_class")
        count = count or train.default_count(recordings, window)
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


def each_speed_left_out(rig, data, speeds=None):
    """Yield a name, the old recordings and the new ones, for each of `speeds` or else of all."""
    recordings = recordings_of(data, rig)
    by_speed = by_condition(recordings)
    for speed in speeds or by_speed:
        yield speed, [one for one in recordings if one.condition != speed], by_speed[speed]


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


def mfpt_loads(data):
    """Train at the two lightest loads and adapt to the heaviest, and the other way round."""
    by_name = {Path(one.source).stem: one for one in rigs.listed(data, "mfpt")}

    def chosen(baseline, *loads):
        faults = [f"{race}RaceFault_vload_{load}" for race in ("Inner", "Outer") for load in loads]
        return [by_name[name] for name in (f"baseline_{baseline}", *faults)]

    yield "light to heavy", chosen(1, 1, 2), chosen(3, 7)
    yield "heavy to light", chosen(3, 6, 7), chosen(1, 1)


def cwru_loads(data):
    """Train at the lightest load and adapt to the heaviest."""
    yield "0 to 3", rigs.ten_classes(data, "0"), rigs.ten_classes(data, "3")


def simulated_rigs(data):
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
        yield str(number), old, runs(rig, shaft_hz * change, seed=2)


def with_every_fault(rig, splits, settings, data, models):
    """Train on the old recordings of each of `splits(data)`."""
    for name, old, new in splits(data):
        yield name, (Trained(old, models / f"{rig} {name}", settings), new, old)


def outcome(model, recording):
    """Return "flagged", "right", or what a wrong verdict says: "as healthy" or "as a fault"."""
    diagnosis = model.diagnose(recording)
    if diagnosis.flagged:
        return "flagged"
    if diagnosis.verdict == recording.label:
        return "right"
    healthy = model.labels[adaptation.healthy_class(model.labels)]
    return "as healthy" if diagnosis.verdict == healthy else "as a fault"


def with_unknown_fault(trained, new, label):
    """Count the outcomes by mix, for a model that was never trained on the fault `label`."""
    unlabelled, tested = rigs.between(new, 0, 0.5), rigs.between(new, 0.5, 1)
    [healthy] = filter(rigs.is_healthy, unlabelled)
    [unknown] = [one for one in unlabelled if one.label == label]
    known = [one for one in unlabelled if one.label not in (label, healthy.label)]
    # Which known faults are missing from a mix changes with the unknown one.
    order = np.random.default_rng(sorted(one.label for one in new).index(label))
    known = [known[index] for index in order.permutation(len(known))]
    window = trained.model.steps.window
    mixes = {
        "all healthy": plant(unlabelled, [], window),
        "every fault, without it": [healthy, *known],
        "it alone": [unknown],
        "nine in ten, with it": plant(unlabelled, [unknown], window),
        "half of the faults, with it": [healthy, unknown, *known[: len(known) // 2]],
        "all faults but one, with it": [healthy, unknown, *known[1:]],
        "every fault, with it": unlabelled,
    }
    models = {"without": trained.model}
    models |= {mix: trained.adapted(recordings) for mix, recordings in mixes.items()}
    kinds = {label: "unknown", healthy.label: "healthy"}
    return {
        mix: Counter(f"{kinds.get(one.label, 'known')} {outcome(model, one)}" for one in tested)
        for mix, model in models.items()
    }


def each_fault_left_out(rig, splits, data, models):
    """Leave each fault out of the training in turn, and sum the outcomes at the new condition."""
    totals = {}
    for name, old, new in splits(data):
        for label in sorted({one.label for one in new if not rigs.is_healthy(one)}):
            known = [one for one in old if one.label != label]
            trained = Trained(known, models / f"{rig} {name} never {label}", BRIEFEST)
            by_mix = with_unknown_fault(trained, new, label)
            # What the model lets through even where it was trained.
            at_home = rigs.between([one for one in old if one.label == label][-1:], 0.5, 1)
            by_mix["old condition"] = Counter(
                f"unknown {outcome(trained.model, one)}" for one in at_home
            )
            for mix, outcomes in by_mix.items():
                totals.setdefault(mix, Counter()).update(outcomes)
            flagged = {mix: outcomes["unknown flagged"] for mix, outcomes in by_mix.items()}
            common.say(case=name, fault=label, **flagged)
    return {mix: dict(sorted(outcomes.items())) for mix, outcomes in totals.items()}


CASES = {
    "hit": partial(with_every_fault, "hit", partial(each_speed_left_out, "hit"), None),
    "hit_pairs": hit_from_one_speed,
    "adi": partial(with_every_fault, "adi", partial(each_speed_left_out, "adi"), None),
    "mfpt": partial(with_every_fault, "mfpt", mfpt_loads, BRIEF),
    "simulated": partial(with_every_fault, "simulated", simulated_rigs, BRIEF),
}
UNKNOWN = {
    "hit": partial(each_speed_left_out, "hit"),
    "adi": partial(each_speed_left_out, "adi", speeds=("1200", "2400")),
    "cwru": cwru_loads,
    "mfpt": mfpt_loads,
    "simulated": simulated_rigs,
}
TASKS = [*CASES, *(f"unknown_{rig}" for rig in UNKNOWN)]


def measured(task, data, models):
    if task in CASES:
        return summed(CASES[task](data, models))
    rig = task.removeprefix("unknown_")
    return each_fault_left_out(rig, UNKNOWN[rig], data, models)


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
