"""Boosted trees as plain arrays, so that a saved model needs no LightGBM to open or to run."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bdx.heads.calibration import softmax

_ROWS = 64  # at a time, so that the `[row, tree]` arrays stay in the cache


class Trees(NamedTuple):
    """Complete binary trees of one depth. Node n has the children 2n + 1 and 2n + 2."""

    feature: np.ndarray  # [round, class, inner node]
    threshold: np.ndarray  # [round, class, inner node]; a larger value goes right
    leaf: np.ndarray  # [round, class, leaf], added to the class's logit

    def probabilities(self, features: Any) -> Any:
        """Map `[row, feature]` to `[row, class]`."""
        starts = range(0, len(features), _ROWS)
        logits = features.__array_namespace__().concatenate(
            [self.logits(features[i : i + _ROWS]) for i in starts]
        )
        return softmax(logits)

    @property
    def size(self) -> int:
        """How many thresholds and leaves there are."""
        return 2 * int(np.isfinite(self.threshold).sum()) + self.leaf[..., 0].size

    def fits(self, features: int, classes: int) -> bool:
        """Return whether the arrays are trees for so many features and classes."""
        rounds, own_classes, leaves = self.leaf.shape
        shapes = self.feature.shape == self.threshold.shape == (rounds, classes, leaves - 1)
        known = np.isin(self.feature, range(features)).all()
        return bool(shapes and known and own_classes == classes and leaves.bit_count() == 1)

    def logits(self, features: Any) -> Any:
        """Map `[row, feature]` to `[row, class]`, in NumPy or in JAX."""
        (rounds, classes, leaves), xp = self.leaf.shape, features.__array_namespace__()
        trees, rows = np.arange(rounds * classes), np.arange(len(features))[:, None]
        node = np.zeros((len(features), len(trees)), np.intp)
        take = partial(xp.take, mode="clip")
        for _ in range(leaves.bit_length() - 1):
            place = node + trees * (leaves - 1)
            values = take(features, rows * features.shape[1] + take(self.feature, place))
            node = 2 * node + 1 + (values > take(self.threshold, place))
        chosen = take(self.leaf, node - (leaves - 1) + trees * leaves)
        return chosen.reshape(-1, rounds, classes).sum(1)


def from_lightgbm(dump: dict[str, Any]) -> Trees:
    """Convert what `Booster.dump_model` returns for a multiclass model without missing values."""
    roots = [tree["tree_structure"] for tree in dump["tree_info"]]
    leaves = 2 ** max(map(_depth, roots))
    feature = np.zeros((len(roots), leaves - 1), np.int32)
    threshold, leaf = np.full(feature.shape, np.inf), np.zeros((len(roots), leaves))

    def fill(tree: int, node: int, found: dict[str, Any]) -> None:
        if "split_feature" in found:
            feature[tree, node], threshold[tree, node] = found["split_feature"], found["threshold"]
            fill(tree, 2 * node + 1, found["left_child"])
            fill(tree, 2 * node + 2, found["right_child"])
        elif node < leaves - 1:  # An early leaf: the infinite threshold sends every row left.
            fill(tree, 2 * node + 1, found)
        else:
            leaf[tree, node - (leaves - 1)] = found["leaf_value"]

    for tree, root in enumerate(roots):
        fill(tree, 0, root)
    # The next float32 below parts float32 features exactly as the threshold itself does.
    short = threshold.astype(np.float32)
    threshold = np.where(short > threshold, np.nextafter(short, -np.inf), short)
    shape = len(roots) // dump["num_class"], dump["num_class"]
    return Trees(*(array.reshape(*shape, len(array[0])) for array in (feature, threshold, leaf)))


def _depth(node: dict[str, Any]) -> int:
    children = [node[side] for side in ("left_child", "right_child") if side in node]
    return 1 + max(map(_depth, children), default=-1)
