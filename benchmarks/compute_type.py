"""Does bfloat16 cost accuracy? Ten seeds of each network that rounds products, in both types.

    python -m benchmarks.compute_type DATA

The rigs are hard enough for a loss to show. Both types get the same seeds, and the test windows
are later blocks of the recordings that are trained on.
"""

import argparse
from pathlib import Path

import numpy as np

from bdx import methods
from bdx.kernels.precision import BFLOAT16, FLOAT32
from bdx.methods.recipe import Job, TrainingConfig, tasks_of, train_networks
from bdx.pipeline import sources
from bdx.readers.manifest import Inputs
from bdx.training import runtime
from bdx.training.placement import PlacementConfig
from benchmarks import common

SEEDS = 10
# The method, the rig, and a short training.
CASES = [
    ("dscnn", "adi", TrainingConfig(epochs=8, batch_size=32, learning_rate=4e-3)),
    ("mlzsl", "hit", TrainingConfig(epochs=4, batch_size=32, learning_rate=5e-3)),
]


def accuracies(name, dataset, training, compute_type):
    method = methods.get(name)
    classes = len(dataset.classes)
    placement = PlacementConfig(compute_type=compute_type)
    job = Job(tasks_of(dataset)[:1], classes, runs=SEEDS, placement=placement)
    fits = train_networks(method.network(classes), training, job, front_end=method.front_end())
    answers = [fit.classifier.probabilities(dataset.test.windows).argmax(1) for fit in fits]
    return 100 * np.mean(np.equal(answers, dataset.test.labels), axis=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    runtime.cache_compilations()
    rows = []
    for name, rig, training in CASES:
        inputs = Inputs(data / rig / "manifest.csv")
        config = sources.DataConfig(window=methods.get(name).window, windows_per_class=400)
        dataset = sources.load(sources.resolved(config, inputs), inputs, 0)
        full, low = (accuracies(name, dataset, training, kind) for kind in (FLOAT32, BFLOAT16))
        error = np.std(low - full, ddof=1) / np.sqrt(SEEDS)
        row = {FLOAT32: full.mean(), BFLOAT16: low.mean(), "standard_error_of_difference": error}
        rows.append(common.say(method=name, rig=rig, **row))
    common.save("compute_type", {"rows": rows})


if __name__ == "__main__":
    main()
