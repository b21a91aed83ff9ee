"""A page keeps every peak of a long array, and stays small."""

import base64
import gzip
import json
import subprocess
import sys

import numpy as np
import pytest

from bdx.report import packing
from bdx.report.viewer import PAGE_POINTS, Axis, Chart, Image, Trace, View, Viewer


def unpacked(text, dtype):
    return np.frombuffer(gzip.decompress(base64.b64decode(text)), dtype)


def packed_chart(points, **content):
    chart = Chart("A chart", x=Axis("s"), y=Axis("g"), **content)
    return packing.pack(Viewer([View("x", [chart])], points=points))["views"][0]["charts"][0]


@pytest.mark.parametrize("length", [1001, 4099, 700_003])
def test_thinning_keeps_narrow_peaks_in_their_places_and_gaps_too(length):
    values = np.random.default_rng(length).uniform(-1, 1, length).astype(np.float32)
    peaks = {600: 7, 601: -5, length * 7 // 10: 3, length - 1: -9}
    values[list(peaks)] = list(peaks.values())
    values[length * 8 // 10 : length * 9 // 10] = np.nan
    values[602] = np.nan  # It hides neither neighbour.
    [trace] = packed_chart(1000, traces=[Trace(values)])["traces"]
    places = unpacked(trace["hops"], "<u4").cumsum()
    kept = unpacked(trace["values"], "<f4")
    np.testing.assert_array_equal(kept, values[places])
    assert len(kept) <= 1000 and np.isnan(kept).any()
    assert set(peaks) | set(range(500)) <= set(places.tolist())


def test_a_shrunk_image_keeps_its_brightest_cell_and_its_holes():
    values = np.zeros((257, 400))
    values[100, 399] = 80
    values[:16, :32] = np.nan
    image = Image(values, x=np.arange(400), y=np.arange(257), label="dB", colour_range=(0, 80))
    packed = packed_chart(1000, image=image)["image"]
    x, y = unpacked(packed["x"], "<f8"), unpacked(packed["y"], "<f8")
    codes = unpacked(packed["codes"], "u1").reshape(len(y), len(x))
    [[row, column]] = np.argwhere(codes == 254)
    assert codes.size <= 4000 and codes[0, 0] == 255
    assert packed["lowest"] + 254 * packed["step"] == pytest.approx(80)
    assert (y[row], x[column]) == pytest.approx((100, 399), abs=4)


def test_many_long_channels_fit_in_eight_megabytes():
    trace = Trace(np.random.default_rng(0).normal(size=100_000))
    views = [View("x", [Chart("Waveform", x=Axis("s"), y=Axis("g"), traces=[trace])])] * 64
    assert 4 * PAGE_POINTS < len(json.dumps(packing.pack(Viewer(views)))) < 8e6


def test_the_interactive_pages_load_no_matplotlib():
    script = (
        "import sys, bdx.report.inspection, bdx.report.screening;"
        "sys.exit('matplotlib' in sys.modules or 'plotly' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
