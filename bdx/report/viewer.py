"""Charts that people zoom and measure in, as plain values. The scripts in `web/` draw them.

A `Viewer` is a section of a page. It shows one of its `View`s, such as a channel, and a view is a
stack of `Chart`s. They share a cursor, the choice of Hz or orders and of linear or dB, and the
`Comb`s.

Example:
    >>> from bdx.report import page
    >>> trace = Trace(np.array([0, 1, 9, 1, 0]), step=10)
    >>> chart = Chart("Spectrum", x=FREQUENCY, y=Axis("g", "amplitude"), traces=[trace])
    >>> viewer = Viewer([View("x", [chart])], shaft_hz=20, combs=[Comb("shaft", order=1)])
    >>> '"title": "Spectrum"' in page.render("A pump", {}, notes=[], sections=[viewer])
    True
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

PAGE_POINTS = 1_200_000  # of all of a page's charts, which then take up to about 8 MB


class Axis(NamedTuple):
    """What a chart's side measures.

    Attributes:
        label: Its unit, or its name.
        kind: A "frequency" can also be shown in orders, and an "amplitude" in dB. A "date" is
            given in seconds since 1970, and is shown in UTC.
        quantity: What the unit measures, where that does not go without saying.
    """

    label: str
    kind: Literal["plain", "frequency", "amplitude", "date"] = "plain"
    quantity: str = ""


FREQUENCY = Axis("Hz", "frequency")


class Trace(NamedTuple):
    """A curve of any length. A page keeps the highs and lows of one that is too long for it.

    Attributes:
        values: `[point]`. The curve has a gap where one is not finite.
        step: From one point to the next. The first is at 0.
        x: `[point]`, ascending, for points that are not evenly spaced. Each then gets a dot.
        name: For the legend, which lists the traces that have one.
        is_reference: Whether it is a baseline or a noise floor, which is drawn in grey.
        joins_gaps: Whether to draw across missing values.
    """

    values: np.ndarray
    step: float = 1.0
    x: np.ndarray | None = None
    name: str = ""
    is_reference: bool = False
    joins_gaps: bool = False


class Image(NamedTuple):
    """Values as colours, as in a spectrogram or a waterfall.

    Attributes:
        values: `[row, column]`.
        x: `[column]`, ascending.
        y: `[row]`, ascending.
        label: The values' unit.
        colour_range: The values of the darkest and of the brightest colour.
    """

    values: np.ndarray
    x: np.ndarray
    y: np.ndarray
    label: str
    colour_range: tuple[float, float]


class Mark(NamedTuple):
    """A named place on an axis."""

    value: float
    name: str


class Chart(NamedTuple):
    """Traces, or an image, under a heading.

    Attributes:
        title: Charts with the same title are zoomed together, in all of a viewer's views.
        x, y: The axes.
        traces: The cursor reads the first. If `x` is a frequency, its peaks are labelled.
        image: In place of traces.
        caption: A sentence on where the values come from.
        names: What explains the peaks at these frequencies.
        limits: Levels to draw a line at, such as that of an alarm.
    """

    title: str
    x: Axis
    y: Axis
    traces: Sequence[Trace] = ()
    image: Image | None = None
    caption: str = ""
    names: Sequence[Mark] = ()
    limits: Sequence[Mark] = ()


class View(NamedTuple):
    """The charts of one channel, or of whatever else people choose between."""

    name: str
    charts: Sequence[Chart]


class Comb(NamedTuple):
    """Lines at the multiples of a frequency, with a switch of their own.

    Attributes:
        name: On the switch, and above the first line.
        order: The frequency as a multiple of the shaft's speed, which the reader can change.
        hz: Or the frequency itself, if it does not follow the shaft.
        sidebands: The order by which they are spaced, if there are any.
        colour: As CSS names it.
        is_on: Whether the page opens with these lines.
    """

    name: str
    order: float | None = None
    hz: float | None = None
    sidebands: float | None = None
    colour: str = "#5c6470"
    is_on: bool = False


class Viewer(NamedTuple):
    """Views to choose between, under one row of controls.

    Attributes:
        views: The choices.
        shaft_hz: The speed that orders refer to. The reader can enter another.
        combs: The lines that can be switched on.
        chooser: What a view is.
        common: Charts that stand below every view.
        first: The place of the view that the page opens with.
        points: How many the page keeps of all views together. Several viewers share `PAGE_POINTS`.
    """

    views: Sequence[View]
    shaft_hz: float | None = None
    combs: Sequence[Comb] = ()
    chooser: str = "Channel"
    common: Sequence[Chart] = ()
    first: int = 0
    points: int = PAGE_POINTS


class Focus(NamedTuple):
    """What a click on a statement makes the viewer of its part show.

    Attributes:
        view: The view's place.
        chart: The chart's title.
        x_range: What to zoom to.
        cursor: Where to set the cursor, which marks the harmonics of a frequency.
        combs: The names of those to switch on. The others are switched off.
    """

    view: int
    chart: str
    x_range: tuple[float, float] | None = None
    cursor: float | None = None
    combs: Sequence[str] = ()
