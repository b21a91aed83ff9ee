"""What a method's `store` and `restore` are made of. No stored name ever chooses code to run."""

from collections.abc import Iterable
from dataclasses import fields
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import numpy as np

from bdx.heads.trees import Trees
from bdx.pipeline.front_ends import FrontEnd, Unchanged
from bdx.training import padding
from bdx.training.padding import Shape, Tree

MISFIT = "the weights do not fit the network"
# The labels give the classes, and the other two are Flax's own.
_NOT_STORED = ("classes", "parent", "name")


class Stored(NamedTuple):
    """A classifier as a model's folder holds it."""

    description: dict[str, Any]  # its entries of model.json
    arrays: dict[str, Any]  # nested


def options_of(part: Any) -> dict[str, Any]:
    """Return the fields from which a network or a front end can be built again.

    >>> from bdx.pipeline.front_ends import Spectrogram
    >>> options_of(Spectrogram(stft_window=64))
    {'stft_window': 64}
    """
    names = [field.name for field in fields(part) if field.name not in _NOT_STORED]
    return {name: vars(part)[name] for name in names}


def built_from(kind: Any, options: dict[str, Any], **given: Any) -> Any:
    """Build the dataclass `kind` from the `given` fields, and those of `options` that it has."""
    names = [field.name for field in fields(kind) if field.name not in _NOT_STORED]
    stored = {name: hashable(options[name]) for name in names if name in options}
    return kind(**given, **stored)


def require_fitting(
    variables: Tree, network: nn.Module, window: Shape, front_end: FrontEnd = Unchanged()
) -> None:
    """Raise ValueError unless `variables` have the network's shapes, for inputs of `window`."""
    expected = padding.traced_shapes(network, window, front_end)
    if jax.tree.map(np.shape, variables) != jax.tree.map(np.shape, expected):
        raise ValueError(MISFIT)


def stored_trees(arrays: dict[str, Any], *, classes: int) -> Trees | None:
    """Return the trees among a classifier's arrays, if any. Raise ValueError unless they fit."""
    if "trees" not in arrays:
        return None
    trees = Trees(**arrays["trees"])
    features = len(arrays["network"]["params"]["head"]["kernel"])
    if not trees.fits(features, classes):
        raise ValueError("the trees do not fit the network")
    return trees


def require_order_axis(values: Iterable[float]) -> None:
    """Raise ValueError unless a stored front end's nominal speed and top order are usable."""
    if not all(0 < value < np.inf for value in values):
        raise ValueError("the order axis makes no sense")


def hashable(value: Any) -> Any:
    """Turn JSON's lists back into tuples, since a compiled network can have no list as a field."""
    return tuple(map(hashable, value)) if isinstance(value, list) else value
