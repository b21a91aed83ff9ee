"""Check an accelerator against the CPU's answers, and then time it beside PyTorch.

    python -m benchmarks.gpu [--minutes=8]
    python -m benchmarks.gpu --tiny --only dscnn    # tries the command out on a CPU

The check trains every network for a few steps on both, and compares the losses and the weights.
Then both apply the weights that the CPU trained, and must give the same probabilities, and so the
same labels. The timing trains 100 `dscnn` candidates without pruning, warm, from the first step to
the last score.

Each stage is a process of its own, with the whole device, and is ended when its share of the time
is up. The status is 1 unless every stage has finished and every check has passed. It needs no data,
and neither LightGBM nor TFDS.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

from benchmarks import common

PEERS = ("in_turn", "in_turn_graphs", "vmap", "vmap_graphs")
# The share of the time by which each stage must have ended. What one leaves, the next may use.
STAGES = {
    "reference": 0.22,
    "check": 0.55,
    "bdx": 0.7,
    **dict(zip(PEERS, (0.77, 0.84, 0.91, 0.98), strict=True)),
}
# A GPU image may have JAX 0.11, in which several FFTs at once deadlock the CPU's threads.
_ON_THE_CPU = {"JAX_PLATFORMS": "cpu", "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false"}


def parse():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=8, help="the limit on the whole command")
    parser.add_argument("--tiny", action="store_true", help="small sizes, and a CPU will do")
    parser.add_argument("--only", nargs="+", metavar="NETWORK", help="check only these")
    parser.add_argument("--stage", choices=STAGES, help=argparse.SUPPRESS)
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    return parser.parse_args()


def run_stage(arguments):
    """Carry one stage out, and keep each row of its figures as soon as it is known."""
    module = "gpu_check" if arguments.stage in ("reference", "check") else "gpu_timing"
    for row in import_module(f"benchmarks.{module}").run(arguments):
        with (arguments.folder / "rows.jsonl").open("a") as rows:
            print(json.dumps(common.say(stage=arguments.stage, **row)), file=rows)


def start_stage(stage, folder, *, seconds):
    """Run a stage in a new process, and return what went wrong, if anything."""
    command = [sys.executable, "-m", "benchmarks.gpu", *sys.argv[1:]]
    command += [f"--stage={stage}", f"--folder={folder}"]
    environment = os.environ | (_ON_THE_CPU if stage == "reference" else {})
    try:
        status = subprocess.run(command, env=environment, timeout=max(seconds, 0)).returncode
    except subprocess.TimeoutExpired:
        return f"{stage} ran out of time"
    return f"{stage} ended with status {status}" if status else None


def speedups(rows):
    """Return how many times faster bdx is than each peer, with each at its faster precision."""
    seconds = {}
    for stage in ("bdx", *PEERS):
        if times := [row["warm_s"] for row in rows if row["stage"] == stage]:
            seconds[stage] = min(times)
    if "bdx" not in seconds:
        return {}
    return {peer: seconds[peer] / seconds["bdx"] for peer in PEERS if peer in seconds}


def main():
    started = time.monotonic()
    arguments = parse()
    if arguments.stage:
        run_stage(arguments)
        return

    faults = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.jsonl")
        path.touch()
        for stage, share in STAGES.items():
            seconds = started + 60 * arguments.minutes * share - time.monotonic()
            if fault := start_stage(stage, folder, seconds=seconds):
                faults.append(fault)
        rows = [json.loads(line) for line in path.read_text().splitlines()]
    for row in rows:
        if row["stage"] == "check" and not row["agrees"]:
            faults.append(f"{row['name']} was not shown to agree with the CPU")

    figures = common.say(speedups=speedups(rows), seconds=time.monotonic() - started)
    if faults:
        raise SystemExit(f"Failed: {'; '.join(faults)}.")
    if not arguments.tiny and not arguments.only:
        common.save("gpu", {"rows": rows, **figures})


if __name__ == "__main__":
    main()
