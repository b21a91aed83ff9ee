"""The protocol of sadbn: the search for a structure, and that structure's accuracy."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from bdx.bench import scoring, statistics
from bdx.methods import sadbn
from bdx.methods.recipe import TrainingConfig
from bdx.methods.sadbn import Structure
from bdx.papers import comparison, paper
from bdx.papers.paper import Experiment, Findings, Minutes, Paper, PaperConfig, PaperData
from bdx.papers.rivals import pipelines
from bdx.papers.rivals.contest import Budget, Network, Rival, ablation
from bdx.report import canvas, plots
from bdx.report.page import Picture, Table
from bdx.signal import indicators

_SHARES = (0.5, 0.25, 0.25)  # training, validation, test
_PLOTTED_WIDTHS = 8
_FIXED_EPOCHS = 100
_FIXED_STRUCTURE = "60-60-60"

Grid = Mapping[tuple[int, int], Structure]  # by width and depth


def run(experiment: Experiment) -> Findings:
    """Choose one structure, and score every run of it."""
    config = experiment.config
    dataset = experiment.cut(experiment.recordings, _SHARES)
    job = experiment.job([dataset], runs=config.runs)
    fits = sadbn.METHOD.complete(config.method, job)
    rows = comparison.run(
        experiment.contest(job, config.method.training, fits),
        "sadbn",
        experiment.rivals,
        count=lambda fits: scoring.confusions(fits, [[dataset.test]])[0, 0],
        average=lambda counts: statistics.means({"accuracy": scoring.accuracies(counts)}),
    )
    counts = rows["sadbn"].counts

    chosen = fits[0].chosen
    structure = [chosen["width"]] * chosen["depth"]
    last_window = dataset.test.windows[-1:]
    layers = [layer[0] for layer in fits[0].classifier.sown("layers", last_window)]
    sections: list[Picture | Table] = [
        Picture(
            "A window and each layer's activations",
            f"A test window of the class {dataset.classes[-1]}.",
            _activations(last_window[0, :, 0], layers),
            wide=True,
        ),
        Picture(
            f"Confusion of the structure {'-'.join(map(str, structure))}",
            "Summed over the runs." + experiment.quoting(" The paper chose 40-40."),
            plots.confusion_matrix(counts.sum(0), dataset.classes),
        ),
    ]
    if chosen["structures"]:  # A fixed structure is not searched for.
        grid = {(tried.width, tried.depth): tried for tried in chosen["structures"]}
        sections.append(_entropy_picture(grid, config.method.search.epochs))
        sections.append(_structures_table(grid, len(dataset.validation.labels)))
    return Findings(
        by_run={"accuracy": scoring.accuracies(counts)},
        rows=rows,
        datasets={"all": dataset},
        sections=sections,
        epochs=config.method.training.epochs,
        facts={"structure": structure},
    )


def _entropy_picture(grid: Grid, epochs: int) -> Picture:
    """Show how the first RBM learned, for a few widths that lie closer at the narrow end."""
    widths = sorted({width for width, _ in grid})
    places = np.geomspace(1, len(widths), _PLOTTED_WIDTHS).round().astype(int)
    lines = {}
    for place in np.unique(places):
        width = widths[place - 1]
        errors = grid[width, 2].layers[0].errors  # Every depth has the same first RBM.
        iterations = epochs * np.arange(1, len(errors) + 1) / len(errors)
        lines[f"width {width}"] = (iterations, errors)
    return Picture(
        "Entropy error by iteration",
        "The first RBM's, totalled over the training windows.",
        plots.curves(lines, "iteration", "entropy error (nats)"),
    )


def _structures_table(grid: Grid, validation_windows: int) -> Table:
    widths = sorted({width for width, _ in grid})
    depths = sorted({depth for _, depth in grid})
    rows = []
    for width in widths:
        cells = [_cell(grid[width, depth], validation_windows) for depth in depths]
        rows.append((width, *cells))
    return Table(
        "Depth and width",
        ("Width", *(f"Depth {depth}" for depth in depths)),
        rows,
        "The approximation. A star marks a kept structure. Those are fine-tuned, "
        "cheapest first, until one makes no error; brackets hold the validation accuracy.",
    )


def _cell(structure: Structure, validation_windows: int) -> str:
    text = f"{structure.approximation[-1]:.1%}"
    if structure.kept:
        text += " *"
    if structure.errors is not None:
        text += f" ({1 - structure.errors / validation_windows:.1%})"
    return text


def _activations(window: np.ndarray, layers: Sequence[np.ndarray]) -> Figure:
    """Plot a window `[time]`, and the units of each layer, of which the first is the visible."""
    visible, *hidden = layers
    figure = canvas.new_figure(width=canvas.FULL_WIDTH, height=2.6)
    window_axes, visible_axes, *hidden_axes = figure.subplots(1, len(layers) + 1)
    window_axes.plot(window, lw=0.6)
    window_axes.set_title("window")
    visible_axes.plot(visible, lw=0.6)
    visible_axes.set_title("visible units")
    for number, (axes, units) in enumerate(zip(hidden_axes, hidden, strict=True), start=1):
        axes.bar(np.arange(1, len(units) + 1), units)
        axes.set(title=f"layer {number}", ylim=(0, 1))
    return figure


def _fixed(method: sadbn.Config, structure: str) -> Rival:
    """Return the rival whose structure is given, and not searched for."""
    training = replace(method.training, epochs=_FIXED_EPOCHS)
    return Rival(
        f"Fixed {structure}",
        ablation(sadbn.METHOD, structure=structure, training=training),
        published={"accuracy": 1.0} if structure == _FIXED_STRUCTURE else {},
    )


def _ablations(method: sadbn.Config) -> list[Rival]:
    return [_fixed(method, method.structure)] if method.structure else []


def _rivals(config: PaperConfig, user_networks: Mapping[str, Network]) -> dict[str, Rival]:
    published = {
        "fixed": _fixed(config.method, _FIXED_STRUCTURE),
        "features_svm": Rival(
            "Six features, SVM",
            pipelines.with_svm(indicators.factors_and_entropy, published={"C": 2, "gamma": 0.02}),
            published={"accuracy": 0.96},
            needs=["pywt"],
        ),
    }
    return paper.choose_rivals(config, user_networks, published=published)


_DATA = PaperData(window=1024, windows_per_class=200, loads=(0,))
_METHOD = sadbn.Config(
    spectrum=True,
    max_depth=6,
    max_width=300,
    width_step=5,
    approximation=0.95,
    search=TrainingConfig(epochs=50, batch_size=50, learning_rate=1e-2),
    training=TrainingConfig(epochs=200, batch_size=50, learning_rate=1e-2),
)
PAPER = Paper(
    title="A deep belief network that picks its own structure",
    published={"accuracy": 1.0},
    presets={
        "quick": PaperConfig(
            method=replace(_METHOD, max_depth=3, max_width=100), data=_DATA, runs=4
        ),
        "paper": PaperConfig(
            method=_METHOD,
            data=_DATA,
            runs=10,
            scale="paper",
            rivals=Budget(runs=10, rates=7, svm_rounds=10),
        ),
    },
    minutes={"quick": Minutes(alone=1, with_rivals=1), "paper": Minutes(alone=3, with_rivals=4)},
    recordings=partial(paper.recordings, labels=("healthy", "inner_7", "outer_7", "ball_7")),
    run=run,
    rivals=_rivals,
    departure=(
        "The input is each window's magnitude spectrum, where the paper gives the raw window."
    ),
    published_settings={
        "method.spectrum": False,
        # These rates are not the paper's. The raw window learns nothing at the spectrum's rates.
        "method.search.learning_rate": 1e-3,
        "method.training.learning_rate": 1e-3,
    },
    ablations=_ablations,
)
