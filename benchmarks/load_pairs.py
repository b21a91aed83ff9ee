"""Five seeds of gcnn and ckam on all of CWRU's load pairs: bdx's whole command beside PyTorch.

    python -m benchmarks.load_pairs DATA [--seeds 5] [--torch_python PYTHON]

It takes about twelve minutes on two cores. Both sides train one model for each method, seed and
source load, on the same windows for the same steps, and score it at the three other loads.

bdx's time is that of the whole command, from the files to the report. PyTorch gets its windows cut,
scaled and augmented beforehand, its fastest set-up, one process on each core, and no clock on its
start-up. Its gcnn keeps the softmax layer, so only bdx pays for the trees.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import common

METHODS = ("gcnn", "ckam")


def ours(data, seeds, workdir, cache):
    """Return the seconds of the whole command, the busy share of the cores, and its result."""
    command = [sys.executable, "-m", "launch.benchmark", "--dataset=cwru", f"--data_dir={data}"]
    command += [f"--methods={','.join(METHODS)}", "--tasks=condition", f"--seeds={seeds}"]
    command += [f"--workdir={workdir}"]
    environment = os.environ | {"BDX_CACHE_DIR": str(cache)}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    before, start = os.times(), time.perf_counter()
    subprocess.run(command, env=environment, check=True, capture_output=True)
    seconds, after = time.perf_counter() - start, os.times()
    cpu_s = sum(after[2:4]) - sum(before[2:4])
    result = json.loads((workdir / "result.json").read_text())
    return seconds, cpu_s / seconds / common.CORES, result


def export(data, seeds, folder):
    """Save each model's windows, batches and learning rates, as bdx trains on them."""
    from bdx import datasets
    from bdx.bench import cutting, rows, study, tasks
    from bdx.bench.config import BenchConfig
    from bdx.methods.recipe import Job
    from bdx.training.trainer import Examples, Task

    cwru = study.prepare(datasets.recordings("cwru", data_dir=data), BenchConfig())
    for row in rows.resolve(METHODS):
        window = rows.for_study(row, cwru).window
        for seed in range(seeds):
            by_source = {}
            for fold in tasks.condition(cwru, seed):
                by_source.setdefault(fold.train, []).append(fold)
            for source, folds in enumerate(by_source.values()):
                steps, train, validation = cutting.training(
                    cwru, folds[0], window=window, seed=seed
                )
                task = Task(Examples(*train[:2]), Examples(*validation[:2]))
                job = row.method.prepare(row.config, Job([task], len(cwru.classes), seeds=[seed]))
                schedule = row.config.training.schedule(job.tasks, job.seed)
                checkpoints = range(1, schedule.checkpoints + 1)
                chunks = [c for k in checkpoints for c in schedule.chunks(k, len(train.labels))]
                parts = {"train": job.tasks[0].train, "validation": task.held_out}
                for number, fold in enumerate(folds):
                    parts[f"test{number}"] = cutting.scored(cwru, fold, steps, seed=seed)
                np.savez(
                    folder / f"{row.name}_{seed}_{source}.npz",
                    batches=np.concatenate([chunk.batches[: chunk.steps] for chunk in chunks]),
                    rates=row.config.training.learning_rate
                    * schedule.rates(np.arange(schedule.steps)),
                    ends=[schedule.step_at(checkpoint) for checkpoint in checkpoints],
                    **{f"{name}_windows": part[0] for name, part in parts.items()},
                    **{f"{name}_labels": part[1] for name, part in parts.items()},
                )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--torch_python", default=sys.executable, help="one that has PyTorch")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "models").mkdir()
        export(arguments.data, arguments.seeds, scratch / "models")
        command = [arguments.torch_python, "-m", "benchmarks.load_pairs_peer", scratch / "models"]
        peer = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        figures = {"seeds": arguments.seeds, "torch": common.say(**peer)}
        for state in ("cold", "warm"):
            seconds, busy, result = ours(
                arguments.data, arguments.seeds, scratch / state, scratch / "cache"
            )
            figures[state] = common.say(
                cache=state,
                bdx_s=seconds,
                speedup=peer["seconds"] / seconds,
                busy=busy,
                accuracy={row["method"]: row["accuracy"] for row in result["table"]},
            )
    common.save("load_pairs", figures)


if __name__ == "__main__":
    main()
