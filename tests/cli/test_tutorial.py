"""The tutorial's commands as a user types them, and what the commands do with bad input."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import bdx

DOCS = Path(__file__).parents[2] / "docs"
TUTORIAL = (DOCS / "tutorial.md").read_text()

pytestmark = pytest.mark.slow


def shell(command, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"cwd": folder, "env": os.environ | {"PATH": path}, "timeout": 300}
    return subprocess.run(command, shell=True, capture_output=True, text=True, **options)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tutorial")
    commands = "".join(re.findall(r"```sh\n(.*?)```", TUTORIAL, re.S)).splitlines()
    assert len(commands) >= 6
    for command in commands:
        done = shell(command, folder)
        assert done.returncode == 0, (command, done.stderr)
    return folder


def test_the_tutorial_ends_with_right_verdicts_and_its_pages(folder):
    verdicts = json.loads(shell("bdx diagnose model later --json", folder).stdout)
    assert len(verdicts) == 24
    assert all(verdict["label"] == Path(verdict["file"]).parent.name for verdict in verdicts)
    for page in ("model/report.html", *re.findall(r"--report=(\S+)", TUTORIAL)):
        assert re.search('<img|class="wide viewer"', (folder / page).read_text())


def test_the_tutorials_plant_has_one_failing_bearing(folder):
    pump, *others = json.loads(shell("bdx monitor plant --json", folder).stdout)
    assert (pump["machine"], pump["channel"], pump["fault"]) == ("pump 2", "drive end", "outer")
    assert pump["faults"][0]["since"] > "2025-03-25"
    assert [other["alarm"] for other in others] == [None, None]


@pytest.mark.parametrize("page", ["tutorial.md", "export.md"])
def test_the_manuals_python_runs(page, folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    exec(re.search(r"```python\n(.*?)```", (DOCS / page).read_text(), re.S)[1], {})
    assert capsys.readouterr().out.startswith("outer")


def test_a_moved_model_gives_the_same_probabilities_in_a_new_process(folder, tmp_path):
    shutil.copytree(folder / "model", tmp_path / "moved")
    file = folder / "later" / "ball" / "run1.csv"
    (tmp_path / "list.csv").write_text(f"path\n{file}\n")
    [verdict] = json.loads(shell("bdx diagnose moved --data=list.csv --json", tmp_path).stdout)
    assert verdict["probabilities"] == bdx.load(folder / "model").diagnose(file).probabilities


@pytest.mark.parametrize("command", ["diagnose model --data=mixed.csv", "evaluate model mixed.csv"])
def test_a_bad_file_does_not_stop_the_others(folder, command):
    np.save(folder / "no_rate.npy", np.random.default_rng(0).normal(size=(5000, 3)))
    rows = ["path,label", "gone.csv,inner", "no_rate.npy,inner", "later/inner/run1.csv,inner"]
    (folder / "mixed.csv").write_text("\n".join(rows))
    done = shell(f"bdx {command} --json", folder)
    result = json.loads(done.stdout)
    [verdict] = result if "diagnose" in command else result["recordings"]
    assert done.returncode == 2 and verdict["file"] == "later/inner/run1.csv"
    assert re.fullmatch("Error: gone.csv: .*\nError: no_rate.npy: .*\n", done.stderr)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train recordings --out=model", "already holds a model"),
        ("train recordings --out=later --overwrite", "no model"),
        ("train one.csv --out=new --method=gcnn", "at least two classes"),
        ("train recordings --out=new --method=gcn", "Did you mean gcnn"),
        ("screen later/inner/run1.csv --bearing=6305", "knows 6205 and 6203"),
        ("simulate later", "already holds"),
        ("inspect later/inner/run1.csv --report=later/inner/run2.csv", "ends in .html"),
        ("inspect later/inner/run1.csv --chanels=x", "Did you mean --channels"),
        ("diagnose later later/inner/run1.csv", "no model"),
        ("reproduce --config=ckam --config.scale=papre", "Did you mean paper"),
    ],
)
def test_a_mistake_gets_one_message_and_changes_nothing(folder, command, message):
    (folder / "one.csv").write_text("path,label\nlater/inner/run1.csv,inner")

    def state():
        return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}

    before, done = state(), shell(f"bdx {command}", folder)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr and state() == before
