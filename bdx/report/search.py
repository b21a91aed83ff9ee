"""The report of a search."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, MaxNLocator

from bdx.core import metrics
from bdx.report import models, page, plots
from bdx.report.page import Picture, Table

Columns = dict[str, np.ndarray]


@page.styled
def render(
    summary: dict[str, Any],
    history: Sequence[dict[str, Any]],
    curve: plots.Curve,
    features: np.ndarray,
    classes: np.ndarray,
) -> str:
    """Return the page. `features [window, feature]` and `classes [window]` are the test part's."""
    columns = {name: np.array([row[name] for row in history]) for name in history[0]}
    counts, labels = np.array(summary["confusion"]), summary["labels"]
    headlines = {
        "test accuracy": f"{summary['test_accuracy']:.2%}",
        "best fitness": f"{summary['fitness']:.4g}",
        **{name.replace("_", " "): f"{value:.3g}" for name, value in summary["best"].items()},
    }
    effort = (
        f"{summary['candidates']} candidates, {summary['pruned']} of them pruned, took "
        f"{summary['train_steps']:,} training steps. The whole job took {summary['seconds']:.0f} s."
    )
    sizes = [
        (part, count, summary["windows_without_overlap"][part])
        for part, count in summary["windows"].items()
    ]
    sections: list[Picture | Table] = [
        Picture(
            "Best fitness by iteration",
            "The mean of (1 - validation accuracy)² over a candidate's checkpoints.",
            _fitness(columns),
        ),
        Picture(
            "The winner's learning curve",
            "Trained afresh, with its learning rate falling to zero.",
            plots.accuracy_curves({"": curve}),
        ),
        Picture(
            "The swarm in the search space",
            "Every candidate, seen along each pair of variables.",
            _swarm(columns, summary["best"]),
            wide=True,
        ),
        Picture(
            "Confusion matrix", "Test windows, scored once.", plots.confusion_matrix(counts, labels)
        ),
        plots.tsne_picture("pooled features", features, classes, labels),
        Table("Data", ("Part", "Windows", "Would fit without overlap"), sizes),
        models.class_table(metrics.summarize(counts, labels)),
    ]
    settings = {"seed": summary["seed"], **summary["config"]}
    title = f"Search for a {summary['method']} network"
    return page.render(title, headlines, [effort, *summary["notes"]], sections, settings)


def _fitness(history: Columns) -> Figure:
    full = history["pruned"] == 0
    iteration, fitness = history["iteration"][full], history["fitness"][full]
    rounds = np.unique(history["iteration"])
    best = np.minimum.accumulate(fitness)[np.searchsorted(iteration, rounds, "right") - 1]
    figure = Figure()
    axes = figure.add_subplot(xlabel="iteration", ylabel="fitness (lower is better)")
    axes.scatter(iteration, fitness, s=12, c="0.7", label="fully trained", rasterized=True)
    axes.plot(rounds, best, marker="o", ms=4, drawstyle="steps-post", label="best so far")
    if best[-1] > 0:
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter(_Plain(minor_thresholds=(2, 0.5)))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.legend(frameon=False)
    return figure


def _swarm(history: Columns, best: dict[str, float]) -> Figure:
    figure = Figure(figsize=(11.4, 3.9))
    full = history["pruned"] == 0
    shown = np.maximum(history["fitness"][full], 1e-4)
    colours = {"c": shown, "norm": LogNorm(shown.min(), 1.01 * shown.max()), "cmap": "viridis"}
    pairs = list(itertools.combinations(best, 2))
    for axes, (x, y) in zip(figure.subplots(1, len(pairs), squeeze=False)[0], pairs, strict=True):
        across, up = history[x], history[y]
        axes.scatter(
            across[~full], up[~full], s=12, c="0.7", marker="x", label="pruned", rasterized=True
        )
        dots = axes.scatter(across[full], up[full], s=26, rasterized=True, **colours)
        axes.scatter(best[x], best[y], s=260, marker="*", fc="none", ec="red", label="winner")
        axes.set(xlabel=x.replace("_", " "), ylabel=y.replace("_", " "))
        if y == "learning_rate":
            axes.set_yscale("log")
            axes.yaxis.set_major_formatter("{x:g}")
            axes.yaxis.set_minor_formatter(_Plain())
    bar = figure.colorbar(dots, ax=figure.axes, label="fitness", format="{x:g}", pad=0.02)
    bar.ax.yaxis.set_minor_formatter(_Plain(minor_thresholds=(2, 0.5)))
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside upper left", ncols=2, frameon=False
    )
    return figure


class _Plain(LogFormatter):
    """Label the ticks that Matplotlib would, as plain decimals."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return super().__call__(x, pos) and f"{x:g}"
