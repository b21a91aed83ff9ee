"""Moving work on the weights out of a loop over batches, which XLA does not do on a CPU."""

from collections.abc import Callable
from typing import Any

import jax
from jax.extend.core import Var


def prepared(
    function: Callable[[jax.Array], Any], example: jax.Array
) -> Callable[[jax.Array], Any]:
    """Do all of `function` now that does not depend on its argument, and return the rest.

    A network then folds batch norm into its kernels, and transforms them, once for all batches.
    An inner `jax.jit` counts as one step, unless it is inlined.

    >>> weight = jax.numpy.float32(3)
    >>> rest = prepared(lambda x: x * (weight * weight), example=weight)
    >>> len(jax.make_jaxpr(rest)(weight).eqns), rest(weight).item()
    (1, 27.0)
    """
    traced, shapes = jax.make_jaxpr(function, return_shape=True)(example)
    jaxpr = traced.jaxpr
    varying = set(jaxpr.invars)
    fixed_steps = []
    varying_steps = []
    for step in jaxpr.eqns:
        if any(isinstance(operand, Var) and operand in varying for operand in step.invars):
            varying.update(step.outvars)
            varying_steps.append(step)
        else:
            fixed_steps.append(step)

    fixed = [result for step in fixed_steps for result in step.outvars]
    first_part = jaxpr.replace(eqns=fixed_steps, outvars=fixed)
    values = jax.core.eval_jaxpr(first_part, traced.consts, example)
    second_part = jaxpr.replace(eqns=varying_steps, constvars=[*jaxpr.constvars, *fixed])

    def rest(argument: jax.Array) -> Any:
        results = jax.core.eval_jaxpr(second_part, [*traced.consts, *values], argument)
        return jax.tree.unflatten(jax.tree.structure(shapes), results)

    return rest
