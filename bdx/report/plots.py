"""Pictures of a classifier."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from bdx.report.page import Picture, styled

Curve = tuple[Any, Any]  # sequences of x and of y

_TSNE_POINTS = 400
_LABEL_LENGTH = 24
_MAX_NAMED_CLASSES = 40  # more names than these cannot be read


@styled
def curves(
    lines: Mapping[str, Curve], xlabel: str, ylabel: str, log: bool = False, **options: Any
) -> Figure:
    """Plot named lines. `options` are properties of the axes."""
    figure = Figure()
    axes = figure.add_subplot(xlabel=xlabel, ylabel=ylabel)
    drawn = [
        axes.plot(*line, marker="o" * (len(line[0]) <= 30), ms=4)[0] for line in lines.values()
    ]
    axes.set(xlim=(0, None), **options)
    if log and all(min(y) > 0 for _, y in lines.values()):
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("")
    if len(lines) > 1:
        axes.legend(drawn, list(map(short, lines)), frameon=False, fontsize=9)
    return figure


def accuracy_curves(lines: Mapping[str, Curve], xlabel: str = "training step") -> Figure:
    """Plot validation accuracy, given as a fraction, in per cent."""
    percent = {name: (x, [100 * value for value in y]) for name, (x, y) in lines.items()}
    lowest = min([95, *(min(y) for _, y in percent.values())])
    margin = 0.04 * (101 - lowest)
    return curves(percent, xlabel, "validation accuracy (%)", ylim=(lowest - margin, 100 + margin))


def colour(index: int) -> Any:
    """Return the colour of a class; the second ten are paler."""
    return matplotlib.colormaps["tab20"](2 * (index % 10) + index // 10 % 2)


def legend(figure: Figure, marks: Sequence[Any], labels: Sequence[str]) -> None:
    """Name the classes to the right of a figure."""
    if len(labels) <= _MAX_NAMED_CLASSES:
        names, size = list(map(short, labels)), min(9, 42 * figure.get_figheight() / len(labels))
        figure.legend(marks, names, loc="outside right upper", frameon=False, fontsize=size)


@styled
def confusion_matrix(counts: np.ndarray, labels: Sequence[str]) -> Figure:
    """Plot `[true, predicted]` counts, shaded by their share of the row."""
    figure = Figure(figsize=(5.6, 4.8))
    axes = figure.add_subplot(xlabel="predicted", ylabel="true")
    shares = counts / counts.sum(1, keepdims=True).clip(1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    if len(labels) <= _MAX_NAMED_CLASSES:
        size = min(9, 130 / len(labels))
        names = [short(label) for label in labels]
        axes.set_xticks(range(len(names)), names, rotation=45, ha="right", fontsize=size)
        axes.set_yticks(range(len(names)), names, fontsize=size)
        size *= min(1, 3.5 / len(str(counts.max())))
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(
                column, row, counts[row, column], ha="center", va="center", c=colour, size=size
            )
    return figure


def tsne_picture(
    what: str, features: np.ndarray, classes: np.ndarray, labels: Sequence[str], dimensions: int = 2
) -> Picture:
    """Show test windows `[window, feature]` in 2 or 3 dimensions, by true class `[window]`."""
    caption = "Test windows by true class. Distances between clusters carry no meaning."
    return Picture(f"t-SNE: {what}", caption, _tsne(features, classes, labels, dimensions))


@styled
def _tsne(
    features: np.ndarray, classes: np.ndarray, labels: Sequence[str], dimensions: int
) -> Figure:
    from sklearn.manifold import TSNE  # takes a second, and most pages have none

    kept = np.linspace(0, len(features) - 1, min(len(features), _TSNE_POINTS)).astype(int)
    options = {"perplexity": min(30, len(kept) / 3), "max_iter": 500, "init": "random"}
    points = TSNE(dimensions, random_state=0, **options).fit_transform(features[kept])
    figure = Figure(figsize=(5.6, 4.8))
    axes: Any = figure.add_subplot(projection="3d" if dimensions == 3 else None)
    axes.set(**{f"{axis}ticklabels": [] for axis in "xyz"[:dimensions]})
    axes.tick_params(length=0)
    marks = [
        axes.scatter(
            *points[classes[kept] == i].T, s=14, color=colour(i), marker="o^sx"[i // 10 % 4]
        )
        for i in range(len(labels))
    ]
    legend(figure, marks, labels)
    return figure


def short(label: str) -> str:
    """Return a label that fits beside a plot."""
    label = "".join(c if c.isprintable() else " " for c in label)
    return label if len(label) <= _LABEL_LENGTH else f"{label[:11]}…{label[-12:]}"
