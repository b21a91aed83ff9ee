"""Two classifiers of spectral features, one for clean and one for noisy windows, and their gate."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from bdx.nets.layers import dense, dropout

# A new speed or load can pass for slight noise, so the gate must be this sure, in log odds.
_RELUCTANCE = 5


class Opinions(NamedTuple):
    """The logits of each part, which each have a loss of their own in training."""

    clean: jax.Array  # [batch, class]
    noisy: jax.Array  # [batch, class]
    gate: jax.Array  # [batch], that the window is noisy


class Experts(nn.Module):
    """A linear expert that never sees added noise, and one with a hidden layer that does.

        p(class) = (1 - g) softmax(clean) + g softmax(noisy),   g = sigmoid(gate - 5)

    Training in noise makes a classifier lean on the few strongest bands, which shift with the load.
    The linear expert keeps using all of them, and the gate picks it wherever it can be trusted.
    """

    classes: int
    hidden: int = 128

    @nn.compact
    def __call__(self, features: jax.Array, *, train: bool = False) -> jax.Array | Opinions:
        """Map `[batch, feature]` to log probabilities, or in training to each part's logits."""
        # Each expert has an offset and a gain for each feature, which are set from its data.
        scaling = self.variable("constants", "scaling", jnp.ones, (2, 2, features.shape[1]))
        for_clean, for_noisy = ((features - offset) * gain for offset, gain in scaling.value)

        clean = dense(self.classes, "clean")(for_clean)

        hidden = dropout(self, for_noisy, rate=0.1, train=train)
        hidden = nn.relu(dense(self.hidden, "hidden")(hidden))
        noisy = dense(self.classes, "noisy")(hidden)
        gate = dense(1, "gate")(hidden)
        if train:
            return Opinions(clean, noisy, gate[:, 0])
        gate -= _RELUCTANCE
        return jnp.logaddexp(
            nn.log_softmax(clean) + nn.log_sigmoid(-gate),
            nn.log_softmax(noisy) + nn.log_sigmoid(gate),
        )
