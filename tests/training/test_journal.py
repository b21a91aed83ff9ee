import numpy as np
import pytest

from bdx.nets.dbn import DeepBeliefNetwork
from bdx.training.journal import Journal
from bdx.training.padding import Family, Member
from bdx.training.placement import PlacementConfig, Population
from bdx.training.progress import CancelledError, Observer
from bdx.training.schedule import Schedule
from bdx.training.trainer import Examples, Task

SCHEDULE = Schedule(steps=4, checkpoints=2)
MEMBERS = [Member(0.01, seed=seed) for seed in range(2)]


@pytest.fixture(scope="module")
def population():
    examples = Examples(np.eye(2, dtype=np.float32), np.array([0, 1]))
    family = Family(DeepBeliefNetwork(classes=2))
    return Population(family, [Task(examples, examples)], PlacementConfig("cores", width=1))


def test_the_reported_share_rises_to_one(population):
    updates = []
    Journal(observer=Observer(updates.append)).train("networks", population, MEMBERS, SCHEDULE)
    shares = [update.share for update in updates]
    assert {update.stage for update in updates} == {"networks"}
    assert shares == sorted(shares) and {0, 0.25, 1} <= set(shares)


def test_a_cancelled_job_keeps_only_finished_members_and_resumes(population, tmp_path):
    updates = []
    observer = Observer(updates.append, should_stop=lambda: updates[-1].share >= 0.5)
    with pytest.raises(CancelledError):
        Journal(tmp_path, observer).train("networks", population, MEMBERS, SCHEDULE)
    assert {path.name for path in tmp_path.iterdir()} <= {"networks_0.npz"}
    resumed = Journal(tmp_path).train("networks", population, MEMBERS, SCHEDULE)
    unbroken = Journal().train("networks", population, MEMBERS, SCHEDULE)
    assert [outcome.losses for outcome in resumed] == [outcome.losses for outcome in unbroken]
