"""Two classifiers of spectral features, one for clean and one for noisy windows, and their gate."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from bdx.nets.layers import dense
from bdx.nets.noise import dropout

# A new speed or load can pass for slight noise, so the gate must be this sure, in log odds.
_RELUCTANCE = 5


class Experts(nn.Module):
    """A linear expert that never sees added noise, and a hidden layer that does.

    Training in noise makes a classifier lean on the few strongest bands, which shift with the load.
    The linear expert keeps using all of them, and the gate picks it wherever it can be trusted.
    """

    classes: int
    hidden: int = 128

    @nn.compact
    def __call__(self, features: jax.Array, *, train: bool = False) -> Any:
        """Map `[batch, feature]` to log probabilities; in training, to each part's logits."""
        # Each expert's offsets and gains are set from its data, and are not trained.
        shape = (2, 2, features.shape[1])
        scaling = self.variable("constants", "scaling", jnp.ones, shape).value
        for_clean, for_noisy = ((features - offset) * gain for offset, gain in scaling)
        clean = dense(self.classes, "clean")(for_clean)
        hidden = nn.relu(dense(self.hidden, "hidden")(dropout(self, for_noisy, 0.1, train=train)))
        noisy, gate = dense(self.classes, "noisy")(hidden), dense(1, "gate")(hidden)
        if train:
            return clean, noisy, gate[:, 0]
        gate -= _RELUCTANCE
        return jnp.logaddexp(
            nn.log_softmax(clean) + nn.log_sigmoid(-gate),
            nn.log_softmax(noisy) + nn.log_sigmoid(gate),
        )
