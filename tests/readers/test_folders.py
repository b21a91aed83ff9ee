"""Which files of a folder are recordings, under which label, and in which order."""

import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pytest

import bdx
from bdx.core import files
from bdx.readers import manifest

STORED = Path(__file__).parents[1] / "fixtures" / "format1"
ROWS = "x\n" + "".join(f"{value:.3f}\n" for value in np.random.default_rng(0).normal(size=200))


@pytest.fixture
def data(tmp_path):
    for name in ("healthy/run1.csv", "healthy/run2.csv", "outer/run1.csv"):
        write(tmp_path / "data" / name, ROWS)
    return tmp_path / "data"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)


def listed(folder, **options):
    entries = manifest.entries(folder, **options)
    return [entry.path.relative_to(folder).as_posix() for entry in entries]


CLEAN = ["healthy/run1.csv", "healthy/run2.csv", "outer/run1.csv"]


@pytest.mark.parametrize(
    "links",
    [
        {"healthy/other": "../outer", "outer/other": "../healthy"},
        {"healthy/a.csv": "b.csv", "healthy/b.csv": "a.csv"},
        {"healthy/self": ".", "outer/up": "..", "outer/further": "../.."},
        {"again": "outer", "healthy/a.csv": "run2.csv"},
    ],
)
def test_links_neither_hang_nor_count_a_file_twice(data, links):
    write(data.parent / "elsewhere" / "run9.csv", ROWS)
    for link, target in links.items():
        (data / link).symlink_to(target)
    assert listed(data) == CLEAN


def test_links_to_files_and_folders_elsewhere_are_followed(data, tmp_path):
    write(tmp_path / "store" / "ball" / "run1.csv", ROWS)
    write(data / ".objects" / "a1", ROWS)
    (data / "ball").symlink_to(tmp_path / "store" / "ball")
    (data / "outer" / "run2.csv").symlink_to(data / ".objects" / "a1")
    assert listed(data) == ["ball/run1.csv", *CLEAN, "outer/run2.csv"]


NOTES = {
    "README.txt": "Recorded in May.\nSpeeds:\n600 900 1200\n600 900 1200\n",
    "README": "",
    "LICENSE": "Copyright 2024\n\n1. You may use it.\n2. There is no warranty.\n",
    "what we did.txt": "We changed the bearing on 3 May, at 1750 rpm.\n",
    "about.md": "# Rig\n1,2\n3,4\n",
    "overview.csv": "file,rpm,load\n" + "".join(f"run{i}.csv,1750,{i}\n" for i in range(300)),
    "machines.csv": "name,place,power\npump,hall,5\nfan,roof,2\n",
    "scores.json": "[\n" + "0.5,\n" * 300 + "]",
    "photo.jpg": b"\xff\xd8\xff\xe0\0\x10JFIF",
    "Thumbs.db": b"\xd0\xcf\x11\xe0" + bytes(100),
    "setup.docx": b"PK\3\4" + bytes(100),
}


@pytest.mark.parametrize("name", NOTES)
@pytest.mark.parametrize("where", ["", "healthy", "docs"])
def test_notes_are_left_out_and_named(data, where, name, caplog):
    write(data / where / name, NOTES[name])
    assert listed(data) == listed(data, labelled=False) == CLEAN
    assert name in caplog.text


def test_each_reason_to_leave_files_out_gets_one_warning(data, caplog):
    write(data / "stray.csv", ROWS)
    (data / "outer" / "run2.csv").symlink_to("run1.csv")
    photos = [data / "healthy" / f"photo{number}.jpg" for number in (1, 2, 3, 10, 11)]
    for photo in photos:
        write(photo, NOTES["photo.jpg"])
    notes = data / "outer" / "README.txt"
    write(notes, NOTES["README.txt"])

    assert listed(data) == CLEAN
    named = ", ".join(map(str, [notes, *photos[:4]]))  # What may pass for a recording leads.
    assert caplog.messages == [
        f"Left out, as outside a label's folder: {data / 'stray.csv'}.",
        f"Left out, as links to files that are counted already: {data / 'outer' / 'run2.csv'}.",
        f"Left out, as no recordings of vibration: {named} and 1 more.",
    ]


def test_a_sheet_of_notes_is_left_out(data):
    book = openpyxl.Workbook()
    for row in (("machine", "rpm"), ("pump", 1750), ("fan", 900)):
        book.active.append(row)
    book.save(data / "healthy" / "overview.xlsx")
    assert listed(data) == CLEAN


def test_models_and_workdirs_are_left_out(data):
    marks = [*STORED.glob("*/model.json"), *STORED.glob("*/workdir.json")]
    assert {mark.name for mark in marks} == {"model.json", "workdir.json"}
    for mark in marks:
        shutil.copytree(mark.parent, data / mark.parent.name)
    shutil.copytree(marks[-1].parent, data / "outer", dirs_exist_ok=True)
    assert listed(data) == listed(data, labelled=False) == CLEAN


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("empty.csv", ""),
        ("header.csv", "time,x,y\n"),
        ("spoilt.csv", f"{ROWS}oops\n{ROWS[2:]}"),
        ("garbage.txt", bytes(range(256))),
        ("page.wav", "<html>Not found</html>"),
        ("cut.mat", b"MATLAB 5.0\0\0"),
        ("cut.xlsx", b"PK\3\4\0\0"),
        ("run3.csv", "Device,A1\nOperator,me\nUnit,g\n"),
    ],
)
def test_a_damaged_recording_is_reported_and_not_dropped(data, name, content):
    write(data / "outer" / name, content)
    with pytest.raises(bdx.BdxError, match=name):
        manifest.load(data)


def test_a_broken_link_and_an_empty_snapshot_are_reported(data):
    write(data / "outer" / "2004.02.12.10.32.39", ROWS)
    write(data / "outer" / "2004.02.12.10.42.39", "")
    (data / "outer" / "gone.wav").symlink_to("nowhere")
    extra = ["outer/2004.02.12.10.32.39", "outer/2004.02.12.10.42.39", "outer/gone.wav"]
    assert set(listed(data)) == {*CLEAN, *extra}


def test_labels_that_differ_only_in_case_are_one(data):
    write(data / "Healthy" / "run3.csv", ROWS)
    assert len({entry.label for entry in manifest.entries(data)}) == 2
    labels = ("Außen", "healthy", "AUSSEN", "Healthy")
    in_memory = [bdx.Recording(np.ones((9, 1)), 1, ("x",), label) for label in labels]
    assert [r.label for r in manifest.load(in_memory)] == ["Außen", "healthy", "Außen", "healthy"]


def test_files_and_folders_sort_as_people_count(tmp_path):
    names = ["day2/m1.csv", "day2/M2.csv", "day2/m10.csv", "day10/m1.csv"]
    for name in reversed(names):
        write(tmp_path / name, ROWS)
    assert listed(tmp_path) == names
    assert files.walk(tmp_path) == [tmp_path / name for name in names]
