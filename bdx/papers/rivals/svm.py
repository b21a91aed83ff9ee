"""RBF support vector machines, tuned by a particle swarm."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import jax
import numpy as np

from bdx.core import threads
from bdx.papers.rivals.contest import Contest
from bdx.swarm.swarm import SwarmConfig
from bdx.training.trainer import Examples, Task

_PARTICLES = 6
_LOWEST, _HIGHEST = np.array([0.1, 0.003]), np.array([1000, 30])  # C, and gamma times the features
_TUNING_ROWS = 1500  # a fit's time grows with their square


def fit(settings: Mapping[str, Any], train: Examples) -> Any:
    """Return scikit-learn's classifier of `[row, feature]`."""
    from sklearn.svm import SVC

    return SVC(C=float(settings["C"]), gamma=float(settings["gamma"])).fit(*train)


def size(machine: Any) -> int:
    """Return how many numbers a fitted SVM keeps."""
    return machine.support_vectors_.size + machine.dual_coef_.size + machine.intercept_.size


def tune(task: Task, rounds: int, seed: int, first: Mapping[str, float] = {}) -> dict[str, Any]:
    """Return the settings with the fewest held-out errors. `first` is tried too, and wins a tie."""
    train, held_out = (
        Examples(*(array[:: -(-len(array) // _TUNING_ROWS)] for array in part)) for part in task
    )

    def at(position: np.ndarray) -> dict[str, float]:
        cost, width = _LOWEST * (_HIGHEST / _LOWEST) ** position
        return {"C": cost, "gamma": width / train.inputs.shape[1]}

    tried = [dict(first)] * bool(first)
    score = partial(_error, train=train, held_out=held_out)
    errors, swarm = list(map(score, tried)), SwarmConfig(_PARTICLES, optimizer="pso").build(2)
    start, *keys = jax.random.split(jax.random.key(seed), rounds + 1)
    state = swarm.init(start)
    for key in keys:
        asked = swarm.ask(key, state)
        tried += map(at, np.asarray(asked))
        errors += threads.on_all_cores(score, tried[-_PARTICLES:])
        state = swarm.tell(key, state, asked, jax.numpy.array(errors[-_PARTICLES:]))
    return tried[int(np.argmin(errors))]


def settings(contest: Contest, task: Task, first: Mapping[str, float] = {}) -> dict[str, float]:
    """Tune on a contest's first call. The journal hands those settings to its later ones."""
    search = partial(tune, task, contest.budget.svm_rounds, contest.job.seed, first)
    return {
        k: float(v)
        for k, v in contest.job.journal.for_tuning().once("tuning the SVM", search).items()
    }


def _error(settings: Mapping[str, float], train: Examples, held_out: Examples) -> float:
    return 1 - fit(settings, train).score(*held_out)
