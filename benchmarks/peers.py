"""PyTorch and Optuna on every core: one single-threaded process for each.

Their start-up, imports and data loading are left off the clock.
"""

import multiprocessing
import os
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks.common import CORES, say

PRUNERS = ("median", "halving", "hyperband")


def _start_worker():
    import torch

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)


@cache
def pool():
    # Keeping freed memory saves PyTorch a quarter of its time. Only the workers get this.
    tuning = dict.fromkeys(("MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_"), str(2**30))
    os.environ.update(tuning)
    workers = ProcessPoolExecutor(CORES, multiprocessing.get_context("spawn"), _start_worker)
    list(workers.map(time.sleep, [1] * CORES))
    for name in tuning:
        del os.environ[name]
    return workers


def _train(path, setup, candidate):
    from benchmarks import torch_peer

    task = torch_peer.Task(path)
    start = time.perf_counter()
    *_, fitness = torch_peer.partial_fitness(task, torch_peer.Setup(**setup), *candidate)
    return time.perf_counter() - start, fitness


def seconds_per_candidate(path, setup, candidates):
    """Return the wall time per candidate, as if no core ever fell idle, and each one's fitness."""
    seconds, fitness = zip(*pool().map(partial(_train, path, setup), candidates), strict=True)
    return float(np.mean(seconds)) / CORES, fitness


def sample(history, count):
    """Return `count` of a search's candidates, at even quantiles of their size."""
    rows = sorted(history, key=lambda row: 3 * row["stem_channels"] + row["block_channels"])
    chosen = [rows[int((i + 0.5) * len(rows) / count)] for i in range(count)]
    return [(row["stem_channels"], row["block_channels"], row["learning_rate"]) for row in chosen]


def precisions():
    """Return the values that `bfloat16` may take on this CPU."""
    return (False, True) if "avx512_bf16" in Path("/proc/cpuinfo").read_text() else (False,)


def setups(try_compile=False):
    """Return the ways to run PyTorch on this CPU."""
    eager = [{"bfloat16": low, "pad": pad} for low in precisions() for pad in (1, 16)]
    return eager + [setup | {"compile": True} for setup in eager[1::2] if try_compile]


def best_setup(short_task, try_compile=False):
    """Time PyTorch's set-ups on a short task, warm. Return the fastest, and all the timings."""
    candidates = [(27, 45, 1e-3)] * CORES + [(53, 83, 1e-3)] * CORES
    timings = []
    for setup in setups(try_compile):
        best = min(seconds_per_candidate(short_task, setup, candidates)[0] for _ in range(2))
        timings.append(say(setup=setup, seconds=best))
    return min(timings, key=lambda timing: timing["seconds"])["setup"], timings


def _study(journal, pruner="median", seed=0):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore")
    pruners = {
        "median": optuna.pruners.MedianPruner(n_startup_trials=2),
        "halving": optuna.pruners.SuccessiveHalvingPruner(min_resource=1, reduction_factor=3),
        "hyperband": optuna.pruners.HyperbandPruner(min_resource=1, max_resource=10),
    }
    backend = optuna.storages.journal.JournalFileBackend(str(journal))
    return optuna.create_study(
        study_name="peer",
        storage=optuna.storages.JournalStorage(backend),
        load_if_exists=True,
        sampler=optuna.samplers.TPESampler(seed=seed, multivariate=True, constant_liar=True),
        pruner=pruners[pruner],
    )


def _optimize(path, setup, journal, pruner, seconds, seed):
    import optuna

    from benchmarks import torch_peer

    task, study = torch_peer.Task(path), _study(journal, pruner, seed)
    start = time.perf_counter()

    def objective(trial):
        candidate = (
            trial.suggest_int("stem_channels", 8, 64),
            trial.suggest_int("block_channels", 16, 96),
            trial.suggest_float("learning_rate", 1e-5, 1e-2, log=True),
        )
        curve = torch_peer.partial_fitness(task, torch_peer.Setup(**setup), *candidate)
        for checkpoint, fitness in enumerate(curve, 1):
            trial.report(fitness, checkpoint)
            late = time.perf_counter() - start > seconds
            if checkpoint < len(task.ends) and (late or trial.should_prune()):
                raise optuna.TrialPruned
        trial.set_user_attr("seconds", time.perf_counter() - start)
        return fitness

    study.optimize(objective, timeout=seconds)


def optuna_search(path, setup, pruner, seconds, seed):
    """Return the best fitness that TPE finds in `seconds`, when it found it, and its trials."""
    with tempfile.TemporaryDirectory() as folder:
        journal = Path(folder, "journal")
        study = _study(journal)
        work = partial(_optimize, path, setup, journal, pruner, seconds)
        list(pool().map(work, range(seed * CORES, (seed + 1) * CORES)))
        best = study.best_trial
        return {
            "fitness": best.value,
            "found_s": best.user_attrs["seconds"],
            "trials": len(study.trials),
        }
