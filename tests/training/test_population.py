from typing import NamedTuple

import flax.linen as nn
import jax
import numpy as np
import optax
import pytest

from bdx.nets.dscnn import DualScaleCNN
from bdx.pipeline.front_ends import Square
from bdx.training import padding, placement, stacks, trainer
from bdx.training.objectives import Objective
from bdx.training.padding import Family, Member, Setup
from bdx.training.placement import PlacementConfig, Population
from bdx.training.programs import UNOPTIMISED
from bdx.training.schedule import Schedule
from bdx.training.trainer import DIVERGED, Examples, Task

WINDOW = (64, 2)
FAMILY = Family(
    DualScaleCNN(3, 12, 16),
    {"stem_channels": 8, "block_channels": 8},
    Square(),
    layer_widths=DualScaleCNN.layer_widths,
)
SCHEDULE = Schedule(steps=4, checkpoints=2, batch_size=16)


def member(stem, block, rate=1e-3):
    return Member(rate, {"stem_channels": stem, "block_channels": block})


def examples(count, seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(3, size=count).astype(np.int32)
    return Examples((rng.normal(size=(count, *WINDOW)) + labels[:, None, None]).astype("f"), labels)


def population(mode, family=FAMILY, width=0):
    return Population(
        family, [Task(examples(50, 0), examples(37, 1))], PlacementConfig(mode, width)
    )


def assert_close(a, b, tolerance):
    jax.tree.map(lambda x, y: np.testing.assert_allclose(x, y, atol=tolerance), a, b)


def test_a_member_starts_as_its_narrow_network_would():
    init = jax.jit(DualScaleCNN(3, 5, 7).init, compiler_options=UNOPTIMISED)
    narrow = init(jax.random.key(0), np.zeros((1, 8, 8, 2), "f"))
    cut = padding.initial_variables(FAMILY, member(5, 7), WINDOW)
    assert_close(cut, narrow, 1e-6)
    assert np.abs(cut["params"]["fine"]["kernel"]).max() == pytest.approx(45**-0.5, rel=0.02)


@pytest.mark.parametrize("widths", [(1, 2), (5, 7), (12, 16)])
def test_declared_widths_match_traced_shapes(widths):
    network = DualScaleCNN(3, *widths)
    shapes = FAMILY.shapes(network, WINDOW), padding.traced_shapes(network, WINDOW, Square())
    assert jax.tree.map(np.shape, shapes[0]) == jax.tree.map(np.shape, shapes[1])


def test_padding_changes_no_output():
    windows, narrower = Square()(examples(8, 2).inputs), member(5, 7)
    narrow, padded = (
        jax.jit(net.apply)(
            trainer.init(FAMILY, narrower, FAMILY.setup(net), WINDOW).variables, windows
        )
        for net in (FAMILY.narrow(narrower), FAMILY.widest)
    )
    np.testing.assert_allclose(narrow, padded, atol=1e-6)


@pytest.mark.parametrize("mode", ["cores", "vmap"])
def test_a_padded_member_trains_as_the_narrow_network(mode):
    [(_, narrow)] = population("cores", Family(DualScaleCNN(3, 5, 7), front_end=Square())).run(
        [Member(1e-3)], SCHEDULE
    )
    padded = dict(population(mode).run([member(5, 7), member(6, 8, 1e-2)], SCHEDULE))[0]
    assert padded.errors == narrow.errors
    assert_close(padded.variables, narrow.variables, 5e-5)
    start = padding.initial_variables(FAMILY, member(5, 7), WINDOW)
    moved = jax.tree.map(lambda a, b: np.abs(a - b).max(), start, padded.variables)
    assert min(jax.tree.leaves(moved)) > 5e-4


@pytest.mark.parametrize("mode", ["cores", "vmap"])
def test_slots_and_diverging_neighbours_change_nothing(mode):
    first = dict(population(mode).run([member(5, 7), member(8, 8)], SCHEDULE))
    second = dict(population(mode).run([member(7, 6, 1e30), member(5, 7)], SCHEDULE))
    assert second[0].errors == (DIVERGED,)
    assert second[1].errors == first[0].errors
    assert_close(second[1].variables, first[0].variables, 0 if mode == "cores" else 1e-6)


@pytest.mark.parametrize("mode", ["cores", "vmap"])
def test_new_widths_compile_nothing(mode):
    swarm = population(mode)
    list(swarm.run([member(5, 7), member(8, 8)], SCHEDULE))
    compiled = []

    def listen(event, duration, **_):
        compiled.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        list(swarm.run([member(2, 3, 0.1), member(6, 5)], Schedule(70, 1, 16)))
        assert not [event for event in compiled if "backend_compile" in event]
        jax.jit(lambda x: x + 1)(0)
        assert [event for event in compiled if "backend_compile" in event]
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)


class Plain(nn.Module):
    """Stock layers, with an activation that is not zero at zero."""

    hidden: int = 8

    @nn.compact
    def __call__(self, windows, train):
        return nn.Dense(3)(nn.sigmoid(nn.Dense(self.hidden)(windows.mean(1))))


PLAIN = Family(Plain(), {"hidden": 8})


def test_a_step_is_adams():
    data, narrower = examples(16, 0), Member(0.01, {"hidden": 3})
    state = trainer.init(PLAIN, narrower, Setup(Plain()), WINDOW)
    step = jax.jit(trainer.step, static_argnums=0, compiler_options=UNOPTIMISED)
    after = step(Setup(Plain()), state, data, 0.5, 0).variables["params"]
    # Adam's first step moves each weight by the learning rate, and padding must not move at all.
    moved = np.abs(after["Dense_0"]["kernel"] - state.variables["params"]["Dense_0"]["kernel"])
    np.testing.assert_allclose(moved[:3], 0.005, rtol=1e-3)
    assert not moved[3:].any()


class Weighted(NamedTuple):
    inputs: np.ndarray
    targets: dict


def test_the_trainer_uses_the_objective_and_the_optimiser_that_it_is_handed():
    def weighted_output(outputs, batch):
        return (outputs * batch.targets["weights"]).sum(-1)

    family = Family(
        Plain(),
        objective=Objective(losses=weighted_output, errors=weighted_output),
        optimizer=optax.sgd(1.0),
    )
    batch = Weighted(examples(16, 0).inputs, {"weights": np.tile(np.float32([1, -2, 0]), (16, 1))})
    [(_, outcome)] = Population(family, [Task(batch, batch)]).run([Member(0.1)], Schedule(1, 1))
    # The loss is linear in the last bias, which starts at zero.
    bias = outcome.variables["params"]["Dense_0"]["bias"]
    np.testing.assert_allclose(bias, [-0.1, 0.2, 0], atol=1e-6)


def test_errors_are_counted_once_each():
    data = examples(37, 1)
    state = trainer.init(PLAIN, Member(0.01), Setup(Plain()), WINDOW)
    wrong = Plain().apply(state.variables, data.inputs, False).argmax(1) != data.labels
    assert trainer.score(Setup(Plain()), state, jax.device_put(data)).errors == wrong.sum() > 0


def test_the_batch_closes_up_and_members_keep_their_results(monkeypatch):
    members = [Member(0.05, {"hidden": 2 + i % 6}, seed=i) for i in range(12)]
    schedule, widths, close_up = Schedule(12, 4, 16), [], stacks.close_up

    def prune(index, errors):
        return len(errors) > (3 if index == 7 else index % 3)

    def spy(*arguments):
        closed_up = close_up(*arguments)
        widths.append([stack.size for stack in closed_up])
        for stack in closed_up:
            assert stack.states.seed.sharding.shard_shape((stack.size,)) == (stack.size // 2,)
        return closed_up

    alone = dict(population("cores", PLAIN).run(members, schedule, prune=prune))
    monkeypatch.setattr(stacks, "close_up", spy)
    together = dict(population("vmap", PLAIN, width=6).run(members, schedule, prune=prune))
    assert widths == [[6, 2], [6], [2]]
    for index, outcome in alone.items():
        assert together[index].errors == outcome.errors
        assert together[index].losses == pytest.approx(outcome.losses, abs=1e-5)
    assert_close(together[7].variables, alone[7].variables, 1e-5)


def test_pruning_copies_no_state_to_the_host_or_back(monkeypatch):
    members = [Member(0.05, seed=i) for i in range(12)]
    swarm, copied = population("vmap", PLAIN, width=6), []

    def counting(copy):
        def counted(tree, *place):
            copied.extend(array.shape for array in jax.tree.leaves(tree))
            return copy(tree, *place)

        return counted

    outcomes = swarm.run(members, Schedule(12, 4, 16), prune=lambda i, errors: len(errors) > i % 4)
    next(outcomes)  # The first checkpoint has passed.
    monkeypatch.setattr(jax, "device_get", counting(jax.device_get))
    monkeypatch.setattr(jax, "device_put", counting(jax.device_put))
    reached = [len(outcome.errors) for _, outcome in outcomes]
    assert reached == [1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4]
    # Beside a count of errors for each slot, only the weights of the last stack are copied.
    assert [shape for shape in copied if len(shape) > 1] == [(4, 3), (4, 8, 3), (4, 8), (4, 2, 8)]


def test_many_members_are_grouped_by_width():
    def cohorts(stems, devices=1):
        members = {index: member(stem, 16 - stem) for index, stem in enumerate(stems)}
        grouped = placement.by_width(FAMILY, members, devices)
        return {(net.stem_channels, net.block_channels): sorted(grouped[net]) for net in grouped}

    assert cohorts([3, 9] * 128) == {(8, 16): [*range(0, 256, 2)], (12, 8): [*range(1, 256, 2)]}
    assert cohorts([3] * 256) == {(8, 16): [*range(256)]}
    assert list(cohorts([3, 9] * 127)) == list(cohorts([3, 9] * 128, devices=2)) == [(12, 16)]


def test_a_member_of_a_narrow_group_trains_as_it_would_alone(monkeypatch):
    monkeypatch.setattr(placement, "_LEAST_GROUP", 1)
    family = Family(Plain(), {"hidden": 4})
    members = [Member(0.05, {"hidden": hidden}) for hidden in (7, 3, 2, 5)]
    grouped = dict(population("vmap", family, width=2).run(members, SCHEDULE))
    for index, alone in population("cores", family).run(members, SCHEDULE):
        assert_close(grouped[index].variables, alone.variables, 1e-5)


def test_the_width_follows_the_memory(monkeypatch):
    setup, widths = Setup(Plain()), []
    state = trainer.init(PLAIN, Member(0.1), setup, WINDOW)
    for free in (2**30, 1):
        monkeypatch.setattr(placement, "_HOST_MEMORY_BYTES", free)
        widths.append(population("vmap", PLAIN)._stack_sizes(setup, 100, state, SCHEDULE)[0])
    assert widths == [100, 2]
    assert placement.members_that_fit(80 * 10**9, 50 * 10**6) == 1120


def test_each_epoch_shows_every_window_once_whatever_the_checkpoints():
    def batches(checkpoints):
        schedule = Schedule(150, checkpoints, batch_size=8)
        chunks = [c for k in range(checkpoints) for c in schedule.chunks(k + 1, 100)]
        return np.concatenate([chunk.batches[: chunk.steps] for chunk in chunks])

    epochs = batches(1).reshape(12, 100)
    assert (np.sort(epochs) == np.arange(100)).all()
    assert (epochs[0] != epochs[1]).any()
    np.testing.assert_array_equal(batches(7), batches(1))


@pytest.mark.parametrize("mode", ["cores", "vmap"])
def test_each_member_trains_on_its_own_task_from_its_own_start(mode):
    tasks = [Task(examples(50 + 9 * seed, seed), examples(37, 5)) for seed in range(2)]
    start = {"Dense_0": {"kernel": np.full((8, 3), 7, "f"), "bias": np.zeros(3, "f")}}
    members = [Member(0.01, task=1), Member(0.01, task=0), Member(0.01, task=1, start=start)]
    together = dict(Population(PLAIN, tasks, PlacementConfig(mode)).run(members, SCHEDULE))
    for index in (0, 1):
        [(_, alone)] = Population(PLAIN, [tasks[1 - index]]).run([Member(0.01)], SCHEDULE)
        assert_close(together[index].variables, alone.variables, 1e-6)
        assert together[index].losses == pytest.approx(alone.losses)
    assert together[2].variables["params"]["Dense_1"]["kernel"].min() < 0
    np.testing.assert_allclose(together[2].variables["params"]["Dense_0"]["kernel"], 7, atol=0.1)


def test_the_rate_falls_in_steps():
    rates = Schedule(100, 1, decay=optax.exponential_decay(1.0, 10, 0.8, staircase=True)).rates(
        np.array([0, 9, 10, 25])
    )
    assert rates == pytest.approx([1, 1, 0.8, 0.64])


@pytest.mark.parametrize("mode", ["cores", "vmap"])
def test_a_fold_sees_its_own_rows_alone(mode):
    train, held_out = examples(50, 0), examples(37, 1)
    halves = [np.arange(first, first + 25, dtype=np.int32).repeat(2) for first in (0, 25)]
    members = [Member(0.01, rows=rows) for rows in halves]
    folds = Population(PLAIN, [Task(train, held_out)], PlacementConfig(mode))
    for index, outcome in folds.run(members, SCHEDULE):
        apart = Population(PLAIN, [Task(trainer.select(train, halves[index]), held_out)])
        [(_, alone)] = apart.run([Member(0.01)], SCHEDULE)
        assert_close(outcome.variables, alone.variables, 1e-6)


class Convolving(nn.Module):
    @nn.compact
    def __call__(self, windows, *, train):
        filtered = nn.Dropout(0.3, deterministic=not train)(nn.Conv(4, (5,))(windows))
        return nn.Dense(3)(filtered.mean(1))


def test_flaxs_convolution_trains_outside_a_loop_and_to_the_same_weights(monkeypatch):
    rows = []
    advance = placement.over_members(trainer.advance)
    program = type(advance).__call__

    def noting(self, setup, *arrays):
        if self is advance:
            rows.append(len(arrays[-1].rates))
        return program(self, setup, *arrays)

    monkeypatch.setattr(type(advance), "__call__", noting)
    schedule = Schedule(steps=6, checkpoints=2, decay=optax.linear_schedule(1, 0, 6))
    convolving = population("cores", Family(Convolving()))
    [(_, singly)] = convolving.run([Member(1e-2)], schedule)
    assert rows == [1] * 6

    monkeypatch.setattr(padding, "is_slow_in_loops", lambda *network: False)
    [(_, looped)] = convolving.run([Member(1e-2)], schedule)
    assert len(rows) == 8 and singly.errors == looped.errors
    assert_close((singly.variables, singly.losses), (looped.variables, looped.losses), 1e-5)
