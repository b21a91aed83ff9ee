"""PyTorch's side of `load_pairs`, which needs only NumPy, pandas and PyTorch. It prints JSON.

python -m benchmarks.load_pairs_peer FOLDER
"""

import itertools
import json
import sys
import time
from pathlib import Path

import numpy as np
import torch

from benchmarks import networks, peers, torch_twins
from benchmarks.common import CORES

CASES = {case.name: case for case in networks.CASES}


def train(path, setup):
    """Train one exported model, and return its seconds and its accuracy on each test."""
    name, seed, _ = path.stem.split("_")
    arrays = {key: torch.from_numpy(array) for key, array in np.load(path).items()}
    start = time.perf_counter()
    torch.manual_seed(int(seed))
    twin, prepare, precision = torch_twins.build(CASES[name], setup, threads=1)

    @torch.no_grad()
    def accuracy(part):
        twin.eval()
        with precision:
            logits = [twin(batch) for batch in prepare(arrays[f"{part}_windows"]).split(256)]
        twin.train()
        return (torch.cat(logits).argmax(1) == arrays[f"{part}_labels"]).float().mean().item()

    inputs, labels = prepare(arrays["train_windows"]), arrays["train_labels"].long()
    optimizer = torch.optim.Adam(twin.parameters(), fused=True)
    ends = set(arrays["ends"].tolist())
    steps = zip(arrays["batches"].long(), arrays["rates"].tolist(), strict=True)
    for step, (rows, rate) in enumerate(steps, start=1):
        optimizer.param_groups[0]["lr"] = rate
        optimizer.zero_grad()
        with precision:
            loss = twin.loss(inputs[rows], labels[rows])
        loss.backward()
        optimizer.step()
        if step in ends:
            accuracy("validation")
    tests = [key.removesuffix("_labels") for key in arrays if key.endswith("_labels")]
    accuracies = [accuracy(part) for part in tests if part.startswith("test")]
    return time.perf_counter() - start, accuracies


def fastest_setup(name):
    setups = [
        {"bfloat16": low, "channels_last": last, "compile": False}
        for low, last in itertools.product(peers.precisions(), (True, False))
    ]
    return min(setups, key=lambda setup: networks.together("step_seconds", CASES[name], setup))


def main():
    paths = sorted(Path(sys.argv[1]).glob("*.npz"))
    figures = {"seconds": 0.0, "version": torch.__version__, "setups": {}, "accuracy": {}}
    for name, of_method in itertools.groupby(paths, key=lambda path: path.stem.split("_")[0]):
        setup = figures["setups"][name] = fastest_setup(name)
        trained = peers.pool().map(train, of_method, itertools.repeat(setup))
        seconds, accuracies = zip(*trained, strict=True)
        figures["seconds"] += sum(seconds) / CORES  # as if no core ever fell idle
        figures["accuracy"][name] = float(np.mean(accuracies))
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
