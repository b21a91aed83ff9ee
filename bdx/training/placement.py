"""How a population is spread over one host's cores or devices.

Members that train in lockstep form a cohort. On a CPU each cohort is one member, lightly padded,
and each core takes the next when it falls idle. On an accelerator the members of a task form one
cohort, padded to the widest, which runs under `vmap` and is sharded over the devices.
"""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from bdx.core import threads
from bdx.core.errors import require, require_choice
from bdx.kernels import compiler
from bdx.training import padding, trainer
from bdx.training.padding import Family, Member, Setup, Tree
from bdx.training.progress import Observer, Update
from bdx.training.schedule import Schedule
from bdx.training.trainer import DIVERGED, State, Task

_HOST_MEMORY_BYTES = 2**30  # what `vmap` may use on a device that reports no limit
_HALVINGS = 3  # a batch closes up this often at most, since each size is one more compilation
_TIMED_STEPS = 4

# Says from a member's index and its held-out errors so far whether its training ends here.
Prune = Callable[[int, tuple[int, ...]], bool]
KeepGoing = Prune


@dataclass(frozen=True)
class PlacementConfig:
    """`mode` is auto, cores or vmap. `width` caps the members in flight; 0 fits the machine."""

    mode: str = "auto"
    width: int = 0

    def __post_init__(self) -> None:
        require_choice("placement.mode", self.mode, ("auto", "cores", "vmap"))
        require(self.width >= 0, "placement.width", self.width, "0 or more")


class Outcome(NamedTuple):
    """How one member's training ended."""

    errors: tuple[int, ...]  # at each checkpoint reached; the last may be DIVERGED
    variables: Tree  # of the member's own narrow network; None if it never started
    losses: tuple[float, ...] = ()  # the training loss just before each checkpoint

    def is_complete(self, schedule: Schedule) -> bool:
        """Return whether the member trained to the end of `schedule`, or until it diverged."""
        return len(self.errors) == schedule.checkpoints or DIVERGED in self.errors


@cache
def _over_members(function: Callable[..., Tree]) -> Any:
    """Compile `function(setup, state, *shared)` for states stacked along a leading axis."""

    def mapped(setup: Setup, states: State, *shared: Tree) -> Tree:
        if states.seed.size > 1:
            return jax.vmap(lambda state: function(setup, state, *shared))(states)
        return jax.tree.map(lambda x: x[None], function(setup, _take(states, 0), *shared))

    mapped.__name__ = function.__name__
    return jax.jit(mapped, static_argnums=0, compiler_options=compiler.options())


def _take(states: State, slot: int) -> State:
    return jax.tree.map(lambda x: x[slot], states)


def members_that_fit(free_bytes: int, member_bytes: int) -> int:
    """Return the `vmap` width for one device, leaving room for fragmentation and workspaces."""
    return max(1, int(0.7 * free_bytes / member_bytes))


class Population:
    """A family of networks with its data on the device, ready to train any of its members."""

    def __init__(
        self, family: Family, tasks: Sequence[Task], config: PlacementConfig = PlacementConfig()
    ) -> None:
        """The tasks' windows must have one shape."""
        self.family, self.config, self.window = family, config, tasks[0].train.inputs.shape[1:]
        on_cpu = jax.default_backend() == "cpu"
        self.vmap = config.mode == "vmap" or (config.mode == "auto" and not on_cpu)
        self.devices = jax.local_devices()[: None if self.vmap else 1]
        self.tasks: list[Task] = self._put(list(tasks))
        self._largest_cohort = 1

    def run(
        self,
        members: Sequence[Member],
        schedule: Schedule,
        *,
        prune: Prune = lambda index, errors: False,
        observer: Observer = Observer(),
    ) -> Iterator[tuple[int, Outcome]]:
        """Train the members, and yield each one's index and outcome as it ends."""
        shares = [0.0] * len(members)

        def keep_going(index: int, errors: tuple[int, ...]) -> bool:
            shares[index] = len(errors) / schedule.checkpoints
            observer.report(Update("training", sum(shares) / len(shares)))
            return not observer.should_stop() and not prune(index, errors)

        for index, outcome in self._place(members, schedule, keep_going):
            shares[index] = 1.0
            yield index, outcome

    def _place(
        self, members: Sequence[Member], schedule: Schedule, keep_going: KeepGoing
    ) -> Iterator[tuple[int, Outcome]]:
        if self.vmap:
            for task in sorted({member.task for member in members}):
                cohort = {i: member for i, member in enumerate(members) if member.task == task}
                yield from self._cohort(cohort, schedule, keep_going)
            return
        abandoned = threading.Event()

        def alone(index: int) -> tuple[int, Outcome]:
            def wanted(index: int, errors: tuple[int, ...]) -> bool:
                return not abandoned.is_set() and keep_going(index, errors)

            return next(self._cohort({index: members[index]}, schedule, wanted))

        with ThreadPoolExecutor(self.config.width or threads.cores()) as pool:
            try:
                for done in as_completed([pool.submit(alone, i) for i in range(len(members))]):
                    yield done.result()
            finally:
                abandoned.set()

    def step_seconds(self, batch_size: int) -> float:
        """Return the time of one training step of the widest network, once it is compiled."""
        network, train = self.family.setup(self.family.widest), self.tasks[0].train
        [(_, state)] = self._pack(
            {0: trainer.init(self.family, Member(1e-4), network, self.window)}, [1]
        )
        for steps in (1, _TIMED_STEPS):
            [chunk] = Schedule(steps, 1, batch_size).chunks(1, len(train.inputs))
            started = time.perf_counter()
            state = jax.block_until_ready(
                _over_members(trainer.advance)(network, state, train, chunk)
            )
        return (time.perf_counter() - started) / _TIMED_STEPS

    def _cohort(
        self, members: dict[int, Member], schedule: Schedule, keep_going: KeepGoing
    ) -> Iterator[tuple[int, Outcome]]:
        """Train members in lockstep, in as few and as small batches as hold those still going."""
        errors: dict[int, tuple[int, ...]] = dict.fromkeys(members, ())
        losses: dict[int, tuple[float, ...]] = dict.fromkeys(members, ())
        live = [index for index in members if keep_going(index, ())]
        yield from ((index, Outcome((), None)) for index in members if index not in live)
        if not live:
            return
        network = self.family.widest if len(members) > 1 else self.family.bucket(members[live[0]])
        setup = self.family.setup(network)
        states = {i: trainer.init(self.family, members[i], setup, self.window) for i in live}
        train, held_out = self.tasks[members[live[0]].task]
        sizes = self._batch_sizes(len(members), states[live[0]], schedule)
        batches = self._pack(states, sizes)

        for checkpoint in range(1, schedule.checkpoints + 1):
            for chunk in schedule.chunks(checkpoint, len(train.inputs)):
                if not any(keep_going(index, errors[index]) for index in live):
                    yield from ((index, Outcome(errors[index], None)) for index in live)
                    return
                advance = _over_members(trainer.advance)
                batches = [(ids, advance(setup, s, train, chunk)) for ids, s in batches]
            for ids, stacked in batches:
                counts = _over_members(trainer.count_errors)(setup, stacked, held_out)
                scores = (np.asarray(own).tolist() for own in (counts, stacked.loss))
                for index, count, loss in zip(ids, *scores, strict=False):
                    errors[index] += (count,)
                    losses[index] += (loss,)

            ended = [
                index
                for index in live
                if checkpoint == schedule.checkpoints
                or errors[index][-1] == DIVERGED
                or not keep_going(index, errors[index])
            ]
            if ended:
                states = _unpack(batches)
                for index in ended:
                    own = self.family.shapes(self.family.narrow(members[index]), self.window)
                    variables = jax.tree.map(padding.fit, states.pop(index).variables, own)
                    yield index, Outcome(errors[index], variables, losses[index])
                live, batches = list(states), self._pack(states, sizes)
            if not live:
                return

    def _batch_sizes(self, count: int, state: State, schedule: Schedule) -> list[int]:
        """Return the batch sizes that a cohort may use, largest first."""
        if count == 1:
            return [1]
        # Never shrinking keeps a search's iterations on the programs already compiled.
        self._largest_cohort = max(self._largest_cohort, count)
        devices = len(self.devices)
        limit = self.config.width or devices * self._width_by_memory(state, schedule)
        even = self._largest_cohort / math.ceil(self._largest_cohort / limit)
        return [devices * math.ceil(even / devices / 2**k) for k in range(_HALVINGS + 1)]

    def _width_by_memory(self, state: State, schedule: Schedule) -> int:
        train = self.tasks[0].train
        chunk = next(schedule.chunks(1, len(train.inputs)))
        stacked = self._pack({0: state}, [1])[0][1]
        step = _over_members(trainer.advance).lower(
            self.family.setup(self.family.widest), stacked, train, chunk
        )
        needs = step.compile().memory_analysis()
        member_bytes = needs.temp_size_in_bytes + 2 * needs.output_size_in_bytes
        return members_that_fit(self._free_bytes, member_bytes)

    @cached_property
    def _free_bytes(self) -> int:
        stats = self.devices[0].memory_stats()
        return stats["bytes_limit"] - stats["bytes_in_use"] if stats else _HOST_MEMORY_BYTES

    def _pack(self, states: dict[int, State], sizes: list[int]) -> list[tuple[list[int], State]]:
        """Stack states into batches on the devices. Spare slots repeat a member."""
        batches, indices = [], list(states)
        for start in range(0, len(indices), sizes[0]):
            ids = indices[start : start + sizes[0]]
            size = min(size for size in sizes if size >= len(ids))
            slots = [states[index] for index in np.resize(ids, size)]
            stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *slots)
            batches.append((ids, self._put(stacked, "members" if size > 1 else None)))
        return batches

    def _put(self, tree: Tree, axis: str | None = None) -> Tree:
        """Copy arrays to every device, or split their leading `axis` over the devices."""
        if len(self.devices) == 1:
            return jax.device_put(tree, self.devices[0])
        mesh = Mesh(np.array(self.devices), ("members",))
        return jax.device_put(tree, NamedSharding(mesh, PartitionSpec(*[axis] if axis else [])))


def _unpack(batches: list[tuple[list[int], State]]) -> dict[int, State]:
    on_host = [(ids, jax.device_get(stacked)) for ids, stacked in batches]
    return {i: _take(stacked, slot) for ids, stacked in on_host for slot, i in enumerate(ids)}
