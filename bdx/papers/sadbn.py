"""sadbn: the search for a structure, and that structure's accuracy."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from bdx.core import metrics
from bdx.methods import sadbn
from bdx.methods.recipe import Fit, TrainingConfig
from bdx.methods.sadbn import Structure
from bdx.papers import comparison, paper
from bdx.papers.paper import Findings, Paper, PaperConfig, PaperData, Setting
from bdx.papers.rivals import pipelines
from bdx.papers.rivals.contest import Budget, Network, Rival, ablation
from bdx.report import page, plots
from bdx.report.page import Picture, Table
from bdx.signal import indicators

_CURVES = 8
_FIXED_EPOCHS = 100
_FIXED_STRUCTURE = "60-60-60"


def _fixed(method: sadbn.Config, structure: str) -> Rival:
    """Return the row of a structure that is given, and not searched for."""
    training = replace(method.training, epochs=_FIXED_EPOCHS)
    fit = ablation(sadbn.METHOD, structure=structure, training=training)
    published = {"accuracy": 1.0} if structure == _FIXED_STRUCTURE else {}
    return Rival(f"Fixed {structure}", fit, published)


def _ablations(method: sadbn.Config) -> list[Rival]:
    return [_fixed(method, method.structure)] if method.structure else []


def _rivals(config: PaperConfig, own: Mapping[str, Network]) -> dict[str, Rival]:
    svm = pipelines.with_svm(indicators.six, first={"C": 2, "gamma": 0.02})
    baselines = {
        "fixed": _fixed(config.method, _FIXED_STRUCTURE),
        "features_svm": Rival("Six features, SVM", svm, {"accuracy": 0.96}, needs=["pywt"]),
    }
    return paper.with_own(config, baselines, own)


def run(setting: Setting) -> Findings:
    """Choose one structure, and score every run of it."""
    config, dataset = setting.config, setting.cut(setting.recordings, (0.5, 0.25, 0.25))
    job, test = setting.job([dataset], config.runs), dataset.test
    fits = sadbn.METHOD.complete(config.method, job)

    def by_run(fits: Sequence[Fit]) -> dict[str, list[float]]:
        return {"accuracy": list(map(metrics.accuracy, paper.confusions(fits, [test])))}

    contest = setting.contest(job, config.method.training, fits)
    rows = comparison.run(contest, "sadbn", setting.rivals, lambda own: paper.means(by_run(own)))
    chosen, layers = fits[0].chosen, fits[0].classifier.sown("layers", test.windows[-1:])
    structure, counts = [chosen["width"]] * chosen["depth"], paper.confusions(fits, [test])
    sections: list[Picture | Table] = [
        Picture(
            "A window and each layer's activations",
            f"A test window of the class {dataset.classes[-1]}.",
            _activations(test.windows[-1, :, 0], [layer[0] for layer in layers]),
            wide=True,
        ),
        Picture(
            f"Confusion of the structure {'-'.join(map(str, structure))}",
            "Summed over the runs." + setting.quoting(" The paper chose 40-40."),
            plots.confusion_matrix(counts.sum(0), dataset.classes),
        ),
    ]
    if chosen["structures"]:
        validation = len(dataset.validation.labels)
        sections += _search(chosen["structures"], config.method.search.epochs, validation)
    return Findings(by_run(fits), rows, dataset, sections, {"structure": structure})


def _search(structures: Sequence[Structure], epochs: int, validation: int) -> list[Picture | Table]:
    grid = {(s.width, s.depth): s for s in structures}
    widths, depths = (sorted(set(axis)) for axis in zip(*grid, strict=True))
    errors = {
        f"width {widths[i]}": grid[widths[i], 2].layers[0].errors
        for i in np.unique(np.geomspace(1, len(widths), _CURVES).round().astype(int) - 1)
    }
    curves = {k: (epochs * np.arange(1, len(e) + 1) / len(e), e) for k, e in errors.items()}
    return [
        Picture(
            "Entropy error by iteration",
            "The first RBM's, totalled over the training windows.",
            plots.curves(curves, "iteration", "entropy error (nats)"),
        ),
        Table(
            "Depth and width",
            ("Width", *(f"Depth {depth}" for depth in depths)),
            [
                (width, *(_cell(grid[width, depth], validation) for depth in depths))
                for width in widths
            ],
            "The approximation. A star marks a kept structure. Those are fine-tuned, "
            "cheapest first, until one makes no error; brackets hold the validation accuracy.",
        ),
    ]


def _cell(structure: Structure, validation: int) -> str:
    accuracy = "" if structure.errors is None else f" ({1 - structure.errors / validation:.1%})"
    return f"{structure.approximation[-1]:.1%}{' *' * structure.kept}{accuracy}"


@page.styled
def _activations(window: np.ndarray, layers: Sequence[np.ndarray]) -> Figure:
    figure = Figure(figsize=(11.4, 2.6))
    first, second, *others = figure.subplots(1, len(layers) + 1)
    for axes, values, title in ((first, window, "window"), (second, layers[0], "visible units")):
        axes.plot(values, lw=0.6)
        axes.set_title(title)
    for number, (axes, values) in enumerate(zip(others, layers[1:], strict=True), 1):
        axes.bar(np.arange(1, len(values) + 1), values)
        axes.set(title=f"layer {number}", ylim=(0, 1))
    return figure


_DATA = PaperData(1024, 200, (0,))
_PAPER = sadbn.Config(
    True, 6, 300, 5, 0.95, TrainingConfig(50, 50, 1e-2), TrainingConfig(200, 50, 1e-2)
)
PAPER = Paper(
    "A deep belief network that picks its own structure",
    {"accuracy": 1.0},
    {
        "quick": PaperConfig(replace(_PAPER, max_depth=3, max_width=100), _DATA, 4),
        "paper": PaperConfig(_PAPER, _DATA, 10, "paper", rivals=Budget(10, 7, 10)),
    },
    {"quick": (1, 1), "paper": (3, 4)},
    partial(paper.cwru_or_own, labels=("healthy", "inner_7", "outer_7", "ball_7")),
    run,
    _rivals,
    "The input is each window's magnitude spectrum, where the paper gives the raw window.",
    # The rates are ours, and the raw window learns nothing at the spectrum's.
    {"method.spectrum": False}
    | dict.fromkeys(("method.search.learning_rate", "method.training.learning_rate"), 1e-3),
    ablations=_ablations,
)
