"""Zero-shot diagnosis: predict a fault's attributes, and match them with each candidate's code."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

import flax.linen as nn
import jax
import numpy as np

from bdx.core.errors import BdxError, nearest
from bdx.core.recording import Recording
from bdx.heads.calibration import softmax
from bdx.nets.layers import dense
from bdx.nets.noise import dropout
from bdx.training import inference
from bdx.training.padding import Tree

Classes = Mapping[
    str, Mapping[str, str]
]  # label -> group -> value; "" where a group does not apply
Groups = Mapping[str, Sequence[str]]  # group -> its exclusive values

_SHARPNESS = 20  # turns cosines into probabilities; it never changes the order


class Matcher(Protocol):
    """A head that scores candidate classes by their attribute codes."""

    @property
    def groups(self) -> Groups:
        """The attributes that it has learnt."""

    def match(self, features: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Return `[row, candidate]` probabilities."""


class AttributeLearner(nn.Module):
    """Three dense layers with ReLU and dropout, from pooled features to one group's values."""

    outputs: int

    @nn.compact
    def __call__(self, features: jax.Array, *, train: bool = False) -> jax.Array:
        """Map `[batch, feature]` to logits `[batch, outputs]`."""
        x = dropout(self, nn.relu(dense(128, "first")(features)), 0.5, train=train)
        x = dropout(self, nn.relu(dense(64, "second")(x)), 0.3, train=train)
        return dense(self.outputs, "third")(x)


class Attributes(NamedTuple):
    """One trained learner for each group.

    A learner has a further output for "does not apply", which is no part of a code.
    """

    groups: Groups
    learners: Sequence[Tree]

    def predict(self, features: np.ndarray) -> list[np.ndarray]:
        """Map `[row, feature]` to each group's probabilities `[row, value]`."""
        pairs = zip(self.groups.values(), self.learners, strict=True)
        return [
            inference.apply(AttributeLearner(len(values) + 1), learner, features).probabilities[
                :, :-1
            ]
            for values, learner in pairs
        ]

    def match(self, features: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Return `[row, candidate]` probabilities, from the cosine with each code."""
        return by_cosine(np.hstack(self.predict(features)), codes)


def by_cosine(predicted: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Map `[row, value]` to `[row, candidate]` probabilities."""
    return softmax(_SHARPNESS * directions(predicted) @ directions(codes).T)


def directions(rows: np.ndarray) -> np.ndarray:
    """Return codes `[row, value]` as directions."""
    # A constant axis gives the all-zero code, of a class that no group applies to, a direction.
    rows = np.pad(rows.astype(np.float64), ((0, 0), (0, 1)), constant_values=0.1)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def describe(recordings: Sequence[Recording]) -> Classes:
    """Return each label's attributes, in the labels' order; nothing if no recording has any."""
    found: dict[str, Recording] = {}
    for recording in recordings:
        first = found.setdefault(str(recording.label), recording)
        if first.attributes != recording.attributes:
            raise BdxError(
                f"{recording.source} and {first.source} share the label {first.label!r}, but their "
                "attributes differ. Give each combination of attributes its own label."
            )
    classes = {label: found[label].attributes for label in sorted(found)}
    return classes if groups_of(classes) else {}


def groups_of(classes: Classes) -> Groups:
    """Return the values that these classes have in each group."""
    names = dict.fromkeys(name for own in classes.values() for name in own)
    values = {name: {own.get(name, "") for own in classes.values()} - {""} for name in names}
    return {name: sorted(own) for name, own in values.items() if own}


def value_indices(groups: Groups, classes: Classes) -> np.ndarray:
    """Return `[class, group]`: each value's place in its group, or the group's size for none."""
    indices = np.zeros((len(classes), len(groups)), np.int32)
    for row, (label, own) in enumerate(classes.items()):
        for column, (name, values) in enumerate(groups.items()):
            if name not in own:
                raise BdxError(f"--classes: {label!r} lacks the column attr_{name}. Add it.")
            known = [value.casefold() for value in (*values, "")]
            if own[name].casefold() not in known:
                raise BdxError(
                    f"--classes: {label!r} has attr_{name}={own[name]}, which no training class "
                    f"had. Use one of {', '.join(values)}.{nearest(own[name], values)}"
                )
            indices[row, column] = known.index(own[name].casefold())
    return indices


def one_hot(groups: Groups, classes: Classes) -> np.ndarray:
    """Return `[class, value]`: one-hot within each group, and zeros where it does not apply."""
    pairs = zip(map(len, groups.values()), value_indices(groups, classes).T, strict=True)
    return np.hstack([np.eye(size + 1)[own, :size] for size, own in pairs])


def codes(groups: Groups, classes: Classes) -> np.ndarray:
    """Return the `one_hot` codes of candidates, which must all differ."""
    rows, first = one_hot(groups, classes), dict[bytes, str]()
    for label, row in zip(classes, rows, strict=True):
        if first.setdefault(row.tobytes(), label) != label:
            raise BdxError(
                f"--classes: {first[row.tobytes()]!r} and {label!r} have the same attributes, so "
                "nothing can tell them apart. Merge them, or train with a further attribute."
            )
    return rows
