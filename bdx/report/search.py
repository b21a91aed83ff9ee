"""The report of a search."""

import itertools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from matplotlib.axis import Axis
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, MaxNLocator

from bdx.core import metrics
from bdx.report import canvas, models, page, plots
from bdx.report.page import Picture, Table

if TYPE_CHECKING:
    from bdx.tuning.results import HistoryRow, SearchSummary

Columns = dict[str, np.ndarray]  # the history, as an array `[candidate]` for each column

_GREY = "0.7"
_LOWEST_SHADE = 1e-4  # A fitness of zero has no place on a logarithmic scale.
_MORE_MINOR_LABELS = (2, 0.5)  # Label some minor ticks below 2 decades, and all below half of one.


class SwarmPictures(NamedTuple):
    """The pictures that need only the candidates."""

    fitness: Picture
    positions: Picture


def swarm_pictures(history: Sequence["HistoryRow"], best: dict[str, float]) -> SwarmPictures:
    """Draw and render the candidates. `best` has the winner's variables."""
    columns = {}
    for name in history[0]:
        columns[name] = np.array([row[name] for row in history])
    return SwarmPictures(
        fitness=Picture(
            "Best fitness by iteration",
            "The mean of (1 - validation accuracy)² over a candidate's checkpoints.",
            canvas.rendered(_fitness_figure(columns)),
        ),
        positions=Picture(
            "The swarm in the search space",
            "Every candidate, seen along each pair of variables.",
            canvas.rendered(_swarm_figure(columns, best)),
            wide=True,
        ),
    )


def render(
    summary: "SearchSummary",
    *,
    swarm: SwarmPictures,
    curves: Mapping[str, plots.Curve],
    embedding: Picture,
) -> str:
    """Return the page.

    Args:
        summary: The search's figures.
        swarm: The pictures of its candidates.
        curves: By each finalist's name, its training steps and its validation accuracy at each.
        embedding: The picture of the kept network's features of the test windows.
    """
    counts = np.array(summary.confusion)
    labels = summary.labels
    headlines = {
        "test accuracy": f"{summary.test_accuracy:.2%}",
        "without tuning": f"{summary.default_accuracy:.2%}",
        "network kept": summary.kept,
        "best fitness": f"{summary.fitness:.4g}",
        **{_in_words(name): f"{value:.3g}" for name, value in summary.best.items()},
    }
    effort = (
        f"{summary.candidates} candidates, {summary.pruned} of them pruned, took "
        f"{summary.train_steps:,} training steps. The whole job took {summary.seconds:.0f} s."
    )
    sizes = [
        (part, count, summary.windows_without_overlap[part])
        for part, count in summary.windows.items()
    ]
    sections: list[Picture | Table] = [
        swarm.fitness,
        Picture(
            "Learning curves",
            "The winner and the untuned network, trained afresh with a rate that falls to zero.",
            plots.accuracy_curves(curves),
        ),
        swarm.positions,
        Picture(
            "Confusion matrix", "Test windows, scored once.", plots.confusion_matrix(counts, labels)
        ),
        embedding,
        Table("Data", ("Part", "Windows", "Would fit without overlap"), sizes),
        models.class_table(metrics.summarize(counts, labels)),
    ]
    settings = {"seed": summary.seed, **summary.config}
    title = f"Search for a {summary.method} network"
    return page.render(title, headlines, [effort, *summary.notes], sections, settings)


def _fitness_figure(history: Columns) -> Figure:
    """Plot the fitness of each fully trained candidate, and the best so far."""
    trained = history["pruned"] == 0
    iteration = history["iteration"][trained]
    fitness = history["fitness"][trained]
    iterations = np.unique(history["iteration"])
    last_trained = np.searchsorted(iteration, iterations, side="right") - 1
    best = np.minimum.accumulate(fitness)[last_trained]

    figure = canvas.new_figure()
    axes = figure.add_subplot(xlabel="iteration", ylabel="fitness (lower is better)")
    axes.scatter(iteration, fitness, s=12, c=_GREY, label="fully trained", rasterized=True)
    axes.plot(iterations, best, marker="o", ms=4, drawstyle="steps-post", label="best so far")
    if best[-1] > 0:
        axes.set_yscale("log")
        _label_as_decimals(axes.yaxis, minor_thresholds=_MORE_MINOR_LABELS)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.legend(frameon=False)
    return figure


def _swarm_figure(history: Columns, best: dict[str, float]) -> Figure:
    """Plot every candidate, in one panel for each pair of the searched variables."""
    pruned = history["pruned"] == 1
    trained = ~pruned
    shade = np.maximum(history["fitness"][trained], _LOWEST_SHADE)
    scale = LogNorm(shade.min(), 1.01 * shade.max())
    pairs = list(itertools.combinations(best, 2))

    figure = canvas.new_figure(width=canvas.FULL_WIDTH, height=3.9)
    [panels] = figure.subplots(nrows=1, ncols=len(pairs), squeeze=False)
    for axes, (x_name, y_name) in zip(panels, pairs, strict=True):
        x = history[x_name]
        y = history[y_name]
        axes.scatter(
            x[pruned], y[pruned], s=12, c=_GREY, marker="x", label="pruned", rasterized=True
        )
        dots = axes.scatter(
            x[trained], y[trained], s=26, c=shade, norm=scale, cmap="viridis", rasterized=True
        )
        axes.scatter(
            best[x_name], best[y_name], s=260, marker="*", fc="none", ec="red", label="winner"
        )
        axes.set(xlabel=_in_words(x_name), ylabel=_in_words(y_name))
        if y_name == "learning_rate":
            axes.set_yscale("log")
            _label_as_decimals(axes.yaxis)
    colour_bar = figure.colorbar(dots, ax=figure.axes, label="fitness", format="{x:g}", pad=0.02)
    colour_bar.ax.yaxis.set_minor_formatter(_Decimals(minor_thresholds=_MORE_MINOR_LABELS))
    marks, names = axes.get_legend_handles_labels()
    figure.legend(marks, names, loc="outside upper left", ncols=2, frameon=False)
    return figure


def _in_words(name: str) -> str:
    return name.replace("_", " ")


def _label_as_decimals(axis: Axis, *, minor_thresholds: tuple[float, float] | None = None) -> None:
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(_Decimals(minor_thresholds=minor_thresholds))


class _Decimals(LogFormatter):
    """Labels the ticks that Matplotlib would, but as plain decimals."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        is_labelled = super().__call__(x, pos) != ""
        return f"{x:g}" if is_labelled else ""
