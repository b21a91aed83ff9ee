"""Files as instruments and people saved them, each against its expected reading."""

import csv
import datetime
import json
import re
import shutil

import numpy as np
import openpyxl
import pytest
import python_calamine

import bdx
from bdx.core import units
from bdx.pipeline import align
from bdx.readers import manifest

# Each text file's separator. The decimal mark of all is the point.
SEPARATORS = {"adi_extra_cells_in_first_row.csv": ";", "phyphox_tab.csv": "\t"}


def cases(real_data):
    for folder in ("awkward", "exports"):
        expected = json.loads((real_data / folder / "expected.json").read_text("utf-8"))
        for name, want in expected.items():
            yield real_data / folder / name, want


def options_of(want):
    flags = dict(flag[2:].split("=") for flag in want.get("flags", ()))
    rate = float(flags["sample_rate_hz"]) if "sample_rate_hz" in flags else None
    return {"channels": flags.get("channels", ()), "sample_rate_hz": rate}


def check(path, want):
    try:
        found = bdx.inspect(recording := bdx.read(path, **options_of(want)))
    except bdx.BdxError as error:
        assert "refuse" in want["expect"], error
        assert error.__cause__ is None, "a library failed, so the cause is not named"
        return
    assert want["expect"].startswith("read")
    assert recording.signal.shape == (want["samples"], want["channels"])
    rate = want["sample_rate_hz"]
    tolerance = want["rate_rel_tol"] or 0
    assert found["sample_rate_hz"] == (rate and pytest.approx(rate, rel=tolerance))
    if want.get("first3"):
        first = np.array(want["first3"], float)
        np.testing.assert_allclose(recording.signal[:3, 0], first, rtol=1e-6)
        assert found["rms"][0] == pytest.approx(want["rms"], rel=1e-6)
    assert found["channels"] == want.get("names", found["channels"])
    assert len(set(found["channels"])) == want["channels"]
    assert found["units"][0] == want.get("unit", found["units"][0])
    if "rpm" in want:
        assert found["rpm"] == pytest.approx(want["rpm"], rel=1e-4)
    assert not recording.warnings


def failures(checks):
    """Run every check, so that one run names all the files that are wrong."""
    failed = {}
    for path, want in checks:
        try:
            check(path, want)
        except AssertionError as error:
            failed[path.name] = str(error)[:300]
    return failed


def test_every_file_gives_its_expected_result(real_data, capfd):
    every = list(cases(real_data))
    assert len(every) == 65
    assert failures(every) == {}
    assert capfd.readouterr() == ("", "")


def rows_of(path):
    """Return the cells of a text file or a sheet, or None for another format."""
    if path.suffix == ".xlsx" and "understated" not in path.name:
        rows = (
            python_calamine.load_workbook(path)
            .get_sheet_by_index(0, load_merged_cells=False)
            .to_python()
        )
        return [[str(cell) for cell in row] for row in rows]
    if path.suffix not in (".csv", ".lvm", ".txt", ".xls", ".39"):
        return None
    text = path.read_text("gbk" if "gbk" in path.name else "latin_1")
    separator = SEPARATORS.get(path.name, "," if path.suffix == ".csv" else "\t")
    return list(csv.reader(text.splitlines(), delimiter=separator))


def with_commas(rows):
    number = re.compile(r"\s*[+-]?\d*\.\d+(e[+-]?\d+)?\s*", re.I)
    return [[c.replace(".", ",") if number.fullmatch(c) else c for c in row] for row in rows]


def with_empty_rows(rows):
    spaced = [[]]
    for number, row in enumerate(rows):
        spaced += [row, []] if number % 97 in (0, 5) else [row]
    return [*spaced, [], []]


def with_title(rows):
    return [["Pump 3, drive end"], [], *rows]


WAYS = {
    "semicolons": (list, ";", "\r\n"),
    "tabs": (list, "\t", "\r"),
    "commas": (list, ",", "\n"),
    "decimal commas": (with_commas, ";", "\n"),
    "title": (with_title, "\t", "\n"),
    "empty rows": (with_empty_rows, ",", "\r\n"),
}


def tables(real_data):
    for path, want in cases(real_data):
        if rows := rows_of(path):
            yield path, rows, want


@pytest.mark.parametrize("way", WAYS)
def test_text_and_sheets_read_alike_when_saved_another_way(way, real_data, tmp_path):
    change, separator, line_end = WAYS[way]
    checks = []
    for path, rows, want in tables(real_data):
        copy = tmp_path / f"{path.name}.csv"
        with copy.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=separator, lineterminator=line_end).writerows(change(rows))
        checks.append((copy, want))
    assert len(checks) == 30
    assert failures(checks) == {}


def as_cell(text):
    for parse in (float, datetime.datetime.fromisoformat):
        try:
            return parse(text)
        except ValueError:
            continue
    return text.strip() or None


def test_they_read_alike_as_sheets_with_a_title_and_empty_rows(real_data, tmp_path):
    checks = []
    for path, rows, want in tables(real_data):
        if len(rows) > 5000:
            continue
        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet()
        for row in with_title(with_empty_rows(rows)):
            sheet.append(list(map(as_cell, row)))
        book.save(tmp_path / f"{path.name}.xlsx")
        checks.append((tmp_path / f"{path.name}.xlsx", want))
    assert len(checks) == 21
    assert failures(checks) == {}


def test_no_file_needs_its_extension(real_data, tmp_path):
    checks = []
    for number, (path, want) in enumerate(cases(real_data)):
        if path.stat().st_size < 500_000:
            name = f"{path.stem}{('', '.dat', '.wav', '.csv', '.mat')[number % 5]}"
            checks.append((shutil.copyfile(path, tmp_path / name), want))
    assert failures(checks) == {}


def test_directions_keep_their_names_in_any_order(real_data):
    xyz, zyx = (bdx.read(real_data / f"awkward/uff_triax_{order}.uff") for order in ("xyz", "zyx"))
    assert xyz.channels == zyx.channels == ("MOTOR_1+X", "MOTOR_1+Y", "MOTOR_1+Z")
    np.testing.assert_array_equal(xyz.signal, zyx.signal)


def test_set_164_gives_the_level_in_g(real_data):
    found = bdx.inspect(real_data / "awkward/uff_164_inch.uff")
    in_g = found["deviation"][0] * units.size(found["units"][0], "acceleration") / 9.80665
    assert in_g == pytest.approx(0.77, abs=0.01)


def test_a_rounded_step_is_usable_beside_the_true_rate(real_data):
    rounded = bdx.read(real_data / "awkward/lvm_5120_No.lvm")
    exact = bdx.Recording(rounded.signal[::-1], 5120, ("ax",))
    aligned, band = align.align([rounded, exact])
    assert band == 1 and [recording.sample_rate_hz for recording in aligned] == [5120, 5120]
    np.testing.assert_array_equal(aligned[0].signal, rounded.signal)


def test_the_run_to_failure_sets_open_as_published(real_data, tmp_path):
    for folder in ("ims", "femto"):
        (tmp_path / folder).mkdir()
    for minute in (32, 42):
        snapshot = tmp_path / f"ims/2004.02.15.20.{minute}.39"
        shutil.copyfile(real_data / "awkward/2004.02.15.20.32.39", snapshot)
    for number, name in enumerate(("femto_clock_columns", "femto_second_rolls_over"), 1):
        shutil.copyfile(real_data / f"awkward/{name}.csv", tmp_path / f"femto/acc_0000{number}.csv")
    # FEMTO logs a temperature at 10 Hz beside the vibration.
    log = (f"9,40,{i // 10},{i % 10},{70 + np.sin(i):.3f}\n" for i in range(600))
    (tmp_path / "femto/temp_00001.csv").write_text("".join(log))
    femto, _, ims, _ = recordings = manifest.load(tmp_path)
    assert [recording.signal.shape[1] for recording in recordings] == [2, 2, 4, 4]
    assert femto.start_time == datetime.time(15, 24, 29, 65664)
    assert ims.source.endswith("2004.02.15.20.32.39")
