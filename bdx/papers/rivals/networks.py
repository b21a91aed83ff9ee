"""Comparison networks, on the one trainer, each at the best of a few learning rates."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import flax.linen as nn
import numpy as np

from bdx.methods.recipe import Fit, TrainingConfig, train_networks
from bdx.nets.comparison import Perceptron
from bdx.papers.rivals.contest import Contest, Network
from bdx.pipeline.front_ends import FrontEnd, Unchanged
from bdx.training import boltzmann, padding
from bdx.training.padding import Family, Member, Tree
from bdx.training.placement import Population
from bdx.training.trainer import DIVERGED

_RATES = (2e-4, 3e-2)
_LARGE = 10**7  # parameters
_RBM_RATE = 3e-3


def tuned(
    build: Network, *, front_end: FrontEnd = Unchanged(), rate_factor: float = 1.0
) -> Callable[[Contest], list[Fit]]:
    """Return the fitting of a network with a softmax layer. `train` describes the options."""

    def fit(contest: Contest) -> list[Fit]:
        network = build(contest.job.classes)
        return train(network, contest, front_end=front_end, rate_factor=rate_factor)

    return fit


def train(
    network: nn.Module,
    contest: Contest,
    starts: Sequence[Tree] = (),
    *,
    front_end: FrontEnd = Unchanged(),
    rate_factor: float = 1.0,
) -> list[Fit]:
    """Choose the rate on the first task, then train every run; from a start for each task.

    `rate_factor` scales the rates that are tried, for a network that needs lower ones.
    """
    job, training = contest.job, _training(network, contest, front_end)
    low, high = np.multiply(_RATES, rate_factor)
    count = contest.budget.rates
    spread = np.geomspace(low, high, count) if count > 1 else [np.sqrt(low * high)]
    rates = [float(f"{rate:.2g}") for rate in spread]
    members = [Member(rate, seed=job.seed, start=starts[0] if starts else {}) for rate in rates]
    schedule = _halved(training).schedule(job.tasks, job.seed)
    population = Population(Family(network, front_end=front_end), job.tasks[:1], job.placement)
    tried = job.journal.for_tuning().train("tuning the rate", population, members, schedule)
    # Of equals, the one that got there sooner.
    ranks = [(DIVERGED in own.errors, own.errors[-1], sum(own.errors)) for own in tried]
    training = replace(training, learning_rate=rates[ranks.index(min(ranks))])
    fits = train_networks(
        network, training, job, [s for s in starts for _ in range(job.runs)], front_end=front_end
    )
    chosen = {"learning_rate": training.learning_rate, "epochs": training.epochs}
    return [replace(fit, chosen=chosen) for fit in fits]


def belief_network(widths: tuple[int, ...]) -> Callable[[Contest], list[Fit]]:
    """Return the fitting of sigmoid layers that start as RBMs, the first with Gaussian inputs."""

    def fit(contest: Contest) -> list[Fit]:
        job, network = contest.job, Perceptron(contest.job.classes, widths, nn.sigmoid)
        inputs = [np.asarray(Perceptron.inputs(task.train.inputs)) for task in job.tasks]
        stacks = [boltzmann.Stack(own, widths, job.seed) for own in inputs]
        schedule = _halved(_training(network, contest)).schedule(job.tasks, job.seed)
        schedule = replace(schedule, checkpoints=1)
        layers = boltzmann.pretrain(
            stacks, _RBM_RATE, schedule, job.journal, job.placement, gaussian=True
        )
        return train(network, contest, list(map(boltzmann.as_start, layers)))

    return fit


def _training(
    network: nn.Module, contest: Contest, front_end: FrontEnd = Unchanged()
) -> TrainingConfig:
    """Return the method's own epochs and batches, under a cosine."""
    shapes = padding.traced_shapes(network, contest.job.tasks[0].train.inputs.shape[1:], front_end)
    epochs = contest.training.epochs
    if padding.count(shapes["params"]) > _LARGE:
        epochs = min(epochs, contest.budget.large_epochs)
    return TrainingConfig(epochs, contest.training.batch_size, 1e-3)


def _halved(training: TrainingConfig) -> TrainingConfig:
    return replace(training, epochs=-(-training.epochs // 2))
