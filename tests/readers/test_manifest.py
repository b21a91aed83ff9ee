import numpy as np
import pytest

from bdx import BdxError
from bdx.readers import manifest

CLEAN = "path,label,sample_rate_hz,channels\nok/a.csv,Gerät ok,12000,y|x\nbad/b.npy,worn,12000,\n"


@pytest.fixture
def load(tmp_path):
    for label in ("ok", "bad"):
        (tmp_path / label).mkdir()
    (tmp_path / "ok" / "a.csv").write_text("x,y\n1,5\n-2,4\n3,6\n")
    (tmp_path / "timed.csv").write_text("time (ms),x\n0,5\n1,4\n2,6\n")
    np.save(tmp_path / "bad" / "b.npy", [3.0, 1.0, 2.0])

    def load(text, encoding="utf-8", **options):
        (tmp_path / "list.csv").write_bytes(text.encode(encoding))
        return manifest.load(tmp_path / "list.csv", manifest.Given(**options))

    return load


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((CLEAN, encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")),
        (CLEAN.replace(",", ";").replace("12000", "12000,0"), "utf-8"),
        (CLEAN.replace(",", "\t").replace("\n", "\r\n"), "utf-8"),
        (CLEAN.replace(",", " , ").replace("/", "\\"), "utf-8"),
        ("Pump tests, May\n\n" + CLEAN.replace("\n", "\n,,,\n"), "utf-8"),
        (CLEAN.replace("path,label,sample_rate_hz", "PATH,Label,Sample Rate (Hz)"), "utf-8"),
        (CLEAN.replace("12000", '"12,000.0"'), "utf-8"),
    ],
)
def test_a_manifest_as_people_save_it(load, text, encoding):
    first, second = load(text, encoding)
    assert (first.label, first.sample_rate_hz, first.channels) == ("Gerät ok", 12000, ("y", "x"))
    assert first.signal[1].tolist() == [4, -2]
    assert (second.label, second.signal.shape) == ("worn", (3, 1))


def test_a_folder_of_labels(load, tmp_path):
    (tmp_path / "ok" / "._a.csv").write_bytes(b"\0\5")
    got = manifest.load(tmp_path, manifest.Given(500))
    assert [(r.label, r.sample_rate_hz) for r in got] == [("bad", 500), ("ok", 500)]


def test_the_file_outranks_the_flag_and_says_so(load, caplog):
    assert load("path,label\ntimed.csv,a", sample_rate_hz=50)[0].sample_rate_hz == 1000
    assert "timed.csv is at 1000 Hz" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs a header"),
        ("file,class\nok/a.csv,a", "needs a header"),
        ("path,label\n", "lists nothing"),
        ("path,label\nok/a.csv,", "line 2 lacks"),
        ("path,label\ngone.csv,a", "gone.csv: there is no such file"),
        ("path,label,sample_rate_hz\nok/a.csv,a,-5", "line 2.*no positive number"),
        ("path;label;sample_rate_hz\nok/a.csv;a;12.000", "line 2.*thousands"),
        ("path,label,sample_rate_hz\nok/a.csv,a,12,000", "line 2 has more cells"),
        ("path,label,sample_rate_hz\ntimed.csv,a,500", "at 1000 Hz, but the manifest says 500"),
        ("path,label,channels\nok/a.csv,a,z", "no channel called 'z'. Choose from x, y"),
    ],
)
def test_a_bad_manifest_gets_its_cause(load, text, message):
    with pytest.raises(BdxError, match=message):
        load(text)


def test_signal_unit_in_a_column_or_as_a_flag(load):
    listed = "path,label,Signal unit\nok/a.csv,a,mm/s\nbad/b.npy,b,"
    assert [r.units for r in load(listed, signal_unit="g")] == [("mm/s", "mm/s"), ("g",)]
    with pytest.raises(BdxError, match="line 2: the signal_unit is 'blips'"):
        load("path,label,signal_unit\nok/a.csv,a,blips")


@pytest.mark.parametrize("unit", ["g", "mm/s", "m/s²"])
def test_a_signals_unit_in_the_column_for_machines_is_pointed_out(load, unit):
    with pytest.raises(BdxError, match=f"holds '{unit}'.*rename the column to signal_unit"):
        load(f"path,label,unit\nok/a.csv,a,{unit}\nbad/b.npy,b,g")
    assert [r.unit for r in load("path,label,unit\nok/a.csv,a,F\nbad/b.npy,b,G")] == ["F", "G"]


@pytest.mark.parametrize("blank", ["", " ", "-", "N/A", "0"])
def test_a_blank_rpm_is_an_unknown_one(load, blank):
    listed = f"path,label,rpm\nok/a.csv,a,1750 rpm\nbad/b.npy,b,{blank}"
    assert [r.rpm for r in load(listed)] == [1750, None]
