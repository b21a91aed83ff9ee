"""What files state: the rate and its precision, units, names and the start."""

import datetime

import h5py
import nptdms
import numpy as np
import pandas as pd
import pytest

import bdx
from bdx.core import units
from bdx.pipeline import align

N = 600
X, Y = np.random.default_rng(0).normal(size=(2, N)).round(4)
XY = np.c_[X, Y]
TIME = np.arange(N) / 2000
G = 9.80665


@pytest.mark.parametrize(
    "line",
    [
        "# Config: data_rate = 2000.0 Hz, filter = 488 Hz, acc_range = 4 g",
        "ODR: 2 kHz",
        "SampleRate=2000",
        "Sampling Freq. 2000",
        "Sample Rate (kS/s),2",
        "Sample rate,2,kSa/s",
        "Sampling rate: 0.002 MHz",
        "Sampling rate: 120000 samples/min",
        "Sampling rate: 2000 samples per second",
        "Sample rate [1/s]: 2000",
        "Samples per second,2000",
        "Rate: 2000 S/s",
        "Sample rate: 0.5 ms",
        "Sampling period (µs): 500",
        "Tinterval,5.0e-04",
        "XINCR: 5.000000e-004",
        "dt_ms=0.5",
        "Horizontal Units,ms\nSample Interval,0.5",
        "Device,Sample rate,Range\nA1,2000,16",
        "Interval: 10 min\nTime step: 0.0005",
        "Abtastrate: 2.000,0 Hz",
        "Sample rate: 2,0 kHz",
        "采样率,2000",
        "FS: 10\nSample rate: 2000",
    ],
)
def test_a_rate_in_a_header(read_csv, line):
    recording = read_csv(f"{line}\nx,y", X, Y)
    assert recording.sample_rate_hz == pytest.approx(2000)
    assert recording.channels == ("x", "y") and len(recording.signal) == N


@pytest.mark.parametrize(
    "line",
    [
        "Sampling rate: 256 samples/rev",
        "Data rate: 115200 bps",
        "Baud rate: 9600",
        "Rate: 25 Hz",
        "Interval: 10 min",
        "Sample time: 10 s",
        "Sample time: 12:30:00",
        "FS: 16",
    ],
)
def test_what_only_looks_like_a_rate(read_csv, line):
    assert read_csv(f"{line}\nx,y", X, Y).sample_rate_hz is None


@pytest.mark.parametrize(
    "facts",
    [
        {"Tinterval": 0.0005, "Tstart": 0, "Length": N},
        {"Ts": 0.0005},
        {"fs_kHz": 2},
        {"dt": 0.5, "dt_unit": "ms"},
        {"SamplingFrequency": np.int16(2000)},
        {"Head": {"Setup": {"SampFreq": np.float32(2000), "XInc": 0.0005}}},
        {"fs_x": 2000, "fs_temperature": 100},
        {"FS": 10, "t": TIME},
        {"fs": "2000"},
    ],
    ids=lambda facts: "-".join(facts),
)
def test_a_rate_in_a_variable(read_mat, facts):
    recording = read_mat({"x": X, **facts})
    assert recording.channels == ("x",) and recording.sample_rate_hz == pytest.approx(2000)


def test_a_rate_in_a_footer_or_in_a_numbered_header(read_csv, read_mat):
    assert read_csv("x,y", X, Y, footer="\nSample rate: 2000 Hz\n").sample_rate_hz == 2000
    headers = {"Head_1": {"fs": 500, "Unit": "g"}, "Head_2": {"fs": 2000, "Unit": "mm/s"}}
    second = read_mat({"Data1": X, "Data2": Y, **headers}, channels=["Data2"])
    assert (second.sample_rate_hz, second.units) == (2000, ("mm/s",))


def lms(values, increment, x_unit="s"):
    """A signal as Simcenter Testlab exports it: in SI, and labelled with the unit on screen."""
    quantity = {"label": "g", "unit_transformation": {"factor": 1 / G, "offset": 0}}
    return {
        "x_values": {"start_value": 0, "increment": increment, "quantity": {"label": x_unit}},
        "y_values": {"values": values, "quantity": quantity},
        "function_record": {"name": np.array(["Point1", "Point2"], object)},
    }


def test_testlab(read_mat):
    recording = read_mat({"Signal": lms(XY, 0.0005)})
    assert (recording.sample_rate_hz, recording.channels) == (2000, ("Point1", "Point2"))
    assert recording.units == ("m/s²", "m/s²")
    both = {"Signal_0": lms(XY, 0.0005), "Signal_1": lms(XY, 0.001)}
    assert read_mat(both, channels=["Signal_1/y_values/Point2"]).sample_rate_hz == 1000
    with pytest.raises(bdx.BdxError, match="spectrum"):
        read_mat({"Signal": lms(abs(XY), 0.01, "Hz")})


def test_channels_of_different_rates_are_chosen_apart(read_csv, read_mat, tmp_path):
    def read_hdf5(**options):
        with h5py.File(tmp_path / "a.h5", "w") as file:
            file.create_dataset("run/slow", data=X).attrs["sample_rate"] = 500
            file.create_dataset("run/vib", data=Y).attrs["sample_rate"] = 2000
        return bdx.read(tmp_path / "a.h5", **options)

    short = [*X[:150], *[""] * (N - 150)]
    short_time = [*TIME[::4], *[""] * (N - 150)]
    for read in (
        lambda **o: read_csv("t,slow,t,vib", 4 * TIME, X, TIME, Y, **o),
        lambda **o: read_csv("t,slow,t,vib", short_time, short, TIME, Y, **o),
        lambda **o: read_csv("slow,time1,vib,time2", X, 4 * TIME, Y, TIME, **o),
        lambda **o: read_csv("Sample rate,500,2000\nslow,vib", short, Y, **o),
        lambda **o: read_csv("Delta_X,0.002,0.0005\nX_Value,slow,vib", [""] * N, short, Y, **o),
        lambda **o: read_mat({"t_vib": TIME, "t_slow": 4 * TIME, "slow": X, "vib": Y}, **o),
        lambda **o: read_mat({"slow": X, "vib": Y, "slow_fs": 500, "vib_fs": 2000}, **o),
        lambda **o: read_mat({"a": {"slow": X, "fs": 500}, "b": {"vib": Y, "fs": 2000}}, **o),
        read_hdf5,
    ):
        with pytest.raises(bdx.BdxError, match=r"slow \(500 Hz\), vib \(2000 Hz\).*--channels"):
            read()
        slow, vib = read(channels=["slow"]), read(channels=["vib"])
        assert (slow.sample_rate_hz, vib.sample_rate_hz) == (500, 2000)
        np.testing.assert_allclose(vib.signal[:, 0], Y, rtol=1e-6)
        np.testing.assert_allclose(slow.signal[:, 0], X[: len(slow.signal)], rtol=1e-6)


@pytest.mark.parametrize(
    ("step", "true_hz", "read_hz"),
    [
        ("0.000195", 5120, 5120),
        ("0.000039", 25_600, 25_600),
        ("0.000083", 12_000, 12_000),
        ("2.26757E-05", 44_100, 44_100),
        ("0.000021", 48_000, 1 / 0.000021),
        ("0.000605", 1651.6129, 1 / 0.000605),
        ("0.00016", 6250, 6250),
    ],
)
def test_a_rounded_step_comes_with_its_precision(read_csv, step, true_hz, read_hz):
    rounded = read_csv(f"Delta_X,{step}\nx", X)
    assert rounded.sample_rate_hz == pytest.approx(read_hz)
    assert abs(true_hz / rounded.sample_rate_hz - 1) <= rounded.sample_rate_precision
    assert bdx.read(rounded.source, sample_rate_hz=true_hz).sample_rate_hz == true_hz
    aligned, band = align.align([rounded, bdx.Recording(Y[:, None], true_hz, ("x",))])
    assert (aligned[0].sample_rate_hz, band, len(aligned[0].signal)) == (true_hz, 1, N)


@pytest.mark.parametrize(
    ("unit", "quantity", "size"),
    [
        ("Gal", "acceleration", 0.01),
        ("mGal", "acceleration", 1e-5),
        ("µg", "acceleration", G * 1e-6),
        ("micro-g", "acceleration", G * 1e-6),
        ("g pk", "acceleration", G),
        ("g's (RMS)", "acceleration", G),
        ("G-pk", "acceleration", G),
        ("m.s-2", "acceleration", 1),
        ("meters per second squared", "acceleration", 1),
        ("inch/s", "velocity", 0.0254),
        ("in/sec 0-pk", "velocity", 0.0254),
        ("mm/s rms", "velocity", 1e-3),
        ("mils p-p", "displacement", 2.54e-5),
        ("microns", "displacement", 1e-6),
        ("nm", "displacement", 1e-9),
        ("Nm", "torque", 1),
        ("millivolts", "voltage", 1e-3),
    ],
)
def test_a_unit_as_instruments_spell_it(read_csv, unit, quantity, size):
    recording = read_csv(f"t,x [{unit}]", TIME, X)
    assert recording.channels == ("x",)
    assert units.parse(recording.units[0]) == (quantity, pytest.approx(size))


def test_a_unit_that_ends_a_name(read_csv):
    recording = read_csv("a_gal,b_mm_s,c_ms2,d_ug", X, Y, X, Y)
    assert recording.units == ("gal", "mm/s", "m/s2", "ug")


@pytest.mark.parametrize("encoding", ["latin_1", "utf-8"])
@pytest.mark.parametrize(("unit", "in_g"), [("µg", 1e-6), ("m/s²", 1 / G), ("Gal", 0.01 / G)])
def test_a_unit_is_converted(tmp_path, unit, in_g, encoding):
    rows = "".join(f"{value / in_g}\n" for value in X)
    (tmp_path / "a.csv").write_bytes(f"x ({unit})\n{rows}".encode(encoding))
    recording = bdx.read(tmp_path / "a.csv", sample_rate_hz=2000)
    converted = align.conform(recording, 2000, ["x"], 1, ["g"])
    np.testing.assert_allclose(converted.signal[:, 0], X, rtol=1e-5)


@pytest.mark.parametrize(
    "header", ["t,x (furlong/s²)", "t,x [blips]", "t,x\ns,blips", "Y_Unit_Label,blips\nt,x"]
)
def test_a_unit_that_is_not_known_is_never_ignored(read_csv, header, caplog):
    recording = read_csv(header, TIME, X)
    assert (
        "is not known" in caplog.text and "--signal_unit" in bdx.inspect(recording)["warnings"][0]
    )
    with pytest.raises(bdx.BdxError, match=r"no unit that is known.*--signal_unit"):
        align.conform(recording, 2000, ["x"], 1, ["g"])
    said = bdx.read(recording.source, signal_unit="mg")
    converted = align.conform(said, 2000, ["x"], 1, ["g"])
    np.testing.assert_allclose(converted.signal[:, 0], X / 1000, rtol=1e-5)


@pytest.mark.parametrize(
    "heading", ["x (DE)", "x (drive end)", "x (1)", "x (A)", "x [-]", "x (raw)"]
)
def test_a_remark_in_brackets_is_no_unit(read_csv, heading, caplog):
    assert read_csv(f"t,{heading}", TIME, X).units == ("",) and not caplog.text


def test_signal_unit_supplies_only_a_missing_one(read_csv, caplog):
    assert read_csv("x (g),y", X, Y, signal_unit="mm/s").units == ("g", "mm/s") and not caplog.text
    assert read_csv("x (g)", X, signal_unit="mg").units == ("g",) and "contradicts" in caplog.text
    with pytest.raises(bdx.BdxError, match="--signal_unit is 'blips'"):
        read_csv("x", X, signal_unit="blips")


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("t,a,a", ("a_1", "a_2")),
        ("t,a (g),a (mm/s)", ("a_1", "a_2")),
        ("Legend,DE,FE\nGain,1,2\nData", ("DE", "FE")),
        ("Channel Name,DE,FE\nt,Voltage (V),Voltage (V)", ("DE", "FE")),
        (",DE,FE\nSecond,Volt,Volt", ("DE", "FE")),
        ("time,1,2", ("1", "2")),
    ],
)
def test_each_channel_has_a_name_to_choose_it_by(read_csv, header, names):
    recording = read_csv(header, TIME, X, Y)
    assert recording.channels == names
    second = bdx.read(recording.source, channels=[names[1]])
    np.testing.assert_allclose(second.signal[:, 0], Y, rtol=1e-6)


def test_names_in_fields_and_attributes(read_mat, tmp_path):
    records = np.array(
        [("DE", X, "g"), ("FE", Y, "mm/s")], [("Name", object), ("Data", object), ("Unit", object)]
    )
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["data"] = XY.T
        file["data"].attrs.update({"channel_names": ["DE", "FE"], "units": ["g", "mm/s"]})
    np.savez(tmp_path / "a.npz", data=XY, channels=["DE", "FE"], units=["g", "mm/s"])
    for recording in (
        read_mat({"run7": {"Y": records}}),
        bdx.read(tmp_path / "a.h5"),
        bdx.read(tmp_path / "a.npz"),
    ):
        assert (recording.channels, recording.units) == (("DE", "FE"), ("g", "mm/s"))
        np.testing.assert_allclose(recording.signal, XY, rtol=1e-6)


@pytest.mark.parametrize(
    ("header", "stored", "places"),
    [
        ("t,x,y,rpm", ("x", "y", "rpm"), [1, 2, 3]),
        ("t,x,y,Tacho", ("x", "Tacho"), [1, 3]),
        ("t,x (Gal),y,z", ("z", "x (Gal)", "y"), [3, 1, 2]),
        ("Legend,a,b,c\nData", ("2", "3", "4"), [1, 2, 3]),
    ],
)
def test_a_model_finds_the_channels_by_the_names_that_it_stored(read_csv, header, stored, places):
    table = np.c_[TIME, X, Y, 1500 + X]
    found = align.conform(read_csv(header, *table.T), 2000, stored, 1, [""] * len(stored))
    np.testing.assert_allclose(found.signal, table[:, places], rtol=1e-6)


START = datetime.datetime(2024, 5, 17, 14, 30, 5)


@pytest.mark.parametrize(
    ("lines", "start"),
    [
        ("Date,2024/05/17\nTime,14:30:05", START),
        ("# Time: 2024-05-17 14:30:05, Device: D4", START),
        ("Start time;17.05.2024 14:30:05\nEnd time;17.05.2024 14:31:00", START),
        ("Recorded: 5/17/2024 2:30:05 PM", START),
        ("Date: 17-May-24 14:30:05", START),
        ("Start: 2024-05-17T14:30:05Z", START.replace(tzinfo=datetime.UTC)),
        ("Date: 05/06/2024 14:30:05", START.time()),
        ("Calibration date: 2020-01-01", None),
    ],
)
def test_the_start_in_a_header(read_csv, lines, start):
    assert read_csv(f"{lines}\nt,x", TIME, X).start_time == start


def test_the_start_in_columns_and_properties(read_csv, read_mat, tmp_path):
    in_utc = START.replace(tzinfo=datetime.UTC)
    stamps = pd.Timestamp(START) + pd.to_timedelta(TIME, "s")
    clock = stamps.strftime("%H:%M:%S.%f")
    assert read_csv("Date,Time,x", stamps.strftime("%d.%m.%Y"), clock, X).start_time == START
    assert read_csv("Date: 2024-05-17\nTime,x", clock, X).start_time == START
    epoch = [f"{in_utc.timestamp() + t:.4f}" for t in TIME]
    assert read_csv("timestamp,x", epoch, X).start_time == in_utc
    assert read_mat({"x": X, "start_time": START.isoformat()}).start_time == START
    pd.DataFrame({"t": stamps.tz_localize("UTC"), "x": X}).to_parquet(tmp_path / "a.parquet")
    with nptdms.TdmsWriter(tmp_path / "a.tdms") as writer:
        facts = {"wf_start_time": np.datetime64(START, "us")}
        writer.write_segment([nptdms.ChannelObject("g", "x", X, facts)])
    for name in ("a.parquet", "a.tdms"):
        assert bdx.read(tmp_path / name).start_time == in_utc
