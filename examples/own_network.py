"""Put your own Flax module into a paper's protocol, and under the swarm.

Usage: python examples/own_network.py DATA
"""

import sys

import flax.linen as nn
import jax.numpy as jnp

import bdx


class Spectral(nn.Module):
    """Maps windows `[batch, time, channel]` to logits `[batch, classes]`."""

    classes: int
    width: int = 32

    @nn.compact
    def __call__(self, windows, *, train=False):
        spectra = jnp.log1p(jnp.abs(jnp.fft.rfft(windows, axis=1)))
        hidden = nn.Dense(self.width)(spectra.reshape(len(windows), -1))
        hidden = nn.BatchNorm(use_running_average=not train, momentum=0.9)(hidden)
        hidden = nn.relu(hidden)
        hidden = nn.Dropout(rate=0.2, deterministic=not train)(hidden)
        return nn.Dense(self.classes)(hidden)


data = sys.argv[1]

# The module becomes one more row in the comparison of gcnn's paper.
short_protocol = {"runs": 2, "data.windows_per_class": 200, "method.boosting.trials": 2}
result = bdx.reproduce("gcnn", data, networks={"spectral": Spectral}, settings=short_protocol)
print("gcnn:", result["metrics"], "spectral:", result["baselines"]["spectral"])

# The swarm chooses its width and its learning rate.
short_search = {"swarm.size": 3, "swarm.iterations": 2, "train.final_steps": 300}
tuned = bdx.tune(Spectral, {"width": (8, 64)}, data, settings=short_search)
print("best:", tuned.best, "test accuracy:", tuned.test_accuracy)
