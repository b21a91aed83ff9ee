"""100 candidates on one GPU: bdx, PyTorch in turn, and `torch.func.vmap`.

    python -m benchmarks.gpu [DATA_FOLDER]
    python -m benchmarks.gpu --candidates=4 --steps=10    # tries the script out on a CPU

Without DATA_FOLDER it uses simulated windows of CWRU's shape, and needs no TFDS. Each side is timed
warm, from the first step to the last score, without pruning.
"""

import argparse
import os
import tempfile
import time
from dataclasses import replace
from pathlib import Path

os.environ.setdefault("XLA_PYTHON_CLIENT_MEM_FRACTION", "0.45")  # leaves PyTorch its half

import jax
import numpy as np
import torch

from bdx.datasets import simulate
from bdx.methods.dscnn import SpaceConfig
from bdx.methods.recipe import tasks_of
from bdx.pipeline import sources
from bdx.swarm.fitness import Fitness
from bdx.training.placement import PlacementConfig, Population
from bdx.training.schedule import Schedule
from benchmarks import common, torch_peer


def simulated():
    rig, faults = simulate.Rig(channels=1), simulate.FAULTS
    runs = [simulate.simulate(faults[i % len(faults)], 2**18, seed=i, rig=rig) for i in range(10)]
    labelled = [replace(run, label=str(i)) for i, run in enumerate(runs)]
    return sources.cut(sources.DataConfig(), labelled, 0)


def timed(name, job, scale=1.0, **facts):
    """Run `job` cold and warm. It returns fitness values, so the device has finished."""
    seconds = []
    for _ in range(2):
        start = time.perf_counter()
        fitness = job()
        seconds.append(scale * (time.perf_counter() - start))
    return common.say(name=name, **facts, cold_s=seconds[0], warm_s=seconds[1], first=fitness[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--candidates", type=int, default=100)
    parser.add_argument("--steps", type=int, default=300)
    arguments = parser.parse_args()
    dataset = common.load_dataset("cwru", arguments.data, 0) if arguments.data else simulated()
    space, device = SpaceConfig(), "cuda" if torch.cuda.is_available() else "cpu"
    if (jax.default_backend() == "cpu") != (device == "cpu"):
        raise SystemExit("JAX and PyTorch must both see the GPU.")
    positions = np.random.default_rng(0).uniform(size=(arguments.candidates, 3))
    members = [space.build().member(position, 0) for position in positions]
    candidates = [(*member.widths.values(), member.learning_rate) for member in members]
    schedule = Schedule(arguments.steps, max(1, arguments.steps // 30))

    population = Population(space.family(10), tasks_of(dataset, 320), PlacementConfig("vmap"))
    score = Fitness(320, schedule.checkpoints)
    rows = [timed("bdx", lambda: [score(o.errors) for _, o in population.run(members, schedule)])]

    torch.backends.cudnn.benchmark = True
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "task.npz")
        common.export_task(path, dataset, 0, schedule.steps, schedule.checkpoints)
        task, few = torch_peer.Task(path, device), candidates[:10]
    for bfloat16 in (False, True):
        setup = torch_peer.Setup(bfloat16, pad=16, device=device)

        def in_turn(setup=setup):
            return [list(torch_peer.partial_fitness(task, setup, *each))[-1] for each in few]

        def at_once(setup=setup):
            return torch_peer.vmapped_fitness(task, setup, candidates)

        rows.append(timed("in_turn", in_turn, len(candidates) / len(few), bfloat16=bfloat16))
        rows.append(timed("torch_vmap", at_once, bfloat16=bfloat16))
    speedups = {
        name: min(row["warm_s"] for row in rows if row["name"] == name) / rows[0]["warm_s"]
        for name in ("in_turn", "torch_vmap")
    }
    common.say(device=jax.devices()[0].device_kind, **speedups)
    if device == "cuda":
        common.save("gpu", {"gpu": jax.devices()[0].device_kind, "rows": rows, **speedups})


if __name__ == "__main__":
    main()
