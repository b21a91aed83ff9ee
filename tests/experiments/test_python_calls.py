"""What a calling program may rely on: its own settings, its own numbers and its own network."""

import json

import flax.linen as nn
import numpy as np
import pytest

import bdx
from bdx.experiments import config
from bdx.experiments.settings import flatten, override


def test_numpy_numbers_become_plain_settings():
    settings = {
        "data.window": np.int64(512),
        "target_fitness": np.float32(0.5),
        "time_limit_s": np.uint8(9),
        "swarm.prune": np.False_,
        "space.stem_channels": np.array([4, 8]),
        "space.block_channels": [np.int32(5), np.array(12)],
    }
    found = flatten(override(config.preset("own"), settings))
    assert (
        json.dumps([found[name] for name in settings]) == "[512, 0.5, 9.0, false, [4, 8], [5, 12]]"
    )


def test_a_fraction_is_no_window_and_no_seed(manifest):
    with pytest.raises(bdx.BdxError, match=r"data\.window is 512\.5"):
        bdx.search(manifest, settings={"data.window": np.float64(512.5)})
    with pytest.raises(bdx.BdxError, match=r"seed is 1\.5"):
        bdx.search(manifest, seed=np.float64(1.5))


class Flat(nn.Module):
    classes: int
    width: int

    @nn.compact
    def __call__(self, windows, *, train):
        hidden = nn.Dense(self.width)(windows.reshape(len(windows), -1))
        return nn.Dense(self.classes)(nn.relu(hidden))


def test_tune_holds_a_users_network_to_none_of_dscnns_rules(manifest, small):
    settings = small | {"data.window": 25, "swarm.size": 1, "swarm.iterations": 1}
    with pytest.raises(bdx.BdxError, match="window"):
        bdx.search(manifest, settings=settings)
    widths = {"width": np.array([600, 600])}
    tuned = bdx.tune(Flat, widths, manifest, settings=settings, seed=np.int32(1))
    assert tuned.variables["params"]["Dense_0"]["kernel"].shape == (25 * 2, 600)
    assert json.dumps(tuned.best["width"]) == "600"
