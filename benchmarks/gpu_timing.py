"""The stages of `benchmarks.gpu` that time 100 candidates: bdx, and each way to run PyTorch.

Each side imports its own library alone, so that the other takes none of the device's memory.
"""

import json
import time
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks import common

CLASSES = 10
_HELD_OUT = 320
_IN_TURN = 8  # PyTorch trains so many in turn, and its time is scaled up to all of them.


def run(arguments):
    """Yield a row for each precision."""
    side = ours if arguments.stage == "bdx" else theirs
    return side(arguments)


def timed(job, *, scale=1.0):
    """Run `job` cold and warm. It returns fitness values, so the device has finished."""
    seconds = []
    for _ in range(2):
        start = time.perf_counter()
        fitness = job()
        seconds.append(scale * (time.perf_counter() - start))
    return {"cold_s": seconds[0], "warm_s": seconds[1], "first_fitness": float(fitness[0])}


def simulated(*, samples):
    """Return windows of CWRU's shape."""
    from bdx.datasets import simulate
    from bdx.pipeline import sources

    recordings = []
    for label in range(CLASSES):
        fault = simulate.FAULTS[label % len(simulate.FAULTS)]
        recording = simulate.simulate(fault, samples, seed=label, rig=simulate.Rig(channels=1))
        recordings.append(replace(recording, label=str(label)))
    return sources.cut(sources.DataConfig(), recordings, 0)


def ours(arguments):
    """Time bdx, and leave its task and its candidates in the folder for the peers."""
    import jax

    from bdx.kernels import backend
    from bdx.methods.dscnn import SpaceConfig
    from bdx.methods.recipe import tasks_of
    from bdx.swarm.fitness import Fitness
    from bdx.training.placement import PlacementConfig, Population
    from bdx.training.schedule import Schedule

    if not arguments.tiny and jax.default_backend() == "cpu":
        raise SystemExit("JAX sees no accelerator. --tiny tries the command out on a CPU.")
    count, steps, checkpoints = (2, 4, 1) if arguments.tiny else (100, 300, 10)
    dataset = simulated(samples=2**18)
    space = SpaceConfig()
    positions = np.random.default_rng(0).uniform(size=(count, 3))
    members = [space.build().member(position, seed=0) for position in positions]
    candidates = [(*member.widths.values(), member.learning_rate) for member in members]
    (arguments.folder / "candidates.json").write_text(json.dumps(candidates))
    common.export_task(arguments.folder / "task.npz", dataset, 0, steps, checkpoints)

    placement = PlacementConfig("vmap")
    population = Population(space.family(CLASSES), tasks_of(dataset, _HELD_OUT), placement)
    fitness = Fitness(_HELD_OUT, checkpoints)

    def search():
        outcomes = dict(population.run(members, Schedule(steps, checkpoints)))
        return [fitness(outcomes[index].errors) for index in range(count)]

    with backend.forms(accelerator=True):
        figures = timed(search)
    yield {"device": jax.devices()[0].device_kind, "type": placement.chosen_type(), **figures}


def theirs(arguments):
    """Time PyTorch in the way that the stage names."""
    import torch

    from benchmarks import torch_peer

    device = "cuda" if torch.cuda.is_available() else "cpu"
    uses_graphs = arguments.stage.endswith("_graphs")
    if device == "cpu" and not arguments.tiny:
        raise SystemExit("PyTorch sees no GPU. --tiny tries the command out on a CPU.")
    if device == "cpu" and uses_graphs:
        print(f"{arguments.stage} is left out, since a CPU has no CUDA graphs.")
        return
    torch.backends.cudnn.benchmark = True
    task = torch_peer.Task(arguments.folder / "task.npz", device)
    candidates = json.loads((arguments.folder / "candidates.json").read_text())
    few = candidates[:_IN_TURN]

    def in_turn(setup):
        return [list(torch_peer.partial_fitness(task, setup, *each))[-1] for each in few]

    for bfloat16 in (True, False):
        setup = torch_peer.Setup(bfloat16=bfloat16, pad=16, device=device, graphs=uses_graphs)
        if arguments.stage.startswith("in_turn"):
            figures = timed(partial(in_turn, setup), scale=len(candidates) / len(few))
        else:
            figures = timed(partial(torch_peer.vmapped_fitness, task, setup, candidates))
        yield {"type": "bfloat16" if bfloat16 else "float32", **figures}
