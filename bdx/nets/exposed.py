"""What adaptation puts around a network, so that an objective can read its features."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from bdx.nets.layers import dense

CRITIC = "adaptation_critic"  # the name of its parameters, beside the network's own
_CRITIC_WIDTH = 64


class Exposure(NamedTuple):
    """An `Exposed` network's outputs in training."""

    logits: jax.Array  # [batch, class]
    features: jax.Array  # [batch, feature]; the logits again, if the network sows no features
    critic: jax.Array | None  # [batch], the log odds that a window is from the new condition


def reverse_gradient(x: jax.Array) -> jax.Array:
    """Return `x`, and negate the gradient that flows back through it.

    >>> value, gradient = jax.value_and_grad(reverse_gradient)(3.0)
    >>> float(value), float(gradient)
    (3.0, -1.0)
    """
    return 2 * jax.lax.stop_gradient(x) - x


class Critic(nn.Module):
    """Tells from `[batch, feature]` which condition each window comes from."""

    @nn.compact
    def __call__(self, features: jax.Array) -> jax.Array:
        hidden = nn.relu(dense(_CRITIC_WIDTH, "first")(features))
        hidden = nn.relu(dense(_CRITIC_WIDTH, "second")(hidden))
        return dense(1, "odds")(hidden)[:, 0]


class Exposed(nn.Module):
    """Gives an `Exposure` in training, and otherwise the logits.

    Attributes:
        network: Maps its inputs to logits. Its variables keep their names.
        critic_inputs: How many features the network has, if a critic is to read them; else 0.
    """

    network: nn.Module
    critic_inputs: int = 0

    def setup(self) -> None:
        nn.share_scope(self, self.network)

    @nn.compact
    def __call__(self, inputs: jax.Array, *, train: bool = False) -> jax.Array | Exposure:
        logits = self.network(inputs, train=train)
        critic = Critic(name=CRITIC) if self.critic_inputs else None
        if not train:
            if critic and self.is_initializing():  # Nothing is sown then.
                critic(jnp.zeros((1, self.critic_inputs)))
            return logits
        features = self.get_variable("intermediates", "features", [logits])[0]
        features = features.reshape(len(logits), -1)
        odds = critic(reverse_gradient(features)) if critic else None
        return Exposure(logits, features, odds)
