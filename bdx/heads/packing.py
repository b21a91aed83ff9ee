"""A classifier as JSON and arrays, and back. Only the networks listed here can be opened."""

from dataclasses import fields
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from bdx.heads.attributes import AttributeLearner, Attributes
from bdx.heads.classifier import Classifier, OrderAxis, SpectralClassifier
from bdx.heads.prototypes import Prototypes
from bdx.heads.trees import Trees
from bdx.nets.ckam import SelectiveKernelResNet
from bdx.nets.dbn import DeepBeliefNetwork
from bdx.nets.dscnn import DualScaleCNN
from bdx.nets.experts import Experts
from bdx.nets.gcnn import GlobalPoolCNN
from bdx.nets.rdscnn import FEATURES, SeparableResNet
from bdx.signal import features
from bdx.training import padding
from bdx.training.padding import Tree

Facts = dict[str, Any]
_NETWORKS: dict[str, Any] = {
    "auto": Experts,
    "gcnn": GlobalPoolCNN,
    "ckam": SelectiveKernelResNet,
    "dscnn": DualScaleCNN,
    "sadbn": DeepBeliefNetwork,
    "mlzsl": SeparableResNet,
}


def pack(classifier: Classifier | None) -> tuple[Facts, Tree]:
    """Return what is JSON, and the nested arrays."""
    if classifier is None:
        return {"network": None}, {}
    network, head = classifier.network, classifier.attributes
    options = [f.name for f in fields(network) if f.name not in ("classes", "parent", "name")]
    facts: Facts = {"network": {name: getattr(network, name) for name in options}}
    facts["attributes"] = head and head.groups
    arrays = {"network": classifier.variables}
    if classifier.trees:
        arrays["trees"] = classifier.trees._asdict()
    if isinstance(head, Attributes):
        arrays["learners"] = {str(i): learner for i, learner in enumerate(head.learners)}
    if isinstance(head, Prototypes):
        arrays["prototypes"] = {k: v for k, v in head._asdict().items() if k != "groups"}
    if isinstance(classifier, SpectralClassifier):
        facts["axis"], arrays["by_order"] = vars(classifier.axis), classifier.by_order or {}
    return facts, arrays


def unpack(
    method: str, facts: Facts, arrays: Tree, classes: int, window: tuple[int, int]
) -> Classifier | None:
    """Undo `pack`. Parts that do not fit each other raise ValueError."""
    if facts["network"] is None:
        return None
    # A layer is traced for each unit of depth, so the weights must vouch for it first.
    if facts["network"].get("depth", 0) > len(arrays["network"]["params"]):
        raise ValueError("the weights do not fit the network")
    network, groups = _NETWORKS[method](classes, **facts["network"]), facts["attributes"]
    if "axis" in facts:
        variables = _fitting(arrays["network"], network, len(features.KINDS) * window[1])
        prototypes = Prototypes(groups, **arrays["prototypes"]) if groups else None
        if not all(0 < value < np.inf for value in facts["axis"].values()):
            raise ValueError("the order axis makes no sense")
        more = {"axis": OrderAxis(**facts["axis"]), "by_order": arrays.get("by_order")}
        return SpectralClassifier(network, variables, None, prototypes, **more)
    variables = _fitting(arrays["network"], network, *window)
    trees = Trees(**arrays["trees"]) if "trees" in arrays else None
    if trees and not trees.fits(len(variables["params"]["head"]["kernel"]), classes):
        raise ValueError("the trees do not fit the network")
    learners = [
        _fitting(arrays["learners"][str(i)], AttributeLearner(len(values) + 1), FEATURES)
        for i, values in enumerate((groups or {}).values())
    ]
    return Classifier(network, variables, trees, Attributes(groups, learners) if groups else None)


def _fitting(variables: Tree, network: nn.Module, *shape: int) -> Tree:
    expected = padding.traced_shapes(network, shape)
    if jax.tree.map(np.shape, variables) != jax.tree.map(np.shape, expected):
        raise ValueError("the weights do not fit the network")
    return variables
