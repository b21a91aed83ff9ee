"""A user's own Flax module as a method.

A model's folder holds the module's name, fields and weights, but none of its code. Whoever opens
the folder passes the class.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import partial
from typing import Any

import flax.linen as nn
import numpy as np

from bdx.core.errors import BdxError, plain
from bdx.heads.classifier import Classifier
from bdx.methods import ModuleError, storage
from bdx.methods.recipe import Fit, Job, Method, TrainingConfig, augmented, train_networks
from bdx.methods.storage import Stored
from bdx.pipeline.augment import AugmentConfig
from bdx.training import padding
from bdx.training.padding import Shape

# A module's class, or any function from the number of classes to a module.
Maker = Callable[..., nn.Module]

_PROBE_WINDOWS = 4
_PROBE_TOLERANCE = 0.01  # of the logits' size; processors differ far less
_CONTRACT = (
    "It must be built as Module(classes), be called as module(windows, train=bool) on "
    "[batch, time, channel], and return logits [batch, classes]."
)


@dataclass(frozen=True)
class Config:
    """The training of a user's module. The module's own fields come with the module."""

    training: TrainingConfig = TrainingConfig(epochs=20, batch_size=64, learning_rate=3e-3)
    augment: AugmentConfig = AugmentConfig()


def method_for(make: Maker) -> Method:
    """Return the method that trains `make(classes)` on standardised windows.

    >>> from bdx.nets.gcnn import GlobalPoolCNN
    >>> method_for(partial(GlobalPoolCNN, first_channels=8)).window
    1024
    """
    if isinstance(make, nn.Module):
        name = type(make).__name__
        raise BdxError(
            f"Give the class {name}, and not one of its modules. To set its fields, give "
            f"functools.partial({name}, field=value)."
        )

    def fit(config: Config, job: Job) -> list[Fit]:
        window = job.tasks[0].train.inputs.shape[1:]
        return train_networks(built(make, job.classes, window), config.training, job)

    return Method(
        Config(), fit, space=None, window=1024, min_window=2, network=make, prepare=augmented
    )


def name_of(make: Maker) -> str:
    """Return the name of a module's class, or of the function that makes it.

    >>> name_of(partial(nn.Dense, use_bias=False))
    'Dense'
    """
    if isinstance(make, partial):
        return name_of(make.func)
    return getattr(make, "__name__", type(make).__name__)


def built(make: Maker, classes: int, window: Shape) -> nn.Module:
    """Return `make(classes)`, or refuse it unless it maps windows `(time, channel)` to logits."""
    try:
        network = make(classes)
        shapes = padding.traced_shapes(network, window)
        logits = padding.logits_shape(network, shapes, window)
    except (TypeError, AttributeError) as error:
        raise BdxError(f"{name_of(make)} cannot be trained: {error}. {_CONTRACT}") from error
    if logits != (1, classes):
        raise BdxError(
            f"{name_of(make)} returns the shape {logits} for one window of {classes} classes. "
            f"{_CONTRACT}"
        )
    return network


def store(classifier: Classifier, *, window: Shape) -> Stored:
    """Return a trained module as JSON and arrays, with its answers to a few fixed windows."""
    network = classifier.network
    stored_fields = {}
    for field in fields(network):
        value = plain(getattr(network, field.name))
        if field.init and field.name not in ("parent", "name") and _is_json(value):
            stored_fields[field.name] = value
    description = {"module": type(network).__name__, "network": stored_fields}
    arrays = {"network": classifier.variables, "probe": _probe(classifier, window)}
    return Stored(description, arrays)


def restore(stored: Stored, make: Maker | None, *, window: Shape) -> Classifier:
    """Undo `store`. `make` is the class, or a `partial` with the fields that JSON cannot hold."""
    description, arrays = stored
    name = str(description["module"])
    if make is None:
        raise ModuleError(
            f"its network is the Flax module {name}, and a model's folder holds no code. Open it "
            f"in Python with bdx.load(folder, network={name}). From there, bdx.export writes an "
            "ONNX file that needs no class."
        )
    stored_fields = {key: storage.hashable(value) for key, value in description["network"].items()}
    variables, expected = arrays["network"], arrays["probe"]
    cure = (
        f"Give the class {name} as it was in training. If a field of it held a function or a "
        f"module, give functools.partial({name}, field=value)."
    )
    try:
        classifier = Classifier(make(**stored_fields), variables)
        storage.require_fitting(variables, classifier.network, window)
        found = _probe(classifier, window)
    except Exception as error:  # The caller's code may raise anything.
        raise ModuleError(f"{name_of(make)} does not fit it ({error}). {cure}") from error
    # The weights would also fit a class that has, say, another activation.
    if not np.abs(found - expected).max() <= _PROBE_TOLERANCE * np.abs(expected).max():
        raise ModuleError(f"{name_of(make)} answers otherwise than the trained module. {cure}")
    return classifier


def _probe(classifier: Classifier, window: Shape) -> np.ndarray:
    """Return the logits for a few windows of noise."""
    # Unlike a Generator, this stream is the same in every release of NumPy.
    noise = np.random.RandomState(0).standard_normal((_PROBE_WINDOWS, *window))
    return classifier.logits(noise.astype(np.float32))


def _is_json(value: Any) -> bool:
    """Tell whether a field comes back from JSON as it was."""
    try:
        return bool(storage.hashable(json.loads(json.dumps(value, allow_nan=False))) == value)
    except (TypeError, ValueError):
        return False
