"""mlzsl: draw classes to leave unseen, train on the rest, and name the unseen by attribute."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from bdx.core import metrics
from bdx.core.errors import BdxError
from bdx.core.recording import Recording
from bdx.heads import attributes
from bdx.heads.attributes import Classes
from bdx.methods import mlzsl
from bdx.methods.recipe import Fit, Job, TrainingConfig
from bdx.papers import comparison, mlzsl_rivals, paper
from bdx.papers.paper import Findings, Paper, PaperConfig, PaperData, Setting
from bdx.papers.rivals.contest import Budget
from bdx.pipeline import windows
from bdx.pipeline.splits import SHARES
from bdx.pipeline.windows import Dataset
from bdx.readers.manifest import Inputs
from bdx.report import plots
from bdx.report.page import Picture, Table
from bdx.report.tables import Mean
from bdx.signal.images import log_stft

_SAMPLES = 102_912  # of each CWRU record
_UNSEEN_SHARE = 6 / 27
_TRIES = 200
_PAPER_DRAWS = 4
_DRAWS = 24  # They differ by about ten points, so the mean of four may be off by as many.


class Draw(NamedTuple):
    """One choice of unseen classes, with the data set of the others."""

    unseen: Classes
    seen: Classes
    dataset: Dataset


class Score(NamedTuple):
    """What one draw's classifier made of the seen and the unseen classes."""

    figures: dict[str, float]
    unseen_counts: dict[str, np.ndarray]  # by attribute group, [true, predicted]
    seen_counts: dict[str, np.ndarray]


def recordings(config: PaperConfig, inputs: Inputs) -> list[Recording]:
    """Return recordings whose labels have attributes."""
    found = paper.cwru_or_own(config, inputs)
    if inputs.data is not None:
        return found
    from bdx.datasets.cwru import by_load

    return [by_load(replace(r, signal=r.signal[:_SAMPLES])) for r in found]


def draw_unseen(classes: Classes, rng: np.random.Generator) -> list[str]:
    """Draw fully described classes, so that every attribute's value stays among the others."""
    groups = attributes.groups_of(classes)
    pool = [label for label, own in classes.items() if all(own.get(name) for name in groups)]
    count = max(2, round(_UNSEEN_SHARE * len(pool)))
    for _ in range(_TRIES * (len(pool) >= count + 2)):
        unseen = sorted(pool[i] for i in rng.choice(len(pool), count, replace=False))
        if attributes.groups_of({k: v for k, v in classes.items() if k not in unseen}) == groups:
            return unseen
    raise BdxError(
        f"No {count} classes can be left unseen while the others show every attribute's value. "
        "Give the manifest attr_<name> columns, and more combinations of their values."
    )


def train(setting: Setting) -> tuple[list[Draw], Job, list[Fit]]:
    """Fit a classifier for each draw. The unseen classes' recordings play no part."""
    classes, rng = attributes.describe(setting.recordings), np.random.default_rng(setting.seed)
    draws = []
    for _ in range(setting.config.runs):
        names = draw_unseen(classes, rng)
        unseen, seen = ({k: v for k, v in classes.items() if (k in names) == n} for n in (1, 0))
        own = [recording for recording in setting.recordings if recording.label in seen]
        draws.append(Draw(unseen, seen, setting.cut(own, SHARES)))
    attributes.codes(attributes.groups_of(classes), classes)  # refuses twins before the work
    job = setting.job([d.dataset for d in draws], 1, attributes=[d.seen for d in draws])
    return draws, job, mlzsl.METHOD.complete(setting.config.method, job)


def _score(setting: Setting, draw: Draw, fit: Fit) -> Score:
    head: Any = fit.classifier.attributes
    test, steps = draw.dataset.test, draw.dataset.preprocessing
    count = setting.config.data.windows_per_class
    by_class = [
        windows.cover([r for r in setting.recordings if r.label == label], steps, count)
        for label in draw.unseen
    ]
    features = fit.classifier.features(np.concatenate(by_class))
    true = np.arange(len(by_class)).repeat(list(map(len, by_class)))

    def among(candidates: Classes) -> float:
        chances = head.match(features, attributes.codes(head.groups, candidates))
        return float(np.mean(chances.argmax(1) == true))

    def by_group(classes: Classes, own: np.ndarray, labels: np.ndarray) -> dict[str, np.ndarray]:
        indices = attributes.value_indices(head.groups, classes)[labels].T
        return {
            name: metrics.confusion(index[applies], chances.argmax(1)[applies], chances.shape[1])
            for name, index, chances in zip(head.groups, indices, head.predict(own), strict=True)
            if (applies := index < chances.shape[1]).any()
        }

    figures = {
        "accuracy": metrics.accuracy(paper.confusion(fit, test)),
        "unseen_accuracy": among(draw.unseen),
        "generalized_accuracy": among({**draw.unseen, **draw.seen}),
    }
    seen = by_group(draw.seen, fit.classifier.features(test.windows), test.labels)
    return Score(figures, by_group(draw.unseen, features, true), seen)


def _over_draws(by_draw: Mapping[str, Sequence[float]]) -> comparison.Scores:
    """Return the means. Those on unseen classes depend on the draw, and get an interval."""
    return {
        name: paper.over_runs(values) if name == "accuracy" else paper.with_interval(values)
        for name, values in by_draw.items()
    }


def run(setting: Setting) -> Findings:
    """Score each draw's classifier on its seen and its unseen classes."""
    draws, job, fits = train(setting)
    groups, method = attributes.groups_of(draws[0].seen), setting.config.method
    scored: dict[int, Score] = {}

    def by_run(fits: Sequence[Fit]) -> dict[str, list[float]]:
        scored.update(
            {id(f): _score(setting, draws[f.task], f) for f in fits if id(f) not in scored}
        )
        figures = [scored[id(fit)].figures for fit in fits]
        return {name: [own[name] for own in figures] for name in figures[0]}

    contest, codes = (
        setting.contest(job, method.training, fits),
        attributes.one_hot(groups, draws[0].unseen),
    )
    rows = comparison.run(
        contest,
        "mlzsl",
        setting.rivals,
        lambda fits: _over_draws(by_run(fits)),
        lambda fit, windows: fit.classifier.match(windows, codes),
    )
    rows = {name: mlzsl_rivals.as_extractor(row, contest, name) for name, row in rows.items()}
    scores = [scored[id(fit)] for fit in fits]
    dataset, test = draws[0].dataset, draws[0].dataset.test.sample(400)
    images = np.asarray(log_stft(jnp.asarray(test.windows), method.stft_window))

    def per_attribute(side: str, name: str) -> Mean:
        return paper.over_runs([metrics.accuracy(getattr(s, side)[name]) for s in scores])

    sections: list[Picture | Table] = [
        Table(
            "Accuracy by draw",
            ("Unseen classes", "Seen, by softmax", "Unseen, among themselves", "Unseen, among all"),
            [
                (", ".join(draw.unseen), *map(Mean, score.figures.values()))
                for draw, score in zip(draws, scores, strict=True)
            ],
        ),
        Table(
            "Accuracy by attribute",
            ("Attribute", "Unseen classes", "Seen classes"),
            [
                (g, per_attribute("unseen_counts", g), per_attribute("seen_counts", g))
                for g in groups
            ],
            setting.quoting(
                "Published for one draw on CWRU, unseen and seen: size 64% and 96.8%, load 46.2% "
                "and 97.1%, location 79.5% and 97.5%."
            ),
        ),
        paper.learning(rows, method.training.epochs),
        paper.losses(rows, method.training.epochs, "Each extractor's first draw."),
        plots.tsne_picture("inputs", images.reshape(len(images), -1), test.labels, dataset.classes),
        plots.tsne_picture(
            "features", fits[0].classifier.features(test.windows), test.labels, dataset.classes
        ),
        *(
            Picture(
                f"{row.rival.title}: confusion of the attribute {name}",
                "Unseen classes, summed over the draws.",
                plots.confusion_matrix(
                    np.sum([scored[id(f)].unseen_counts[name] for f in row.fits], 0), values
                ),
            )
            for name, values in groups.items()
            for row in filter(None, map(rows.get, ("mlzsl", "sae")))
        ),
    ]
    facts = {"unseen": [list(draw.unseen) for draw in draws]}
    return Findings(by_run(fits), rows, dataset, sections, facts)


_DATA = PaperData(1024, 200, (0, 1, 2))
_QUICK = mlzsl.Config(TrainingConfig(10, 32, 5e-3), stft_window=1024)
_PAPER = replace(_QUICK, training=TrainingConfig(200, 100, 0.02, "steps", 0.97, 40.0))
PAPER = Paper(
    "Zero-shot diagnosis from fault attributes",
    {"accuracy": 0.9993, "unseen_accuracy": 0.803},
    {
        "quick": PaperConfig(_QUICK, _DATA, _DRAWS),
        "paper": PaperConfig(
            _PAPER, _DATA, _PAPER_DRAWS, "paper", rivals=Budget(1, 4, 10, 200, True)
        ),
    },
    {"quick": (12, 20), "paper": (55, 3600)},
    recordings,
    run,
    mlzsl_rivals.rivals,
    "The Hamming window has 1,024 samples, where the paper's has 120: too few to resolve the fine "
    "lines that tell loads apart.",
    {"method.stft_window": 120},
    variant_runs=_PAPER_DRAWS,
    average="the mean and the standard deviation over draws of the unseen classes",
)
