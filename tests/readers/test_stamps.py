"""Times in the names of files and in the cells of manifests."""

from datetime import datetime
from pathlib import PurePath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bdx import BdxError
from bdx.readers import dates, stamps


def readings(stamp):
    return sorted({moment.isoformat() for moment in stamp.values()})


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("2004.02.12.10.32.39", ["2004-02-12T10:32:39"]),
        ("data-20130307T015746Z.mat", ["2013-03-07T01:57:46+00:00"]),
        ("pump_1_2_2024_03_01_10_15.csv", ["2024-03-01T10:15:00"]),
        ("01_02_2024_10_11_12.csv", ["2024-01-02T10:11:12", "2024-02-01T10:11:12"]),
        ("14.03.2024 09.05.wav", ["2024-03-14T09:05:00"]),
        ("2024/03/01/10-15.csv", ["2024-03-01T10:15:00"]),
        ("2023-12-31/2024-03-01.csv", ["2024-03-01T00:00:00"]),
        ("20240301_1500rpm.csv", ["2024-03-01T00:00:00"]),
        ("20240301101500123.csv", ["2024-03-01T10:15:00"]),
        ("2024-03-01 10h15m30s.csv", ["2024-03-01T10:15:30"]),
        ("Memo 2024-03-01 at 3.15.22 PM.wav", ["2024-03-01T15:15:22"]),
        ("fan 01Mar2024 1015.csv", ["2024-03-01T10:15:00"]),
        ("March 1, 2024.csv", ["2024-03-01T00:00:00"]),
        ("250313_101500.csv", ["2013-03-25T10:15:00", "2025-03-13T10:15:00"]),
        ("1709288100123.csv", ["2024-03-01T10:15:00.123000+00:00"]),
        ("acc_100101.csv", []),
        ("2024-13-01.csv", []),
        ("6205_1797_12000.csv", []),
    ],
)
def test_names(name, expected):
    assert readings(stamps.in_path(PurePath(name)).stamp) == expected


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("2024-03-01T10:15:00+01:00", ["2024-03-01T10:15:00+01:00"]),
        ("2024/3/1 9:15", ["2024-03-01T09:15:00"]),
        ("01-Mar-24 10:15", ["2024-03-01T10:15:00"]),
        ("Friday, March 1, 2024 3:15:00 PM", ["2024-03-01T15:15:00"]),
        ("2004.02.12.10.32.39", ["2004-02-12T10:32:39"]),
        ("45352,42708333333", ["2024-03-01T10:15:00"]),
        ("1709288100", ["2024-03-01T10:15:00+00:00"]),
        ("1710101015", ["2024-03-10T20:03:35+00:00"]),
        ("20240301101500", ["2024-03-01T10:15:00"]),
        ("3/4/24", ["2024-03-04T00:00:00", "2024-04-03T00:00:00"]),
    ],
)
def test_cells(cell, expected):
    assert readings(stamps.in_cell(cell)) == expected


@pytest.mark.parametrize("cell", ["10:15", "40", "2024-03-01 25:00", "31/02/2024", "monday"])
def test_a_cell_that_is_no_time_is_refused(cell):
    with pytest.raises(BdxError, match="is no date and time"):
        stamps.in_cell(cell)


@given(
    moment=st.datetimes(datetime(1990, 1, 1), datetime(2060, 1, 1)),
    form=st.sampled_from(
        [
            "%Y-%m-%d_%H-%M-%S",
            "%Y%m%d%H%M%S",
            "%d.%m.%Y %H.%M.%S",
            "%m_%d_%Y_%H_%M_%S",
            "%d%b%Y-%H%M%S",
        ]
    ),
    before=st.sampled_from(["", "pump 3 ", "ch1_", "12_"]),
    after=st.sampled_from([".csv", "_DE.wav", " (2).npy"]),
)
def test_the_true_time_is_always_among_the_readings_of_a_name(moment, form, before, after):
    stamp = stamps.in_path(PurePath(before + moment.strftime(form) + after)).stamp
    assert moment.replace(microsecond=0) in stamp.values()
    assert set(stamp) <= set(dates.ORDERS)
