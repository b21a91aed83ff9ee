"""Five seeds of gcnn and ckam on all of CWRU's load pairs: bdx's whole command beside PyTorch.

    python -m benchmarks.load_pairs DATA [--seeds 5] [--torch_seeds 1] [--torch_python PYTHON]

Both sides train one model for each method, seed and source load, on the same windows for the same
steps, and score it at the other loads. Both tune and grow gcnn's trees with the same LightGBM code.

bdx's time is that of the whole command, from the files to the report, with an empty cache of
programs. PyTorch gets its windows cut, scaled and augmented beforehand, its fastest set-up, one
process on each core, and no clock on its start-up. Every seed takes the same steps, so it runs only
--torch_seeds of them, and its time is scaled up.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from bdx import datasets
from bdx.bench import cutting, rows, study, tasks
from bdx.bench.config import BenchConfig
from bdx.core import threads
from bdx.heads import boosting
from bdx.methods.recipe import Job
from bdx.training.trainer import Examples, Task
from benchmarks import common

ROWS = {row.name: row for row in rows.resolve(["gcnn", "ckam"])}


def export(cwru, seeds, folder):
    """Save each model's windows, batches and learning rates, as bdx trains on them."""
    for seed in range(seeds):
        by_source = {}
        for fold in tasks.condition(cwru, seed):
            by_source.setdefault(fold.train, []).append(fold)
        for source, folds in enumerate(by_source.values()):
            for name, row in ROWS.items():
                arrays = _arrays_of(rows.for_study(row, cwru), cwru, folds, seed)
                np.savez(folder / f"{name}_{seed}_{source}.npz", **arrays)


def _arrays_of(row, cwru, folds, seed):
    """Return what one model learns from, and the test of each of the `folds` that it serves."""
    preprocessing, train, validation = cutting.training(
        cwru, folds[0], window=row.window, seed=seed
    )
    task = Task(Examples(train.windows, train.labels), held_out=None)
    job = row.method.prepare(row.config, Job([task], len(cwru.classes), seeds=[seed]))
    training = row.config.training
    schedule = training.schedule(job.tasks, job.seed)
    checkpoints = range(1, schedule.checkpoints + 1)
    chunks = [chunk for one in checkpoints for chunk in schedule.chunks(one, len(train.labels))]
    arrays = {
        "batches": np.concatenate([chunk.batches[: chunk.steps] for chunk in chunks]),
        "rates": training.learning_rate * schedule.rates(np.arange(schedule.steps)),
        "ends": [schedule.step_at(checkpoint) for checkpoint in checkpoints],
    }
    parts = {"train": train._replace(windows=job.tasks[0].train.inputs), "validation": validation}
    for number, fold in enumerate(folds):
        parts[f"test{number}"] = cutting.scored(cwru, fold, preprocessing, seed=seed)
    for name, part in parts.items():
        arrays |= {f"{name}_inputs": part.windows, f"{name}_labels": part.labels}
    return arrays


def trees_on(config, path):
    """Tune and grow trees on one PyTorch network's features, and return their test accuracy."""
    arrays = np.load(path)
    names = [key.removesuffix("_labels") for key in arrays if key.endswith("_labels")]
    parts = {name: Examples(arrays[f"{name}_inputs"], arrays[f"{name}_labels"]) for name in names}
    train, validation = parts.pop("train"), parts.pop("validation")
    seed = int(path.stem.split("_")[1])
    model = boosting.booster(config, boosting.tune(config, train, validation, seed), train, seed)
    answers = [model.predict(test.inputs, num_threads=1).argmax(1) for test in parts.values()]
    pairs = zip(answers, parts.values(), strict=True)
    return np.mean([np.mean(answer == test.labels) for answer, test in pairs])


def theirs(python, folder):
    """Return the seconds and the accuracies of the exported runs in PyTorch."""
    command = [python, "-m", "benchmarks.load_pairs_peer", folder]
    peer = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    boosting.library()
    grow = partial(trees_on, ROWS["gcnn"].config.boosting)
    start = time.process_time()
    accuracies = threads.on_all_cores(grow, sorted((folder / "features").iterdir()))
    peer["seconds"]["trees"] = (time.process_time() - start) / common.CORES
    peer["accuracy"]["gcnn"] = float(np.mean(accuracies))
    return peer


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--torch_seeds", type=int, default=1)
    parser.add_argument("--conditions", default="0,1,2,3", help="the loads")
    parser.add_argument("--windows_per_class", type=int, default=0, help="fewer, for a quick try")
    parser.add_argument("--torch_python", default=sys.executable, help="one that has PyTorch")
    arguments = parser.parse_args()
    kept = "seeds", "torch_seeds", "conditions", "windows_per_class"
    figures = {key: vars(arguments)[key] for key in kept}
    config = BenchConfig(windows_per_class=arguments.windows_per_class)

    with tempfile.TemporaryDirectory() as folder:
        loads = arguments.conditions.split(",")
        recordings = datasets.recordings("cwru", data_dir=arguments.data, conditions=loads)
        export(study.prepare(recordings, config), arguments.torch_seeds, Path(folder))
        figures["torch"] = common.say(**theirs(arguments.torch_python, Path(folder)))
    torch_s = sum(figures["torch"]["seconds"].values()) * arguments.seeds / arguments.torch_seeds

    flags = ["--dataset=cwru", f"--data_dir={arguments.data}", f"--methods={','.join(ROWS)}"]
    flags += ["--tasks=condition", f"--conditions={arguments.conditions}"]
    flags += [f"--config.windows_per_class={config.windows_per_class}"]
    with tempfile.TemporaryDirectory() as cache:
        run = common.run_benchmark([*flags, f"--seeds={arguments.seeds}"], Path(cache))
    table = run.result["table"]
    figures["bdx"] = common.say(
        seconds={row["method"]: row["seconds"] for row in table},
        accuracy={row["method"]: row["accuracy"] for row in table},
        busy=run.busy,
        peak_mb=run.peak_mb,
    )
    figures |= common.say(bdx_s=run.seconds, torch_s=torch_s, speedup=torch_s / run.seconds)
    common.save("load_pairs", figures)


if __name__ == "__main__":
    main()
