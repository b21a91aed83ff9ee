"""Speed and memory away from the main benchmark's shapes, on simulated data.

    python -m benchmarks.wide [--only steps commands] [--cases demo two]

`steps` times the trainer beside PyTorch, warm. `commands` times whole commands, among them the
demo, the paper's 50 particles on files of SEU's full size and format, and `train` and the default
search on up to 64 channels.
"""

import argparse
import json
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from bdx.datasets import simulate
from bdx.methods.dscnn import SpaceConfig
from bdx.methods.recipe import tasks_of
from bdx.pipeline import sources
from bdx.training import runtime
from bdx.training.padding import Member
from bdx.training.placement import Population
from bdx.training.schedule import Schedule
from benchmarks import common, peers
from benchmarks.commands import timed

STEPS = 60
SEU_ROWS = 1_048_560
# Channels, the two widths, and windows per class.
CASES = [
    (1, 8, 16, 600),
    (1, 64, 96, 600),
    (3, 24, 46, 600),
    (8, 24, 46, 600),
    (1, 24, 46, 600),
    (1, 24, 46, 6000),
]


def step_times(scratch, channels, stem, block, windows):
    """Return the wall time per network-step with every core busy, scoring included."""
    rig = simulate.Rig(channels=channels)
    recordings = [simulate.simulate(fault, 2**17, seed=0, rig=rig) for fault in simulate.FAULTS]
    dataset = sources.cut(sources.DataConfig(windows_per_class=windows), recordings, 0)
    population = Population(SpaceConfig().family(len(dataset.classes)), tasks_of(dataset, 320))
    members = [Member(1e-3, {"stem_channels": stem, "block_channels": block})] * common.CORES
    task = common.export_task(scratch / "task.npz", dataset, 0, STEPS, 2)

    def ours():
        start = time.perf_counter()
        list(population.run(members, Schedule(STEPS, 2)))
        return (time.perf_counter() - start) / len(members) / STEPS

    def theirs(setup):
        candidates = [(stem, block, 1e-3)] * common.CORES
        return peers.seconds_per_candidate(task, setup, candidates)[0] / STEPS

    ours()  # compiles
    fastest = min(peers.setups() * 2, key=theirs)
    return common.say(
        **{"channels": channels, "widths": (stem, block), "windows_per_class": windows},
        **common.side_by_side(ours, partial(theirs, fastest), rounds=5),
        torch_setup=fastest,
    )


def write_seu(folder):
    header = ["Title:\th_20_0", "Frequency\tLimit\t2000", "Total\tData\tRows\t4194304"]
    header = "\n".join([*header, *["\t" * 8] * 12, "Data" + "\t" * 8])
    for label, fault in zip(
        ("Health", "Chipped", "Miss", "Root", "Surface"), simulate.FAULTS[:5], strict=True
    ):
        signal = simulate.simulate(fault, SEU_ROWS, seed=0, rig=simulate.Rig(channels=8)).signal
        np.savetxt(folder / f"{label}_30_2.csv", signal, "%.6f\t" * 8, header=header, comments="")


def write_wide(folder, channels):
    """Write two files of 4 s for each of four faults, and return the flag that names them."""
    folder.mkdir()
    rig = simulate.Rig(sample_rate_hz=12_000, channels=channels)
    rows = ["path,label,sample_rate_hz,rpm"]
    for seed, fault in enumerate(simulate.FAULTS[:4] * 2):
        np.save(folder / f"{seed}.npy", simulate.simulate(fault, 48_000, seed=seed, rig=rig).signal)
        rows.append(f"{seed}.npy,{fault},12000,1800")
    (folder / "manifest.csv").write_text("\n".join(rows))
    return f"--data={folder / 'manifest.csv'}"


def commands(scratch, wanted):
    """Time the cases whose names contain one of the words `wanted`."""

    def is_wanted(name):
        return any(word in name for word in wanted)

    short = {
        "swarm.iterations": 1,
        "train.steps": 30,
        "train.checkpoints": 1,
        "train.final_steps": 30,
    }
    cases = [
        ("demo, cold", ["--config=demo"], {}),
        ("demo, warm", ["--config=demo"], {}),
        ("two particles", ["--config=demo"], short | {"swarm.size": 2}),
        ("200 particles", ["--config=demo"], short | {"swarm.size": 200}),
        ("full-size SEU, 50 particles, cold", ["--config=seu", f"--data_dir={scratch}"], short),
    ]
    rows = []
    for name, flags, settings in (case for case in cases if is_wanted(case[0])):
        if "--config=seu" in flags:
            write_seu(scratch)
        repeats = 3 if name == "two particles" else 1  # Its first run compiles a little.
        runs = [common.run_search(flags, settings, scratch / "compiled") for _ in range(repeats)]
        run = min(runs, key=lambda run: run.seconds)
        facts = {key: run.result[key] for key in ("candidates", "train_steps")}
        rows.append(common.say(case=name, seconds=run.seconds, peak_mb=run.peak_mb, **facts))
    for channels in (8, 64):
        data = write_wide(scratch / f"wide{channels}", channels)
        jobs = {"train": f"--out=model{channels}", "search": f"--workdir=search{channels}"}
        for command, output in jobs.items():
            name = f"{command} on {channels} channels, cold"
            if is_wanted(name):
                rows.append(timed(name, [command, data, output, "--json"], scratch, repeats=1))
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=("steps", "commands"), default=("steps", "commands")
    )
    parser.add_argument("--cases", nargs="+", default=[""], help="words of the commands' names")
    arguments = parser.parse_args()
    parts = arguments.only
    runtime.cache_compilations()
    with tempfile.TemporaryDirectory() as scratch:
        # Commands go first: a child's peak memory starts at that of this process.
        if "commands" in parts:
            earlier = json.loads((common.RESULTS / "wide_commands.json").read_text())["rows"]
            rows = earlier + commands(Path(scratch), arguments.cases)
            latest = {row.get("case") or row["command"]: row for row in rows}
            common.save("wide_commands", {"rows": list(latest.values())})
        if "steps" in parts:
            common.save(
                "wide_steps", {"rows": [step_times(Path(scratch), *case) for case in CASES]}
            )


if __name__ == "__main__":
    main()
