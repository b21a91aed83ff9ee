"""Where XLA's loops end.

On a CPU, XLA fuses a short loop over channels with the reshapes around it, and then cannot
vectorise it. A barrier changes no value. It makes XLA store its operand, which ends the loop.
"""

import jax

from bdx.kernels.backend import is_accelerator


def barrier[Arrays](arrays: Arrays) -> Arrays:
    """Return the arrays, stored on a CPU. On an accelerator that would only add traffic."""
    return arrays if is_accelerator() else jax.lax.optimization_barrier(arrays)


def relu(x: jax.Array) -> jax.Array:
    """Return `max(x, 0)`, stored, so that the loop before it ends here.

    >>> relu(jax.numpy.array([-1.0, 2.0])).tolist()
    [0.0, 2.0]
    """
    return barrier(jax.nn.relu(x))
