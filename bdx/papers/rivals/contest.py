"""What a rival is, and what it may spend."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import flax.linen as nn

from bdx.core.errors import require
from bdx.methods.recipe import Fit, Job, Method, TrainingConfig
from bdx.pipeline.front_ends import FrontEnd, Unchanged
from bdx.training.journal import Journal

Network = Callable[[int], nn.Module]  # makes a network from the number of classes


@dataclass(frozen=True)
class Budget:
    """What each rival may spend. An ablation ignores it, and runs as the method itself does.

    Attributes:
        runs: How often a rival is trained on each task.
        rates: How many learning rates a network tries, for half its epochs each.
        svm_rounds: How often a swarm of six particles tries an SVM's two settings.
        large_epochs: At most so many for a network of over ten million parameters.
        train_huge: Whether ResNet50 and VGG16 are trained. If not, only their steps are timed.
    """

    runs: int = 2
    rates: int = 4
    svm_rounds: int = 5
    large_epochs: int = 8
    train_huge: bool = False

    def __post_init__(self) -> None:
        for name in ("runs", "rates", "svm_rounds", "large_epochs"):
            value = vars(self)[name]
            require(1 <= value <= 1000, f"rivals.{name}", value, "from 1 to 1000")


class Contest(NamedTuple):
    """A rival's job, and how the paper's own method did the same one.

    Attributes:
        job: The tasks to fit, and how often.
        budget: What the rival may spend.
        config: The method's config.
        training: The method's epochs and batches, which a rival network gets too.
        fits: The method's fits.
        title: That of the method's row, where it is not the method's name.
    """

    job: Job
    budget: Budget
    config: Any
    training: TrainingConfig
    fits: Sequence[Fit]
    title: str = ""


# Fits a model, and returns every run of the first task, then of the second, and so on.
Fitter = Callable[[Contest], list[Fit]]


class Rival(NamedTuple):
    """A model in a paper's comparison.

    Attributes:
        title: Names its row in the tables.
        fit: Tunes and trains it.
        published: The paper's figures for it, by metric.
        ranked_below: The keys of the rows that the paper calls more accurate, without figures.
        needs: The modules of the `baselines` extra that it imports.
        huge_network: Its network, if that is too large to train unless the budget says so.
        front_end: That of the huge network.
        resumable: Whether a rerun may reuse its results. A user's own code may have changed.
        note: A sentence for the report's notes.
    """

    title: str
    fit: Fitter
    published: Mapping[str, float] = {}
    ranked_below: Sequence[str] = ()
    needs: Sequence[str] = ()
    huge_network: Network | None = None
    front_end: FrontEnd = Unchanged()
    resumable: bool = True
    note: str = ""

    def journal(self, parent: Journal, name: str) -> Journal:
        """Return a journal `name` within `parent`, which counts this rival's time by itself."""
        journal = parent.apart(name)
        return journal if self.resumable else replace(journal, folder=None)


def ablation(method: Method, **changes: Any) -> Fitter:
    """Return the fitter of the method itself, with these fields of its config changed."""

    def fit(contest: Contest) -> list[Fit]:
        method_runs = len(contest.fits) // len(contest.job.tasks)
        job = replace(contest.job, runs=method_runs)
        return method.complete(replace(contest.config, **changes), job)

    return fit
