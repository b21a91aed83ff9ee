"""Restricted Boltzmann machines, and the deep belief network that a stack of them becomes."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from bdx.nets.layers import classify, dense, nested_uniform
from bdx.nets.noise import bernoulli


class RBM(nn.Module):
    """Binary hidden units over visible units from 0 to 1, trained by contrastive divergence.

    With `gaussian`, the visible units are any numbers of unit variance.
    """

    visible: int
    hidden: int
    gibbs_steps: int = 1
    gaussian: bool = False

    def setup(self) -> None:
        self.kernel = self.param("kernel", nested_uniform, (self.visible, self.hidden))
        self.bias = self.param("bias", nn.initializers.zeros, (self.hidden,))
        self.visible_bias = self.param("visible_bias", nn.initializers.zeros, (self.visible,))
        # Padding fills this with zeros, which keeps spare units out of the error.
        self.counted = self.variable("constants", "counted", jnp.ones, (self.visible,))

    def __call__(self, units: jax.Array, *, train: bool = False) -> jax.Array:
        """Return a figure for each row of `[batch, unit]`, whose first `visible` columns count.

        In training, it is the free energy of the data less that of its Gibbs sample, and its
        gradient is contrastive divergence. Otherwise it is the entropy error, in nats: the
        cross-entropy between the data and its reconstruction from sampled hidden units.
        """
        data = units[:, : self.visible]
        key = self.make_rng("dropout") if train else jax.random.key(0)
        sample = data
        for up, down in jax.random.split(key, (self.gibbs_steps if train else 1, 2)):
            logits = self._sample(up, sample @ self.kernel + self.bias) @ self.kernel.T
            logits += self.visible_bias
            sample = jax.lax.stop_gradient(logits) if self.gaussian else self._sample(down, logits)
        if train:
            return self.free_energy(data) - self.free_energy(sample)
        errors = (data - logits) ** 2 / 2 if self.gaussian else nn.softplus(logits) - data * logits
        return errors @ self.counted.value

    def free_energy(self, units: jax.Array) -> jax.Array:
        """Return minus the log of each row's unnormalised probability, for `[batch, visible]`."""
        own = (units * units).sum(-1) / 2 if self.gaussian else 0
        return (
            own - units @ self.visible_bias - nn.softplus(units @ self.kernel + self.bias).sum(-1)
        )

    @staticmethod
    def _sample(key: jax.Array, logits: jax.Array) -> jax.Array:
        drawn = bernoulli(key, nn.sigmoid(logits), logits.shape)
        return jax.lax.optimization_barrier(drawn.astype(jnp.float32))


class DeepBeliefNetwork(nn.Module):
    """`depth` sigmoid layers of one width, under a softmax layer."""

    classes: int
    width: int = 40
    depth: int = 2

    @nn.compact
    def __call__(self, units: jax.Array, *, train: bool = False) -> jax.Array:
        """Map `[batch, unit]` to logits. Every layer is sown as `intermediates/layers`."""
        x = units
        for number in range(1, self.depth + 1):
            self.sow("intermediates", "layers", x)
            x = nn.sigmoid(dense(self.width, f"layer{number}")(x))
        self.sow("intermediates", "layers", x)
        return classify(self, x, self.classes)
