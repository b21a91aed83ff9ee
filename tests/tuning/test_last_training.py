"""Training on idle cores gives the networks that training after the swarm would."""

from contextlib import closing

import jax
import numpy as np
import pytest

from bdx.nets.perceptron import Perceptron
from bdx.swarm.loop import Search
from bdx.swarm.rounds import STAGE, SearchUpdate, TrialUpdate
from bdx.swarm.space import Space
from bdx.swarm.swarm import SwarmConfig
from bdx.swarm.trials import Progress, Trial
from bdx.training.padding import Family, Member
from bdx.training.placement import Population
from bdx.training.schedule import Schedule
from bdx.training.trainer import Examples, Task
from bdx.tuning import last_training
from bdx.tuning.last_training import LastTraining

UNTUNED = Member(1e-2, {"width": 8})
FIRST = Trial(0, 0, position=(0.1, 0.5), errors=(3,), steps=5)
BETTER = Trial(1, 0, position=(0.9, 0.9), errors=(1,), steps=5)


@pytest.fixture(scope="module")
def search():
    examples = Examples(np.eye(4, dtype=np.float32), np.arange(4) % 2)
    family = Family(Perceptron(2, width=8), width_steps={"width": 8})
    return Search(
        Population(family, [Task(examples, examples)]),
        Space({"width": (2, 8)}, learning_rate=(1e-3, 1e-1)),
        SwarmConfig(size=1000),
        Schedule(steps=5, checkpoints=1, batch_size=4),
    )


def begin_iteration(last, search, *trials):
    last.report(SearchUpdate(STAGE, 0, search, Progress(len(trials), trials)))


def end_candidates(last, search):
    for _ in range(search.swarm.per_iteration):
        last.report(TrialUpdate(STAGE, 0, FIRST))


@pytest.mark.parametrize("winner", [FIRST, BETTER])
def test_idle_cores_train_ahead_and_change_no_result(search, winner):
    with closing(LastTraining(search, UNTUNED, steps=20)) as last:
        members = [search.member(winner.position), UNTUNED]
        wanted = last_training.train(last.population, members, last.schedule)
        begin_iteration(last, search, FIRST)
        with pytest.raises(TimeoutError):  # No core is idle yet.
            last._untuned_run.result(timeout=0.2)
        end_candidates(last, search)
        last._untuned_run.result(timeout=60)
        begin_iteration(last, search, FIRST)
        end_candidates(last, search)
        [ahead] = last._leader_run.result(timeout=60)
        found = last.finish(members[0])
    assert (found[0] is ahead) == (winner is FIRST)
    for fit, other in zip(found, wanted, strict=True):
        jax.tree.map(
            np.testing.assert_array_equal, fit.classifier.variables, other.classifier.variables
        )


def test_closing_ends_the_waiting_runs(search):
    with closing(LastTraining(search, UNTUNED, steps=20)) as last:
        begin_iteration(last, search, FIRST)
        begin_iteration(last, search, FIRST, BETTER)
    assert last._untuned_run.exception(timeout=60) and last._leader_run.exception(timeout=60)
