"""The swarm search beside PyTorch and Optuna, on real recordings.

    python -m benchmarks.swarm DATA_FOLDER [--only unpruned pruned optuna] [--reuse_optuna]

DATA_FOLDER holds the CWRU files at any depth, and hit/manifest.csv. All three parts take about
70 minutes on two cores. bdx's time is always that of the whole command.
"""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

from benchmarks import common, peers
from benchmarks.common import say

PEER_SAMPLE = 6 * common.CORES
UNTUNED = (24, 46, 4e-3)
OPTUNA_S = 180
GIVE_UP_S = 100
PILOT_S, PILOT_SEED = 40, 100


class Bench:
    def __init__(self, data, scratch, recorded=None):
        """`recorded` holds earlier figures of Optuna, to use in place of running it."""
        self.data, self.scratch, self.recorded = data, scratch, recorded
        self.cache = scratch / "compiled"

    def task(self, name, seed, **schedule):
        dataset = common.load_dataset(name, self.data, seed)
        return common.export_task(self.scratch / "task.npz", dataset, seed, **schedule)

    def ours(self, name, seed, settings):
        flags = [*common.data_flags(name, self.data), f"--seed={seed}"]
        return common.run_search(flags, settings, self.cache)

    def warm_up(self, name):
        """Compile every width bucket, in a search of short candidates; then do the same warm."""
        settings = {"swarm.iterations": 1, "swarm.size": 50, "swarm.pso.probes": 0}
        settings |= {"train.steps": 2, "train.checkpoints": 1, "train.final_steps": 2}
        cold, warm = (self.ours(name, 0, settings).seconds for _ in range(2))
        return say(data=name, cold_s=cold, warm_s=warm, cold_adds_s=cold - warm)

    def beside_torch(self, setup, name, seed, settings):
        run = self.ours(name, seed, settings)
        candidates = peers.sample(run.history, PEER_SAMPLE)
        each_s, _ = peers.seconds_per_candidate(self.task(name, seed), setup, candidates)
        torch_s = each_s * len(run.history)
        last_s = self.last_training_in_torch(setup, name, seed, run)
        return say(
            data=name,
            seed=seed,
            candidates=len(run.history),
            bdx_s=run.seconds,
            torch_s=torch_s,
            speedup=torch_s / run.seconds,
            torch_last_training_s=last_s,
            speedup_with_last_training=(torch_s + last_s) / run.seconds,
            fewer_steps=300 * len(run.history) / run.result["train_steps"],
            busy=run.busy,
            peak_mb=run.peak_mb,
            fitness=run.result["fitness"],
            **{key: run.result[key] for key in ("kept", "test_accuracy", "default_accuracy")},
        )

    def last_training_in_torch(self, setup, name, seed, run):
        """Return PyTorch's time for the winner and the untuned network, scaled from 300 steps."""
        winner = min(run.history, key=lambda row: row["fitness"])
        pair = [*peers.sample([winner], 1), UNTUNED]
        each_s, _ = peers.seconds_per_candidate(self.task(name, seed, checkpoints=1), setup, pair)
        return len(pair) * each_s * run.result["config"]["train.final_steps"] / 300

    def unpruned(self, setup):
        settings = {"swarm.prune": False, "swarm.iterations": 8}
        return {"runs": [self.beside_torch(setup, "cwru", seed, settings) for seed in range(3)]}

    def pruned(self, setup):
        return {"runs": [self.beside_torch(setup, "cwru", seed, {}) for seed in range(5)]}

    def optuna(self, setup):
        pilots = self.recorded["pilots"] if self.recorded else self.pilots(setup)
        pruner = min(pilots, key=lambda pilot: pilot["fitness"])["pruner"]
        runs, medians = [], {}
        for name in ("cwru", "hit"):
            runs += [self.race(setup, pruner, name, seed) for seed in range(5)]
            # A run that gave up counts as never arriving.
            medians[name] = statistics.median(run["sooner"] for run in runs[-5:])
        peer = {"optuna_reused": bool(self.recorded), "pilots": pilots, "pruner": pruner}
        return peer | {"runs": runs, "median_sooner": say(**medians)}

    def pilots(self, setup):
        task = self.task("cwru", PILOT_SEED)
        return [
            say(pruner=pruner, **peers.optuna_search(task, setup, pruner, PILOT_S, PILOT_SEED))
            for pruner in peers.PRUNERS
        ]

    def race(self, setup, pruner, name, seed):
        if self.recorded:
            [row] = [r for r in self.recorded["runs"] if (r["data"], r["seed"]) == (name, seed)]
            peer = {key: row[f"optuna_{key}"] for key in ("fitness", "found_s", "trials")}
        else:
            peer = peers.optuna_search(self.task(name, seed), setup, pruner, OPTUNA_S, seed)
        settings = {"swarm.race": True, "swarm.iterations": 1000, "time_limit_s": GIVE_UP_S}
        # Optuna trains no final model, so bdx's gets just one candidate's steps.
        settings |= {"target_fitness": peer["fitness"], "train.final_steps": 300}
        run = self.ours(name, seed, settings)
        arrived = run.result["fitness"] <= peer["fitness"]
        return say(
            data=name,
            seed=seed,
            **{f"optuna_{key}": value for key, value in peer.items()},
            bdx_fitness=run.result["fitness"],
            bdx_s=run.seconds,
            bdx_candidates=len(run.history),
            sooner=OPTUNA_S / run.seconds if arrived else 0.0,
        )


def main():
    parts = ("unpruned", "pruned", "optuna")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--try_compile", action="store_true", help="also time torch.compile")
    parser.add_argument("--reuse_optuna", action="store_true", help="take its recorded results")
    arguments = parser.parse_args()
    recorded = arguments.reuse_optuna and json.loads((common.RESULTS / "optuna.json").read_text())
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments.data.absolute(), Path(scratch), recorded)
        short = bench.task("cwru", 0, steps=30, checkpoints=1)
        setup, timings = peers.best_setup(short, arguments.try_compile)
        rigs = ("cwru", "hit") if "optuna" in arguments.only else ("cwru",)
        starts = [bench.warm_up(name) for name in rigs]
        for part in arguments.only:
            figures = getattr(bench, part)(setup)
            common.save(part, {"torch_setups": timings, "compilation": starts, **figures})


if __name__ == "__main__":
    main()
