import matio
import numpy as np
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st

import bdx

VALUES = np.random.default_rng(0).normal(size=(40, 2)).round(4)
ROWS = [f"{i / 2000},{x},{y}" for i, (x, y) in enumerate(VALUES)]
CLEAN = "\n".join(["time,x,y", *ROWS, ""])


def clock(pattern):
    rows = (f"{pattern}{59 + i / 2000:.4f},{x},{y}" for i, (x, y) in enumerate(VALUES))
    return "\n".join(["Timestamp,x,y", *rows])


def read_text(folder, text, encoding="utf-8"):
    (folder / "a.CSV").write_bytes(text.encode(encoding))
    return bdx.read(folder / "a.CSV")


@given(
    st.sampled_from([(",", "."), (";", "."), (";", ","), ("\t", "."), ("\t", ","), ("  ", ".")]),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    st.sampled_from(["", "Pump 3, drive end\n", "Gerät\n\nRun;7\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.booleans(),
)
def test_every_way_of_saving_reads_alike(tmp_path_factory, dialect, end, title, encoding, trailing):
    text = CLEAN.translate(str.maketrans(dict(zip(",.", dialect, strict=True))))
    text = (title + text.replace("\n", dialect[0] * trailing + "\n")).replace("\n", end)
    recording = read_text(tmp_path_factory.mktemp("text"), text, encoding)
    np.testing.assert_allclose(recording.signal, VALUES, rtol=1e-6)
    assert recording.channels == ("x", "y") and recording.sample_rate_hz == pytest.approx(2000)


@pytest.mark.parametrize(
    ("text", "rate"),
    [
        ("\n".join(ROWS), 2000),
        (CLEAN + "End of export\n", 2000),
        (CLEAN.replace("time,x,y", "time,x,y\n(ms),(g),(g)"), 2e6),
        (CLEAN.replace("time", "time_ms"), 2e6),
        (CLEAN.replace("time", "Time [µsec]"), 2e9),
        (CLEAN.replace("time", "Time (days)"), None),
        (CLEAN.replace("time,x,y", "time,x,y\nTage,g,g"), None),
        (CLEAN.replace("\n", ",ok\n"), 2000),
        (CLEAN.replace("-", "\u2212"), 2000),
        (CLEAN.replace("time,x,y", "time,x,y\ns,-,-"), 2000),
        ("\n".join(f"{x};{str(y).replace('.', ',')}" for x, y in VALUES), None),
        ("\n".join('"' + row.replace(",", '","').replace(".", ",") + '"' for row in ROWS), 2000),
        (clock("2024-05-01T10:00:"), 2000),
        (clock("01.05.2024 10:00:"), 2000),
        (clock("01.05.2024 10:00:") + "\nTotal,1.5,2.5", 2000),
        ("\n".join(f"May 17, 2024\t{x}\t{y}" for x, y in VALUES), None),
        ("\n".join([",x,y", *(f"{i},{x},{y}" for i, (x, y) in enumerate(VALUES))]), None),
        ("\n".join(["time,x,y", *(f"{i / 2},{x},{y}" for i, (x, y) in enumerate(VALUES))]), None),
    ],
)
def test_axes_and_text_are_not_channels(tmp_path, text, rate):
    recording = read_text(tmp_path, text)
    np.testing.assert_allclose(recording.signal, VALUES, rtol=1e-6)
    assert recording.sample_rate_hz == (rate and pytest.approx(rate))


def test_missing_values_keep_their_place(tmp_path):
    signal = read_text(tmp_path, "x\n1.5\nNaN\n\n-2\n3\n1").signal
    np.testing.assert_array_equal(signal.ravel(), [1.5, np.nan, -2, 3, 1])
    assert np.isnan(read_text(tmp_path, "#DIV/0!\nnan\n1\n3\n2").signal).sum() == 2
    late = read_text(tmp_path, "x,y\n" + "1.5,\n-1,\n" * 300 + "2,7\n")
    assert late.channels == ("x", "y") and late.signal[-1].tolist() == [2, 7]


def test_a_comma_is_read_by_the_evidence(tmp_path):
    assert read_text(tmp_path, "1,5\n-0,25\n3,5").signal.tolist() == [[1.5], [-0.25], [3.5]]
    assert read_text(tmp_path, "x,y\n1,5\n0,2\n3,5").signal.tolist() == [[1, 5], [0, 2], [3, 5]]
    assert read_text(tmp_path, "1,5\n0,-2\n3,5").signal.tolist() == [[1, 5], [0, -2], [3, 5]]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", b"", "is empty"),
        ("a.csv", b"x,y\n", "no columns of numbers"),
        ("a.csv", b"1,5\n0,2\n3,5", "two columns or one number"),
        ("a.csv", b"x\ty\n1,500\t7\n980\t-2,250\n", "decimals or thousands"),
        ("a.csv", CLEAN.replace(ROWS[9], "0.0045,oops,1").encode(), "line 11 has text"),
        ("a.csv", CLEAN.replace(ROWS[1], "0.0005,oops,1").encode(), "line 3 has text"),
        ("a.csv", CLEAN.replace(ROWS[0], "0.0,about 1.5,1").encode(), "line 2 has text"),
        ("a.csv", "".join(f"{x},{y} g\n" for x, y in VALUES).encode(), "line 1 has .* plain"),
        ("a.csv", bytes(range(256)), "not text|no columns"),
        ("a.mat", b"MATLAB" * 50, "cannot be read"),
        ("a.npy", b"\x93NUMPY\x01", "cannot be read"),
        ("a.pdf", b"%PDF", "not read"),
    ],
)
def test_a_bad_file_gets_its_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(bdx.BdxError, match=f"{name}: .*({cause})"):
        bdx.read(tmp_path / name)


@pytest.mark.parametrize("array", [VALUES, VALUES.T, np.asfortranarray(VALUES.astype(">f8"))])
def test_npy_in_either_orientation(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    np.testing.assert_allclose(bdx.read(tmp_path / "a.npy").signal, VALUES, rtol=1e-6)


@pytest.mark.parametrize("array", [np.array([{}, 1], object), VALUES * 1j, np.ones((3, 4, 5))])
def test_npy_that_is_no_waveform(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(bdx.BdxError, match=r"a\.npy"):
        bdx.read(tmp_path / "a.npy")


def test_mat_struct_takes_the_sample_rate_not_the_shaft_rate(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"run": {"rate": 25, "sr": 900, "gs": VALUES, "by": "x"}})
    recording = bdx.read(tmp_path / "a.mat", channels=["GS_2"])
    np.testing.assert_allclose(recording.signal, VALUES[:, 1:], rtol=1e-6)
    assert recording.sample_rate_hz == 900


def test_mat_7_3(tmp_path):
    matio.save_to_mat(str(tmp_path / "a.mat"), {"x": VALUES}, version="v7.3")
    np.testing.assert_allclose(bdx.read(tmp_path / "a.mat").signal, VALUES, rtol=1e-6)


def test_mat_with_two_recordings_needs_a_choice(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"old": VALUES[:30, 0], "new": VALUES[:, 1]})
    with pytest.raises(bdx.BdxError, match=r"old \(30\), new \(40\).*--channels"):
        bdx.read(tmp_path / "a.mat")


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Muë Dâdô-Geçbâmâ", "utf-8"),
        ("放催监洞", "utf-8"),
        ("水平振动", "gbk"),
        ("Größe in µm", "cp1252"),
        ("Accélération", "cp1252"),
    ],
)
def test_names_keep_their_letters(tmp_path, name, encoding):
    recording = read_text(tmp_path, CLEAN.replace("x", f"{name} 1"), encoding)
    assert recording.channels == (f"{name} 1", "y")


def test_a_heading_may_have_a_line_break(tmp_path):
    recording = read_text(tmp_path, CLEAN.replace("time,x,y", '"time\n(s)","x\n(g)",y'))
    assert (recording.channels, recording.units) == (("x", "y"), ("g", ""))
    np.testing.assert_allclose(recording.signal, VALUES, rtol=1e-6)
