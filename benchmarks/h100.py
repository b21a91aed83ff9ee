"""Compile every training loop for an H100, on a machine without a GPU, and count its traffic.

    pip install --no-deps jax-cuda13-pjrt==VERSION_OF_JAX    # and put CUDA's ptxas on the path
    python -m benchmarks.h100 DESCRIPTION [--only dscnn gcnn] [--cpu_forms]

DESCRIPTION is XLA's description of the GPU, a `GpuTargetConfigProto` as text. docs/scaling.md
says where to find one.

Nothing runs, so the figures are estimates; `benchmarks.traffic` says what they count. The command
fails if a loop passes data to or from the host, and a callback into Python cannot even be compiled.
It takes about three minutes on one core.
"""

import argparse
import json
import os
from dataclasses import replace
from functools import partial
from pathlib import Path

os.environ["JAX_PLATFORMS"] = "cpu"  # The plugin only compiles.

import flax.linen as nn
import jax
import numpy as np
from jax.experimental import topologies

from bdx import methods
from bdx.kernels import backend, precision
from bdx.training import padding, placement, trainer
from bdx.training.padding import Family
from bdx.training.schedule import Schedule
from benchmarks import common, traffic, workloads
from benchmarks.workloads import Workload

MEMBERS = 100
RIVAL_MEMBERS = 5  # A comparison repeats each network a few times, and does not search.
SWARM_MEMBERS = 512  # enough to be grouped by width
_MB = 1e6


def described_device(description):
    """Return a device that can be compiled for, and that runs nothing."""
    jax.devices()  # This loads the plugins.
    topology = topologies.get_topology_desc(
        "described", "cuda", target_config=description.read_text(), topology="1x1x1"
    )
    return topology.devices[0]


def compiled_loop(workload, device, *, members):
    """Return the program that `Population` runs for a stack of the workload's widest network."""
    family = workload.family
    windows, labels = workloads.tones(workload.window)
    described = jax.eval_shape(workload.described_by, windows)
    examples = workload.batch(np.zeros(described.shape, described.dtype), labels)
    shapes = family.shapes(family.widest, described.shape[1:])
    compute_type = precision.BFLOAT16 if backend.is_accelerator() else precision.FLOAT32
    setup = family.setup(family.widest, compute_type=compute_type)
    flat = jax.ShapeDtypeStruct((padding.count(shapes["params"]),), np.float32)
    state = trainer.State(
        variables=shapes,
        mask=jax.tree.map(lambda like: like.update(dtype=np.bool_), shapes["params"]),
        optimizer=jax.eval_shape(setup.optimizer.init, flat),
        learning_rate=np.float32(0),
        seed=np.uint32(0),
        loss=np.float32(0),
        rows=workload.member.rows,
        scored_rows=workload.member.scored_rows,
        weight_decay=None if workload.member.weight_decay is None else np.float32(0),
    )
    schedule = Schedule(steps=64, checkpoints=1, batch_size=workload.batch_size)
    [chunk] = schedule.chunks(checkpoint=1, windows=len(labels))

    def on_device(tree, *leading):
        sharding = jax.sharding.make_single_device_sharding(device)
        described = partial(jax.ShapeDtypeStruct, sharding=sharding)
        return jax.tree.map(lambda like: described((*leading, *like.shape), like.dtype), tree)

    arguments = on_device(state, members), on_device(examples), on_device(chunk)
    # A `Program` would bring the compiler options of this machine's CPU.
    advance = jax.jit(placement.mapped(trainer.advance), static_argnums=0)
    return advance.lower(setup, *arguments).compile({"xla_gpu_autotune_level": 0})


def estimate(workload, device, *, members):
    """Return the kernels of one step, and each member's share of their bytes and of the memory."""
    program = compiled_loop(workload, device, members=members)
    computations = traffic.parse(program.as_text())
    loop = traffic.loop(computations)
    kernels = traffic.kernels(computations, loop)
    memory = program.memory_analysis()
    return {
        "members": members,
        "kernels": len(kernels),
        "moved_mb": sum(kernel.bytes for kernel in kernels) / members / _MB,
        "temporary_mb": memory.temp_size_in_bytes / members / _MB,
        "state_mb": memory.output_size_in_bytes / members / _MB,
        "host_copies": [copy.name for copy in traffic.host_copies(computations, loop)],
    }


def estimate_of_swarm(workload, device):
    """Return the traffic of random `dscnn` candidates, in the cohorts that `placement` gives."""
    space = methods.get("dscnn").space.build()
    positions = np.random.default_rng(0).uniform(size=(SWARM_MEMBERS, space.axes))
    members = {index: space.member(position, seed=0) for index, position in enumerate(positions)}
    cohorts = []
    for network, cohort in placement.by_width(workload.family, members, devices=1).items():
        narrower = workload._replace(family=replace(workload.family, widest=network))
        cohorts.append(estimate(narrower, device, members=len(cohort)))
    return {
        "members": SWARM_MEMBERS,
        "kernels": sum(cohort["kernels"] for cohort in cohorts),
        **{
            name: sum(cohort[name] * cohort["members"] for cohort in cohorts) / SWARM_MEMBERS
            for name in ("moved_mb", "temporary_mb", "state_mb")
        },
        "host_copies": [name for cohort in cohorts for name in cohort["host_copies"]],
    }


class _Offloading(nn.Module):
    """Parks its inputs in the host's memory in every step."""

    @nn.compact
    def __call__(self, windows, *, train):
        parked = jax.lax.optimization_barrier(jax.device_put(windows, jax.memory.Space.Host))
        windows = jax.device_put(parked, jax.memory.Space.Device)
        return nn.Dense(workloads.CLASSES)(windows.mean(1))


def require_that_a_copy_is_found(device):
    """Try the search for copies to the host on a loop that has one."""
    if not estimate(Workload(Family(_Offloading()), (16, 1)), device, members=2)["host_copies"]:
        raise SystemExit("A planted copy to the host was not found, so this check proves nothing.")


def save(rows, device):
    """Keep the rows, each in place of an earlier one of its name."""
    path = common.RESULTS / "h100.json"
    earlier = json.loads(path.read_text())["rows"] if path.exists() else []
    by_name = {row["name"]: row for row in [*earlier, *rows]}
    common.save("h100", {"gpu": device.device_kind, "rows": list(by_name.values())})


def main():
    rivals = workloads.of_rivals()
    everything = workloads.of_methods() | workloads.of_default_search() | rivals
    names = [*everything, "dscnn_swarm"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("description", type=Path)
    parser.add_argument("--only", nargs="+", choices=names)
    parser.add_argument("--cpu_forms", action="store_true", help="the CPU's kernels, in float32")
    arguments = parser.parse_args()
    device = described_device(arguments.description)
    require_that_a_copy_is_found(device)

    rows = []
    for name in arguments.only or names:
        workload = everything[name.removesuffix("_swarm")]
        with backend.forms(accelerator=not arguments.cpu_forms):
            if name == "dscnn_swarm":
                found = estimate_of_swarm(workload, device)
            else:
                members = RIVAL_MEMBERS if name in rivals else MEMBERS
                found = estimate(workload, device, members=members)
        rows.append(common.say(name=name, batch_size=workload.batch_size, **found))
    if copying := [row["name"] for row in rows if row["host_copies"]]:
        raise SystemExit(f"These loops pass data to or from the host: {', '.join(copying)}.")
    if not arguments.cpu_forms:
        save(rows, device)


if __name__ == "__main__":
    main()
