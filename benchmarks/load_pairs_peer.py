"""PyTorch's side of `load_pairs`, which needs only NumPy, pandas and PyTorch.

    python -m benchmarks.load_pairs_peer FOLDER

It prints JSON, and leaves the features of each gcnn in FOLDER/features, for the trees.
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
SCORING_BATCH = 256


def train(path, setup):
    """Train one exported model, and return its seconds and its mean accuracy on the tests."""
    name, seed, _ = path.stem.split("_")
    arrays = {key: torch.from_numpy(array) for key, array in np.load(path).items()}
    parts = [key.removesuffix("_labels") for key in arrays if key.endswith("_labels")]
    start = time.process_time()
    torch.manual_seed(int(seed))
    twin, prepare, precision = torch_twins.build(CASES[name], setup, threads=1)

    @torch.no_grad()
    def apply(function, part):
        twin.eval()
        with precision:
            batches = prepare(arrays[f"{part}_inputs"]).split(SCORING_BATCH)
            outputs = torch.cat([function(batch) for batch in batches]).float()
        twin.train()
        return outputs

    def accuracy(part):
        return (apply(twin, part).argmax(1) == arrays[f"{part}_labels"]).float().mean().item()

    inputs, labels = prepare(arrays["train_inputs"]), arrays["train_labels"].long()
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

    if name != "gcnn":
        mean = np.mean([accuracy(part) for part in parts if part.startswith("test")])
        return time.process_time() - start, mean
    described = {f"{part}_inputs": apply(twin.features, part).numpy() for part in parts}
    seconds = time.process_time() - start
    described |= {f"{part}_labels": arrays[f"{part}_labels"].numpy() for part in parts}
    np.savez(path.parent / "features" / path.name, **described)
    return seconds, None  # Its trees answer.


def fastest_setup(name):
    setups = [
        {"bfloat16": low, "channels_last": last, "compile": False}
        for low, last in itertools.product(peers.precisions(), (True, False))
    ]
    return min(setups, key=lambda setup: networks.together("step_seconds", CASES[name], setup))


def main():
    folder = Path(sys.argv[1])
    (folder / "features").mkdir()
    figures = {"version": torch.__version__, "setups": {}, "seconds": {}, "accuracy": {}}
    for name in ("gcnn", "ckam"):
        setup = fastest_setup(name)
        trained = peers.pool().map(train, folder.glob(f"{name}_*.npz"), itertools.repeat(setup))
        seconds, accuracies = zip(*trained, strict=True)
        figures["setups"][name] = setup
        figures["seconds"][name] = sum(seconds) / CORES  # CPU time, as if no core ever fell idle
        if None not in accuracies:
            figures["accuracy"][name] = float(np.mean(accuracies))
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
