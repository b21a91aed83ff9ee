"""Kills, a full disk and two commands at once. BDX_KILLS=N kills each command N times."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import bdx

pytestmark = pytest.mark.slow

STORED = Path(__file__).parents[1] / "fixtures" / "format1"
SETTINGS = json.loads((STORED / "expected.json").read_text())["settings"]
KILLS = int(os.environ.get("BDX_KILLS", 2))


def flags(settings):
    return [
        f"--config.{k}={','.join(map(str, v)) if type(v) is list else v}"
        for k, v in settings.items()
    ]


COMMANDS = {
    "train": [
        "train",
        "--out=out",
        "--overwrite",
        "--method=gcnn",
        "--window=512",
        *flags({"data.windows_per_class": 60, "method.softmax": True, "method.training.epochs": 5}),
    ],
    "search": [
        "search",
        "--config=own",
        "--workdir=out",
        *flags(SETTINGS["search"] | {"swarm.iterations": 6}),
    ],
    "reproduce": ["reproduce", "--config=gcnn", "--workdir=out", *flags(SETTINGS["reproduce"])],
}
EARLIER = {"train": "ckam", "search": "search", "reproduce": "reproduce"}


def start(name, folder, limits=()):
    command = [
        sys.executable,
        "-m",
        "bdx",
        *COMMANDS[name],
        f"--data={STORED / 'manifest.csv'}",
        "--json",
    ]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*limits, *command], cwd=folder, **pipes)


def finish(process):
    out, errors = process.communicate(timeout=240)
    assert process.returncode == 0 and "Traceback" not in errors, errors
    return {k: v for k, v in json.loads(out).items() if k not in ("seconds", "costs")}


def with_earlier_result(name, folder):
    shutil.copytree(STORED / EARLIER[name], folder / "out")
    shutil.rmtree(folder / "out" / "journal", ignore_errors=True)  # so that there is work to do
    return folder


def assert_whole(name, folder):
    out = folder / "out"
    if name != "reproduce":
        model = bdx.load(out if name == "train" else out / "model")
        assert model.labels == ("healthy", "inner", "outer")
    if name != "train":
        assert "seconds" in json.loads((out / "result.json").read_text())
    assert all(page.read_text().endswith("</html>") for page in out.glob("report.html"))


@pytest.fixture(scope="module", params=COMMANDS)
def unbroken(request, tmp_path_factory):
    """A command's name, its result, and how long it took."""
    name, started = request.param, time.monotonic()
    result = finish(start(name, with_earlier_result(name, tmp_path_factory.mktemp(name))))
    return name, result, time.monotonic() - started


def drafts(folder):
    return [
        n for _, a, b in os.walk(folder) for n in a + b if n.endswith(".partial") or "-tmp" in n
    ]


def test_kills_lose_nothing_and_a_rerun_finishes(unbroken, tmp_path):
    (name, want, seconds), rng = unbroken, np.random.default_rng(0)
    with_earlier_result(name, tmp_path)
    for number in range(KILLS):
        if number % 4 == 3:  # so that there is work left to kill
            shutil.rmtree(tmp_path / "out")
            with_earlier_result(name, tmp_path)
        # Writes are brief, so every second kill waits for one.
        old, process = set(drafts(tmp_path)), start(name, tmp_path)
        deadline = time.monotonic() + rng.uniform(0.1, 0.6) * seconds
        while process.poll() is None and (
            time.monotonic() < deadline or (number % 2 and not set(drafts(tmp_path)) - old)
        ):
            time.sleep(0.001)
        process.kill()
        process.communicate()
        assert_whole(name, tmp_path)
    assert finish(start(name, tmp_path)) == want and not drafts(tmp_path)


def test_a_full_disk_loses_nothing_and_two_reruns_at_once_finish(unbroken, tmp_path):
    name, want, _ = unbroken
    out = with_earlier_result(name, tmp_path) / "out"
    before = {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}
    process = start(
        name, tmp_path, ["sh", "-c", 'ulimit -f 1; exec "$@"', "sh"]
    )  # 512 bytes a file
    errors = process.communicate(timeout=240)[1]
    assert process.returncode == 1 and "Traceback" not in errors, errors
    assert errors.splitlines()[-1].startswith("Error: cannot write")
    assert before == {path: path.read_bytes() for path in before}

    processes = [start(name, tmp_path) for _ in range(2)]
    endings = [(process.communicate(timeout=240), process.returncode) for process in processes]
    assert any(status == 0 for _, status in endings)
    for (out, errors), status in endings:
        assert "Traceback" not in errors, errors
        assert want.items() <= json.loads(out).items() if status == 0 else "another job" in errors
    assert_whole(name, tmp_path)
