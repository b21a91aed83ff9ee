"""`screen` on folders and manifests, as a call and as a command."""

import json
import subprocess
import sys

import numpy as np
import pytest

import bdx
from bdx.cli import screen as command

MANIFEST = """\
path,rpm,signal_unit,bearing,geometry,orders
runs/inner.npz,1500,mm/s,6203,,
runs/outer.npz,1500,,pump end,"8,0.2656,1.122",
runs/outer.npz,,,,,"5.42,3.58,4.71,0.4"
runs/inner.npz,1500,,6308,,
gone.npz,1500,,,,
"""


@pytest.fixture
def plant(rig, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").mkdir()
    for fault in ("inner", "outer"):
        np.savez(f"runs/{fault}.npz", x=rig(seconds=2).fault(fault).tones({1: 0.3}).values, fs=8000)
    (tmp_path / "plant.csv").write_text(MANIFEST)


def test_a_manifest_gives_each_file_its_own_facts(plant):
    errors = []
    found = bdx.screen("plant.csv", rpm=1490, bearing=6205, on_error=errors.append)
    assert [result.verdict for result in found] == ["inner", "outer", "none"]
    assert [(result.stated_rpm, result.zone) for result in found] == [
        (1500, "A"),
        (1500, None),
        (1490, None),
    ]
    assert "not '6308'" in str(errors[0]) and "gone.npz" in str(errors[1])
    with pytest.raises(bdx.BdxError, match="6308"):
        bdx.screen(data="plant.csv", rpm=1490)


def test_a_manifest_gives_the_gears_the_class_and_the_tachometer(rig, tmp_path):
    machine = rig(seconds=2).tones({1: 8, 19: 2})
    pulses = (machine.turns % 1 < 0.1).astype(float)
    np.savez(tmp_path / "run.npz", x=machine.values, probe=pulses, fs=8000)
    rows = [
        "path,teeth,machine_class,tach",
        'run.npz,"19,57",Large flexible,probe:1',
        "run.npz,,,",
        "run.npz,,huge,",
    ]
    (tmp_path / "plant.csv").write_text("\n".join(rows))
    errors = []
    described, bare = bdx.screen(
        tmp_path / "plant.csv", rpm=1500, signal_unit="mm/s", on_error=errors.append
    )
    assert (described.zone, described.rpm_source) == ("B", "tachometer")
    assert described.gears[0].frequency_hz == pytest.approx(19 * 24.5, rel=0.002)
    assert (bare.zone, bare.rpm_source, bare.gears) == ("D", "signal", [])
    assert "run.npz: the column machine_class is 'huge'" in str(errors[0])


def test_one_file_gives_an_object_and_anything_else_a_list(plant, capsys):
    assert command.run(["runs/inner.npz", "--rpm=1500", "--json"], 0) == 0
    assert json.loads(capsys.readouterr().out) == bdx.screen("runs/inner.npz", rpm=1500)
    assert command.run(["gone.npz", "runs", "--rpm=1500", "--json"], 0) == 2
    printed = capsys.readouterr()
    assert [result["verdict"] for result in json.loads(printed.out)] == ["inner", "outer"]
    assert "gone.npz" in printed.err
    assert isinstance(bdx.screen(["runs/inner.npz"], rpm=1500), list)


def test_the_text_of_one_file_and_of_several(plant, capsys):
    command.run(["runs/outer.npz", "--rpm=1500", "--bearing=6205", "--signal_unit=mm/s"], 0)
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "Verdict: none" and "no clean bill of health" in lines[1]
    assert lines[2].startswith("Speed: 1470 rpm") and "zone A" in lines[3]
    command.run(["runs", "--rpm=1500", "--orders=4.95,3.05,3.99,0.38"], 0)
    text = capsys.readouterr().out
    assert "outer.npz: outer (1470 rpm)" in text and text.count("--signal_unit") == 1


def test_a_recording_whose_header_has_a_path_is_no_manifest(rig, tmp_path):
    header = "Path,C:/data/run.csv\nSample rate,8000"
    np.savetxt(tmp_path / "run.csv", rig(seconds=1).values, header=header, comments="")
    assert bdx.screen(tmp_path / "run.csv", rpm=1500).verdict == "none"


def test_neither_jax_nor_scipy_is_imported(plant):
    program = (
        "import sys; from bdx.cli.main import main; main(['screen', 'runs', '--rpm=1500']);"
        "print(sorted({'jax', 'scipy', 'matplotlib'} & set(sys.modules)))"
    )
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert printed.stdout.splitlines()[-1] == "[]"


def test_the_page_names_a_file_that_could_not_be_screened(plant, tmp_path):
    page = tmp_path / "page.html"
    bdx.screen("runs", "nowhere.csv", rpm=1500, report=page, on_error=lambda error: None)
    assert "not screened" in page.read_text() and "nowhere.csv" in page.read_text()
