"""What a comparison model is, and what it may spend."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import flax.linen as nn

from bdx.core.errors import require
from bdx.methods.recipe import Fit, Job, Method, TrainingConfig
from bdx.pipeline.front_ends import FrontEnd, Unchanged

Network = Callable[[int], nn.Module]  # from the number of classes


@dataclass(frozen=True)
class Budget:
    """The same for every comparison model. Ablations run as the method itself does.

    Attributes:
        rates: How many learning rates a network tries, for half its epochs each.
        svm_rounds: How often a swarm of six tries an SVM's two settings.
        large_epochs: At most so many for a network of over ten million parameters.
        train_huge: False only times the steps of ResNet50 and VGG16.
    """

    runs: int = 2
    rates: int = 4
    svm_rounds: int = 5
    large_epochs: int = 8
    train_huge: bool = False

    def __post_init__(self) -> None:
        for name in ("runs", "rates", "svm_rounds", "large_epochs"):
            value = getattr(self, name)
            require(1 <= value <= 1000, f"rivals.{name}", value, "from 1 to 1000")


class Contest(NamedTuple):
    """A rival's job, and how the paper's own method did the same one."""

    job: Job
    budget: Budget
    config: Any  # the method's
    training: TrainingConfig
    fits: Sequence[Fit]
    title: str = ""  # of the method's row, where that is not its name


class Rival(NamedTuple):
    """A row of a paper's comparison.

    Attributes:
        fit: Returns every run of the first task, then of the second, and so on.
        published: The paper's figures for it, by metric.
        behind: The rows that the paper ranks above it without giving figures.
        needs: Modules of the `baselines` extra.
        huge: The network, if it is too large to train unless the budget says so.
        front_end: That of the huge network.
        kept: Whether its results may be kept for a rerun. A user's own code may have changed.
    """

    title: str
    fit: Callable[[Contest], list[Fit]]
    published: Mapping[str, float] = {}
    behind: Sequence[str] = ()
    needs: Sequence[str] = ()
    huge: Network | None = None
    kept: bool = True
    note: str = ""
    front_end: FrontEnd = Unchanged()


def ablation(method: Method, **changes: Any) -> Callable[[Contest], list[Fit]]:
    """Return the fitting of the method itself, with these fields of its config changed."""

    def fit(contest: Contest) -> list[Fit]:
        job = replace(contest.job, runs=len(contest.fits) // len(contest.job.tasks))
        return method.complete(replace(contest.config, **changes), job)

    return fit
