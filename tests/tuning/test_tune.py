"""`bdx.tune`, on a user's own module."""

import csv
import json
from functools import partial

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import pytest

import bdx
from bdx.training.progress import Observer

SETTINGS = {
    "data.window": 128,
    "data.windows_per_class": 60,
    "space.learning_rate": (0.01, 0.03),
    "swarm.optimizer": "pso",
    "swarm.size": 3,
    "swarm.iterations": 2,
    "train.steps": 30,
    "train.checkpoints": 2,
    "train.final_steps": 100,
}


class Levels(nn.Module):
    classes: int
    width: int = 8
    rate: float = 0.0
    activation: object = nn.relu

    @nn.compact
    def __call__(self, windows, *, train):
        hidden = nn.Dense(self.width)(jnp.log(windows.std(axis=1)))
        hidden = nn.BatchNorm(use_running_average=not train, momentum=0.9)(hidden)
        hidden = nn.Dropout(self.rate, deterministic=not train)(self.activation(hidden))
        return nn.Dense(self.classes)(hidden)


class Scaled(nn.Module):
    classes: int
    scale: float = 1.0
    share: float = 1.0

    @nn.compact
    def __call__(self, windows, *, train):
        start = windows[:, : int(self.share * 10), 0]
        return nn.Dense(self.classes, kernel_init=nn.initializers.constant(self.scale))(start)


VARIABLES = {
    "width": (6, 6),
    "rate": (0.0, 0.3),
    "activation": bdx.Choice([nn.tanh]),
    "weight_decay": bdx.Log(1e-4, 0.1),
    "noise_copies": bdx.Real(0, 1),
}


@pytest.fixture(scope="module")
def data(by_level):
    return [run for run in by_level if run.label != "outer"]


@pytest.fixture(scope="module")
def tuned(data):
    return bdx.tune(Levels, VARIABLES, data, settings=SETTINGS)


def test_the_result_classifies_new_windows(tuned, run_of):
    assert tuned.test_accuracy == 1 and tuned.fitness == min(row.fitness for row in tuned.history)
    assert list(tuned.best) == [*VARIABLES, "learning_rate"]
    assert tuned.network == Levels(2, width=6, rate=tuned.best["rate"], activation=nn.tanh)
    assert tuned.model.diagnose(run_of("loud", 1800, seed=1)).verdict == "loud"
    assert set(tuned.variables) == {"params", "batch_stats"}
    for index, label in enumerate(("calm", "loud")):
        windows = run_of(label, 1700, seed=1).signal.reshape(-1, tuned.preprocessing.window, 1)
        windows = tuned.preprocessing.standardize(windows)
        logits = tuned.network.apply(tuned.variables, windows, train=False)
        assert (logits.argmax(1) == index).all()


def test_a_dropout_rate_acts_and_costs_no_compilation(tuned, data, compilations):
    def losses(rate):
        result = bdx.tune(Levels, VARIABLES | {"rate": (rate, rate)}, data, settings=SETTINGS)
        return [row.fitness for row in result.history]

    assert losses(0.05) != losses(0.9)
    assert "jit(initial_weights)" in compilations  # Each call checks that it can trace the rate.
    assert not {"jit(advance)", "jit(score)"} & set(compilations)


def test_a_workdir_resumes_and_refuses_another_job(tuned, data, tmp_path):
    def make(classes, **fields):
        return Levels(classes, **fields)

    def tune(network=Levels, variables=VARIABLES, **options):
        return bdx.tune(network, variables, data, settings=SETTINGS, workdir=tmp_path, **options)

    assert len(tune(observer=Observer(should_stop=lambda: True)).history) == 3
    assert tune().history == tuned.history
    assert json.loads((tmp_path / "result.json").read_text())["best"]["activation"] == "tanh"
    saved = bdx.load(tmp_path / "model", network=partial(Levels, activation=nn.tanh))
    assert saved.classifier.network == tuned.network
    assert saved.diagnose(data[0]).probabilities == tuned.model.diagnose(data[0]).probabilities
    rows = list(csv.DictReader((tmp_path / "history.csv").read_text().splitlines()))
    assert [row["activation"] for row in rows] == ["tanh"] * 6
    assert [float(row["rate"]) for row in rows] == [row["rate"] for row in tuned.history]
    with pytest.raises(bdx.BdxError, match="another job: module was"):
        tune(network=make)
    with pytest.raises(bdx.BdxError, match="another job: variables was"):
        tune(variables=VARIABLES | {"width": (6, 7)})


@pytest.mark.slow
def test_a_partial_function_resumes_in_another_run(data, tmp_path):
    def made_anew(width):
        def make(classes, width):
            return Levels(classes, width)

        return partial(make, width=width)

    first, again, other = made_anew(4), made_anew(4), made_anew(5)
    arguments = {"variables": {}, "data": data, "settings": SETTINGS, "workdir": tmp_path}
    assert bdx.tune(first, **arguments).history == bdx.tune(again, **arguments).history
    with pytest.raises(bdx.BdxError, match="another job: module was"):
        bdx.tune(other, **arguments)


def test_a_real_field_may_decide_a_shape_or_the_initial_weights(data, compilations):
    variables = {"scale": bdx.Log(5, 9), "share": bdx.Real(0.31, 0.39), "learning_rate": (0, 0.0)}
    one = SETTINGS | {"swarm.size": 1, "swarm.iterations": 1}
    tuned = bdx.tune(Scaled, variables, data, settings=one)
    kernel = tuned.variables["params"]["Dense_0"]["kernel"]
    np.testing.assert_allclose(kernel, np.full((3, 2), tuned.best["scale"]), rtol=1e-6)
    assert "jit(advance)" in compilations


@pytest.mark.slow
def test_the_window_and_a_width_may_vary(data):
    variables = {"window": bdx.Choice([8, 256]), "width": bdx.Whole(2, 3)}
    variables |= {"speed_copies": (0.0, 1.0), "gain_copies": bdx.Choice([0, 0.5])}
    tuned = bdx.tune(Levels, variables, data, settings=SETTINGS | {"swarm.size": 5})
    assert {row["window"] for row in tuned.history} == {8, 256}
    assert tuned.preprocessing.window == tuned.best["window"]
    assert {(row["width"], row.parameters) for row in tuned.history} == {(2, 18), (3, 26)}


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"width": (8, 4)}, "space.width"),
        ({"width": [4, 8, 16]}, "a pair LOW,HIGH"),
        ({"window": (64, 128)}, "a Choice of lengths"),
        ({"window": bdx.Choice([1, 64])}, "from 2 to"),
        ({"noise_copies": (-1.0, 1.0)}, "from 0 to 1"),
        ({"weight_decay": bdx.Choice(["much"])}, "0 or more"),
        ({"fitness": (1, 2)}, "no column of the history"),
    ],
)
def test_a_senseless_variable_is_refused(data, variables, message):
    with pytest.raises(bdx.BdxError, match=message):
        bdx.tune(Levels, variables, data, settings=SETTINGS)
