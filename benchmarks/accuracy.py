"""Accuracy where real machines differ: load, speed, noise, and faults that were never seen.

    python -m benchmarks.accuracy DATA [--tasks load noise] [--methods auto minirocket]

DATA holds cwru/ with its records.csv, and hit/, mfpt/ and gearbox/ with their manifests. Each
figure goes through `bdx.train` and the model's own diagnosis, with default settings. A run
replaces only the figures that it measures in results/accuracy.json.
"""

import argparse
import json
import logging
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

import bdx
from bdx import methods
from bdx.pipeline import augment
from benchmarks import common, rigs

ABLATIONS = {
    "auto without noisy copies": {"method.noisy_copies": 0},
    "auto without the envelope": {"method.features": ("spectrum", "bursts")},
    "auto without bursts": {"method.features": ("spectrum", "peaks", "floor", "shape")},
    "auto without the spectrum": {"method.features": ("bursts", "peaks", "floor", "shape")},
    "auto without rpm": {"method.use_rpm": False},
}
SNRS = (-10, -8, -6, -4, -2, 0, 2, 4, 6, 8, 10)
COLOURS = {"white": 0, "pink": 1, "brown": 2}
WINDOW = 1024  # on CWRU
IMAGES = Path(__file__).parents[1] / "docs" / "images"


def train(method, recordings, window=None):
    if method == "minirocket":
        from benchmarks.minirocket import MiniRocket

        return MiniRocket(recordings, window or 8192)
    name = "auto" if method in ABLATIONS else method
    return bdx.train(recordings, method=name, window=window, settings=ABLATIONS.get(method))


def score(model, recordings, **options):
    return (
        bdx.evaluate(model, recordings, **options)
        if isinstance(model, bdx.Model)
        else model.evaluate(recordings)
    )


def across(method, recordings, window):
    """Train under each condition, and test under every other."""
    conditions, pairs, errors = sorted({r.condition for r in recordings}), {}, []
    for source in conditions:
        model = train(method, [r for r in recordings if r.condition == source], window)
        for target in set(conditions) - {source}:
            found = score(model, [r for r in recordings if r.condition == target])
            pairs[f"{source} to {target}"] = found["accuracy"]
            errors += [found["calibration_error"]] if "calibration_error" in found else []
    return {
        "mean": float(np.mean(list(pairs.values()))),
        "worst": min(pairs.values()),
        "calibration_error": float(np.mean(errors)) if errors else None,
        "pairs": dict(sorted(pairs.items())),
    }


def load(data, method):
    return across(method, rigs.ten_classes(data, "123"), WINDOW)


def speed(data, method):
    return across(method, rigs.listed(data, "hit"), None)


def noise(data, method):
    """Train on the first 70% of three loads, and test on the rest, with noise added."""
    recordings = rigs.ten_classes(data, "123")
    model, test = (
        train(method, rigs.between(recordings, 0, 0.7), WINDOW),
        rigs.between(recordings, 0.7, 1),
    )

    def noisy(snr, slope):
        rng = np.random.default_rng(1)
        return score(
            model, [replace(r, signal=augment.with_noise(r.signal, snr, rng, slope)) for r in test]
        )

    # The other methods are slow, and fail in white noise already.
    colours = COLOURS if method == "auto" else {"white": 0}
    snrs = (-4,) if method in ABLATIONS else SNRS
    found = {(name, snr): noisy(snr, slope) for name, slope in colours.items() for snr in snrs}
    return {
        "clean": score(model, test)["accuracy"],
        "at_minus_4": found["white", -4]["accuracy"],
        "calibration_error": found["white", -4].get("calibration_error"),
        "curves": {name: [found[name, snr]["accuracy"] for snr in snrs] for name in colours},
    }


def rate(data, method):
    """Time the whole diagnosis of a recording in memory, warm: 10 s, and 10 min."""
    recordings = rigs.ten_classes(data, "1")
    model, found = train(method, recordings, WINDOW), {}
    for name, repeats in (("10 s", 1), ("10 min", 60)):
        long, seconds = (
            replace(recordings[-1], signal=np.tile(recordings[-1].signal, (repeats, 1))),
            [],
        )
        for _ in range(3):
            start = time.perf_counter()
            model.diagnose(long)
            seconds.append(time.perf_counter() - start)
        found[name] = len(long.signal) // WINDOW / min(seconds)
    return {"windows_per_s": found}


def sizes(data, method):
    """Name the fault's location on a size, and so on bearings, that training never saw."""
    faults = [r for r in rigs.ten_classes(data) if not rigs.is_healthy(r)]
    by_window, by_recording = {}, {}
    for size in ("7", "14", "21"):
        seen, test = (
            [
                replace(r, label=r.label.split("_")[0])
                for r in faults
                if r.label.endswith(f"_{size}") == side
            ]
            for side in (False, True)
        )
        model = train(method, seen, WINDOW)
        timelines = [model.diagnose(r).timeline for r in test]  # one row for each window
        true = [model.labels.index(r.label) for r in test]
        rows = np.repeat(true, list(map(len, timelines))), np.concatenate(timelines)
        by_window[size] = roc_auc_score(*rows, multi_class="ovr")
        by_recording[size] = roc_auc_score(true, [t.mean(0) for t in timelines], multi_class="ovr")
    means = [float(np.mean(list(areas.values()))) for areas in (by_window, by_recording)]
    return {"auroc": means[0], "auroc_of_recordings": means[1], "by_size": by_window}


def zero_shot(data, method):
    """Leave six of 27 fault classes unseen, ten times. The rpm is withheld."""
    from bdx.datasets.cwru import by_load
    from bdx.heads import attributes
    from bdx.papers.mlzsl import draw_unseen

    recordings = [by_load(replace(r, rpm=None)) for r in rigs.ten_classes(data, "012")]
    classes, rng, scores = attributes.describe(recordings), np.random.default_rng(0), []
    faults = {label: described for label, described in classes.items() if described["size"]}
    for _ in range(10):
        unseen = {label: classes[label] for label in draw_unseen(classes, rng)}
        model = train(method, [r for r in recordings if r.label not in unseen], WINDOW)
        test = [r for r in recordings if r.label in unseen]
        among_unseen = score(model, test, classes=unseen)["accuracy"]
        among_faults = score(model, test, classes=faults)["accuracy"]
        scores.append([among_unseen, among_faults])
    mean, deviation = np.mean(scores, 0).tolist(), np.std(scores, 0, ddof=1).tolist()
    return {"of_six": mean[0], "of_27": mean[1], "deviations": deviation}


def left_out(data, method):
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


def healthy(data, method):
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


RIGS = ["cwru", "hit", "mfpt", "gearbox"]
EVERY = (*methods.NAMES, "minirocket")
TASKS = {
    load: (*EVERY, *ABLATIONS),
    noise: (*EVERY, *ABLATIONS),
    speed: (*EVERY, *ABLATIONS),
    sizes: EVERY,
    rate: ("auto", "minirocket"),
    **dict.fromkeys((zero_shot, left_out, healthy), ("auto",)),
}


def plot_noise(rows):
    from bdx.report import plots

    lines = {
        f"{method}, {colour}" if method == "auto" else method: (SNRS, 100 * np.array(curve))
        for method, row in rows.items()
        for colour, curve in row["curves"].items()
        if method not in ABLATIONS
    }
    figure = plots.curves(lines, "signal-to-noise ratio (dB)", "accuracy (%)", ylim=(0, 102))
    figure.set_size_inches(7.5, 4)
    figure.axes[0].set(xlim=(-10.5, 10.5), xticks=SNRS)
    figure.axes[0].get_legend().set(loc="center left", bbox_to_anchor=(1, 0.5))
    figure.savefig(IMAGES / "noise.png", dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tasks", nargs="+", choices=[task.__name__ for task in TASKS])
    parser.add_argument("--methods", nargs="+", choices=[*EVERY, *ABLATIONS])
    arguments, path = parser.parse_args(), common.RESULTS / "accuracy.json"
    logging.getLogger("bdx").setLevel(logging.ERROR)
    figures = json.loads(path.read_text())["tasks"] if path.exists() else {}
    for task, candidates in TASKS.items():
        name = task.__name__
        for method in candidates if name in (arguments.tasks or [name]) else ():
            if method in (arguments.methods or [method]):
                figures.setdefault(name, {})[method] = row = task(arguments.data, method)
                print(name, method, json.dumps(row), flush=True)
                common.save("accuracy", {"tasks": figures})
    if len(figures.get("noise", ())) > 1:
        plot_noise(figures["noise"])


if __name__ == "__main__":
    main()
