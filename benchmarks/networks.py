"""Each method's network beside its PyTorch twin: repeated runs, one run, and diagnosis.

    python -m benchmarks.networks [--only gcnn ckam] [--try_compile]

It takes about five minutes on two cores. The inputs are random, since the values cost nothing.
Both sides are warm. PyTorch gets the fastest of its set-ups for each figure, and then both
are timed in turn, three times.
"""

import argparse
import json
import time
from functools import partial
from typing import NamedTuple

import numpy as np

from benchmarks import common, peers
from benchmarks.common import CORES


class Case(NamedTuple):
    name: str
    shape: tuple
    classes: int
    batch: int  # the paper's, where it states one
    steps: int
    windows: int  # to diagnose
    examples: int = 800


CASES = [
    Case("gcnn", (1024, 1), 10, 64, 256, 8192),
    Case("ckam", (2048, 1), 10, 128, 64, 8192),
    Case("dscnn", (1024, 1), 10, 32, 64, 2048),
    Case("sadbn", (1024, 1), 4, 50, 1600, 16384),
    Case("rbm", (512,), 4, 50, 800, 0),
    Case("mlzsl", (1024, 1), 24, 100, 12, 512),
]


def ours(case):
    """Return the parameter count, and for each figure a timer of one step or one window."""
    import jax

    from bdx import methods
    from bdx.nets.dbn import RBM
    from bdx.training import boltzmann, inference, runtime
    from bdx.training.padding import Family, Member
    from bdx.training.placement import Population
    from bdx.training.schedule import Schedule
    from bdx.training.trainer import Examples, Task

    runtime.cache_compilations()
    rng = np.random.default_rng(0)
    if case.name == "rbm":
        family = Family(RBM(512, 128), objective=boltzmann.CONTRASTIVE_DIVERGENCE)
    else:
        method = methods.get(case.name)
        family = Family(method.network(case.classes), front_end=method.front_end())
    windows = rng.random((max(case.examples, case.windows), *case.shape), np.float32)
    train, held_out = (Examples(windows[:n], np.zeros(n, np.int32)) for n in (case.examples, 32))
    population = Population(family, [Task(train, held_out)])

    def timer(job, units):
        def seconds():
            start = time.perf_counter()
            job()
            return (time.perf_counter() - start) / units

        job()  # compiles
        return lambda: min(seconds(), seconds())  # as the twins are timed

    def run(count, steps=case.steps):
        members = [Member(1e-3, seed=seed) for seed in range(count)]
        return list(population.run(members, Schedule(steps, 1, case.batch)))

    variables = run(1, 1)[0][1].variables
    timers = {
        "repeated": timer(partial(run, CORES), CORES * case.steps),
        "single": timer(partial(run, 1), case.steps),
    }
    if case.windows:
        job = partial(
            inference.apply,
            family.widest,
            variables,
            windows[: case.windows],
            front_end=family.front_end,
        )
        timers["diagnosis"] = timer(job, case.windows)
    return sum(map(np.size, jax.tree.leaves(variables["params"]))), timers


def _in_worker(function, *arguments):
    from benchmarks import torch_twins

    return getattr(torch_twins, function)(*arguments)


def alone(function, case, setup):
    return peers.pool().submit(_in_worker, function, case, setup, setup["threads"]).result()


def together(function, case, setup):
    jobs = [peers.pool().submit(_in_worker, function, case, setup, 1) for _ in range(CORES)]
    return float(np.mean([job.result() for job in jobs])) / CORES


def theirs(case, try_compile):
    """Return for each figure a timer of PyTorch's fastest set-up, which is its last argument."""
    layouts = (True, False) if len(case.shape) > 1 and case.name != "sadbn" else (False,)
    setups = [
        {"bfloat16": low, "channels_last": last, "compile": False}
        for low in peers.precisions()
        for last in layouts
    ]

    def fastest(place, function, options):
        timers = [partial(place, function, case, setup) for setup in options]
        return min(timers, key=lambda timer: timer())

    found = {"repeated": fastest(together, "step_seconds", setups)}
    leader = found["repeated"].args[-1]
    if try_compile and case.name != "rbm":
        found["repeated"] = fastest(together, "step_seconds", [leader, leader | {"compile": True}])
    singles = [
        leader | {"bfloat16": low, "threads": threads}
        for low in peers.precisions()
        for threads in (1, CORES)
    ]
    found["single"] = fastest(alone, "step_seconds", singles)
    if case.windows:
        found["diagnosis"] = fastest(together, "window_seconds", setups)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[case.name for case in CASES])
    parser.add_argument("--try_compile", action="store_true", help="also time torch.compile")
    arguments, path = parser.parse_args(), common.RESULTS / "networks.json"
    rows = json.loads(path.read_text())["networks"] if arguments.only and path.exists() else {}
    for case in (case for case in CASES if case.name in (arguments.only or [case.name])):
        parameters, timers = ours(case)
        twin = peers.pool().submit(_in_worker, "parameters", case.name, case.classes).result()
        assert twin == parameters, f"{case.name}: the twin has {twin} parameters, not {parameters}"
        rows[case.name] = [
            common.say(
                network=case.name,
                figure=figure,
                **common.side_by_side(timers[figure], peer),
                torch_setup=peer.args[-1],
                compile_tried=arguments.try_compile,
            )
            for figure, peer in theirs(case, arguments.try_compile).items()
        ]
        common.save("networks", {"networks": rows})


if __name__ == "__main__":
    main()
