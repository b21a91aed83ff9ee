"""Zero-shot diagnosis by predicting what a class would look like from its attributes.

Kernel ridge regression maps attributes, and pairs of them, to a class's mean features. A window
goes to the candidate whose predicted mean is nearest. Directions in which that prediction fails,
when a seen class is left out, count as noise.
"""

from typing import NamedTuple

import numpy as np

from bdx.heads import attributes, calibration
from bdx.heads.attributes import Classes, Groups

_RIDGE = 2.0  # Much less lets a seen class explain itself, at the cost of the unseen.
_FLOOR = 0.02  # of each feature's variance


class Prototypes(NamedTuple):
    """A candidate's mean is a mix of one pattern per seen class, weighted by their likeness."""

    groups: Groups
    seen: np.ndarray  # [seen, value], their codes
    centre: np.ndarray  # [feature]
    patterns: np.ndarray  # [feature, seen], over the noise's covariance
    overlaps: np.ndarray  # [seen, seen], of the patterns

    def match(self, features: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Map `[row, channel, feature]` to `[row, candidate]` probabilities."""
        return calibration.softmax(self.logits(features, _likeness(self.groups, codes, self.seen)))

    def logits(self, features: np.ndarray, mixes: np.ndarray) -> np.ndarray:
        """Return relative log likelihoods of the means `mixes [candidate, seen]`."""
        linear = (features.reshape(len(features), -1) - self.centre) @ self.patterns @ mixes.T
        return linear - ((mixes @ self.overlaps) * mixes).sum(1) / 2


def _likeness(groups: Groups, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return `[a, b]`: one, plus the attributes and pairs of attributes that two codes share."""
    ends = np.cumsum(list(map(len, groups.values())))[:-1]
    shared = sum(same.all(2) for same in np.split(a[:, None] == b, ends, axis=2))
    return np.asarray(1 + shared * (shared + 1) / 2)


def fit(features: np.ndarray, labels: np.ndarray, classes: Classes) -> Prototypes:
    """Learn `features [row, channel, feature]`, whose `labels` index `classes`."""
    groups = attributes.groups_of(classes)
    seen = attributes.one_hot(groups, classes)
    means = np.array([features[labels == i].mean(0, np.float64) for i in range(len(seen))])
    likeness = _likeness(groups, seen, seen)
    inverse = np.linalg.inv(likeness + _RIDGE * np.eye(len(seen)))
    weights = np.tensordot(inverse, means - means.mean(0), 1)
    misses = weights / inverse.diagonal()[:, None, None]  # of each mean, when it is left out
    patterns = []
    for channel in range(features.shape[1]):  # They count as independent, which bounds the cost.
        within, missed = features[:, channel] - means[labels, channel], misses[:, channel]
        noise = within.T @ within / len(within) + missed.T @ missed / len(missed)
        noise += np.diag(missed.var(0) + _FLOOR)
        patterns.append(np.linalg.solve(noise, weights[:, channel].T))
    joined = np.concatenate(patterns)
    found = Prototypes(
        groups, seen, means.mean(0).ravel(), joined, weights.reshape(len(seen), -1) @ joined
    )
    left_out = likeness + np.diag(_RIDGE - 1 / inverse.diagonal())
    divisor = calibration.temperature(found.logits(features, left_out), labels, len(seen))
    return found._replace(patterns=joined / divisor, overlaps=found.overlaps / divisor)
