"""Fitting a viewer's arrays, and the scripts that draw them, into a page of bounded size."""

import base64
import functools
import gzip
import hashlib
import math
from collections.abc import Sequence
from importlib import resources
from typing import Any, NamedTuple

import numpy as np

from bdx.report.viewer import Chart, Image, Trace, Viewer

_MOST_POINTS = 2**18  # of one trace
_FEWEST_POINTS = 16
_CELLS_PER_POINT = 4  # A cell of an image takes a byte, and a point four.
_COLOURS = 255  # The 256th code stands for a missing value.
_BATCH_SAMPLES = 2**18  # looked through at once
_SCRIPTS = ("traces.js", "drawing.js", "chart.js", "viewer.js", "page.js")


class Scripts(NamedTuple):
    """What makes a page interactive.

    Attributes:
        library: Plotly's script, packed to a third of its size.
        own: The script that unpacks the library and the arrays, and operates the page.
        hashes: Those of both, for the page's policy, under which no other script runs.
    """

    library: str
    own: str
    hashes: list[str]


@functools.cache
def scripts() -> Scripts:
    """Return the scripts of a page with a viewer."""
    from plotly.offline import get_plotlyjs

    library = get_plotlyjs().encode()
    folder = resources.files("bdx.report") / "web"
    own = "\n".join((folder / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    digests = [hashlib.sha256(source).digest() for source in (library, own.encode())]
    return Scripts(_packed(library), own, [base64.b64encode(digest).decode() for digest in digests])


def pack(viewer: Viewer) -> dict[str, Any]:
    """Return a viewer as the JSON object that `web/viewer.js` reads."""
    charts = [chart for view in viewer.views for chart in view.charts]
    charts += viewer.common
    lengths = [len(trace.values) for chart in charts for trace in chart.traces]
    lengths += [chart.image.values.size // _CELLS_PER_POINT for chart in charts if chart.image]
    points = fair_share(lengths, total=viewer.points)
    views = [
        {"name": view.name, "charts": [_chart(chart, points) for chart in view.charts]}
        for view in viewer.views
    ]
    return {
        "views": views,
        "chooser": viewer.chooser,
        "common": [_chart(chart, points) for chart in viewer.common],
        "shaft_hz": viewer.shaft_hz,
        "combs": [comb._asdict() for comb in viewer.combs],
        "first": viewer.first,
    }


def fair_share(lengths: Sequence[int], *, total: int) -> int:
    """Return how many points each array may keep, if short ones leave their share to the others.

    Example:
        >>> fair_share([100, 5000, 9000], total=2100)
        1000
    """
    for place, length in enumerate(sorted(lengths)):
        share = total // (len(lengths) - place)
        if length > share:
            return min(max(share, _FEWEST_POINTS), _MOST_POINTS)
        total -= length
    return _MOST_POINTS


def kept_places(values: np.ndarray, *, points: int) -> tuple[np.ndarray, int]:
    """Choose at most so many of `[point]`, without losing or moving any peak.

    Half of them go to the beginning, which stays whole: a waveform's impacts can be studied there,
    and a spectrum has its low orders there. Of the rest, each stretch keeps its two extremes.

    Returns:
        The ascending places of the chosen points, and the length of a stretch.

    Example:
        >>> values = np.zeros(1000)
        >>> values[[300, 301, 777]] = 5, -1, 2
        >>> places, stretch = kept_places(values, points=8)
        >>> places.tolist(), stretch
        ([0, 1, 2, 3, 300, 301, 502, 777], 498)
    """
    if len(values) <= points:
        return np.arange(len(values)), 1
    whole = points // 2
    stretch = math.ceil((len(values) - whole) / (points // 4))
    batch_size = stretch * max(1, _BATCH_SAMPLES // stretch)
    chosen = [np.arange(whole)]
    for start in range(whole, len(values), batch_size):
        batch = values[start : start + batch_size]
        # The first of equal values is chosen, so never one of these copies.
        stretches = np.pad(batch, (0, -len(batch) % stretch), mode="edge").reshape(-1, stretch)
        is_known = np.isfinite(stretches)
        starts = start + stretch * np.arange(len(stretches))
        chosen.append(starts + np.where(is_known, stretches, np.inf).argmin(axis=1))
        chosen.append(starts + np.where(is_known, stretches, -np.inf).argmax(axis=1))
    return np.unique(np.concatenate(chosen)), stretch


def _chart(chart: Chart, points: int) -> dict[str, Any]:
    return {
        "title": chart.title,
        "caption": chart.caption,
        "x": chart.x._asdict(),
        "y": chart.y._asdict(),
        "traces": [_trace(trace, points) for trace in chart.traces],
        "image": _image(chart.image, _CELLS_PER_POINT * points) if chart.image else None,
        "names": [mark._asdict() for mark in chart.names],
        "limits": [mark._asdict() for mark in chart.limits],
    }


def _trace(trace: Trace, points: int) -> dict[str, Any]:
    places, stretch = kept_places(trace.values, points=points)
    packed = {
        "name": trace.name,
        "is_reference": trace.is_reference,
        "joins_gaps": trace.joins_gaps,
        "values": _array(trace.values[places], "<f4"),
        "stretch": stretch,
        "whole": points // 2 if stretch > 1 else len(places),
    }
    if trace.x is not None:
        return packed | {"x": _array(trace.x[places], "<f8")}
    # Most of these differences are 1, which takes almost no room.
    return packed | {"step": float(trace.step), "hops": _array(np.diff(places, prepend=0), "<u4")}


def _image(image: Image, cells: int) -> dict[str, Any]:
    """Pack an image with about so many cells. Each is the highest of those that it stands for."""
    values, x, y = image.values, image.x, image.y
    while values.size > cells:
        if len(x) > len(y):
            values, x = _halved(values.T, x)
            values = values.T
        else:
            values, y = _halved(values, y)
    lowest, highest = map(float, image.colour_range)
    step = (highest - lowest) / (_COLOURS - 1) or 1.0
    codes = np.rint((values - lowest) / step).clip(0, _COLOURS - 1)
    return {
        "codes": _array(np.nan_to_num(codes, nan=_COLOURS), "u1"),
        "lowest": lowest,
        "step": step,
        "x": _array(x, "<f8"),
        "y": _array(y, "<f8"),
        "label": image.label,
    }


def _halved(values: np.ndarray, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Join the rows of `[row, column]` in pairs, and return them with their new positions."""
    starts = np.arange(0, len(values), 2)
    partners = np.minimum(starts + 1, len(values) - 1)
    return np.fmax(values[starts], values[partners]), (positions[starts] + positions[partners]) / 2


def _array(values: np.ndarray, dtype: str) -> str:
    return _packed(values.astype(dtype).tobytes())


def _packed(content: bytes) -> str:
    return base64.b64encode(gzip.compress(content, compresslevel=4, mtime=0)).decode()
