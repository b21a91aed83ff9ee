"""mlzsl's comparison: other heads on its features, and other extractors under its learners."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bdx.methods import mlzsl
from bdx.methods.recipe import Fit
from bdx.nets.extractors import VGG16, Extractor, FiveLayers, ResNet50
from bdx.papers import comparison, paper
from bdx.papers.paper import PaperConfig
from bdx.papers.rivals import networks, zero_shot
from bdx.papers.rivals.contest import Contest, Network, Rival
from bdx.pipeline.front_ends import FrontEnd, Spectrogram, Unchanged
from bdx.training.padding import Family

_HEADS = (
    "SAE, DAP and IAP read the method's own features. Their training time leaves the extractor "
    "out, and they name the seen classes by attribute too."
)


def _with_learners(
    build: Network, *, front_end: FrontEnd = Unchanged(), rate_factor: float = 1.0
) -> Callable[[Contest], list[Fit]]:
    """Return the fitting of another extractor, under the method's attribute learners."""

    def fit(contest: Contest) -> list[Fit]:
        contest = contest._replace(job=replace(contest.job, runs=1))  # The draws are the runs.
        fits = networks.tuned(build, front_end=front_end, rate_factor=rate_factor)(contest)
        return mlzsl.add_learners(contest.config, contest.job, fits)

    return fit


def rivals(config: PaperConfig, own: Mapping[str, Network]) -> dict[str, Rival]:
    """Return the paper's rows, and the user's networks as further extractors."""

    def extractor(title: str, body: Any, huge: bool, rate_factor: float = 1.0) -> Rival:
        build = partial(Extractor, body=body)
        front_end = Spectrogram(config.method.stft_window)
        fit = _with_learners(build, front_end=front_end, rate_factor=rate_factor)
        return Rival(title, fit, huge=build if huge else None, front_end=front_end)

    baselines = {
        "sae": Rival(
            "SAE",
            zero_shot.on_features(zero_shot.autoencoder),
            {"unseen_accuracy": 0.617},
            note=_HEADS,
        ),
        "dap": Rival("DAP", zero_shot.on_features(zero_shot.direct), {"unseen_accuracy": 0.536}),
        "iap": Rival("IAP", zero_shot.on_features(zero_shot.indirect), {"unseen_accuracy": 0.477}),
        "cnn": extractor("Five-layer CNN", FiveLayers, huge=False),
        "resnet50": extractor("ResNet50", ResNet50, huge=True),
        # Without batch norm, VGG16's units die at the learning rates that suit the others.
        "vgg16": extractor("VGG16", VGG16, huge=True, rate_factor=0.03),
    }
    return paper.with_own(config, baselines, own, _with_learners)


def as_extractor(row: comparison.Row, contest: Contest, name: str) -> comparison.Row:
    """Add a step's time, and the epoch from which accuracy stays within a point of its last."""
    if not row.fits or not row.fits[0].steps:
        return row
    settled = []
    for fit in row.fits:
        epochs, accuracy = paper.by_epoch(
            fit, fit.accuracy, fit.chosen.get("epochs", contest.training.epochs)
        )
        unsettled = np.flatnonzero(np.abs(np.subtract(accuracy, accuracy[-1])) > 0.01)
        settled.append(epochs[unsettled.max(initial=-1) + 1])
    job = replace(
        contest.job, journal=comparison.journal_of(contest.job, f"{name} step", row.rival)
    )
    classifier = row.fits[0].classifier
    family = Family(classifier.network, front_end=classifier.front_end)
    step = comparison.step_ms(family, contest._replace(job=job))
    return replace(
        row, costs={**row.costs, "step_ms": step, "settled_epoch": float(np.mean(settled))}
    )
