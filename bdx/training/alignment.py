"""Objectives that draw the features of an unlabelled condition towards the labelled ones'.

| Objective | What it does beside the cross-entropy of the labelled windows                     |
|-----------|-----------------------------------------------------------------------------------|
| AdaBN     | Learns no weight at all, so that only batch norm's statistics follow the new data |
| CORAL     | Penalises the difference between the two covariances                              |
| MMD       | Penalises the maximum mean discrepancy, under five Gaussian kernels               |
| DANN      | Trains a critic to tell the two apart, and the features to defeat it              |

They are the adaptive batch normalisation of Li and others, the Deep CORAL of Sun and Saenko, the
multi-kernel discrepancy of Long and others, and the domain-adversarial network of Ganin and others.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from bdx.nets.exposed import Exposure
from bdx.training import objectives
from bdx.training.objectives import Objective

_BANDWIDTHS = (0.25, 0.5, 1.0, 2.0, 4.0)  # times the mean square distance within the batch
_CORAL_SCALE = 20.0  # makes its penalty about as large as the others
_TINY = 1e-6


class Paired(NamedTuple):
    """A batch in which each labelled window comes with an unrelated one of the new condition."""

    inputs: np.ndarray  # [example, time, channel]
    labels: np.ndarray  # [example], those of the `inputs`
    unlabelled: np.ndarray  # as `inputs`


def coral(source: jax.Array, target: jax.Array) -> jax.Array:
    """Return |C_source - C_target|² / (4 d²), for the covariances C of two `[batch, d]`.

    >>> float(coral(jnp.array([[-1.0], [1.0]]), jnp.array([[3.0], [7.0]])))
    9.0
    """
    difference = jnp.cov(source, rowvar=False) - jnp.cov(target, rowvar=False)
    return jnp.square(difference).mean() / 4


def mmd(source: jax.Array, target: jax.Array) -> jax.Array:
    """Return mean k(s, s') + mean k(t, t') - 2 mean k(s, t), for two `[batch, feature]`.

    The kernel k(x, y) is the sum of exp(-|x - y|² / (b m)) over the `_BANDWIDTHS` b, where m is the
    mean of |x - y|² over all pairs.
    """
    both = jnp.concatenate([source, target])
    both -= both.mean(0)
    lengths = jnp.square(both).sum(1)
    squares = lengths[:, None] + lengths - 2 * both @ both.T
    scaled = squares / (jax.lax.stop_gradient(squares.mean()) + _TINY)
    kernel = jnp.stack([jnp.exp(-scaled / bandwidth) for bandwidth in _BANDWIDTHS]).sum(0)
    signs = np.repeat([1 / len(source), -1 / len(target)], [len(source), len(target)])
    return signs @ kernel @ signs


def objective_of(technique: str, *, weight: float) -> Objective:
    """Return the objective of adabn, coral, mmd or dann, for an `Exposed` network on `Paired`."""
    if technique == "adabn":
        return Objective(_nothing, objectives.mistakes, inputs=_unlabelled)
    penalty = {"coral": _coral_penalty, "mmd": _mmd_penalty, "dann": _critic_loss}[technique]
    return Objective(partial(_penalised, penalty, weight), objectives.mistakes, inputs=_both)


def _unlabelled(batch: Paired) -> jax.Array:
    return jnp.asarray(batch.unlabelled)


def _both(batch: Paired) -> jax.Array:
    """One pass serves both conditions, so batch norm learns statistics that suit both."""
    return jnp.concatenate([batch.inputs, batch.unlabelled])


def _nothing(outputs: Exposure, batch: Paired) -> jax.Array:
    return jnp.zeros(len(batch.labels))


def _penalised(
    penalty: Callable[[Exposure], jax.Array], weight: float, outputs: Exposure, batch: Paired
) -> jax.Array:
    labelled, _ = jnp.split(outputs.logits, 2)
    return objectives.cross_entropy(labelled, batch) + weight * penalty(outputs)


def _coral_penalty(outputs: Exposure) -> jax.Array:
    # It grows with the fourth power of the features' scale, which differs from network to network.
    deviation = jnp.sqrt(outputs.features.var(0).mean() + _TINY)
    return _CORAL_SCALE * coral(*jnp.split(outputs.features / deviation, 2))


def _mmd_penalty(outputs: Exposure) -> jax.Array:
    return mmd(*jnp.split(outputs.features, 2))


def _critic_loss(outputs: Exposure) -> jax.Array:
    assert outputs.critic is not None
    is_new = np.repeat([0.0, 1.0], len(outputs.critic) // 2)
    return optax.sigmoid_binary_cross_entropy(outputs.critic, is_new).mean()
