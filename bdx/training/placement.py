"""How a population is spread over one host's cores or devices.

Members that train in lockstep form a cohort. On a CPU each cohort is one member, or one `vmap` of
small ones, lightly padded, and each core takes the next when it falls idle. On an accelerator the
members of a task form one cohort, or a few by their widths if they are many. Such a cohort runs
under `vmap`, and is sharded over the devices.
"""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import flax.linen as nn
import jax
import numpy as np

from bdx.core.errors import require, require_choice
from bdx.kernels import precision
from bdx.training import cores, objectives, padding, stacks, trainer
from bdx.training.cores import Cohort, Prune
from bdx.training.padding import Family, Member, Setup, Tree
from bdx.training.programs import Program
from bdx.training.progress import Observer, Update
from bdx.training.schedule import Chunk, Schedule
from bdx.training.stacks import Stack
from bdx.training.trainer import DIVERGED, Batch, HeldOutOutputs, State, Task

_HOST_MEMORY_BYTES = 2**30  # what `vmap` may use on a device that reports no limit
_HALVINGS = 3  # a stack closes up this often at most, since each size is one more compilation
# The fewest members of similar width that a device trains by themselves. A smaller group would lose
# more by launching every kernel once more than it saves in padding.
_LEAST_GROUP = 128
_TIMED_STEPS = 4


@dataclass(frozen=True)
class PlacementConfig:
    """How a population uses the machine.

    Attributes:
        mode: auto, cores or vmap.
        width: Caps the members in flight; 0 fits the machine.
        compute_type: float32, bfloat16, or auto for the faster one on this machine.
    """

    mode: str = "auto"
    width: int = 0
    compute_type: str = "auto"

    def __post_init__(self) -> None:
        require_choice("placement.mode", self.mode, ("auto", "cores", "vmap"))
        require(self.width >= 0, "placement.width", self.width, "0 or more")
        types = ("auto", precision.FLOAT32, precision.BFLOAT16)
        require_choice("placement.compute_type", self.compute_type, types)

    def chosen_type(self) -> str:
        """Return the compute type, with auto settled for this machine."""
        return precision.fastest() if self.compute_type == "auto" else self.compute_type


class Outcome(NamedTuple):
    """How one member's training ended."""

    errors: tuple[int, ...]  # at each checkpoint reached; the last may be DIVERGED
    variables: Tree  # of the member's own narrow network; None unless it `is_complete`
    losses: tuple[float, ...] = ()  # the training loss just before each checkpoint
    outputs: HeldOutOutputs | None = None  # at the last checkpoint; see `Member.scored_rows`

    def is_complete(self, schedule: Schedule) -> bool:
        """Return whether the member trained to the end of `schedule`, or until it diverged."""
        return len(self.errors) == schedule.checkpoints or DIVERGED in self.errors


# Hears a member's index and its outcome so far, at each checkpoint.
_OnScore = Callable[[int, Outcome], None]


class Population:
    """A family of networks with its data on the device, ready to train any of its members.

    Args:
        family: The networks, and how they learn.
        tasks: The data. The inputs of all tasks must have one shape.
        config: How the members are spread over the machine.

    >>> from bdx.nets.dbn import DeepBeliefNetwork
    >>> examples = trainer.Examples(np.eye(2, dtype=np.float32), np.array([0, 1]))
    >>> population = Population(Family(DeepBeliefNetwork(classes=2)), [Task(examples, examples)])
    >>> members = [Member(learning_rate=0.05)]
    >>> for index, outcome in population.run(members, Schedule(steps=60, checkpoints=1)):
    ...     print(index, outcome.errors)
    0 (0,)
    """

    def __init__(
        self, family: Family, tasks: Sequence[Task], config: PlacementConfig = PlacementConfig()
    ) -> None:
        self.family = family
        self.config = config
        self.window = tasks[0].train.inputs.shape[1:]
        on_accelerator = jax.default_backend() != "cpu"
        wants_vmap = config.mode == "vmap" or (config.mode == "auto" and on_accelerator)
        self.vmap = wants_vmap and family.may_be_padded
        self.devices = jax.local_devices() if self.vmap else jax.local_devices()[:1]
        self.tasks: list[Task] = jax.device_put(
            list(tasks), stacks.sharding(self.devices, split=False)
        )
        self._largest_cohorts: dict[nn.Module, int] = {}  # so far, by their padded network
        self._widths_by_memory: dict[tuple[nn.Module, int], int] = {}  # by that and the batch size

    def run(
        self,
        members: Sequence[Member],
        schedule: Schedule,
        observer: Observer = Observer(),
        *,
        prune: Prune = lambda index, errors: False,
    ) -> Iterator[tuple[int, Outcome]]:
        """Train the members, and yield each one's index and outcome as it ends.

        Args:
            members: The networks to train. One that diverges ends at once.
            schedule: The steps and the checkpoints, which all members share.
            observer: Hears which share of the checkpoints is reached, and each member's scores
                there. It may stop every member.
            prune: May stop one member. It is asked from any thread, before each chunk of steps.
        """
        shares = [0.0] * len(members)

        def should_end(index: int, errors: tuple[int, ...]) -> bool:
            shares[index] = len(errors) / schedule.checkpoints
            observer.report(Update("training", sum(shares) / len(shares)))
            return observer.should_stop() or prune(index, errors)

        def on_score(index: int, outcome: Outcome) -> None:
            shares[index] = len(outcome.errors) / schedule.checkpoints
            update = Update(
                "training",
                share=sum(shares) / len(shares),
                scores=self._scores(members[index], outcome),
                step=schedule.step_at(len(outcome.errors)),
                member=members[index].name or str(index),
            )
            observer.report(update)

        place = self._run_in_lockstep if self.vmap else self._run_on_cores
        for index, outcome in place(members, schedule, should_end, on_score):
            shares[index] = 1.0
            yield index, outcome

    def step_seconds(self, batch_size: int) -> float:
        """Return the time of one training step of the widest network, once it is compiled."""
        setup = self._setup(self.family.widest)
        train = self.tasks[0].train
        state = trainer.init(self.family, Member(learning_rate=1e-4), setup, self.window)
        [stack] = stacks.pack({0: state}, sizes=[1], devices=self.devices)
        for steps in (1, _TIMED_STEPS):  # The first round compiles.
            schedule = Schedule(steps, checkpoints=1, batch_size=batch_size)
            [chunk] = schedule.chunks(checkpoint=1, windows=len(train.inputs))
            started = time.perf_counter()
            stack = self._advance(setup, stack, train, chunk)
            jax.block_until_ready(stack.states)
        return (time.perf_counter() - started) / _TIMED_STEPS

    def _advance(self, setup: Setup, stack: Stack, train: Batch, chunk: Chunk) -> Stack:
        advance = over_members(trainer.advance)
        if not padding.is_slow_in_loops(self.family.widest, self.window, self.family.front_end):
            return stack._replace(states=advance(setup, stack.states, train, chunk))
        states = stack.states
        total_loss = 0
        for step in chunk.single_steps():
            # Without the wait, every step in the queue would hold a copy of the weights.
            states = jax.block_until_ready(advance(setup, states, train, step))
            total_loss += states.loss
        return stack._replace(states=states._replace(loss=total_loss / int(chunk.steps)))

    def _scores(self, member: Member, outcome: Outcome) -> dict[str, float]:
        """Return the training loss and the held-out figure of the latest checkpoint."""
        scores = {"loss": outcome.losses[-1]}
        if outcome.errors[-1] == DIVERGED:
            return scores
        rows = member.scored_rows
        count = len(self.tasks[member.task].held_out.inputs if rows is None else rows)
        if self.family.objective.errors is objectives.mistakes:
            return scores | {"accuracy": 1 - outcome.errors[-1] / count}
        return scores | {"error": outcome.errors[-1] / count}

    def _setup(self, network: nn.Module) -> Setup:
        return self.family.setup(network, compute_type=self.config.chosen_type())

    def _run_in_lockstep(
        self, members: Sequence[Member], schedule: Schedule, should_end: Prune, on_score: _OnScore
    ) -> Iterator[tuple[int, Outcome]]:
        for task in sorted({member.task for member in members}):
            of_task = {index: member for index, member in enumerate(members) if member.task == task}
            for network, cohort in by_width(self.family, of_task, len(self.devices)).items():
                yield from self._run_cohort(network, cohort, schedule, should_end, on_score)

    def _run_on_cores(
        self, members: Sequence[Member], schedule: Schedule, should_end: Prune, on_score: _OnScore
    ) -> Iterator[tuple[int, Outcome]]:
        def train(cohort: Cohort, is_unwanted: Prune) -> Iterator[tuple[int, Outcome]]:
            network = self.family.bucket(next(iter(cohort.values())))
            return self._run_cohort(network, cohort, schedule, is_unwanted, on_score)

        return cores.run(train, self.family, members, should_end, width=self.config.width)

    def _run_cohort(
        self,
        network: nn.Module,
        members: Cohort,
        schedule: Schedule,
        should_end: Prune,
        on_score: _OnScore,
    ) -> Iterator[tuple[int, Outcome]]:
        """Train members padded to `network`, in as few and small stacks as hold those going."""
        going = {}  # each one's outcome so far
        for index in members:
            if should_end(index, ()):
                yield index, Outcome(errors=(), variables=None)
            else:
                going[index] = Outcome(errors=(), variables=None)
        if not going:
            return
        first = next(iter(going))
        setup = self._setup(network)
        train, held_out = self.tasks[members[first].task]
        states = {
            index: trainer.init(self.family, members[index], setup, self.window) for index in going
        }
        sizes = self._stack_sizes(setup, len(members), states[first], schedule)
        packed = stacks.pack(states, sizes, self.devices)

        for checkpoint in range(1, schedule.checkpoints + 1):
            for chunk in schedule.chunks(checkpoint, len(train.inputs)):
                if all(should_end(index, outcome.errors) for index, outcome in going.items()):
                    yield from going.items()
                    return
                packed = [self._advance(setup, stack, train, chunk) for stack in packed]
            for stack in packed:
                going |= _scored(setup, stack, held_out, going)
            for index, outcome in going.items():
                on_score(index, outcome)

            complete = [index for index, outcome in going.items() if outcome.is_complete(schedule)]
            for index, padded in stacks.variables_of(packed, complete).items():
                variables = self._unpadded(members[index], padded)
                going[index] = going[index]._replace(variables=variables)
            ended = [
                index
                for index, outcome in going.items()
                if outcome.is_complete(schedule) or should_end(index, outcome.errors)
            ]
            for index in ended:
                yield index, going.pop(index)
            if not going:
                return
            packed = stacks.close_up(packed, going, sizes, self.devices)

    def _unpadded(self, member: Member, variables: Tree) -> Tree:
        shapes = self.family.shapes(self.family.narrow(member), self.window)
        return jax.tree.map(padding.crop_or_pad, variables, shapes)

    def _stack_sizes(self, setup: Setup, count: int, state: State, schedule: Schedule) -> list[int]:
        """Return the sizes of stack that a cohort of `count` members may use, largest first."""
        if not self.vmap:
            # With one size, a member's rounding cannot depend on which others train beside it.
            return [self.family.stack]
        if count == 1:
            return [1]
        # Never shrinking keeps a search's iterations on the programs already compiled.
        largest = max(self._largest_cohorts.get(setup.network, 0), count)
        self._largest_cohorts[setup.network] = largest
        devices = len(self.devices)
        limit = self.config.width or devices * self._width_by_memory(setup, state, schedule)
        per_device = largest / math.ceil(largest / limit) / devices
        return [devices * math.ceil(per_device / 2**halvings) for halvings in range(_HALVINGS + 1)]

    def _width_by_memory(self, setup: Setup, state: State, schedule: Schedule) -> int:
        key = setup.network, schedule.batch_size
        if key not in self._widths_by_memory:
            train = self.tasks[0].train
            chunk = next(schedule.chunks(checkpoint=1, windows=len(train.inputs)))
            [stack] = stacks.pack({0: state}, sizes=[1], devices=self.devices)
            program = over_members(trainer.advance).lower(setup, stack.states, train, chunk)
            needs = program.compile().memory_analysis()
            assert needs is not None
            member_bytes = needs.temp_size_in_bytes + 2 * needs.output_size_in_bytes
            self._widths_by_memory[key] = members_that_fit(self._free_bytes, member_bytes)
        return self._widths_by_memory[key]

    @cached_property
    def _free_bytes(self) -> int:
        memory = self.devices[0].memory_stats()
        return memory["bytes_limit"] - memory["bytes_in_use"] if memory else _HOST_MEMORY_BYTES


def by_width(family: Family, members: Cohort, devices: int) -> dict[nn.Module, Cohort]:
    """Return an accelerator's cohorts, by the network that each is padded to.

    A few members are padded to the widest, so that one program serves whatever their widths are.
    Many are sorted by width and dealt into groups of equal size, each with the narrowest bucket
    that holds it. Equal sizes keep the number of programs low, however the widths change.
    """
    if len(members) == 1:
        return {family.bucket(*members.values()): members}
    groups = len(members) // (devices * _LEAST_GROUP)
    if groups < 2:
        return {family.widest: members}
    # A member that does not name a width has the widest network's.
    names = [
        name for name in family.width_steps if all(name in one.widths for one in members.values())
    ]
    ranked = sorted(members, key=lambda index: [members[index].widths[name] for name in names])
    cohorts: dict[nn.Module, Cohort] = {}
    for indices in np.array_split(ranked, groups):
        group = {index: members[index] for index in indices.tolist()}
        widths = {name: max(one.widths[name] for one in group.values()) for name in names}
        network = family.bucket(Member(learning_rate=0, widths=widths))
        cohorts.setdefault(network, {}).update(group)
    return cohorts


def members_that_fit(free_bytes: int, member_bytes: int) -> int:
    """Return the `vmap` width for one device, leaving room for fragmentation and workspaces."""
    return max(1, int(0.7 * free_bytes / member_bytes))


@cache
def over_members(function: Callable[..., Tree]) -> Program:
    """Return the compiled form of `mapped(function)`."""
    return Program(mapped(function))


def mapped(function: Callable[..., Tree]) -> Callable[..., Tree]:
    """Return `function(setup, state, *shared)` for states stacked along a leading axis."""

    def over_states(setup: Setup, states: State, *shared: Tree) -> Tree:
        if states.seed.size > 1:
            return jax.vmap(lambda state: function(setup, state, *shared))(states)
        result = function(setup, stacks.in_slot(states, 0), *shared)
        return jax.tree.map(lambda array: array[None], result)

    over_states.__name__ = function.__name__
    return over_states


def _scored(
    setup: Setup, stack: Stack, held_out: Batch, so_far: dict[int, Outcome]
) -> dict[int, Outcome]:
    """Return the outcomes of the stack's members, with one more checkpoint."""
    errors, outputs = jax.device_get(over_members(trainer.score)(setup, stack.states, held_out))
    losses = np.asarray(stack.states.loss)
    scored = {}
    for index, slot in stack.slots.items():
        before = so_far[index]
        scored[index] = before._replace(
            errors=(*before.errors, errors[slot].item()),
            losses=(*before.losses, losses[slot].item()),
            outputs=stacks.in_slot(outputs, slot),
        )
    return scored
