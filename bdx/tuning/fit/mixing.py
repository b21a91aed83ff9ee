"""A few mixtures in place of many channels, so that a candidate's cost stops growing with them.

Each feature of each view gets its own mixtures: the principal components of that feature over the
channels. They hold what the sensors share, and also a large change at a single sensor. They are
linear, so a trained first layer takes them in, and the stored model reads the channels themselves.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from bdx.pipeline.views import Views

MIXTURES = 4  # So many channels, or fewer, are left as they are.


class Mixing(NamedTuple):
    """The weights `[feature, channel, mixture]` of each view, in the order of the front end."""

    by_view: Mapping[str, np.ndarray]

    def mixed(self, inputs: np.ndarray) -> np.ndarray:
        """Map the views' features `[row, feature]` to those of `MIXTURES` channels."""
        sizes = [weights[..., 0].size for weights in self.by_view.values()]
        blocks = np.split(inputs, np.cumsum(sizes)[:-1], axis=1)
        return np.hstack(list(map(_mapped, blocks, self.by_view.values())))

    def for_channels(self, kernel: np.ndarray, names: Iterable[str]) -> np.ndarray:
        """Return the kernel that does to the named views what `kernel` does to their mixtures."""
        backwards = [self.by_view[name].swapaxes(1, 2) for name in names]
        sizes = [weights[..., 0].size for weights in backwards]
        blocks = np.split(kernel.T, np.cumsum(sizes)[:-1], axis=1)
        return np.hstack(list(map(_mapped, blocks, backwards))).T


def fit(inputs: np.ndarray, views: Views, *, channels: int) -> Mixing:
    """Return the mixtures that vary most among `inputs [row, feature]`. No label is used.

    >>> views = Views(nominal=0.01, top_order=20, names=("unbalance",))
    >>> inputs = np.outer([1, -1], [0, 0, 3, 0, 4, 0])
    >>> abs(fit(inputs, views, channels=6).mixed(inputs)).round(3).tolist()
    [[0.0, 0.0, 0.0, 5.0], [0.0, 0.0, 0.0, 5.0]]
    """
    centred = inputs - inputs.mean(0, dtype=float)
    columns = views.columns(channels)
    by_view = {}
    for name in views.names:
        by_feature = centred[:, columns == name].reshape(len(inputs), channels, -1).T
        by_feature = np.ascontiguousarray(by_feature)  # [feature, channel, row]
        _, axes = np.linalg.eigh(by_feature @ by_feature.swapaxes(1, 2))
        by_view[name] = axes[..., -MIXTURES:].astype(np.float32)
    return Mixing(by_view)


def _mapped(block: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Map `[row, old * feature]` to `[row, new * feature]` by `weights [feature, old, new]`."""
    by_channel = block.reshape(len(block), -1, len(weights))
    return np.einsum("rof,fon->rnf", by_channel, weights, optimize=True).reshape(len(block), -1)
