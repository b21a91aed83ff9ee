"""Running again and again: the memory, bad files, kills, exit statuses and what is handed over."""

import csv
import json
import os
import subprocess
import sys
import time

import numpy as np
import pytest

import bdx
from bdx.cli import monitor as command
from bdx.condition.monitoring import measurement

FLAGS = ["--rpm=1500", "--bearing=6205", "--sample_rate_hz=5120", "--signal_unit=g"]


@pytest.fixture
def reads(monkeypatch):
    """The names of the files that are read."""
    names = []
    read = measurement.read

    def noting(entry, facts):
        names.append(entry.path.name)
        return read(entry, facts)

    monkeypatch.setattr(measurement, "read", noting)
    return names


def listing(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


@pytest.mark.parametrize(
    ("seconds_before", "wanted"),
    [(0, []), (60, ["Read 1 of 3 files.", "Read 3 of 3 files."])],
)
def test_progress_that_was_shown_ends_with_the_last_file(seconds_before, wanted, capsys):
    tell = command._progress(time.monotonic() - seconds_before)
    for done in (1, 2, 3):
        tell(done, 3)
    assert capsys.readouterr().err.splitlines() == wanted


def test_a_second_run_reads_only_new_and_changed_files(bench, reads, tmp_path):
    paths = bench.write([*bench.healthy(12), *bench.healthy(5, fault="outer", sizes=8)])
    before = listing(bench.folder)
    first = bench.monitor()
    reads.clear()
    assert bench.monitor(report=tmp_path / "page.html") == first
    assert reads == [] and listing(bench.folder) == before

    [added] = bench.write([bench.running()], first_hour=17)
    status = paths[11].stat()
    np.save(paths[11], bench.at_rest().astype(np.float32))
    os.utime(paths[11], ns=(status.st_atime_ns, status.st_mtime_ns))
    assert bench.monitor()[0].history[11].state == "stopped"
    assert set(reads) == {paths[11].name, added.name}
    in_mg = bench.monitor(signal_unit="mg")[0].velocity_mm_s
    assert bench.monitor()[0].velocity_mm_s == pytest.approx(1000 * in_mg)


@pytest.mark.parametrize("damage", ["garbage", "cut", "no folder"])
def test_a_damaged_memory_changes_no_result(bench, reads, tmp_path, damage, monkeypatch):
    bench.write(bench.healthy(12))
    first = bench.monitor()
    [memory] = (tmp_path / "cache").rglob("*.sqlite")
    content = memory.read_bytes()
    memory.write_bytes(b"?" * 9999 if damage == "garbage" else content[: len(content) // 2])
    if damage == "no folder":
        monkeypatch.setenv("BDX_CACHE_DIR", str(memory))
    assert bench.monitor(report=tmp_path / "page.html") == first
    assert bench.monitor() == first
    reads.clear()
    bench.monitor()
    assert bool(reads) == (damage == "no folder")


def test_bad_and_unfinished_files_are_listed_and_stop_nothing(bench):
    bench.folder.mkdir()
    paths = [bench.folder / f"{bench.time(hour):%Y-%m-%d %H%M}.csv" for hour in range(16)]
    for path in paths:
        np.savetxt(path, bench.running(channels=2), fmt="%+.4f", delimiter=",")
    whole = [path.read_bytes() for path in paths]
    paths[3].write_bytes(b"\x89PNG" + bytes(range(256)))
    paths[7].write_bytes(b"")
    paths[11].write_bytes(whole[11][: 16 * 2000 + 7])  # in mid-row
    paths[15].write_bytes(whole[15][: 16 * 2000])
    [found] = bench.monitor()
    assert [item.file for item in found.left_out] == [str(paths[place]) for place in (3, 7, 11, 15)]
    assert all("being written" in item.reason for item in found.left_out[2:])
    assert (len(found.history), found.state) == (12, "normal")
    paths[15].write_bytes(whole[15])
    assert len(bench.monitor()[0].history) == 13


def test_a_file_that_grows_while_it_is_read_waits_for_the_next_run(bench, monkeypatch):
    last = bench.write(bench.healthy(2))[-1]
    read = measurement.read

    def read_and_grow(entry, facts):
        recording = read(entry, facts)
        if entry.path == last:
            last.write_bytes(last.read_bytes() + b"\0")
        return recording

    monkeypatch.setattr(measurement, "read", read_and_grow)
    [item] = bench.monitor()[0].left_out
    assert "still being written" in item.reason


def test_kills_and_runs_at_once_damage_nothing(bench, tmp_path):
    bench.write([*bench.healthy(240), *bench.healthy(10, fault="inner", sizes=8)])
    arguments = [sys.executable, "-m", "bdx", "monitor", bench.folder, *FLAGS, "--json"]

    def start():
        return subprocess.Popen(
            arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )

    victim = start()
    while victim.poll() is None:  # It dies as its first spectra reach the disk.
        if any(path.stat().st_size > 10**5 for path in tmp_path.rglob("*.sqlite")):
            victim.kill()
        time.sleep(0.002)
    victim.communicate()
    assert victim.returncode < 0
    outputs = [process.communicate() for process in (start(), start())]
    assert not any("failed" in errors for _, errors in outputs)
    os.environ["BDX_CACHE_DIR"] = str(tmp_path / "fresh")
    assert [json.loads(printed) for printed, _ in outputs] == [bench.monitor()] * 2


def test_the_exit_status_shows_an_alarm_only_on_request(bench, capsys):
    def statuses():
        choices = ([], ["--fail_on=alert"], ["--fail_on=danger"])
        return [command.run([str(bench.folder), *FLAGS, *flags], 0) for flags in choices]

    bench.write(bench.healthy(12))[0].write_bytes(b"")
    assert statuses() == [0, 0, 0]
    assert "Left out" in capsys.readouterr().err
    bench.write(bench.healthy(2, fault="outer", sizes=16), first_hour=12)
    assert statuses() == [0, 3, 0]
    bench.write([bench.running(fault="outer", sizes=16), bench.at_rest()], first_hour=14)
    assert statuses() == [0, 4, 4]
    assert "stopped, in danger" in capsys.readouterr().out
    bench.write([bench.running()], machine="fan")[0].write_bytes(b"")
    assert statuses() == [2, 4, 4]


def test_the_table_keeps_text_as_text_and_replaces_no_other_file(bench, tmp_path):
    name = "=<b>Pümpe&"
    paths = bench.write(bench.healthy(2, fault="outer", sizes=8), machine=name)
    bench.write(bench.healthy(2), machine="fan")
    outputs = {"csv": bench.folder / "ranking.csv", "report": bench.folder / "ranking.html"}
    first = bench.monitor(**outputs)
    assert bench.monitor(**outputs) == first
    with outputs["csv"].open(encoding="utf-8-sig") as file:
        rows = [
            (row["rank"], row["machine"], row["state"], row["fault"])
            for row in csv.DictReader(file)
        ]
    assert rows == [("1", f"'{name}", "alert", "outer"), ("2", "fan", "learning", "")]
    assert "<b>Pümpe" not in outputs["report"].read_text()

    manifest = bench.manifest(path=paths)
    with pytest.raises(bdx.BdxError, match="is no table of monitor's"):
        bench.monitor(manifest, csv=manifest)
    assert manifest.read_text().startswith("path")
