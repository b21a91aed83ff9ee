"""The default search on many channels, of which its candidates see a few mixtures."""

from dataclasses import replace

import numpy as np
import pytest

import bdx
from bdx.core.settings import override
from bdx.heads import calibration
from bdx.pipeline.views import Views
from bdx.swarm.variables import values_at
from bdx.training.placement import PlacementConfig
from bdx.tuning.fit import mixing, windowing
from bdx.tuning.fit.candidates import FoldTrainer
from bdx.tuning.fit.config import preset

CHANNELS = 7


@pytest.fixture(scope="module")
def wide(run_of):
    """Only the third sensor tells the labels apart."""
    recordings = []
    for seed, label in enumerate(["calm", "loud", "outer"] * 3):
        run = run_of("calm", 1500, seed=seed, samples=2560, channels=CHANNELS)
        run.signal[:, 2] = run_of(label, 1500, seed=seed, samples=2560).signal[:, 0]
        recordings.append(replace(run, label=label, attributes={}))
    return recordings


def test_a_kernel_for_the_channels_gives_what_one_for_the_mixtures_gives():
    views = Views(nominal=0.01, top_order=20, names=("unbalance", "shaft_orders", "level"))
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(30, len(views.columns(CHANNELS))))
    learnt = mixing.fit(inputs, views, channels=CHANNELS)
    used = ["unbalance", "level"]
    mixed = learnt.mixed(inputs)[:, np.isin(views.columns(mixing.MIXTURES), used)]
    kernel = rng.normal(size=(mixed.shape[1], 5))
    found = inputs[:, np.isin(views.columns(CHANNELS), used)] @ learnt.for_channels(kernel, used)
    np.testing.assert_allclose(found, mixed @ kernel, atol=1e-6)


@pytest.mark.parametrize("network", ["discriminant", "perceptron"])
def test_a_candidate_finds_the_one_telling_sensor_and_is_stored_for_all(wide, tiny, network):
    settings = tiny | {"choices.networks": (network,), "data.scaling": "centred"}
    plan = windowing.plan(override(preset(), settings), wide, seed=0)
    trainer = FoldTrainer(plan.nested, batch_size=16, placement=PlacementConfig(), seed=0)
    variables = plan.space.variables
    values = plan.space.in_effect(values_at(variables, [0.6] * len(variables)))
    candidate = plan.space.candidate(values)
    [by_fold] = trainer.train([candidate], trainer.validation_folds, steps=60)

    assert trainer.table(candidate.source).examples.inputs.shape[1] == (32 + 2) * mixing.MIXTURES
    assert trainer.validation_of(by_fold).accuracy > 0.8
    classifier = trainer.on_channels(candidate, by_fold[0].classifier)
    rows = trainer.held_out_rows(0)
    found = classifier.probabilities(trainer.scored.windows[rows], trainer.scored.speeds[rows])
    np.testing.assert_allclose(found, calibration.softmax(by_fold[0].logits[rows]), atol=2e-3)
    assert classifier.size == plan.space.parameters(values)


@pytest.mark.slow
def test_an_ensemble_of_spectra_opens_on_all_channels_and_needs_no_speed(wide, tiny, tmp_path):
    settings = tiny | {"choices.views": ("coarse_spectrum",), "max_parameters": 5000}
    bdx.search(wide, settings=settings, workdir=tmp_path)
    model = bdx.load(tmp_path / "model")
    assert not model.uses_rpm
    assert model.diagnose(replace(wide[2], rpm=None)).label == "outer"
