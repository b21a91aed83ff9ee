"""The same two signals, as other instruments and people would write them."""

import datetime

import h5py
import nptdms
import numpy as np
import pandas as pd
import pytest
import pyuff
import scipy.io

import bdx

N = 1200
X, Y = np.random.default_rng(3).normal(size=(2, N)).round(4)
ROW = np.arange(N)
TIME = ROW / 2000
RAMP = np.linspace(900, 1500, N).round(2)
MICROSECONDS = np.round((35_999.8 + TIME) * 1e6).astype(int)
SECONDS, FRACTION = np.divmod(MICROSECONDS, 10**6)
CLOCK = (SECONDS // 3600, SECONDS // 60 % 60, SECONDS % 60, FRACTION)


def assert_signal(recording, *signals, rate=2000):
    np.testing.assert_allclose(recording.signal, np.column_stack(signals), atol=1e-5)
    assert recording.sample_rate_hz == (rate and pytest.approx(rate, rel=1e-3))


@pytest.mark.parametrize(
    "names", ["Heure,Minute,Seconde,Microseconde", "时,分,秒,微秒", "c1,c2,c3,c4", "HH,MM,SS,SUB"]
)
def test_a_clock_under_any_names(read_csv, names):
    assert_signal(read_csv(f"{names},x,y", *CLOCK, X, Y), X, Y)


def test_a_clock_in_any_place(read_csv):
    assert_signal(read_csv("", X, Y, *CLOCK), X, Y)
    assert_signal(read_csv("", ROW, *CLOCK, X, Y), X, Y)
    assert_signal(read_csv("", SECONDS + 1_700_000_000, FRACTION, X, Y), X, Y)
    assert_signal(read_csv("", *CLOCK[:3], *np.divmod(FRACTION, 1000), X, Y), X, Y)


def test_constants_before_a_count_are_no_clock(read_csv):
    recording = read_csv("load,size,gain,millis,x", [0] * N, [3] * N, [1] * N, 2000 + 2 * ROW, X)
    assert recording.sample_rate_hz is None


def test_other_time_axes(read_csv, read_mat):
    assert_signal(read_csv("Time (s),x", TIME[ROW % 8], X), X)
    assert_signal(read_csv("", X, TIME[ROW % 256]), X)
    assert_signal(read_csv("timestamp,x", 17 * 10**17 + 500_000 * ROW, X), X)
    recording = read_mat({"x": X, "time": 739_325.5 + 10 * TIME / 86_400})
    assert_signal(recording, X, rate=200)
    assert recording.start_time == datetime.datetime(2024, 3, 14, 12)


def test_long_pauses_between_short_bursts_keep_the_rate(read_csv):
    recording = read_csv("time,x", TIME + 600 * (ROW // 200), X)
    assert_signal(recording, X)
    assert recording.pauses == (200, 400, 600, 800, 1000)


@pytest.mark.parametrize(
    ("heading", "rpm_per_count"),
    [
        *((name, 1) for name in ("Vitesse", "回転数", "rpmMotor", "Drehzahl_ist", "n [giri/min]")),
        *((name, 60) for name in ("Drehfrequenz [Hz]", "f_rot [Hz]", "n [1/s]", "speed_rps")),
        *((name, 30 / np.pi) for name in ("omega (rad/s)", "speed_rad_s")),
    ],
)
def test_a_speed_under_other_names(read_csv, heading, rpm_per_count):
    recording = read_csv(f"time,{heading},x", TIME, RAMP / rpm_per_count, X)
    assert_signal(recording, X)
    assert recording.rpm == pytest.approx(1200)


def test_what_is_no_measured_speed(read_csv):
    assert read_csv("t,x,speed_set,speed", TIME, X, [1500] * N, RAMP).rpm == pytest.approx(1200)
    assert_signal(read_csv("t,high_speed_shaft,gyro (rad/s)", TIME, X + 9, Y), X + 9, Y)


def test_volts_on_an_offset_beside_a_rising_speed(read_csv):
    assert_signal(read_csv("rpm,x", RAMP, X + 20, sample_rate_hz=2000), X + 20)


@pytest.mark.parametrize("axis", ["Umdrehungen", "Ordre", "Tours", "Orden", "cycles"])
def test_other_axes_are_not_seconds(read_csv, axis):
    with pytest.raises(bdx.BdxError, match="not time"):
        read_csv(f"{axis},x", ROW / 256, X)


def test_orders_stay_orders_beside_a_rate(read_mat):
    with pytest.raises(bdx.BdxError, match="over order"):
        read_mat({"order": ROW / 64, "level": abs(X), "fs": 2000})


@pytest.mark.parametrize(
    "line",
    [
        "Taux d'échantillonnage: 2000 Hz",
        "Частота дискретизации: 2000 Гц",
        "Sampled at 2 kHz",
        "Sample Rate: 2k",
        "Sample rate is 2000 Hz",
        "Samples/s: 2000",
        '# {"sample_rate": 2000, "gain": 4}',
        "acc_sample_rate = 2000",
        "ADC rate: 2000 Hz",
        "Δt = 0.0005 s",
        "Abtastrate: 2,0 kHz",
        "ADC rate: 64000\nmax_sample_rate: 51200\nSample rate: 2000",
        "Serial data rate: 115200\nfs: 2000",
    ],
)
def test_a_rate_in_other_words(read_csv, line):
    assert_signal(read_csv(f"{line}\nx,y", X, Y), X, Y)


def test_a_rate_beside_the_names(read_csv):
    assert_signal(read_csv("x,y,Sample rate,2000", X, Y), X, Y)


@pytest.mark.parametrize(
    "lines", ["x sample rate: 2000 Hz\nslow sample rate: 500 Hz", "Sample rate,2000 Hz,500 Hz"]
)
def test_a_rate_for_each_column(read_csv, lines):
    assert_signal(read_csv(f"{lines}\nindex,x,slow", ROW, X, Y, channels=["slow"]), Y, rate=500)


def test_a_channel_in_every_fourth_row(read_csv):
    slow = np.where(ROW % 4, "", Y.astype(str))
    assert_signal(read_csv("time,x,slow", TIME, X, slow, channels=["slow"]), Y[::4], rate=500)
    with pytest.raises(bdx.BdxError, match=r"x \(2000 Hz\), slow \(500 Hz\)"):
        read_csv("time,x,slow", TIME, X, slow)


@pytest.mark.parametrize(
    "header",
    [
        "Unité: g\nt,x,y",
        "Channel unit,g,g\nt,x,y",
        "# fs=2000 unit=g\nt,x,y",
        "t,x/g,y/g",
        "t,Accel (g) X,Accel (g) Y",
        "t,x,y\ns,g,g\n,Avg,Avg",
    ],
)
def test_a_unit_in_other_places(read_csv, header):
    assert read_csv(header, TIME, X, Y).units == ("g", "g")


@pytest.mark.parametrize("row", ["s,furlong/s,furlong/s", ",dB,dB", "s,zork,zork"])
def test_a_row_of_unknown_units_gives_no_names(read_csv, row):
    recording = read_csv(f"t,x,y\n{row}", TIME, X, Y)
    assert recording.channels == ("x", "y")
    assert "is not known" in bdx.inspect(recording)["warnings"][-1]


def test_a_logger_is_no_unit(read_csv):
    assert read_csv("Measurement unit: DAQ-2\nt,x", TIME, X).units == ("",)


@pytest.mark.parametrize("above", [",DE,NDE", "Kanalname,DE,NDE"])
def test_names_above_namesakes(read_csv, above):
    assert read_csv(f"{above}\nTime,Accel (g),Accel (g)", TIME, X, Y).channels == ("DE", "NDE")


@pytest.mark.parametrize("has_index", [False, True])
def test_the_column_numbers_of_pandas_are_no_sample(tmp_path, has_index):
    pd.DataFrame(np.c_[TIME, X, Y]).to_csv(tmp_path / "a.csv", index=has_index)
    assert_signal(bdx.read(tmp_path / "a.csv"), X, Y)


def test_a_first_sample_of_0_and_1_is_kept(read_csv):
    assert_signal(read_csv("", TIME, np.cos(ROW)), np.cos(ROW))


@pytest.mark.parametrize("header", ["t,x,y\n0 s,0.5 g,1.5 g", "0,---,---"])
def test_a_spoilt_first_row_gives_no_names(read_csv, header):
    with pytest.raises(bdx.BdxError, match="text among the numbers"):
        read_csv(header, TIME[1:], X[1:], Y[1:])


@pytest.mark.parametrize("header", ["time,box,x", "time,Kanal,x", ""])
def test_numbered_sensors_are_not_mixed(read_csv, header):
    in_turn = (TIME[ROW // 2], [101, 205] * 600, X)
    in_blocks = (TIME[ROW % 600], np.repeat([101, 205], 600), X)
    for columns in (in_turn, in_blocks):
        with pytest.raises(bdx.BdxError, match=r"2 takes or sensors .*101, .*205"):
            read_csv(header, *columns)


def test_whole_numbers_that_repeat_are_still_signals(read_csv):
    assert read_csv("t,x,y", TIME.round(2), ROW % 7, ROW % 5).channels == ("x", "y")


def test_groups_that_are_named_as_runs_are_takes(read_mat):
    runs = {"run1": {"x": X}, "run2": {"x": Y}, "fs": 2000}
    with pytest.raises(bdx.BdxError, match="--channels=run1"):
        read_mat(runs)
    assert_signal(read_mat(runs, channels=["run2"]), Y)
    assert_signal(read_mat({"DE": {"x": X}, "FE": {"x": Y}, "fs": 2000}), X, Y)


@pytest.mark.parametrize("line", ["Timestamp,1710411300", "# fs=2000, start=2024-03-14T10:15:00Z"])
def test_a_start_in_other_forms(read_csv, line):
    start = datetime.datetime(2024, 3, 14, 10, 15, tzinfo=datetime.UTC)
    assert read_csv(f"{line}\nt,x", TIME, X).start_time == start


def test_settings_of_variables(read_mat):
    recording = read_mat({"x": X, "accSampleRate": 2000, "Drehzahl": 1200})
    assert (recording.sample_rate_hz, recording.rpm) == (2000, 1200)
    assert read_mat({"x": X, "fs": 2000, "maxSampleRate": 51_200}).sample_rate_hz == 2000
    assert_signal(read_mat({"x": np.c_[X, Y], "fs": [2000, 500]}, channels=["x_2"]), Y, rate=500)
    recording = read_mat(
        {
            "Channel_1_Data": X,
            "Channel_1_Header": {"SignalName": "DE"},
            "File_Header": {"SampleFrequency": "2000,00"},
        }
    )
    assert (recording.channels, recording.sample_rate_hz) == (("DE",), 2000)
    assert read_mat({"name": "pump 3", "data": X}).channels == ("data",)


def test_mat_4_needs_no_extension(tmp_path):
    scipy.io.savemat(tmp_path / "a.dat", {"A": X, "Tinterval": 5e-4}, appendmat=False, format="4")
    assert_signal(bdx.read(tmp_path / "a.dat"), X)


def test_attributes_of_hdf5(tmp_path):
    counts = (X * 1e4).round().astype("i4")
    unit = np.bytes_("m/s²".encode("latin_1"))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for number, part in enumerate(np.split(counts, 2)):
            data_set = file.create_dataset(f"part{number}/ch0", data=part)
            data_set.attrs.update(name="DE", fs=2000, t0=0.3 * number, scale_factor=1e-4, unit=unit)
    recording = bdx.read(tmp_path / "a.h5")
    assert_signal(recording, X)
    assert (recording.channels, recording.units) == (("DE",), ("m/s²",))


def test_records_of_real_and_imaginary_parts(tmp_path):
    np.save(tmp_path / "a.npy", np.rec.fromarrays([X, Y], names="real,imag"))
    with pytest.raises(bdx.BdxError, match="complex"):
        bdx.read(tmp_path / "a.npy")


def test_properties_of_tdms(tmp_path):
    root = nptdms.RootObject({"Sample Rate (Hz)": "2000", "RPM": 1200.0})
    with nptdms.TdmsWriter(tmp_path / "a.tdms") as writer:
        writer.write_segment([root, nptdms.ChannelObject("g", "x", X.copy(), {"Unit": "g"})])
    recording = bdx.read(tmp_path / "a.tdms")
    assert (recording.sample_rate_hz, recording.rpm, recording.units) == (2000, 1200, ("g",))


def test_untitled_uff_blocks_with_their_units_last(tmp_path):
    facts = dict.fromkeys(("rsp_node", "rsp_dir", "ref_node", "ref_dir", "abscissa_spacing"), 1)
    facts |= {"type": 58, "binary": 0, "func_type": 1, "orddenom_spec_data_type": 0}
    facts |= {"abscissa_spec_data_type": 17, "ordinate_spec_data_type": 12}
    sets = [facts | {"x": TIME[rows], "data": X[rows]} for rows in np.split(ROW, 2)]
    factors = {"length": 1000.0, "force": 1.0, "temp": 1.0, "temp_offset": 0.0}
    sets.append({"type": 164, "units_code": 9, **factors})
    pyuff.UFF(str(tmp_path / "a.uff")).write_datasets(sets, "add")
    recording = bdx.read(tmp_path / "a.uff")
    assert_signal(recording, X)
    assert recording.units == ("mm/s²",)


def test_stamps_as_text_in_parquet(tmp_path):
    stamps = pd.Timestamp("2024-03-14 01:00") + pd.to_timedelta(TIME, "s")
    pd.DataFrame({"when": stamps.astype(str), "x": X}).to_parquet(tmp_path / "a.parquet")
    assert_signal(bdx.read(tmp_path / "a.parquet"), X)
