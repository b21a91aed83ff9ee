"""Training networks further, as one population, under an objective of `training.alignment`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import optax

from bdx.methods.adaptation.config import AdaptationConfig, Unlabelled
from bdx.methods.recipe import Fit, Job, Method, as_fit
from bdx.nets.exposed import CRITIC, Exposed
from bdx.training import alignment
from bdx.training.alignment import Paired
from bdx.training.padding import Family, Member
from bdx.training.schedule import Schedule
from bdx.training.trainer import Task

# Flax's batch norm keeps 0.99 of its statistics in each step, and so 2% of the old after these.
_LEAST_STEPS = 400
_RATE_SHARE = 0.5  # of the method's learning rate


def trained_further(
    method: Method,
    config: Any,
    job: Job,
    fits: Sequence[Fit],
    unlabelled: Sequence[Unlabelled],
    adaptation: AdaptationConfig,
) -> list[Fit]:
    """Return the `fits` of `job` with their networks adapted, and their heads made anew."""
    job = replace(job, journal=job.journal.within(adaptation.technique))
    prepared = method.prepare(config, job)
    paired = replace(prepared, tasks=_paired_tasks(method, config, prepared, unlabelled))
    schedule = _schedule(config, job, adaptation)
    objective = alignment.objective_of(adaptation.technique, weight=adaptation.weight)
    members = job.members(Member(_RATE_SHARE * config.training.learning_rate))

    adapted = list(fits)
    # The tasks of sadbn may each have chosen another structure.
    for number, network in enumerate(dict.fromkeys(fit.classifier.network for fit in fits)):
        indices = [index for index, fit in enumerate(fits) if fit.classifier.network == network]
        first = fits[indices[0]].classifier
        critic_inputs = 0
        if adaptation.technique == "dann":
            critic_inputs = first.features(job.tasks[0].train.inputs[:1]).size
        exposed = Exposed(network, critic_inputs)
        family = Family(exposed, front_end=first.front_end, objective=objective)
        alike = [_starting_from(fits[index], members[index]) for index in indices]
        stage = f"networks {number + 1}" if number else "networks"
        outcomes = paired.train(stage, family, alike, schedule)
        for index, member, outcome in zip(indices, alike, outcomes, strict=True):
            held_out = len(job.tasks[member.task].held_out.labels)
            further = as_fit(family, member, outcome, schedule, held_out=held_out)
            adapted[index] = _continued(fits[index], further)
    return method.add_heads(config, prepared, adapted)


def _paired_tasks(
    method: Method, config: Any, prepared: Job, unlabelled: Sequence[Unlabelled]
) -> list[Task]:
    """Give each labelled window a random unlabelled one."""
    drawn = []
    for index, (task, new) in enumerate(zip(prepared.tasks, unlabelled, strict=True)):
        order = np.random.default_rng(prepared.seed_of(index)).permutation(len(new.inputs))
        rows = np.resize(order, len(task.train.labels))
        drawn.append(task._replace(train=task.train._replace(inputs=new.inputs[rows])))
    # Without the same random changes, those would be the plainest difference between the two.
    varied = method.prepare(config, replace(prepared, tasks=drawn)).tasks
    return [
        Task(Paired(task.train.inputs, task.train.labels, new.train.inputs), task.held_out)
        for task, new in zip(prepared.tasks, varied, strict=True)
    ]


def _schedule(config: Any, job: Job, adaptation: AdaptationConfig) -> Schedule:
    first = config.training.schedule(job.tasks, job.seed)
    steps = _LEAST_STEPS
    if adaptation.technique != "adabn":
        steps = max(steps, first.steps // 2)
    steps = adaptation.steps or steps
    decay = optax.cosine_decay_schedule(1.0, steps)
    return replace(first, steps=steps, checkpoints=min(steps, first.checkpoints), decay=decay)


def _starting_from(fit: Fit, member: Member) -> Member:
    variables = fit.classifier.variables
    return replace(member, start=variables["params"], statistics=variables.get("batch_stats", {}))


def _continued(fit: Fit, further: Fit) -> Fit:
    """Return a fit with the variables of its further training, and the curves of both."""
    variables = further.classifier.variables
    params = {name: layer for name, layer in variables["params"].items() if name != CRITIC}
    return replace(
        fit,
        classifier=replace(fit.classifier, variables=variables | {"params": params}),
        steps=[*fit.steps, *(fit.steps[-1] + step for step in further.steps)],
        accuracy=[*fit.accuracy, *further.accuracy],
        loss=[*fit.loss, *further.loss],
    )
