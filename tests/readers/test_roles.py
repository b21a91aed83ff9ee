"""What each column holds: clocks, speeds, other axes, settings and labels."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io

import bdx

N = 600
X, Y = np.random.default_rng(0).normal(size=(2, N)).round(4)
TIME = np.arange(N) / 2000
BLANK = [""] * N


def roles(recording):
    return {column.name: column.role for column in recording.columns}


def assert_xy(recording, rate=2000):
    np.testing.assert_allclose(recording.signal, np.c_[X, Y], rtol=1e-6)
    assert recording.sample_rate_hz == (rate and pytest.approx(rate, rel=1e-3))


def clock(start_s, per_second=10**6):
    ticks = np.round((start_s + TIME) * per_second).astype(int)
    seconds = ticks // per_second
    return seconds // 3600 % 24, seconds // 60 % 60, seconds % 60, ticks % per_second


@pytest.mark.parametrize("start_s", [0, 34_000.2, 34_000.9, 35_999.9, 86_399.9])
@pytest.mark.parametrize("header", ["", "Hour,Minute,Second,µ-second,x,y", "h,m,s,us,x,y"])
def test_clock_parts_are_the_time_axis(read_csv, header, start_s):
    recording = read_csv(header, *clock(start_s), X, Y)
    assert_xy(recording)
    assert recording.start_time == (datetime.datetime.min + datetime.timedelta(0, start_s)).time()
    assert list(roles(recording).values()).count("clock part") == 4


def test_other_clocks(read_csv):
    hour, minute, second, micro = clock(35_999.9)
    for header in ("", "hour,min,sec,x,y"):
        assert_xy(read_csv(header, hour, minute, second + micro / 1e6, X, Y))
    for header in ("", "hour,min,sec,ms,x,y"):
        recording = read_csv(header, hour, minute, second, micro // 1000, X, Y)
        assert recording.signal.shape == (N, 2)
        assert recording.sample_rate_hz == pytest.approx(2000, rel=0.01)
    assert_xy(read_csv("sec,nsec,x,y", 1_700_000_000 + (second == 0), micro * 1000, X, Y))
    date = [2024] * N, [5] * N, [1] * N
    for header in ("", "year,month,day,hour,minute,second,microsecond,x,y"):
        recording = read_csv(header, *date, hour, minute, second, micro, X, Y)
        assert_xy(recording)
        assert recording.start_time == datetime.datetime(2024, 5, 1, 9, 59, 59, 900_000)


def test_raw_counts_are_no_clock(read_csv):
    counts = np.random.default_rng(1).integers(0, 20, (5, N))
    assert read_csv("", *counts).signal.shape == (N, 5)
    assert read_csv("", [0] * N, [0] * N, [0] * N, X, Y).signal.shape == (N, 5)
    assert read_csv("", [1] * N, [0] * N, [3] * N, range(N), X).sample_rate_hz is None
    assert read_csv("", [1] * N, [0] * N, range(N), X, Y).sample_rate_hz is None


@pytest.mark.parametrize("header", ["", "Time,x,y", "Zeit [s],x,y"])
@pytest.mark.parametrize("block", [50, 256])
def test_time_that_restarts_in_each_block(read_csv, header, block):
    assert_xy(read_csv(header, np.arange(N) % block / 2000, X, Y))


def test_numbered_blocks_are_one_recording(read_csv):
    assert_xy(read_csv("block,t,x,y", np.arange(N) // 100, np.arange(N) % 100 / 2000, X, Y))


STEADY, RISING = 1500 + X, np.linspace(1200, 1800, N)


@pytest.mark.parametrize("speed", [STEADY, RISING, RISING[::-1], 1200.5 + np.arange(N)])
@pytest.mark.parametrize(
    ("heading", "per_rpm"),
    [
        ("RPM", 1),
        ("motor_rpm", 1),
        ("Shaft speed", 1),
        ("Tacho", 1),
        ("rpm_measured", 1),
        ("n [1/min]", 1),
        ("Drehzahl (U/min)", 1),
        ("Tacho (rpm)", 1),
        ("speed_hz", 1 / 60),
        ("Shaft frequency (Hz)", 1 / 60),
        ("Speed (rad/s)", np.pi / 30),
    ],
)
def test_a_speed_column_gives_the_rpm_and_its_profile(read_csv, heading, per_rpm, speed):
    recording = read_csv(f"{heading},x,y", speed * per_rpm, X, Y, sample_rate_hz=2000)
    assert_xy(recording)
    assert recording.rpm == pytest.approx(abs(speed.mean()))
    np.testing.assert_allclose(recording.speed.values, abs(speed), rtol=1e-6)
    assert recording.speed.sample_rate_hz == 2000


def test_a_speed_that_is_logged_seldom_or_has_no_clear_unit(read_csv):
    seldom = ["" if i % 100 else 1480 + i // 100 for i in range(N)]
    assert read_csv("t,x,y,rpm", TIME, X, Y, seldom).rpm == 1482.5
    assert read_csv("t,x,y,rpm", TIME, X, Y, [-900] * N).rpm == 900
    unclear = read_csv("t,x,y,speed", TIME, X, Y, 25 + X / 100)
    assert_xy(unclear)
    assert unclear.rpm is None and "--rpm" in unclear.columns[-1].left_out
    assert read_csv("t,x,y,rpm", TIME, X, Y, [0] * N, rpm=900).rpm == 900


@pytest.mark.parametrize(
    "heading", ["High speed shaft", "speed (mm/s)", "speed", "acc_1750rpm", "healthy 600 rpm"]
)
def test_a_vibration_may_have_speed_in_its_name(read_csv, heading):
    recording = read_csv(f"t,{heading},y", TIME, X, Y)
    assert_xy(recording)
    assert recording.rpm is None


@pytest.mark.parametrize("heading", ["Tacho", "tach_1 (V)", "Keyphasor", "rpm", "Speed (V)"])
def test_a_tachometer_is_kept_beside_the_channels(read_csv, heading):
    pulses = 5.0 * (np.arange(N) % 80 < 8)
    recording = read_csv(f"t,x,{heading},y", TIME, X, pulses, Y)
    assert_xy(recording)
    assert recording.rpm is None and recording.tachometer.sample_rate_hz == 2000
    np.testing.assert_array_equal(recording.tachometer.values, pulses)
    chosen = bdx.read(recording.source, channels=[recording.tachometer.name])
    np.testing.assert_array_equal(chosen.signal[:, 0], pulses)


@pytest.mark.parametrize(
    "heading", ["Order", "orders (X)", "Revolutions", "Angle (deg)", "position [rev]", "theta"]
)
def test_another_axis_is_never_seconds(read_csv, heading):
    with pytest.raises(bdx.BdxError, match=r"run over (order|angle)"):
        read_csv(f"{heading},x,y", np.arange(N) / 256, X, Y)
    assert_xy(read_csv(f"{heading},t,x,y", np.arange(N) / 256, TIME, X, Y))


def test_an_angle_that_was_measured_leaves_the_signals_over_time(read_csv):
    assert_xy(read_csv("angle,x,y", np.cumsum(1 + abs(X)), X, Y, sample_rate_hz=2000))


def test_levels_over_rpm_and_complex_values_are_refused(read_csv, tmp_path):
    with pytest.raises(bdx.BdxError, match="run over shaft speed"):
        read_csv("RPM,level", 600 + 5 * np.arange(N), abs(X))
    with pytest.raises(bdx.BdxError, match="run over order"):
        read_csv("X_Dimension,Order\nDelta_X,0.01\nX_Value,x", BLANK, X)
    scipy.io.savemat(tmp_path / "a.mat", {"t": TIME, "z": X + 1j * Y})
    with pytest.raises(bdx.BdxError, match="complex"):
        bdx.read(tmp_path / "a.mat")


def test_a_rising_column_does_not_overrule_the_user(read_csv):
    ramp = 20 + np.arange(N) / 1000
    for header in ("x,y,temperature", "x,y,Oil (°C)", ""):
        assert_xy(read_csv(header, X, Y, ramp, sample_rate_hz=2000))
    assert_xy(read_csv("x,y,temperature", X, Y, ramp), rate=None)


def beside(*cells, length=N):
    return [*cells, *[""] * (length - len(cells))]


@pytest.mark.parametrize("length", [40, N])
def test_settings_beside_the_data(read_csv, length):
    keys = beside("Model", "Sample Interval", "", "Vertical Units", "Gain", length=length)
    values = beside("TDS", 0.0005, "", "mV", 10, length=length)
    x, y, blank = X[:length], Y[:length], BLANK[:length]
    for recording in (
        read_csv("", keys, values, blank, x, y),
        read_csv("", keys, values, x, y),
        read_csv("", x, y, blank, keys, values),
        read_csv("x,y,,Setting,Value", x, y, blank, keys, values),
    ):
        np.testing.assert_allclose(recording.signal, np.c_[x, y], rtol=1e-6)
        assert (recording.sample_rate_hz, recording.units) == (2000, ("mV", "mV"))


@pytest.mark.parametrize("row", [0, 1, 300, 550, N - 1])
@pytest.mark.parametrize("extra", ["0.5,0.25,1", "pump 3", "gain,10"])
@pytest.mark.parametrize("header", ["", "t,x,y", "t,x,y,Comment"])
def test_extra_cells_in_one_row_lose_no_sample(read_csv, header, extra, row):
    y = [f"{value},{extra}" if i == row else value for i, value in enumerate(Y)]
    recording = read_csv(header, TIME, X, y)
    assert_xy(recording)
    assert recording.channels == (("x", "y") if header else ("2", "3"))
    assert recording.units == ("", "")


@pytest.mark.parametrize("header", ["", "t,x,y", "Title\nt,x,y\ns,g,g"])
@pytest.mark.parametrize("place", range(3))
def test_a_text_cell_in_the_first_row_is_reported(read_csv, header, place):
    columns = [list(TIME + 0.5), list(X), list(Y)]
    columns[place][0] = "ERR"
    line = len(header.splitlines()) + 1
    with pytest.raises(bdx.BdxError, match=f"line {line} has text among the numbers"):
        read_csv(header, *columns)


def test_an_overload_is_no_name(read_csv):
    with pytest.raises(bdx.BdxError, match="line 2 has text among the numbers"):
        read_csv("x\nOVERLOAD", X)


@pytest.mark.parametrize("line", ["Sample rate,2000", "Gain:,1.5", "Range,5\nGain,1.5", "Run,7"])
def test_a_setting_above_the_numbers_names_no_channel(read_csv, line):
    recording = read_csv(line, X, Y)
    assert recording.channels == ("1", "2") and len(recording.signal) == N


@pytest.mark.parametrize("midnight", [0, 200])
def test_a_stamp_at_midnight_has_only_its_date(read_csv, tmp_path, midnight):
    start = datetime.datetime(2024, 5, 17) - datetime.timedelta(milliseconds=midnight)
    stamps = [start + datetime.timedelta(milliseconds=i) for i in range(N)]
    book = openpyxl.Workbook()
    for row in (("Time", "x", "y"), *zip(stamps, X, Y, strict=True)):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    recordings = [bdx.read(tmp_path / "a.xlsx")]
    for pattern in ("%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y"):
        written = [f"{stamp:{pattern} %H:%M:%S.%f}" for stamp in stamps]
        written = [text.removesuffix(" 00:00:00.000000") for text in written]
        recordings += [read_csv(header, written, X, Y) for header in ("", "Time,x,y")]
    for recording in recordings:
        assert_xy(recording, rate=1000)
        assert recording.start_time == start and not recording.pauses


def test_a_column_may_state_the_rate_and_hold_a_status(read_csv, tmp_path):
    status = ["ok" if i < 400 else "warm" for i in range(N)]
    recording = read_csv("x,y,sample_rate_khz,status", X, Y, [2] * N, status)
    assert_xy(recording)
    assert roles(recording)["sample_rate_khz"] == "setting"
    pd.DataFrame({"x": X, "y": Y, "fs": 2000, "status": status}).to_parquet(tmp_path / "a.parquet")
    assert_xy(bdx.read(tmp_path / "a.parquet"))


def test_inspect_says_what_each_column_is(read_csv):
    header = "n,time (s),x (g),y,Speed (RPM),label"
    recording = read_csv(header, range(N), TIME, X, Y, RISING, [3] * N, channels=["x"])
    found = bdx.inspect(recording)
    assert [
        (column["name"], column["role"], column["left_out"]) for column in found["columns"]
    ] == [
        ("n", "counter", "it counts the samples"),
        ("time", "time", "it is a time axis"),
        ("x", "signal", None),
        ("y", "signal", "it was not chosen"),
        ("Speed", "speed", "it is the shaft's speed"),
        ("label", "label", "it holds text, or the numbers of classes or sensors"),
    ]
    assert (found["channels"], found["rpm"], found["rpm_range"]) == (["x"], 1500, [1200, 1800])


@pytest.mark.parametrize("fraction", ["Microsecond", "us"])
def test_a_stamp_whose_fraction_has_its_own_column(read_csv, fraction):
    hour, minute, second, micro = clock(35_999.9)
    stamps = [
        f"2024-05-17 {h:02}:{m:02}:{s:02}" for h, m, s in zip(hour, minute, second, strict=True)
    ]
    recording = read_csv(f"Time,{fraction},x,y", stamps, micro, X, Y)
    assert_xy(recording)
    assert recording.start_time == datetime.datetime(2024, 5, 17, 9, 59, 59, 900_000)


def test_a_comment_at_the_start_costs_no_sample_and_no_name(read_csv):
    note = beside("motor on at 2.5 s")
    for recording in (
        read_csv("note,x,y", note, X, Y),
        read_csv("x,y\n# motor on", X, Y),
        read_csv("x,y\n---,---", X, Y),
    ):
        assert_xy(recording, rate=None)
        assert recording.channels == ("x", "y")
    alone = read_csv("x,Comment", [f"{X[0]},run 2.5", *X[1:]])
    assert (alone.channels, len(alone.signal)) == (("x",), N)
