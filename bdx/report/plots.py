"""Pictures of a classifier: learning curves, the confusion matrix and t-SNE."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from bdx.report import canvas
from bdx.report.page import Picture

Curve = tuple[Any, Any]  # sequences of x and of y

_TSNE_POINTS = 400
_TSNE_STEPS = 500  # half the default, which is enough for so few points
_LABEL_LENGTH = 24
_MAX_NAMED_CLASSES = 40  # more names than these cannot be read
_MAX_MARKED_POINTS = 30  # on one curve
_SMALL_FONT = 9  # points
_MARKERS = "o^sx"  # one for each ten classes


def curves(
    lines: Mapping[str, Curve], xlabel: str, ylabel: str, *, log: bool = False, **options: Any
) -> Figure:
    """Plot lines, with a legend if there are several.

    Args:
        lines: Each line's x and y, by its name.
        xlabel: The title of the x axis, which starts at zero unless `xlim` is given.
        ylabel: The title of the y axis.
        log: Make the y axis logarithmic, if all values are positive.
        options: Further properties of the axes, such as `ylim`.

    Example:
        >>> figure = curves({"training": ([1, 2], [0.9, 0.4])}, "epoch", "loss", log=True)
        >>> figure.axes[0].get_yscale()
        'log'
    """
    figure = canvas.new_figure()
    axes = figure.add_subplot(xlabel=xlabel, ylabel=ylabel)
    drawn = []
    for x, y in lines.values():
        marker = "o" if len(x) <= _MAX_MARKED_POINTS else ""
        drawn += axes.plot(x, y, marker=marker, markersize=4)
    axes.set(**{"xlim": (0, None), **options})
    if log and all(min(y) > 0 for _, y in lines.values()):
        axes.set_yscale("log")
        label_as_decimals(axes.yaxis)
    if len(lines) > 1:
        axes.legend(drawn, [short(name) for name in lines], frameon=False, fontsize=_SMALL_FONT)
    return figure


def accuracy_curves(lines: Mapping[str, Curve], xlabel: str = "training step") -> Figure:
    """Plot validation accuracy, which `lines` give as a fraction, in per cent.

    Args:
        lines: Each network's steps or epochs, and its accuracy at each, by its name.
        xlabel: The title of the x axis.

    Example:
        >>> [line] = accuracy_curves({"dscnn": ([10, 20], [0.5, 0.75])}).axes[0].lines
        >>> line.get_ydata().tolist()
        [50.0, 75.0]
    """
    in_percent = {}
    lowest = 95  # The axis always reaches down to here.
    for name, (x, accuracy) in lines.items():
        percent = [100 * value for value in accuracy]
        in_percent[name] = (x, percent)
        lowest = min(lowest, *percent)
    margin = 0.04 * (101 - lowest)
    limits = (lowest - margin, 100 + margin)
    return curves(in_percent, xlabel, "validation accuracy (%)", ylim=limits)


class Scatter(NamedTuple):
    """An accuracy's mean, the ends of its interval if it has one, and its value in each run."""

    mean: float
    interval: Sequence[float] | None
    runs: Sequence[float]


def intervals(rows: Mapping[str, Scatter]) -> Figure:
    """Plot accuracies in per cent, one line of the picture for each name in `rows`.

    Example:
        >>> figure = intervals({"gcnn": Scatter(0.5, (0.3, 0.7), [0.4, 0.6])})
        >>> [label.get_text() for label in figure.axes[0].get_yticklabels()]
        ['gcnn']
    """
    figure = canvas.new_figure(height=1.0 + 0.35 * len(rows))
    axes = figure.add_subplot(xlabel="accuracy (%)", ylim=(len(rows) - 0.4, -0.6))
    axes.set_yticks(range(len(rows)), [short(name) for name in rows])
    for place, (mean, interval, runs) in enumerate(rows.values()):
        below = np.full(len(runs), place + 0.22)
        axes.plot(100 * np.array(runs), below, "|", color="grey", alpha=0.7)
        if interval:
            axes.plot(100 * np.array(interval), [place, place], color=colour(place))
        axes.plot(100 * mean, place, "o", color=colour(place))
    return figure


def label_as_decimals(axis: Axis) -> None:
    """Label a logarithmic axis's decades as 0.1, 1 and 10, and not as powers in TeX."""
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter("")


def colour(index: int) -> Any:
    """Return the colour of a class. The second ten classes get paler shades of the first ten.

    Example:
        >>> colour(0) == matplotlib.colors.to_rgba("tab:blue")
        True
    """
    decade, hue = divmod(index, 10)
    paleness = decade % 2
    return matplotlib.colormaps["tab20"](2 * hue + paleness)


def legend(figure: Figure, marks: Sequence[Any], labels: Sequence[str]) -> None:
    """Name the classes to the right of a figure, unless they are too many to read."""
    if len(labels) > _MAX_NAMED_CLASSES:
        return
    names = [short(label) for label in labels]
    font_size = min(_SMALL_FONT, 42 * figure.get_figheight() / len(labels))
    figure.legend(marks, names, loc="outside right upper", frameon=False, fontsize=font_size)


def confusion_matrix(counts: np.ndarray, labels: Sequence[str]) -> Figure:
    """Plot `[true, predicted]` counts, shaded by their share of the row.

    Args:
        counts: The matrix.
        labels: The name of each of its rows.

    Example:
        >>> figure = confusion_matrix(np.array([[7, 0], [2, 5]]), ["good", "worn"])
        >>> [text.get_text() for text in figure.axes[0].texts]
        ['7', '2', '5']
    """
    figure = canvas.new_figure(height=4.8)
    axes = figure.add_subplot(xlabel="predicted", ylabel="true")
    shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    if len(labels) > _MAX_NAMED_CLASSES:
        return figure

    names = [short(label) for label in labels]
    name_size = min(_SMALL_FONT, 130 / len(labels))
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right", fontsize=name_size)
    axes.set_yticks(range(len(names)), names, fontsize=name_size)
    digits = len(str(counts.max()))
    count_size = name_size * min(1, 3.5 / digits)
    for row, column in np.argwhere(counts):
        ink = "white" if shares[row, column] > 0.5 else "black"
        count = counts[row, column]
        axes.text(column, row, count, ha="center", va="center", color=ink, size=count_size)
    return figure


def tsne_picture(
    what: str, features: np.ndarray, classes: np.ndarray, labels: Sequence[str], dimensions: int = 2
) -> Picture:
    """Show how a network's features separate the classes of the test windows.

    Args:
        what: The name of the features, for the title.
        features: `[window, feature]`.
        classes: Each window's true class, as an index into `labels`.
        labels: The classes' names.
        dimensions: 2 or 3.
    """
    caption = "Test windows by true class. Distances between clusters carry no meaning."
    return Picture(f"t-SNE: {what}", caption, _tsne(features, classes, labels, dimensions))


def _tsne(
    features: np.ndarray, classes: np.ndarray, labels: Sequence[str], dimensions: int
) -> Figure:
    shown = np.linspace(0, len(features) - 1, min(len(features), _TSNE_POINTS)).astype(int)
    points = _embedded(features[shown], dimensions)

    figure = canvas.new_figure(height=4.8)
    axes: Any = figure.add_subplot(projection="3d" if dimensions == 3 else None)
    axes.set(xticklabels=[], yticklabels=[])
    if dimensions == 3:
        axes.set(zticklabels=[])
    axes.tick_params(length=0)
    marks = []
    for index in range(len(labels)):
        coordinates = points[classes[shown] == index].T
        marker = _MARKERS[index // 10 % len(_MARKERS)]
        marks.append(axes.scatter(*coordinates, s=14, color=colour(index), marker=marker))
    legend(figure, marks, labels)
    return figure


def _embedded(features: np.ndarray, dimensions: int) -> np.ndarray:
    from sklearn.manifold import TSNE  # slow to load, and most pages need none

    # A start from the principal axes fails on the features of a network whose units have died.
    tsne = TSNE(
        dimensions,
        perplexity=min(30, len(features) / 3),
        init="random",
        max_iter=_TSNE_STEPS,
        random_state=0,
    )
    # Its threads only wait for each other on so few points, and far longer on a busy machine.
    with threadpool_limits(1, user_api="openmp"):
        return tsne.fit_transform(features)


def short(label: str) -> str:
    """Return a label that fits beside a plot.

    >>> short("outer race, at six o'clock, 0.021 inch")
    'outer race,…, 0.021 inch'
    """
    label = "".join(character if character.isprintable() else " " for character in label)
    if len(label) <= _LABEL_LENGTH:
        return label
    return f"{label[:11]}…{label[-12:]}"
