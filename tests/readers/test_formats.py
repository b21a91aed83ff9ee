"""Every file family, the rate's source, units, and what is no waveform."""

import datetime

import matio
import nptdms
import numpy as np
import openpyxl
import pandas as pd
import pytest
import pyuff
import scipy.io
import soundfile
import xlwt

import bdx
from bdx.core import units

VALUES = np.random.default_rng(0).uniform(-1, 1, size=(400, 2)).round(4)
TIME = np.arange(400) / 2000
FRAME = pd.DataFrame(VALUES, columns=["x", "y"])


def text(path, *header, axis=None, separator=",", mark="."):
    rows = VALUES if axis is None else np.c_[axis, VALUES]
    lines = [separator.join(f"{v:.10g}".replace(".", mark) for v in row) for row in rows]
    path.write_text("\n".join([*header, *lines]))
    return path


def xlsx(path):
    book, start = openpyxl.Workbook(), datetime.datetime(2024, 5, 1, 23, 59, 59, 900_000)
    book.active.append(["Notes on pump 3"])
    sheet = book.create_sheet("data")
    for row in (["A title"], [], ["Time", "x (g)", "y (g)"]):
        sheet.append(row)
    for i, (x, y) in enumerate(VALUES):  # stamps of a millisecond, across midnight
        sheet.append([start + datetime.timedelta(milliseconds=i // 2), x, y])
    book.save(path)


def xls(path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for i, row in enumerate([("t", "x", "y"), *np.c_[TIME, VALUES].tolist()]):
        for j, cell in enumerate(row):
            sheet.write(i, j, cell)
    book.save(path)


def tdms(path, **more):
    facts = {"wf_increment": 1 / 2000, "unit_string": "g", **more}
    with nptdms.TdmsWriter(path) as writer:
        writer.write_segment(
            [nptdms.ChannelObject("g", n, FRAME[n].to_numpy(), facts) for n in "xy"]
        )


def uff(path, binary=0, kind=1):
    for name in "xy":
        facts = dict.fromkeys(("rsp_node", "rsp_dir", "ref_node", "ref_dir", "abscissa_spacing"), 1)
        facts |= {"type": 58, "binary": binary, "func_type": kind, "rsp_ent_name": name, "x": TIME}
        facts |= {"abscissa_spec_data_type": 17, "ordinate_spec_data_type": 12}
        facts |= {"orddenom_spec_data_type": 0, "ordinate_axis_units_lab": "g"}
        pyuff.UFF(str(path)).write_datasets(facts | {"data": FRAME[name].to_numpy()}, "add")


LVM = ["LabVIEW Measurement", "Samples\t9\t9", "Y_Unit_Label\tg\tg", "Delta_X\t0,0005\t0,0005"]
STAMPS = pd.Timestamp("2024-05-01", tz="UTC") + pd.to_timedelta(TIME, "s")
WRITERS = {
    "a.ods": (lambda p: FRAME.assign(t=TIME).to_excel(p, index=False, engine="odf"), ""),
    "misnamed.xlsx": (xls, ""),
    "a.xls": (xls, ""),
    "stamped.xlsx": (xlsx, "g"),
    "a.tdms": (tdms, "g"),
    "ms.tdms": (lambda p: tdms(p, wf_increment=0.5, wf_xunit_string="ms"), "g"),
    "a.uff": (uff, "g"),
    "binary.unv": (lambda p: uff(p, 1), "g"),
    "a.wav": (lambda p: soundfile.write(p, VALUES, 2000, "PCM_24"), ""),
    "a.npz": (lambda p: np.savez(p, data=VALUES, fs=2000, unit="g", notes=[1, 2, 3]), "g"),
    "timed.npz": (lambda p: np.savez(p, t=TIME, x=VALUES[:, 0], y=VALUES[:, 1]), ""),
    "a.parquet": (lambda p: FRAME.assign(when=STAMPS, note="ok").to_parquet(p), ""),
    "index.parquet": (lambda p: FRAME.set_index(pd.to_timedelta(TIME, "s")).to_parquet(p), ""),
    "dt.mat": (
        lambda p: scipy.io.savemat(p, {"run": {"dt": 0.0005, "a": VALUES, "unit": "g"}}),
        "g",
    ),
    "new.mat": (lambda p: matio.save_to_mat(str(p), {"a": VALUES, "Fs": np.array([[2000.0]])}), ""),
    "a.lvm": (lambda p: text(p, *LVM, "X_Value\tx\ty", axis=TIME, separator="\t", mark=","), "g"),
    "khz.txt": (lambda p: text(p, "# Sampling frequency = 2 kHz", "x y", separator=" "), ""),
    "grouped.csv": (lambda p: text(p, "Sample rate: 2,000 Hz", "x [g],y [g]"), "g"),
    "cell.csv": (lambda p: text(p, "SAMPLE RATE (HZ);2000;", "x;y", separator=";", mark=","), ""),
    "step.csv": (lambda p: text(p, "Sample interval,0.5 ms", "x_g,y_g"), "g"),
    "ms.csv": (lambda p: text(p, "fs=2000", "time,x,y", axis=1000 * TIME), ""),
    "wraps.csv": (lambda p: text(p, "fs: 2000", "packet,x,y", axis=np.arange(400) % 256), ""),
    "label.csv": (lambda p: FRAME.assign(t=TIME, Label=3).to_csv(p), ""),
    "days.csv": (lambda p: FRAME.assign(Time=45_667.5 + TIME / 86_400).to_csv(p), ""),
    "month.csv": (lambda p: FRAME.set_index(STAMPS.strftime("%d-%b-%Y %H:%M:%S.%f")).to_csv(p), ""),
}


@pytest.mark.parametrize("name", WRITERS)
def test_one_signal_in_every_format(name, tmp_path):
    write, unit = WRITERS[name]
    write(tmp_path / name)
    recording = bdx.read(tmp_path / name)
    np.testing.assert_allclose(recording.signal, VALUES, atol=1e-6)
    assert recording.sample_rate_hz == pytest.approx(2000, rel=1e-4)
    assert recording.units == (unit, unit)


NOT_WAVEFORMS = {
    "a.csv": lambda p: text(p, "Frequency (Hz),x,y", axis=TIME),
    "b.csv": lambda p: text(p, "PSD x,PSD y"),
    "a.lvm": lambda p: text(p, "X_Dimension,Frequency,Frequency", "X_Value,x,y", axis=TIME),
    "a.npz": lambda p: np.savez(p, f=TIME, amplitude=VALUES),
    "a.npy": lambda p: np.save(p, np.fft.rfft(VALUES[:, 0])),
    "a.tdms": lambda p: tdms(p, wf_xname="Frequency"),
    "a.uff": lambda p: uff(p, kind=9),
}


@pytest.mark.parametrize("name", NOT_WAVEFORMS)
def test_a_spectrum_is_refused(name, tmp_path):
    NOT_WAVEFORMS[name](tmp_path / name)
    with pytest.raises(bdx.BdxError, match=f"{name}: it holds a spectrum"):
        bdx.read(tmp_path / name)


@pytest.mark.parametrize(
    ("header", "message"),
    [
        (["Sample rate: 5000 Hz", "time (s),x,y"], "says 5000 Hz, but its time axis runs at 2000"),
        (["fs: 2000", "Sample rate: 100", "t,x,y"], "rates of 2000 and 100"),
    ],
)
def test_a_file_that_contradicts_itself_is_refused(header, message, tmp_path):
    with pytest.raises(bdx.BdxError, match=message):
        bdx.read(text(tmp_path / "a.csv", *header, axis=TIME))


@pytest.mark.parametrize(
    ("axis", "pauses"),
    [
        (TIME + 7 * (TIME >= 0.1), (200,)),
        (TIME % 0.1 - 1e-12, (200,)),
        (np.floor((TIME + 0.013) * 20 + 1e-9) / 20, ()),
        (np.arange(400) // 8 / 250 + np.arange(400) % 8 * 1e-6, ()),
    ],
    ids=["pause", "restart", "coarse stamps", "bursts"],
)
def test_an_uneven_time_axis_gives_the_true_rate(axis, pauses, tmp_path):
    recording = bdx.read(text(tmp_path / "a.csv", "time (s),x,y", axis=axis))
    assert recording.sample_rate_hz == pytest.approx(2000, rel=0.02)
    assert recording.pauses == pauses


@pytest.mark.parametrize("title", ["FS: 50 g", "Pump SR 12", "Run at 1750 rpm 3 hp", "Edt: 0.01"])
def test_a_title_states_no_rate_or_speed_by_chance(title, tmp_path):
    recording = bdx.read(text(tmp_path / "a.csv", title, "x,y"))
    assert (recording.sample_rate_hz, recording.rpm) == (None, None)


def test_the_rate_says_where_it_comes_from(tmp_path, caplog):
    bare, timed = (
        text(tmp_path / "a.csv"),
        text(tmp_path / "b.csv", "RPM: 1750", "t,x,y", axis=TIME),
    )
    assert "user" in bdx.read(bare, sample_rate_hz=50).sample_rate_source and not caplog.text
    recording = bdx.read(timed, sample_rate_hz=50, rpm=1750)
    assert (recording.sample_rate_hz, recording.sample_rate_source) == (
        2000,
        "the time axis, taken as seconds",
    )
    assert recording.rpm == 1750 and "contradicts --sample_rate_hz=50" in caplog.text
    assert bdx.read(timed, sample_rate_hz=2e6).sample_rate_hz == 2e6  # so the axis was in ms


@pytest.mark.parametrize("spelling", ["m/s²", "M/S^2", "m s-2", "(m/s/s)", "m/sec2", "m·s⁻²"])
def test_spellings_of_one_unit(spelling):
    assert units.parse(spelling) == ("acceleration", 1)


def test_real_cwru_files_share_their_channel_names(real_data):
    assert bdx.read(real_data / "cwru" / "105.mat").channels == ("DE", "FE", "BA")
    for number, key in ((99, "X099"), (3001, "X056")):
        path = real_data / "cwru" / f"{number}.mat"
        want = scipy.io.loadmat(path)[f"{key}_DE_time"].astype("f")
        np.testing.assert_array_equal(bdx.read(path, channels=["DE"]).signal, want)


@pytest.mark.parametrize(("channels", "footer"), [(1, []), (2, []), (2, ["End"])])
def test_a_long_sheet(channels, footer, tmp_path):
    book, values = openpyxl.Workbook(), np.tile(VALUES[:, :channels], (3, 1))
    for row in (list("xy"[:channels]), *values.tolist(), footer):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    np.testing.assert_allclose(bdx.read(tmp_path / "a.xlsx").signal, values, atol=1e-6)
