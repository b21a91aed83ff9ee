"""Storing and restoring a model's classifier, whether it is one method's or an ensemble."""

from typing import Any

from bdx import methods
from bdx.heads.classifier import Classifier
from bdx.heads.ensemble import Ensemble
from bdx.kernels import backend
from bdx.methods import ensembles, own
from bdx.methods.storage import Stored
from bdx.training.padding import Shape


def store(method: str, classifier: Classifier | Ensemble, *, window: Shape) -> Stored:
    """Return what `method` trained, or what a search of it found, as JSON and arrays."""
    if isinstance(classifier, Ensemble):
        return ensembles.store(method, classifier)
    if method == methods.OWN:
        return own.store(classifier, window=window)
    return methods.get(method).store(classifier)


def restore(
    description: dict[str, Any],
    arrays: dict[str, Any],
    *,
    classes: int,
    window: Shape,
    network: own.Maker | None = None,
) -> Classifier | Ensemble:
    """Undo `store`, from a model's whole folder.

    `network` is the class of a user's module. `Method.restore` explains the other arguments.
    """
    backend.start_without_reserving()
    method = description["method"]
    stored = Stored(description, arrays)
    if method == methods.OWN:
        return own.restore(stored, network, window=window)
    if ensembles.KEY in description:
        return ensembles.restore(method, stored, classes=classes, window=window)
    return methods.get(method).restore(stored, classes=classes, window=window)
