"""Members' states along a leading axis, which stay on the devices while they train."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec, Sharding

from bdx.training.padding import Tree
from bdx.training.trainer import State

Devices = Sequence[jax.Device]


class Stack(NamedTuple):
    """The states of members that train in lockstep.

    A slot that no member has holds one that has ended, or a repeat. It trains on, unheeded.
    """

    slots: dict[int, int]  # of each member, by its index in the population
    states: State

    @property
    def size(self) -> int:
        """How many slots it has."""
        return self.states.seed.size


def sharding(devices: Devices, *, split: bool) -> Sharding:
    """Return a copy on every device, or the leading axis `split` over the devices."""
    if len(devices) == 1:
        return jax.sharding.make_single_device_sharding(devices[0])
    mesh = Mesh(np.array(devices), ("members",))
    return NamedSharding(mesh, PartitionSpec("members") if split else PartitionSpec())


def in_slot(stacked: Tree, slot: int) -> Tree:
    """Return one member's part of arrays `[slot, ...]`."""
    return jax.tree.map(lambda array: array[slot], stacked)


def pack(states: dict[int, State], sizes: Sequence[int], devices: Devices) -> list[Stack]:
    """Copy states from the host into stacks. Each has the smallest of `sizes` that holds it."""
    stacks = []
    for indices, size in _dealt(list(states), sizes):
        filled = [states[index] for index in np.resize(indices, size)]
        stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *filled)
        on_devices = jax.device_put(stacked, sharding(devices, split=size > 1))
        stacks.append(Stack(_in_order(indices), on_devices))
    return stacks


def close_up(
    stacks: Sequence[Stack], going: Collection[int], sizes: Sequence[int], devices: Devices
) -> list[Stack]:
    """Return stacks of only the members that are still `going`, by their index.

    The states move only if that saves slots, and even then they do not leave the devices.
    """
    kept = []
    for stack in stacks:
        slots = {index: slot for index, slot in stack.slots.items() if index in going}
        if slots:
            kept.append(stack._replace(slots=slots))

    places: dict[int, int] = {}  # of each member, if all the stacks were one
    all_slots = 0
    for stack in kept:
        places |= {index: all_slots + slot for index, slot in stack.slots.items()}
        all_slots += stack.size
    dealt = _dealt(list(places), sizes)
    if sum(size for _, size in dealt) >= all_slots:
        return kept

    sources = [stack.states for stack in kept]
    closed_up = []
    for indices, size in dealt:
        wanted = np.resize([places[index] for index in indices], size).astype(np.int32)
        states = _gather(sharding(devices, split=size > 1), sources, wanted)
        closed_up.append(Stack(_in_order(indices), states))
    return closed_up


def variables_of(stacks: Sequence[Stack], indices: Collection[int]) -> dict[int, Tree]:
    """Return the padded variables of some members, on the host."""
    found: dict[int, Tree] = {}
    for stack in stacks:
        wanted = [index for index in stack.slots if index in indices]
        if wanted:
            on_host = jax.device_get(stack.states.variables)
            found |= {index: in_slot(on_host, stack.slots[index]) for index in wanted}
    return found


def _dealt(indices: list[int], sizes: Sequence[int]) -> list[tuple[list[int], int]]:
    """Return the members and the size of each stack, for `sizes` that fall from the largest."""
    dealt = []
    for start in range(0, len(indices), sizes[0]):
        members = indices[start : start + sizes[0]]
        dealt.append((members, min(size for size in sizes if size >= len(members))))
    return dealt


def _in_order(indices: Sequence[int]) -> dict[int, int]:
    return {index: slot for slot, index in enumerate(indices)}


@partial(jax.jit, static_argnums=0)
def _gather(placed: Sharding, sources: Sequence[State], places: jax.Array) -> State:
    gathered = jax.tree.map(lambda *arrays: jnp.concatenate(arrays)[places], *sources)
    return jax.lax.with_sharding_constraint(gathered, placed)
