"""Every training loop of bdx at its usual size, for the benchmarks of accelerators."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import flax.linen as nn
import numpy as np

from bdx import methods
from bdx.heads.learners import AttributeLearner
from bdx.methods import auto
from bdx.nets import comparison, extractors
from bdx.nets.dbn import RBM
from bdx.nets.experts import Experts
from bdx.pipeline import views
from bdx.pipeline.front_ends import FrontEnd, Spectrogram, Unchanged, VisibleUnits
from bdx.swarm.variables import values_at
from bdx.training import boltzmann
from bdx.training.padding import Family, Member
from bdx.training.trainer import Examples
from bdx.tuning.fit import config as fit_config
from bdx.tuning.fit.space import FitSpace

CLASSES = 10
EXAMPLES = 320  # few, since a kernel that draws a batch counts as reading them all
HELD_OUT = 32
_ONE_CHANNEL = (1024, 1)
_THREE_CHANNELS = (1024, 3)
_AXIS = auto.front_end_for(sample_rate_hz=12_000, fastest=None)


def _noisy_examples(inputs, labels):
    return auto.NoisyExamples(inputs, labels, is_noisy=np.arange(len(labels)) % 2 == 0)


def _units(inputs, labels):
    return boltzmann.Units(inputs)


class Workload(NamedTuple):
    """A family of networks, and what they train on.

    Attributes:
        window: The shape of one window, `(time, channel)`.
        member: The pattern of its members.
        described_by: The front end that is applied once, before the training.
        batch: Makes the objective's batch of inputs and labels.
    """

    family: Family
    window: tuple[int, int]
    batch_size: int = 32
    member: Member = Member(learning_rate=1e-3)
    described_by: FrontEnd = Unchanged()
    batch: Callable = Examples
    classifies: bool = True


def of_methods():
    """Return each method's networks. Where it has a search space, that is the widest."""

    def widest(name):
        return methods.get(name).space.family(CLASSES)

    return {
        "auto": Workload(
            Family(Experts(CLASSES), objective=auto._OBJECTIVE),
            _ONE_CHANNEL,
            batch_size=auto._BATCH_SIZE,
            described_by=_AXIS,
            batch=_noisy_examples,
        ),
        "gcnn": Workload(widest("gcnn"), _ONE_CHANNEL, batch_size=64),
        "ckam": Workload(widest("ckam"), (2048, 1), batch_size=128),
        "dscnn": Workload(widest("dscnn"), _THREE_CHANNELS),
        "sadbn": Workload(widest("sadbn"), _ONE_CHANNEL, batch_size=50),
        "rbm": Workload(
            Family(RBM(512, 128), objective=boltzmann.CONTRASTIVE_DIVERGENCE),
            _ONE_CHANNEL,
            batch_size=50,
            described_by=VisibleUnits(),
            batch=_units,
            classifies=False,
        ),
        "mlzsl": Workload(widest("mlzsl"), _ONE_CHANNEL, batch_size=100),
        "attribute_learner": Workload(
            Family(AttributeLearner(CLASSES)), (256, 1), described_by=VisibleUnits()
        ),
    }


def of_default_search():
    """Return its stacks, in which each member has its own rows, scaling, dropout and decay."""
    return {
        "search_perceptron": _candidate(methods.DEFAULT, network="perceptron"),
        "search_linear": _candidate(methods.DEFAULT, network="linear"),
        "search_dscnn_views": _candidate("dscnn", front_end="views"),
        "search_dscnn_samples": _candidate("dscnn", front_end="samples"),
    }


def _candidate(method, **choices):
    window, channels = _THREE_CHANNELS
    config = fit_config.preset(method)
    space = FitSpace(
        config=config,
        classes=CLASSES,
        channels=channels,
        views=views.Views(_AXIS.nominal, _AXIS.top_order),
        view_counts={window: EXAMPLES // CLASSES},
        sample_counts={window: EXAMPLES // CLASSES},
        has_one_condition=False,
    )
    values = values_at(space.variables, [0.5] * len(space.variables))
    candidate = space.candidate(space.in_effect(values | choices))
    rows = np.arange(EXAMPLES, dtype=np.int32)
    member = replace(
        candidate.member, learning_rate=1e-3, rows=rows[::-1], scored_rows=rows[:HELD_OUT]
    )
    return Workload(
        candidate.family,
        _THREE_CHANNELS,
        batch_size=config.train.batch_size,
        member=member,
        described_by=candidate.source.front_end,
    )


def of_rivals():
    """Return the networks that the papers compare themselves with."""
    on_windows = {
        "mlp": partial(comparison.MultilayerPerceptron, widths=(256, 64), activation=nn.sigmoid),
        "lstm": partial(comparison.Recurrent, frame=32, widths=(64, 64, 64), dense_widths=(64,)),
        "wdcnn": comparison.WideKernelCNN,
        "cnn_lstm": partial(comparison.ShallowCNN, recurrent=True),
        "resnet_1d": partial(comparison.NarrowKernelCNN, shortcuts=True),
    }
    on_images = {
        "five_layers": extractors.FiveLayers,
        "vgg16": extractors.VGG16,
        "resnet50": extractors.ResNet50,
    }
    rivals = {}
    for name, network in on_windows.items():
        rivals[name] = Workload(Family(network(CLASSES)), _ONE_CHANNEL)
    for name, body in on_images.items():
        family = Family(extractors.Extractor(CLASSES, body), front_end=Spectrogram())
        rivals[name] = Workload(family, _ONE_CHANNEL)
    return rivals


def tones(window):
    """Return `Examples` of noise with a tone, whose pitch is the class."""
    time, channels = window
    rng = np.random.default_rng(0)
    labels = np.arange(EXAMPLES, dtype=np.int32) % CLASSES
    turns = (labels[:, None, None] + 1) / (3 * CLASSES) * np.arange(time)[:, None]
    phases = rng.random((EXAMPLES, 1, channels))
    windows = np.sin(2 * np.pi * (turns + phases)) + 0.7 * rng.normal(size=(EXAMPLES, *window))
    return Examples(windows.astype(np.float32), labels)
