"""Boosted trees as plain arrays, so that a saved model needs no LightGBM to open or to run."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bdx.heads.calibration import softmax

_ROWS = 64  # at a time, so that the `[row, tree]` arrays stay in the cache


class Trees(NamedTuple):
    """Complete binary trees of one depth. Node n has the children 2n + 1 and 2n + 2.

    >>> stumps = Trees(
    ...     feature=np.zeros((1, 2, 1), int),
    ...     threshold=np.full((1, 2, 1), 0.5),
    ...     leaf=np.array([[[3.0, 0.0], [0.0, 3.0]]]),
    ... )
    >>> stumps.logits(np.array([[0.2], [0.9]])).tolist()
    [[3.0, 0.0], [0.0, 3.0]]
    """

    feature: np.ndarray  # [round, class, inner node]
    threshold: np.ndarray  # [round, class, inner node]; a larger value goes right
    leaf: np.ndarray  # [round, class, leaf], added to the class's logit

    def probabilities(self, features: Any) -> Any:
        """Map `[row, feature]` to `[row, class]`, in NumPy or in JAX."""
        starts = range(0, len(features), _ROWS)
        logits = [self.logits(features[start : start + _ROWS]) for start in starts]
        return softmax(features.__array_namespace__().concatenate(logits))

    @property
    def size(self) -> int:
        """How many thresholds and leaves there are."""
        splits = int(np.isfinite(self.threshold).sum())
        trees = self.leaf[..., 0].size
        return 2 * splits + trees  # A tree has one more leaf than it has splits.

    def fits(self, features: int, classes: int) -> bool:
        """Return whether the arrays are trees for so many features and classes."""
        rounds, leaf_classes, leaves = self.leaf.shape
        is_complete = leaves.bit_count() == 1 and leaf_classes == classes
        nodes_fit = self.feature.shape == self.threshold.shape == (rounds, classes, leaves - 1)
        return bool(is_complete and nodes_fit and np.isin(self.feature, range(features)).all())

    def logits(self, features: Any) -> Any:
        """Map `[row, feature]` to the sums of the leaves that each row reaches, `[row, class]`."""
        rounds, classes, leaves = self.leaf.shape
        inner_nodes = leaves - 1
        depth = leaves.bit_length() - 1
        # All rows descend all trees at once. `take` reads an array as if it were flat.
        take = partial(features.__array_namespace__().take, mode="clip")
        trees = np.arange(rounds * classes)
        row_starts = np.arange(len(features))[:, None] * features.shape[1]
        node = np.zeros((len(features), len(trees)), np.intp)
        for _ in range(depth):
            place = node + trees * inner_nodes
            values = take(features, row_starts + take(self.feature, place))
            goes_right = values > take(self.threshold, place)
            node = 2 * node + 1 + goes_right
        reached = take(self.leaf, node - inner_nodes + trees * leaves)
        return reached.reshape(-1, rounds, classes).sum(1)


def from_lightgbm(dump: dict[str, Any]) -> Trees:
    """Convert what `Booster.dump_model` returns for a multiclass model without missing values."""
    roots = [tree["tree_structure"] for tree in dump["tree_info"]]
    leaves = 2 ** max(map(_depth, roots))
    inner_nodes = leaves - 1
    feature = np.zeros((len(roots), inner_nodes), np.int32)
    threshold = np.full(feature.shape, np.inf)
    leaf = np.zeros((len(roots), leaves))

    def fill(tree: int, node: int, branch: dict[str, Any]) -> None:
        if "split_feature" in branch:
            feature[tree, node] = branch["split_feature"]
            threshold[tree, node] = branch["threshold"]
            fill(tree, 2 * node + 1, branch["left_child"])
            fill(tree, 2 * node + 2, branch["right_child"])
        elif node < inner_nodes:  # An early leaf: the infinite threshold sends every row left.
            fill(tree, 2 * node + 1, branch)
        else:
            leaf[tree, node - inner_nodes] = branch["leaf_value"]

    for tree, root in enumerate(roots):
        fill(tree, 0, root)
    # The next float32 below parts float32 features exactly as the threshold itself does.
    rounded = threshold.astype(np.float32)
    rounded_down = np.where(rounded > threshold, np.nextafter(rounded, -np.inf), rounded)
    classes = dump["num_class"]
    rounds = len(roots) // classes
    return Trees(
        feature=feature.reshape(rounds, classes, inner_nodes),
        threshold=rounded_down.reshape(rounds, classes, inner_nodes),
        leaf=leaf.reshape(rounds, classes, leaves),
    )


def _depth(node: dict[str, Any]) -> int:
    children = [node[side] for side in ("left_child", "right_child") if side in node]
    return 1 + max(map(_depth, children), default=-1)
