"""Making a figure in the pages' style, and rendering it, without Matplotlib's global settings."""

import io
import warnings
from typing import Any
from weakref import WeakKeyDictionary

from matplotlib.backends.backend_mixed import MixedModeRenderer
from matplotlib.backends.backend_svg import FigureCanvasSVG, RendererSVG
from matplotlib.figure import Figure
from matplotlib.text import Text

HALF_WIDTH = 5.6  # inches, of a figure that shares its row of the page
FULL_WIDTH = 11.4
_POINTS_PER_INCH = 72  # SVG's unit
_RASTER_DPI = 160  # of the parts that are drawn as pixels
_RENDERED: WeakKeyDictionary[Figure, str] = WeakKeyDictionary()


def new_figure(*, width: float = HALF_WIDTH, height: float = 3.8) -> Figure:
    """Return an empty figure of so many inches, which lays out its axes and legends by itself.

    Example:
        >>> new_figure(width=FULL_WIDTH, height=2).get_size_inches().tolist()
        [11.4, 2.0]
    """
    return Figure(figsize=(width, height), layout="constrained")


def rendered(figure: Figure) -> Figure:
    """Do the work of `as_svg` now, and return the figure. Later changes to it will not show.

    Example:
        >>> figure = rendered(new_figure())
        >>> _ = figure.suptitle("too late")
        >>> "too late" in as_svg(figure)
        False
    """
    _RENDERED[figure] = as_svg(figure)
    return figure


def as_svg(figure: Figure) -> str:
    """Give a figure the pages' style, and return it as SVG. Its text stays text.

    Example:
        >>> figure = new_figure()
        >>> _ = figure.add_subplot(title="$5 to $6")
        >>> ">$5 to $6</text>" in as_svg(figure)
        True
    """
    if figure in _RENDERED:
        return _RENDERED[figure]
    for axes in figure.axes:
        for side in axes.spines.keys() & {"top", "right"}:
            axes.spines[side].set_visible(False)
    for text in figure.findobj(Text):
        text.set_parse_math(False)  # Labels are the user's words, and never TeX.

    # `savefig` does the same, but takes its way of drawing text only from the global settings.
    FigureCanvasSVG(figure)
    figure.set_dpi(_POINTS_PER_INCH)
    width, height = figure.get_size_inches()
    svg = io.StringIO()
    vector = _TextRenderer(
        width * _POINTS_PER_INCH,
        height * _POINTS_PER_INCH,
        svg,
        image_dpi=_RASTER_DPI,
        metadata={"Date": None},
    )
    renderer: Any = MixedModeRenderer(figure, width, height, _RASTER_DPI, vector)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.draw(renderer)
    vector.finalize()
    return svg.getvalue()


class _TextRenderer(RendererSVG):
    """Writes text in place of its outlines, since a browser has fonts for every script."""

    def _draw_text_as_path(self, *arguments: Any, **keywords: Any) -> None:
        self._draw_text_as_text(*arguments, **keywords)
