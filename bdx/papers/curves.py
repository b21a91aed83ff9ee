"""Pictures of how the networks of a comparison learned."""

from collections.abc import Mapping, Sequence

from bdx.methods.recipe import Fit
from bdx.papers.comparison import Row
from bdx.report import plots
from bdx.report.page import Picture


def accuracy_picture(rows: Mapping[str, Row], epochs: float) -> Picture:
    """Show each network's validation accuracy. The method trained for `epochs`."""
    lines = {title: (epochs_at(fit, epochs), list(fit.accuracy)) for title, fit in _networks(rows)}
    figure = plots.accuracy_curves(lines, "epoch")
    return Picture("Accuracy by epoch", "Each network's first run, under a softmax layer.", figure)


def loss_picture(rows: Mapping[str, Row], epochs: float, caption: str) -> Picture:
    """Show each network's training loss. The method trained for `epochs`."""
    lines = {title: (epochs_at(fit, epochs), list(fit.loss)) for title, fit in _networks(rows)}
    return Picture("Training loss", caption, plots.curves(lines, "epoch", "loss", log=True))


def epochs_at(fit: Fit, epochs: float) -> list[float]:
    """Return the epoch of each point of a fit's curves.

    Args:
        fit: A trained network.
        epochs: How long the method trained. A rival's fit may state another length.
    """
    trained = fit.chosen.get("epochs", epochs)
    return [trained * step / fit.steps[-1] for step in fit.steps]


def _networks(rows: Mapping[str, Row]) -> list[tuple[str, Fit]]:
    """Return the title and the first fit of each row whose network has a curve of its own."""
    networks = []
    drawn: list[Sequence[float]] = []
    for row in rows.values():
        if not row.fits:
            continue
        fit = row.fits[0]
        # Rows that differ only in their heads share a network, and one curve would hide the other.
        if fit.steps and fit.learns_features and list(fit.loss) not in drawn:
            networks.append((row.rival.title, fit))
            drawn.append(list(fit.loss))
    return networks
