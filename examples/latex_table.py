"""From a new Flax module to a LaTeX table, beside a published network and a classic model.

Usage: python examples/latex_table.py DATA [WORKDIR]
"""

import sys

import flax.linen as nn
from sklearn.ensemble import ExtraTreesClassifier

import bdx


class Strided(nn.Module):
    """Maps windows `[batch, time, channel]` to logits `[batch, classes]`."""

    classes: int
    width: int = 16

    @nn.compact
    def __call__(self, windows, *, train=False):
        hidden = nn.Conv(self.width, kernel_size=(32,), strides=16)(windows)
        hidden = nn.BatchNorm(use_running_average=not train, momentum=0.9)(hidden)
        hidden = nn.relu(hidden).mean(axis=1)
        return nn.Dense(self.classes)(hidden)


result = bdx.benchmark(
    sys.argv[1],  # a manifest with a condition column; or dataset="cwru"
    methods={"mine": Strided, "gcnn": "gcnn", "trees": ExtraTreesClassifier(n_estimators=20)},
    tasks=["condition"],
    seeds=3,
    settings={"windows_per_class": 100, "mine.training.learning_rate": 0.02},
    workdir=sys.argv[2] if len(sys.argv) > 2 else None,
)

mine = result.standing("mine", "condition")
print(f"% mine: {mine.accuracy:.1%}, and the best row is {mine.best}")
print((result.workdir / "tables" / "unseen_condition.tex").read_text())
