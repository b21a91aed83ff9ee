"""The last training of the paper's search: its winner, and the untuned network beside it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bdx import methods
from bdx.core import threads
from bdx.core.errors import BdxError
from bdx.heads import calibration
from bdx.heads.attributes import Classes
from bdx.methods.recipe import Fit, Job, tasks_of
from bdx.pipeline.windows import Dataset
from bdx.training.padding import Member
from bdx.training.trainer import Examples
from bdx.tuning.config import SearchConfig
from bdx.tuning.last_training import LastTraining, train

WINNER = "winner"
UNTUNED = "untuned"


class ValidationErrors(NamedTuple):
    """How a network did on the validation windows. Lower is better, and the errors count first."""

    errors: int
    loss: float  # the mean negative log-likelihood


class Finalists(NamedTuple):
    """The winner and the untuned network, each under the name `WINNER` or `UNTUNED`.

    Attributes:
        kept: The name of the better one.
        fits: Each one, trained on the training part. A winner that diverged is missing.
        validation: How each did under its softmax layer.
        model: The kept one, trained on all recordings if the data set has such a task.
    """

    kept: str
    fits: dict[str, Fit]
    validation: dict[str, ValidationErrors]
    model: Fit


def divergence(name: str, member: Member) -> BdxError:
    """Return the error for the `WINNER` or the `UNTUNED` network, whose training diverged."""
    if name == WINNER:
        who, flag = "Even the best candidate", "space.learning_rate"
    else:
        who, flag = "The untuned network", "method.training.learning_rate"
    return BdxError(
        f"{who} diverged, at a learning rate of {member.learning_rate:g}. Lower --config.{flag}."
    )


def choose(
    config: SearchConfig,
    dataset: Dataset,
    class_attributes: Classes,
    last: LastTraining,
    winner: Member,
) -> Finalists:
    """Train the winner beside the untuned network, and keep the better on all validation windows.

    Only the kept one trains on all recordings. The test part is not read.
    """
    population, schedule = last.population, last.schedule
    members = {WINNER: winner, UNTUNED: last.untuned}
    trained = last.finish(winner)
    fits = {name: fit for name, fit in zip(members, trained, strict=True) if fit is not None}
    if UNTUNED not in fits:
        raise divergence(UNTUNED, members[UNTUNED])

    tasks = tasks_of(dataset)
    scores = threads.on_all_cores(lambda fit: validate(fit, tasks[0].held_out), list(fits.values()))
    validation = dict(zip(fits, scores, strict=True))
    kept = min(validation, key=lambda name: validation[name])

    # The kept one leads, since a head chooses its settings on the first fit.
    to_complete = {kept: fits[kept], UNTUNED: fits[UNTUNED]}
    on_everything = []
    if dataset.everything is not None:
        [fit] = train(population, [replace(members[kept], task=1)], schedule)
        if fit is None:
            raise divergence(kept, members[kept])
        on_everything.append(fit)
    job = Job(
        tasks=tasks,
        classes=len(dataset.classes),
        seed=schedule.seed,
        choose_once=True,
        attributes=[class_attributes for _ in tasks],
    )
    add_heads = methods.get(config.method).add_heads
    completed = add_heads(config.options, job, [*to_complete.values(), *on_everything])
    fits |= dict(zip(to_complete, completed, strict=False))
    model = completed[-1] if on_everything else fits[kept]
    return Finalists(kept=kept, fits=fits, validation=validation, model=model)


def untuned_member(config: SearchConfig, *, classes: int, seed: int = 0) -> Member:
    """Return the method's network with its default widths and learning rate."""
    network = config.space.network(classes, config.options)
    widths = {name: vars(network)[name] for name in config.space.build().widths}
    return Member(config.options.training.learning_rate, widths, seed=seed)


def validate(fit: Fit, examples: Examples) -> ValidationErrors:
    """Return a network's errors and its loss on held-out examples."""
    probabilities = fit.classifier.probabilities(examples.inputs)
    errors = np.count_nonzero(probabilities.argmax(axis=1) != examples.labels)
    of_truth = probabilities[np.arange(len(probabilities)), examples.labels]
    return ValidationErrors(errors=int(errors), loss=float(-calibration.logits_of(of_truth).mean()))
