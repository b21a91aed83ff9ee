"""Zero-shot diagnosis: the classes' attributes, their codes, and the match with predicted ones."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

from bdx.core.errors import BdxError, nearest
from bdx.core.recording import Recording
from bdx.heads.calibration import softmax

# Each label's value in each group. The value is "" where a group does not apply.
Classes = Mapping[str, Mapping[str, str]]
Groups = Mapping[str, Sequence[str]]  # group -> its exclusive values

_SHARPNESS = 20  # turns cosines into probabilities; it never changes the order


class Matcher(Protocol):
    """A head that scores candidate classes by their attribute codes."""

    @property
    def groups(self) -> Groups:
        """The attributes that it has learnt."""

    def match(self, features: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Return `[row, candidate]` probabilities."""


def by_cosine(predicted: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Match `predicted [row, value]` with `codes [candidate, value]`, as `[row, candidate]`.

    Example:
        >>> by_cosine(np.array([[0.2, 0.8]]), codes=np.eye(2)).argmax(1).tolist()
        [1]
    """
    return softmax(_SHARPNESS * directions(predicted) @ directions(codes).T)


def directions(rows: np.ndarray) -> np.ndarray:
    """Return codes `[row, value]` as vectors of length 1.

    Example:
        >>> directions(np.array([[0, 0], [30, 40]])).round(2).tolist()
        [[0.0, 0.0, 1.0], [0.6, 0.8, 0.0]]
    """
    # A constant axis gives the all-zero code, of a class that no group applies to, a direction.
    rows = np.pad(rows.astype(np.float64), ((0, 0), (0, 1)), constant_values=0.1)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def describe(recordings: Sequence[Recording]) -> Classes:
    """Return each label's attributes, in the labels' order; nothing if no recording has any.

    Example:
        >>> worn = Recording(np.zeros((9, 1)), 1000, ("x",), "worn", attributes={"size": "7"})
        >>> describe([worn, worn])
        {'worn': {'size': '7'}}
    """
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
    """Return the values that these classes have in each group.

    >>> groups_of({"healthy": {"place": ""}, "a": {"place": "outer"}, "b": {"place": "inner"}})
    {'place': ['inner', 'outer']}
    """
    found: dict[str, set[str]] = {}
    for described in classes.values():
        for name, value in described.items():
            values = found.setdefault(name, set())
            if value:
                values.add(value)
    return {name: sorted(values) for name, values in found.items() if values}


def value_indices(groups: Groups, classes: Classes) -> np.ndarray:
    """Return `[class, group]`: each value's place in its group, or the group's size for none.

    Example:
        >>> classes = {"a": {"place": "Outer"}, "healthy": {"place": ""}}
        >>> value_indices({"place": ["inner", "outer"]}, classes).tolist()
        [[1], [2]]
    """
    indices = np.zeros((len(classes), len(groups)), np.int32)
    for row, (label, described) in enumerate(classes.items()):
        for column, (name, values) in enumerate(groups.items()):
            if name not in described:
                raise BdxError(f"--classes: {label!r} lacks the column attr_{name}. Add it.")
            given = described[name]
            known = [value.casefold() for value in (*values, "")]
            if given.casefold() not in known:
                raise BdxError(
                    f"--classes: {label!r} has attr_{name}={given}, which no training class "
                    f"had. Use one of {', '.join(values)}.{nearest(given, values)}"
                )
            indices[row, column] = known.index(given.casefold())
    return indices


def one_hot(groups: Groups, classes: Classes) -> np.ndarray:
    """Return `[class, value]`: one-hot within each group, and zeros where it does not apply.

    >>> one_hot({"place": ["inner", "outer"]}, {"a": {"place": "outer"}, "b": {"place": ""}})
    array([[0., 1.],
           [0., 0.]])
    """
    columns = []
    for values, indices in zip(groups.values(), value_indices(groups, classes).T, strict=True):
        columns.append(indices[:, None] == np.arange(len(values)))
    return np.hstack(columns).astype(float)


def codes(groups: Groups, classes: Classes) -> np.ndarray:
    """Return the `one_hot` codes of the candidates `classes`, which must all differ.

    Example:
        >>> codes({"size": ["7", "14"]}, {"a": {"size": "7"}, "b": {"size": "7"}})
        Traceback (most recent call last):
        bdx.core.errors.BdxError: --classes: 'a' and 'b' have the same attributes, so nothing ...
    """
    rows = one_hot(groups, classes)
    label_by_code: dict[bytes, str] = {}
    for label, row in zip(classes, rows, strict=True):
        first = label_by_code.setdefault(row.tobytes(), label)
        if first != label:
            raise BdxError(
                f"--classes: {first!r} and {label!r} have the same attributes, so "
                "nothing can tell them apart. Merge them, or train with a further attribute."
            )
    return rows
