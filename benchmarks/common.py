"""Running the bdx command under a clock, exporting its task for the peers, and saving figures."""

import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

RESULTS = Path(__file__).parent / "results"
CORES = len(os.sched_getaffinity(0))


class Run(NamedTuple):
    seconds: float  # from starting the interpreter to its exit
    peak_mb: float
    busy: float  # the share of the cores' time that was used
    result: dict
    history: list


def data_flags(name, folder):
    """Return the flags for cwru's settings on `cwru`, or on another sub-folder's manifest."""
    where = f"--data_dir={folder}" if name == "cwru" else f"--data={folder / name / 'manifest.csv'}"
    return ["--config=cwru", where]


def run_search(flags, settings=None, cache=None):
    """Time the whole command in a new workdir. `cache` replaces the user's cache."""
    flags = [*flags, *(f"--config.{name}={value}" for name, value in (settings or {}).items())]
    with tempfile.TemporaryDirectory() as folder:
        run = _launch("pso_search", flags, folder, cache)
        table = pd.read_csv(Path(folder, "history.csv"), float_precision="round_trip")
    return run._replace(history=table.to_dict("records"))


def run_benchmark(flags, cache):
    """Do the same for `launch.benchmark`, which has no history."""
    with tempfile.TemporaryDirectory() as folder:
        return _launch("benchmark", flags, folder, cache)


def _launch(name, flags, folder, cache):
    environment = os.environ | ({"JAX_COMPILATION_CACHE_DIR": str(cache)} if cache else {})
    environment["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    if cache:
        environment["BDX_CACHE_DIR"] = str(cache / "data")
    command = [sys.executable, "-m", f"launch.{name}", *flags, f"--workdir={folder}"]
    with Path(folder, "log").open("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    if status:
        raise RuntimeError(Path(log.name).read_text())
    result = json.loads(Path(folder, "result.json").read_text())
    busy = (usage.ru_utime + usage.ru_stime) / seconds / CORES
    return Run(seconds, usage.ru_maxrss / 1024, busy, result, history=[])


def load_dataset(name, folder, seed):
    """Return the windows that the command with `data_flags` trains on."""
    from bdx.pipeline import sources
    from bdx.readers.manifest import Inputs

    if name == "cwru":
        return sources.load(sources.DataConfig("cwru"), Inputs(data_dir=folder), seed)
    return sources.load(sources.DataConfig(), Inputs(folder / name / "manifest.csv"), seed)


def export_task(path, dataset, seed, steps=300, checkpoints=10):
    """Save the windows, batches and initial weights, so that a peer solves the same problem."""
    from bdx.methods.dscnn import SpaceConfig
    from bdx.pipeline.front_ends import Square
    from bdx.training import padding
    from bdx.training.schedule import Schedule

    window = dataset.train.windows.shape[1:]
    family = SpaceConfig().family(len(dataset.classes))
    layers = padding.initial_variables(family, padding.Member(1, seed=seed), window)["params"]
    chunks = Schedule(steps, 1, seed=seed).chunks(1, len(dataset.train.labels))
    arrays = {f"kernel_{name}": layer["kernel"] for name, layer in layers.items()}
    for name, part in (("train", dataset.train), ("held_out", dataset.validation.sample(320))):
        arrays[f"{name}_images"] = part.windows.reshape(-1, *Square.shape(*window))
        arrays[f"{name}_labels"] = part.labels
    np.savez(
        path,
        batches=np.concatenate([chunk.batches[: chunk.steps] for chunk in chunks]),
        ends=[Schedule(steps, checkpoints).step_at(k + 1) for k in range(checkpoints)],
        **arrays,
    )
    return path


def side_by_side(ours, theirs, rounds=3):
    """Time both in turn, so that a busy neighbour slows both. Each returns its seconds.

    Return each one's median, and the lowest and the highest ratio of a round.
    """
    seconds = np.array([(ours(), theirs()) for _ in range(rounds)])
    bdx_s, torch_s = np.median(seconds, axis=0)
    ratios = seconds[:, 1] / seconds[:, 0]
    return {
        "bdx_ms": 1e3 * bdx_s,
        "torch_ms": 1e3 * torch_s,
        "speedup": torch_s / bdx_s,
        "least": ratios.min(),
        "most": ratios.max(),
    }


def save(name, figures):
    """Write `results/NAME.json`, with the machine that the figures come from."""
    RESULTS.mkdir(exist_ok=True)
    cpu = Path("/proc/cpuinfo").read_text()
    machine = {
        "cpu": cpu.split("model name")[1].split("\n")[0].strip("\t: ")
        if "model name" in cpu
        else "",
        "cores": CORES,
        "avx512_bf16": "avx512_bf16" in cpu,
        "python": platform.python_version(),
        **{
            d.name: d.version
            for d in metadata.distributions()
            if d.name in ("jax", "torch", "optuna")
        },
    }
    text = json.dumps({"machine": machine, **figures}, indent=1)
    rounded = json.loads(text, parse_float=lambda number: float(f"{float(number):.4g}"))
    (RESULTS / f"{name}.json").write_text(json.dumps(rounded, indent=1) + "\n")


def say(**figures):
    """Print one line of figures, and return them."""
    shown = (f"{k}={v:.4g}" if isinstance(v, float) else f"{k}={v}" for k, v in figures.items())
    print(*shown, flush=True)
    return figures
