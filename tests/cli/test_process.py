"""What a command meets in its process: closed pipes, a bad cache, too little memory."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from bdx.training import runtime

STORED = Path(__file__).parents[1] / "fixtures" / "format1"
BDX = [sys.executable, "-m", "bdx"]
DIAGNOSE = [*BDX, "diagnose", STORED / "dscnn", STORED / "inner.npy", "--sample_rate_hz=5120"]
INSPECT = [*BDX, "inspect", STORED / "inner.npy", "--sample_rate_hz=5120"]


def run(command, cache, **streams):
    environment = os.environ | {"BDX_CACHE_DIR": str(cache)}
    environment.pop("JAX_COMPILATION_CACHE_DIR", None)
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.run(command, env=environment, text=True, timeout=240, **streams)


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.mark.parametrize("command", [[*BDX, "--help"], INSPECT, [*INSPECT, "--json"]])
def test_a_reader_that_has_left_is_no_error(command, closed_pipe, tmp_path):
    done = run(command, tmp_path, stdout=closed_pipe)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_mistake_keeps_its_status_when_nobody_reads_the_message(closed_pipe, tmp_path):
    assert run([*BDX, "inspekt"], tmp_path, stderr=closed_pipe).returncode == 2


def test_a_damaged_cache_is_repaired_in_silence(tmp_path):
    first = run(DIAGNOSE, tmp_path)
    entries = list((tmp_path / "compiled").iterdir())
    assert first.returncode == 0 and entries
    for path in entries:
        path.write_bytes(path.read_bytes()[:20])
    second = run(DIAGNOSE, tmp_path)
    assert (second.returncode, second.stdout, second.stderr) == (0, first.stdout, first.stderr)
    assert all(path.stat().st_size > 20 for path in entries)


def test_the_cache_keeps_the_newest_entries_that_fit(tmp_path):
    folder = tmp_path / "compiled"
    folder.mkdir()
    for day in range(1, 6):
        path = folder / f"day{day}-cache"
        path.touch()
        os.truncate(path, runtime.MAX_CACHE_BYTES // 3)  # sparse, so it takes no room
        os.utime(path, (86_400 * day, 86_400 * day))
    os.utime(folder / "day1-cache", (86_400 * 9, 86_400))  # written first, but read last
    assert run(INSPECT, tmp_path).returncode == 0
    assert sorted(path.name[:4] for path in folder.iterdir()) == ["day1", "day4", "day5"]


def test_a_device_without_enough_memory_gets_one_line(tmp_path):
    script = """
import jax.numpy as jnp
from bdx.cli import main, search
search.run = lambda *arguments: jnp.zeros((2**25, 2**25)).block_until_ready()
main.main(["search"])
"""
    done = run([sys.executable, "-c", script], tmp_path)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "ran out of memory" in done.stderr and "--config.placement.width" in done.stderr
