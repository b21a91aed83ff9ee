"""How often a verdict is wrong, and how often a right one is withheld.

    python -m benchmarks.verdicts DATA [--tasks speeds mixed lines left_out healthy]

DATA holds cwru/, hit/, adi/, mfpt/, gearbox/ and ims/. Every model is `bdx.train` with its
defaults. The constants were chosen without mfpt, so its figures are those of a rig left out.
"""

import argparse
import json
import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

import bdx
from bdx.datasets.simulate import FAULTS, simulate
from benchmarks import common, rigs

RIGS = ("cwru", "hit", "mfpt", "gearbox")  # for the unseen faults
SIMULATED_SAMPLES = 51_200  # 10 s, as `bdx simulate` writes


def counted(flags):
    return f"{sum(flags)} of {len(flags)}"


def simulated(faults, seeds):
    return [simulate(fault, SIMULATED_SAMPLES, seed=seed) for fault in faults for seed in seeds]


def without_rpm(recordings):
    return [replace(recording, rpm=None) for recording in recordings]


def speeds(data):
    """Leave out each speed in turn, and diagnose it with the rpm and without."""
    found = {}
    for name in ("hit", "adi"):
        recordings, rows, by_speed = rigs.listed(data, name), {}, {}
        for speed in sorted({recording.rpm for recording in recordings}):
            seen = [recording for recording in recordings if recording.rpm != speed]
            new = [recording for recording in recordings if recording.rpm == speed]
            model = bdx.train(seen)
            figures = {
                "with the rpm": bdx.evaluate(model, new),
                "without it": bdx.evaluate(model, without_rpm(new)),
                "trained without it too": bdx.evaluate(
                    bdx.train(without_rpm(seen)), without_rpm(new)
                ),
            }
            for way, evaluation in figures.items():
                rows.setdefault(way, []).extend(evaluation["recordings"])
            by_speed[f"{speed:g}"] = {
                "stated": model.summary["accuracy"],
                "interval": model.summary["accuracy_interval"],
                "accuracy": figures["with the rpm"]["accuracy"],
                "calibration_error": figures["with the rpm"]["calibration_error"],
            }
        found[name] = {"by_speed": by_speed} | {way: verdict_counts(rows[way]) for way in rows}
    return found


def verdict_counts(rows):
    is_right = [row["label"] == row["predicted"] for row in rows]
    pairs = list(zip(rows, is_right, strict=True))
    return {
        "wrong": counted([not right for right in is_right]),
        "wrong_not_flagged": counted([not (right or row["flagged"]) for row, right in pairs]),
        "right_flagged": counted([row["flagged"] for row, right in pairs if right]),
        "mixed": counted([row["verdict"] == "mixed" for row in rows]),
    }


def spliced(healthy, faulty, rng):
    """Put a fault into a tenth of a healthy recording, at the healthy one's offset."""
    signal, length = healthy.signal.copy(), len(healthy.signal) // 10
    start = rng.integers(len(signal) - length + 1)
    offset = healthy.signal.mean(0) - faulty.signal.mean(0)
    signal[start : start + length] = faulty.signal[:length] + offset
    return replace(healthy, signal=signal)


def mixed(data):
    """Train on first halves. Second halves are steady, or healthy with a fault in a tenth."""
    halves = {
        name: [rigs.between(rigs.rig(data, name), start, start + 0.5) for start in (0, 0.5)]
        for name in ("cwru", "hit", "adi", "gearbox", "mfpt")
    }
    halves["simulated"] = simulated(FAULTS, range(4)), simulated(FAULTS, range(10, 20))
    rng, found = np.random.default_rng(0), {}
    for name, (seen, steady) in halves.items():
        parts = [
            spliced(good, bad, rng)
            for good in [recording for recording in steady if rigs.is_healthy(recording)][:5]
            for bad in steady
            if not rigs.is_healthy(bad) and bad.condition == good.condition
        ]
        models = {
            "all labels": bdx.train(seen),
            "healthy only": bdx.train(list(filter(rigs.is_healthy, seen))),
        }
        for kind, model in models.items():
            diagnoses = list(map(model.diagnose, parts))
            found[f"{name}, {kind}"] = {
                "found": counted([diagnosis.verdict == "mixed" for diagnosis in diagnoses]),
                "flagged": counted([diagnosis.flagged for diagnosis in diagnoses]),
                "steady_mixed": counted([model.diagnose(r).verdict == "mixed" for r in steady]),
            }
    return found


def raised(recording):
    """Return the recording with its running-speed line at four times its height."""
    samples, shaft_hz = len(recording.signal), recording.rpm / 60
    frequencies = np.fft.rfftfreq(samples, 1 / recording.sample_rate_hz)
    lines = np.fft.rfft(recording.signal, axis=0)
    lines[abs(frequencies - shaft_hz) < max(0.03 * shaft_hz, 1.5 * frequencies[1])] *= 4
    return replace(recording, signal=np.fft.irfft(lines, samples, axis=0))


def lines(data):
    """Train on healthy recordings. Count the flags on changed ones, and on other healthy ones."""
    cases = {}
    for name in ("cwru", "hit", "adi"):
        good = list(filter(rigs.is_healthy, rigs.rig(data, name)))
        later = rigs.between(good, 0.6, 1)
        cases[f"{name}, raised line"] = [(rigs.between(good, 0, 0.6), later, map(raised, later))]
    good = list(filter(rigs.is_healthy, rigs.rig(data, "mfpt")))
    cases["mfpt, raised line"] = [
        ([other for other in good if other is not held], [held], [raised(held)]) for held in good
    ]
    adi = rigs.listed(data, "adi")
    good = list(filter(rigs.is_healthy, adi))
    unbalanced = [recording for recording in adi if recording.label.startswith("unbalance")]
    cases["adi, unbalance"] = [(rigs.between(good, 0, 0.6), rigs.between(good, 0.6, 1), unbalanced)]
    # Every third snapshot is here. The outer race's line starts to grow at the 178th.
    ims = [
        replace(bdx.read(path), label="healthy") for path in sorted((data / "ims").glob("*.npz"))
    ]
    cases["ims, first 20 hours of damage"] = [(ims[:20], ims[20:170], ims[180:220])]
    normal, later = simulated(["healthy"], range(4)), simulated(["healthy"], range(100, 200))
    cases["simulated, worn gear"] = [(normal, later, simulated(["worn_gear"], range(100, 120)))]
    found = {}
    for name, trials in cases.items():
        alarms, detections = [], []
        for seen, healthy, changed in trials:
            model = bdx.train(seen)
            alarms += [model.diagnose(recording).flagged for recording in healthy]
            detections += [model.diagnose(recording).flagged for recording in changed]
        found[name] = {"flagged": counted(detections), "false_alarms": counted(alarms)}
    return found


def left_out(data):
    """Leave each class out in turn, and score later stretches of every recording.

    On cwru a second test holds out the load of 2 hp too. The detector is the same for every method,
    so it is fitted without a classifier, whose doubt could only flag more.
    """
    from bdx.diagnosis import novelty, verdict

    def novelty_of(detector, signal):
        seen = detector.look(signal)
        even = np.ones((seen[detector.finest].count, 2))  # two labels, of which none is favoured
        evidence = verdict.evidence(seen, np.array(len(signal)), np.array(1), even[0], even)
        return float(verdict.assess(detector, evidence, trained_labels=False).novelty)

    found = {}
    for name in ("cwru", "cwru at a new load", *RIGS[1:]):
        recordings = rigs.rig(data, name.split()[0])
        seen, test = rigs.between(recordings, 0, 0.7), rigs.between(recordings, 0.7, 1)
        if " " in name:
            seen, test = (
                [r for r in recordings if (r.condition == "2") == side] for side in (0, 1)
            )
        rows, areas = [], []
        for label in sorted({r.label for r in recordings}):
            detector = novelty.fit([r for r in seen if r.label != label])
            scored = [(r.label == label, novelty_of(detector, r.signal)) for r in test]
            areas.append(roc_auc_score(*zip(*scored, strict=True)))
            rows += scored
        known, unknown = (np.mean([s > 1 for new, s in rows if new == side]) for side in (0, 1))
        found[name] = {"auroc": np.mean(areas), "known_flagged": known, "unknown_flagged": unknown}
    return found


def healthy(data):
    """Train on the first 60% of the healthy recordings. Test on four later stretches of each."""
    found = {}
    for name in RIGS:
        good, bad = (
            [r for r in rigs.rig(data, name) if rigs.is_healthy(r) == side] for side in (1, 0)
        )
        model = bdx.train(rigs.between(good, 0, 0.6))
        later = [r for k in range(6, 10) for r in rigs.between(good, k / 10, (k + 1) / 10)]
        flags = [[model.diagnose(r).flagged for r in side] for side in (bad, later)]
        found[name] = {
            "faulty": f"{sum(flags[0])} of {len(bad)}",
            "healthy": f"{sum(flags[1])} of {len(later)}",
        }
    return found


def main():
    tasks = {task.__name__: task for task in (lines, mixed, speeds, left_out, healthy)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tasks", nargs="+", choices=tasks, default=list(tasks))
    arguments, path = parser.parse_args(), common.RESULTS / "verdicts.json"
    logging.getLogger("bdx").setLevel(logging.ERROR)
    figures = json.loads(path.read_text())["tasks"] if path.exists() else {}
    for name in arguments.tasks:
        figures[name] = tasks[name](arguments.data)
        print(name, json.dumps(figures[name]), flush=True)
        common.save("verdicts", {"tasks": figures})


if __name__ == "__main__":
    main()
