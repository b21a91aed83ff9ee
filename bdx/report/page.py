"""Self-contained HTML pages."""

import base64
import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import jinja2
import matplotlib
from matplotlib.figure import Figure

Function = TypeVar("Function", bound=Callable[..., Any])
STYLE: Any = {
    "text.parse_math": False,  # labels are the user's text, never TeX
    "svg.fonttype": "none",  # the browser has fonts for every script
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.constrained_layout.use": True,
    "figure.figsize": (5.6, 3.8),
}


class Picture(NamedTuple):
    """A figure under its heading."""

    title: str
    caption: str
    figure: Figure
    wide: bool = False


class Table(NamedTuple):
    """Rows of text under a heading."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    caption: str = ""


def styled(draw: Function) -> Function:
    """Decorate a function that makes or renders figures."""
    return matplotlib.rc_context(STYLE)(draw)


@styled
def render(
    title: str,
    headlines: Mapping[str, str],
    notes: Sequence[str],
    sections: Sequence[Picture | Table],
    settings: Mapping[str, Any] | None = None,
) -> str:
    """Return a page. All text is escaped, and the figures are embedded."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bdx.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["image"] = _data_uri
    values = {"headlines": headlines, "notes": notes, "sections": sections, "settings": settings}
    # A file's name may hold bytes that are no text.
    page = environment.get_template("page.html").render(title=title, **values)
    return page.encode(errors="replace").decode()


def _data_uri(figure: Figure) -> str:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, format="svg", dpi=160, metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"
