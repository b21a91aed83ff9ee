"""How `auto` carries over when it knows the bearing and the rpm, and how it follows a speed.

    python -m benchmarks.carry DATA [--tasks other_rigs sizes]

DATA holds cwru/, hit/, mfpt/ and adi/. Each figure goes through `bdx.train`, and `bdx.evaluate` or
`bdx.diagnose`, with default settings. A run replaces only the tasks that it measures in
results/carry.json.
"""

import argparse
import json
import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.signal import resample_poly
from sklearn.metrics import roc_auc_score

import bdx
from bdx.core.recording import Track
from benchmarks import common, rigs

BEARINGS = {
    "cwru": {"bearing": "6205"},
    "hit": {"bearing": "6205"},
    "mfpt": {"geometry": rigs.MFPT_GEOMETRY},
    "adi": {"geometry": (8, 0.3125, 1.319)},
}
PARTS = {"IR": "inner", "in": "inner", "OR": "outer", "ou": "outer", "ba": "ball"}
OVERSAMPLING = 8


def part_of(label):
    """Return the faulty part. A good bearing is healthy, whatever is wrong with its rotor."""
    return PARTS.get(label[:2], "healthy")


def races(data, name):
    """Return all recordings of a rig whose bearing is healthy or has a faulty race."""
    recordings = rigs.cwru(data) if name == "cwru" else rigs.listed(data, name)
    return [
        replace(recording, label=part_of(recording.label), attributes={}, **BEARINGS[name])
        for recording in recordings
        if part_of(recording.label) != "ball"
    ]


def counts(model, recordings):
    """Count a model's labels and verdicts."""
    figures = bdx.evaluate(model, recordings)
    rows = figures.recordings
    healthy = [row for row in rows if row.label == "healthy"]
    return {
        "recordings": len(rows),
        "right_label": sum(row.predicted == row.label for row in rows),
        "right_verdict": sum(row.verdict == row.label for row in rows),
        "flagged": sum(row.flagged for row in rows),
        "healthy": len(healthy),
        "false_alarms": sum(row.verdict != "healthy" for row in healthy),
        "window_accuracy": figures.accuracy,
        "calibration_error": figures.calibration_error,
    }


def other_rigs(data):
    """Train on three rigs, and test on the fourth."""
    found = {}
    for left_out in BEARINGS:
        seen = [each for name in BEARINGS if name != left_out for each in races(data, name)]
        found[left_out] = counts(bdx.train(seen), races(data, left_out))
    return found


def one_rig(data):
    """Train on CWRU alone, and test on each other rig."""
    model = bdx.train(races(data, "cwru"))
    return {name: counts(model, races(data, name)) for name in BEARINGS if name != "cwru"}


def without_bearing(model):
    """Return the model that the same recordings give if they name no bearing."""
    return replace(model, bearing_head=None, follows_speed=False)


def own_rig(data):
    """Test on the rig that was trained on, at an unseen speed or load, where the lines may help."""
    found = {}
    for name, condition in (("cwru", "0"), ("adi", "3000")):
        recordings = races(data, name)
        model = bdx.train([each for each in recordings if each.condition != condition])
        test = [each for each in recordings if each.condition == condition]
        found[name] = {
            "without_bearing": counts(without_bearing(model), test),
            "with_bearing": counts(model, test),
        }
    return found


def sizes(data, *, has_units=True):
    """Name the fault's location on an unseen size: `accuracy.sizes`, with the bearing given."""
    by_size = {size: [] for size in ("7", "14", "21")}
    for recording in rigs.ten_classes(data):
        if not rigs.is_healthy(recording):
            location, size = recording.label.split("_")
            unit = recording.unit if has_units else None
            by_size[size].append(replace(recording, label=location, unit=unit, bearing="6205"))
    found = {}
    for size, test in by_size.items():
        seen = [each for other in by_size if other != size for each in by_size[other]]
        model = bdx.train(seen, window=1024)
        diagnoses = bdx.diagnose(model, test)
        labels = [recording.label for recording in test]
        probabilities = [list(diagnosis.probabilities.values()) for diagnosis in diagnoses]
        pairs = list(zip(diagnoses, labels, strict=True))
        found[size] = {
            "auroc": roc_auc_score(labels, probabilities, multi_class="ovr"),
            "recordings": len(test),
            "right_label": sum(diagnosis.label == label for diagnosis, label in pairs),
            "right_verdict": sum(diagnosis.verdict == label for diagnosis, label in pairs),
            "flagged": sum(diagnosis.flagged for diagnosis in diagnoses),
            "by_lines": sum("bearing_scores" in diagnosis for diagnosis in diagnoses),
            "held_out_network": model.summary.accuracy,
            "held_out_lines": model.summary.accuracy_by_bearing_lines,
        }
    return {"auroc": np.mean([row["auroc"] for row in found.values()]), "by_size": found}


def sizes_without_units(data):
    """Do the same where nothing says which recordings are of one bearing."""
    return sizes(data, has_units=False)


def ramped(recording, change, *, has_column):
    """Play a recording at a speed that rises evenly by `change`. That moves its resonances too."""
    samples = len(recording.signal) - 2
    speeds = np.linspace(1 - change / 2, 1 + change / 2, samples)
    fine = resample_poly(recording.signal, OVERSAMPLING, 1)
    places = OVERSAMPLING * np.cumsum(speeds)
    signal = np.stack([np.interp(places, np.arange(len(fine)), each) for each in fine.T], axis=1)
    column = Track("rpm", recording.rpm * speeds, recording.sample_rate_hz) if has_column else None
    return replace(recording, signal=signal.astype(np.float32), speed=column)


def ramps(data):
    """Tell every class of one rig apart under an unseen condition, steady and on a ramp.

    The same network also judges as it would without the bearing.
    """
    found = {}
    for name, condition in (("cwru", "2"), ("hit", "900"), ("adi", "1800")):
        recordings = [
            replace(each, label=each.label.replace("Normal", "healthy"), **BEARINGS[name])
            for each in rigs.rig(data, name)
        ]
        model = bdx.train([each for each in recordings if each.condition != condition])
        plain = without_bearing(model)
        steady = [each for each in recordings if each.condition == condition]
        tests = {
            "steady": steady,
            "ramp": [ramped(each, 0.1, has_column=False) for each in steady],
            "ramp with a speed column": [ramped(each, 0.1, has_column=True) for each in steady],
        }
        found[name] = {
            kind: {"without_bearing": counts(plain, test), "with_bearing": counts(model, test)}
            for kind, test in tests.items()
        }
    return found


TASKS = {
    task.__name__: task
    for task in (other_rigs, one_rig, own_rig, sizes, sizes_without_units, ramps)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    arguments, path = parser.parse_args(), common.RESULTS / "carry.json"
    logging.getLogger("bdx").setLevel(logging.ERROR)
    figures = json.loads(path.read_text())["tasks"] if path.exists() else {}
    for name in arguments.tasks:
        figures[name] = TASKS[name](arguments.data)
        print(name, json.dumps(figures[name]), flush=True)
        common.save("carry", {"tasks": figures})


if __name__ == "__main__":
    main()
