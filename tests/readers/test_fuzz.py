"""Damaged input to the parsers that are bdx's own. BDX_FUZZ=N tries N cases of each."""

import os
from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bdx
from bdx.core import units
from bdx.readers import manifest, numbers, rows

FUZZ = settings(max_examples=int(os.environ.get("BDX_FUZZ", 200)), deadline=timedelta(seconds=10))
VALUES = np.random.default_rng(0).normal(size=(30, 2)).round(3)
SIGNALS = [
    "Sample rate: 2 kHz\nRPM = 1,750\ntime (s),x [g],y\n"
    + "".join(f"{i / 2000},{x},{y}\n" for i, (x, y) in enumerate(VALUES)),
    "Delta_X\t0,0005\nZeit\tx\ty\n\tg\tg\n"
    + "".join(
        f"1.5.2024 10:00:00.{i:03}\t{x}\t{y}\n".replace(".", ",") for i, (x, y) in enumerate(VALUES)
    ),
]
MANIFEST = (
    "Title\npath;label;sample_rate_hz;rpm;channels;attr_size\na.csv;ok;12 000;1750;x|y;7\n" * 2
)
PIECES = [
    *',;|\t "\n\r\0.-:=#()e',
    "1e999",
    "nan",
    "inf",
    "9" * 400,
    "\ufeff",
    "\u2212",
    "²",
    "٣",
    "99:99",
    "fs=0\n",
]
EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 40), st.sampled_from(PIECES) | st.text(max_size=3)),
    max_size=6,
)


def damaged(text, edits):
    for share, removed, piece in edits:
        place = int(share**2 * len(text))  # mostly near the header
        text = text[:place] + piece + text[place + removed**2 // 40 :]
    return text


@FUZZ
@pytest.mark.filterwarnings("error::RuntimeWarning")
@given(st.sampled_from(SIGNALS), EDITS)
def test_a_damaged_recording(tmp_path_factory, text, edits):
    path = tmp_path_factory.getbasetemp() / "fuzz.csv"
    path.write_text(damaged(text, edits), "utf-8")
    try:
        recording = bdx.read(path)
    except bdx.BdxError as error:
        # `read` wraps any error at all, so a slip of ours would hide in that.
        assert "fuzz.csv" in str(error) and not isinstance(
            error.__cause__, LookupError | TypeError | AttributeError | ArithmeticError | Warning
        )
        return
    assert bdx.inspect(recording)["samples"] > 0 and 0 < (recording.sample_rate_hz or 1) < np.inf


@FUZZ
@given(EDITS)
def test_a_damaged_manifest(tmp_path_factory, edits):
    path = tmp_path_factory.getbasetemp() / "list.csv"
    path.write_text(damaged(MANIFEST.split("Title", 2)[1], edits), "utf-8")
    for parse in (lambda: manifest.load(path), lambda: manifest.classes(path)):
        try:
            assert parse()
        except bdx.BdxError as error:
            assert str(path.parent) in str(error) or "is" in str(error)


@FUZZ
@given(st.lists(st.sampled_from([*PIECES, *"0123456789", "m/s", "g"]), max_size=12).map("".join))
def test_any_number_or_unit(text):
    name, unit = units.split_name(text)
    assert name in text and (not unit or units.parse(unit))
    try:
        assert 0 <= numbers.positive(text) < np.inf
    except bdx.BdxError as error:
        assert repr(text) in str(error)


@given(
    st.integers(1, 200),
    st.sets(st.integers(0, 29), max_size=4),
    st.sampled_from(["", "NaN,n/a", "NaN,NaN", "3,", ",", "oops,1"]),
    st.sampled_from(["", "Pump 3\n\n", '"Pump\n']),
    st.sampled_from(["", "\n", "End\n"]),
)
def test_where_the_blocks_end_changes_nothing(tmp_path_factory, size, places, odd, title, footer):
    lines = [f"{x},{y}\n" + f"{odd}\n" * (i in places) for i, (x, y) in enumerate(VALUES)]
    path = tmp_path_factory.getbasetemp() / "blocks.csv"
    path.write_text("".join([title, "x,y\n", *lines, footer]))

    def read():
        try:
            return bdx.read(path).signal.tobytes()
        except bdx.BdxError as error:
            return str(error)

    whole = read()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rows, "_BLOCK", size)
        assert read() == whole
