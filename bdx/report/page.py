"""Self-contained HTML pages."""

import base64
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import jinja2

from bdx.report import packing
from bdx.report.viewer import Focus, Viewer

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Level = Literal["plain", "good", "warning", "danger"]


class Picture(NamedTuple):
    """A figure under its heading."""

    title: str
    caption: str
    figure: "Figure"
    wide: bool = False


class Badge(NamedTuple):
    """A table's cell in the colour of its level."""

    text: str
    level: Level


class Link(NamedTuple):
    """A table's cell that opens the `Part` with this anchor, as a click on its row does too."""

    text: str
    anchor: str


class Prose(NamedTuple):
    """A table's cell that may take several lines. A long one gets more of the width."""

    text: str
    is_long: bool = False


class Download(NamedTuple):
    """A link that saves a CSV file which the page holds."""

    text: str
    file_name: str
    content: bytes


class Table(NamedTuple):
    """Rows of text, badges and links under a heading.

    Example:
        >>> table = Table("Classes", header=("Label", "Windows"), rows=[("worn", 12)])
        >>> "<td>worn</td><td>12</td>" in render("A model", {}, notes=[], sections=[table])
        True
    """

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    caption: str = ""


class Statement(NamedTuple):
    """A conclusion in plain words. With a focus, a click on it shows its evidence."""

    heading: str
    text: str
    level: Level = "plain"
    focus: Focus | None = None


class Facts(NamedTuple):
    """Headlines and notes as `render` takes them, for a later place on the page."""

    headlines: Mapping[str, str]
    notes: Sequence[str] = ()


class Part(NamedTuple):
    """The sections about one of many files or machines. A page shows one part at a time."""

    anchor: str
    title: str
    sections: Sequence["Section"]


type Section = Picture | Table | Statement | Facts | Download | Viewer | Part


def render(
    title: str,
    headlines: Mapping[str, str],
    notes: Sequence[str],
    sections: Sequence[Section],
    settings: Mapping[str, Any] | None = None,
) -> str:
    """Return a page of HTML. All text is escaped, and the figures and scripts are embedded.

    Args:
        title: The page's heading.
        headlines: The few figures that come first, as text under their names.
        notes: Sentences to keep in mind.
        sections: The pictures, tables and so on, in order.
        settings: What the job ran with, for the end of the page.

    Example:
        >>> table = Table("Classes", header=("label",), rows=[("<inner>",)])
        >>> "&lt;inner&gt;" in render("A model", {"accuracy": "99%"}, notes=[], sections=[table])
        True
    """
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bdx.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["image"] = _data_uri
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    environment.filters["packed"] = packing.pack
    environment.filters["kind"] = lambda value: type(value).__name__
    is_interactive = any(isinstance(section, Viewer | Part) for section in sections)
    page = environment.get_template("page.html").render(
        title=title,
        facts=Facts(headlines, notes),
        sections=sections,
        settings=settings,
        scripts=packing.scripts() if is_interactive else None,
    )
    # A file's name may hold bytes that are no text.
    return page.encode(errors="replace").decode()


def _data_uri(figure: "Figure") -> str:
    from bdx.report import canvas  # Matplotlib is slow to load, and some pages need none.

    encoded = base64.b64encode(canvas.as_svg(figure).encode()).decode()
    return f"data:image/svg+xml;base64,{encoded}"
