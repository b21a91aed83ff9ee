"""Accuracy where real machines differ: load, speed, noise, and faults that were never seen.

    python -m benchmarks.accuracy DATA [--parts loads speeds] [--methods auto gcnn] [--seeds 1]

DATA holds cwru/ with its records.csv, and hit/, mfpt/ and gearbox/ with their manifests. The parts
loads, speeds and sizes are each one call of `bdx.benchmark`, and resume in --workdir. The others
measure `auto`'s own diagnosis. Each part leaves its figures in results/accuracy_PART.json.
"""

import argparse
import json
import logging
import timeit
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

import bdx
from bdx import methods
from bdx.bench import estimators, tasks
from bdx.training import runtime
from benchmarks import common, rigs

ABLATIONS = {
    "auto without noisy copies": {"noisy_copies": 0},
    "auto without the envelope": {"features": ("spectrum", "bursts")},
    "auto without bursts": {"features": ("spectrum", "peaks", "floor", "shape")},
    "auto without the spectrum": {"features": ("bursts", "peaks", "floor", "shape")},
    "auto without rpm": {"use_rpm": False},
}
ROWS = (*methods.NAMES, "minirocket", *ABLATIONS)
SNRS = (-10, -8, -6, -4, -2, 0, 2, 4, 6, 8, 10)
COLOURS = ("white", "pink", "brown")
WINDOW = 1024  # on CWRU
RIGS = ["cwru", "hit", "mfpt", "gearbox"]
IMAGES = Path(__file__).parents[1] / "docs" / "images"


def compare(rows, settings, **keywords):
    """Run a benchmark in which each ablation is a row of `auto`."""
    for row in ABLATIONS.keys() & rows:
        settings = settings | {f"{row}.{name}": value for name, value in ABLATIONS[row].items()}
    models = {row: "auto" if row in ABLATIONS else row for row in rows}
    return bdx.benchmark(methods=models, settings=settings, **keywords)


def loads(data, rows, **job):
    """Train at one of three loads and test at each other; and test in noise."""
    cwru = {"dataset": "cwru", "data_dir": data, "conditions": "1,2,3", "window": WINDOW}
    settings = {"snr_db": SNRS, "noise": COLOURS}
    table = compare(rows, settings, tasks="condition,noise", **cwru, **job).table
    plot_noise([row for row in table if row.task == "noise" and row.method not in ABLATIONS])
    return {"table": table}


def speeds(data, rows, **job):
    """Train at one of three speeds, and test at each other."""
    settings = {"minirocket.window": 8192} if "minirocket" in rows else {}
    result = compare(rows, settings, dataset="hit", data_dir=data, tasks="condition", **job)
    return {"table": result.table}


def sizes(data, rows, **job):
    """Name the fault's location on a size, and so on bearings, that training never saw."""
    faults = []
    for recording in rigs.ten_classes(data):
        location, _, size = recording.label.partition("_")
        if size:
            faults.append(replace(recording, label=location, condition=size))
    rows = [row for row in rows if row not in ABLATIONS]
    settings = {"conditions": "left_out"}
    result = compare(rows, settings, data=faults, tasks="condition", window=WINDOW, **job)
    kept = "method", "fold", "seed", "auroc"
    return {"table": result.table, "runs": [{key: run[key] for key in kept} for run in result.runs]}


def plot_noise(standings):
    from bdx.report import plots

    lines = {}
    for row in standings:
        # The other methods fail in white noise already.
        for colour in COLOURS if row.method == "auto" else COLOURS[:1]:
            accuracy = [100 * row.by_fold[tasks.noise_name(colour, snr)] for snr in SNRS]
            lines[f"auto, {colour}" if row.method == "auto" else row.method] = (SNRS, accuracy)
    limits = {"xlim": (-10.5, 10.5), "xticks": SNRS, "ylim": (0, 102)}
    figure = plots.curves(lines, "signal-to-noise ratio (dB)", "accuracy (%)", **limits)
    figure.set_size_inches(7.5, 4)
    if legend := figure.axes[0].get_legend():
        legend.set(loc="center left", bbox_to_anchor=(1, 0.5))
    figure.savefig(IMAGES / "noise.png", dpi=110)


def rate(data):
    """Time the answers for a recording in memory, warm: 10 s, and 10 min."""
    recordings = rigs.ten_classes(data, "1")

    def as_cases(signal):
        return signal[: len(signal) // WINDOW * WINDOW].reshape(-1, 1, WINDOW)

    cases = [as_cases(recording.signal) for recording in recordings]
    labels = np.repeat(np.arange(len(cases)), list(map(len, cases)))
    rocket = estimators.minirocket().fit(np.concatenate(cases), labels)
    answerers = {
        "auto": bdx.train(recordings, window=WINDOW).diagnose,
        "minirocket": lambda recording: rocket.decision_function(as_cases(recording.signal)),
    }
    found = {}
    for method, answer in answerers.items():
        per_s = {}
        for name, repeats in (("10 s", 1), ("10 min", 60)):
            long = replace(recordings[-1], signal=np.tile(recordings[-1].signal, (repeats, 1)))
            seconds = min(timeit.repeat(partial(answer, long), number=1, repeat=3))
            per_s[name] = len(long.signal) // WINDOW / seconds
        found[method] = {"windows_per_s": per_s}
    return found


def zero_shot(data):
    """Leave six of 27 fault classes unseen, ten times. The rpm is withheld."""
    from bdx.datasets.cwru import by_load
    from bdx.heads import attributes
    from bdx.papers.mlzsl import draw_unseen

    recordings = [by_load(replace(r, rpm=None)) for r in rigs.ten_classes(data, "012")]
    classes, rng, scores = attributes.describe(recordings), np.random.default_rng(0), []
    faults = {label: described for label, described in classes.items() if described["size"]}
    for _ in range(10):
        unseen = {label: classes[label] for label in draw_unseen(classes, rng)}
        model = bdx.train([r for r in recordings if r.label not in unseen], window=WINDOW)
        test = [r for r in recordings if r.label in unseen]
        scores.append([bdx.evaluate(model, test, classes=of).accuracy for of in (unseen, faults)])
    mean, deviation = np.mean(scores, 0).tolist(), np.std(scores, 0, ddof=1).tolist()
    return {"of_six": mean[0], "of_27": mean[1], "deviations": deviation}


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


def as_markdown():
    """Return the manual's table of the stored comparisons. A row that a part lacks has a blank."""
    standings = {}
    for part in COMPARISONS:
        path = common.RESULTS / f"accuracy_{part.__name__}.json"
        for entry in json.loads(path.read_text())["table"] if path.exists() else ():
            standings[part, entry["task"], entry["method"]] = entry

    def accuracy(entry):
        return f"{100 * entry['accuracy']:.2f}"

    def worst(entry):
        return f"{100 * min(entry['by_fold'].values()):.1f}"

    def in_noise(entry):
        return f"{100 * entry['by_fold'][tasks.noise_name('white', -4)]:.1f}"

    columns = {
        "Another load": (loads, "condition", accuracy),
        "Worst pair of loads": (loads, "condition", worst),
        "Noise at -4 dB": (loads, "noise", in_noise),
        "Another speed": (speeds, "condition", accuracy),
        "Worst pair of speeds": (speeds, "condition", worst),
        "Unseen size (AUROC)": (sizes, "condition", lambda entry: f"{entry['auroc']:.2f}"),
    }
    lines = [f"| Method | {' | '.join(columns)} |", "|---" * (1 + len(columns)) + "|"]
    for row in ROWS:
        cells = []
        for part, task, show in columns.values():
            entry = standings.get((part, task, row))
            cells.append(show(entry) if entry else "")
        if any(cells):
            name, *ablation = row.split()
            lines.append(f"| {' '.join([f'`{name}`', *ablation])} | {' | '.join(cells)} |")
    return "\n".join(lines)


COMPARISONS = (loads, speeds, sizes)
PARTS = {part.__name__: part for part in (*COMPARISONS, rate, zero_shot, left_out, healthy)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--methods", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--workdir", type=Path, default=Path("runs", "accuracy"))
    arguments = parser.parse_args()
    logging.getLogger("bdx").setLevel(logging.ERROR)
    runtime.cache_compilations()
    for name in arguments.parts:
        if PARTS[name] in COMPARISONS:
            job = {"seeds": arguments.seeds, "workdir": arguments.workdir / name}
            figures = PARTS[name](arguments.data, arguments.methods, **job)
        else:
            figures = PARTS[name](arguments.data)
            print(name, json.dumps(figures), flush=True)
        common.save(f"accuracy_{name}", figures)
    print(as_markdown())


if __name__ == "__main__":
    main()
