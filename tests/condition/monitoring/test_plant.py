"""Finding a plant's machines, their facts, and the time of each recording."""

import os

import numpy as np
import pytest

import bdx


def times(condition):
    return [entry.time for entry in condition.history]


def write_text(bench, name, header):
    bench.folder.mkdir(exist_ok=True)
    np.savetxt(bench.folder / name, bench.running(), fmt="%.4f", header=f"{header}\nx", comments="")


def test_folders_are_machines_unless_they_are_named_by_date(bench):
    for folder in ("pump/old", "pump/new", "2024/03", "2024-03-02", "2001", "empty"):
        (bench.folder / folder).mkdir(parents=True)
    for hour, folder in enumerate(("pump/new", "pump/old", "2024/03", "2024-03-02", "2001", ".")):
        bench.write([bench.running()], machine=folder, first_hour=hour)
    counts = {found.machine: len(found.history) for found in bench.monitor()}
    assert counts == {"pump": 2, "2001": 1, "plant": 3}


def test_the_manifest_comes_before_the_file_and_the_file_before_its_name(bench):
    write_text(bench, "2024-01-03_10-00.csv", "Date: 2024-01-02 08:00")
    write_text(bench, "2024-01-04_11-00.csv", "Date: 2024-01-04")
    write_text(bench, "2024-01-05_12-00.csv", "Date: 05/01/2024 07:00")
    write_text(bench, "2024-01-06_13-00.csv", "Date: 2024-01-06 06:00")
    paths = sorted(bench.folder.iterdir())
    for number, path in enumerate(paths):
        os.utime(path, (1e9 - number, 1e9 - number))
    [found] = bench.monitor(bench.manifest(path=paths, time=["", "", "", "1.1.2024 5:00"]))
    assert times(found) == [
        f"2024-01-0{day}T{hour:02}:00:00" for day, hour in ((1, 5), (2, 8), (4, 11), (5, 12))
    ]


def test_a_recording_without_a_time_is_refused(bench):
    write_text(bench, "run 12.csv", "A pump")
    with pytest.raises(bdx.BdxError, match=r"run 12\.csv: neither the file nor its name says when"):
        bench.monitor()


@pytest.mark.parametrize("place", ["name", "file", "manifest"])
def test_a_date_with_two_readings_needs_its_order(bench, place):
    name = "03-04-2024 10-00.csv" if place == "name" else "run.csv"
    write_text(bench, name, "Date: 03/04/2024\nTime: 10:00" if place == "file" else "A pump")
    plant = bench.manifest(path=[name], time=["3/4/2024 10:00"]) if place == "manifest" else None
    with pytest.raises(bdx.BdxError, match=r"2024-03-04 or 2024-04-03\. .*--date_order=dmy\|mdy"):
        bench.monitor(plant)
    assert times(bench.monitor(plant, date_order="dmy")[0]) == ["2024-04-03T10:00:00"]
    assert times(bench.monitor(plant, date_order="mdy")[0]) == ["2024-03-04T10:00:00"]


def test_one_plain_date_settles_the_order_of_a_column(bench):
    paths = bench.write(bench.healthy(2))
    manifest = bench.manifest(Path=paths, Date=["4/13/24", "4/3/24"], Time=["9:00 AM", "1:30 PM"])
    assert times(bench.monitor(manifest)[0]) == ["2024-04-03T13:30:00", "2024-04-13T09:00:00"]


def test_times_are_ordered_across_zones(bench):
    written = ["2024-10-27T02:10:00+01:00", "2024-10-27T02:40:00+02:00"]
    manifest = bench.manifest(path=bench.write(bench.healthy(2)), time=written)
    assert times(bench.monitor(manifest)[0]) == written[::-1]


def test_facts_are_given_once(bench):
    paths = bench.write(bench.healthy(2, rpm=1200, fault="outer", sizes=8, orders=(2,)))
    facts = {
        "rpm": 1200,
        "geometry": '"9,0.3126,1.537"',
        "signal_unit": "g",
        "machine_class": "Large rigid",
    }

    def told(plant):
        [found] = bdx.monitor(plant, sample_rate_hz=bench.rate_hz)
        return found.machine, found.fault, found.zone

    first_row_only = {name: [fact, ""] for name, fact in facts.items()}
    manifest = bench.manifest(
        path=paths, machine=["pump", "Pump\N{NO-BREAK SPACE}\0"], **first_row_only
    )
    assert told(manifest) == ("pump", "outer", "A")
    table = bench.manifest(machine=["PUMP"], **{name: [fact] for name, fact in facts.items()})
    table.rename(bench.folder / "machines.csv")
    assert told(bench.folder) == ("pump", "outer", "A")
    assert bench.monitor(rpm=3000, signal_unit="mm/s")[0].velocity_mm_s == pytest.approx(
        1.66, rel=0.1
    )


def test_a_machine_without_recordings_or_with_old_ones_is_shown(bench):
    bench.write(bench.healthy(2))
    bench.write(bench.healthy(2), machine="fan", first_hour=24)
    (bench.folder / "machines.csv").write_text("machine,rpm\npmup,1500\n")
    found = {condition.machine: condition for condition in bench.monitor()}
    assert "no recordings of a machine 'pmup'" in found["pmup"].left_out[0].reason
    assert found["pump"].notes == ["It has had no recording since 2024-03-01 01:00."]
    assert found["fan"].notes == []


@pytest.mark.parametrize(
    ("facts", "message"),
    [
        ({"sample_rate_hz": None}, "sample rate is not known.*None of the other 1 files"),
        ({"rpm": -1}, "--rpm"),
        ({"date_order": "ydm"}, "--date_order"),
        ({"repaired": "fan@2024-03-01"}, "--repaired: there are no recordings of a machine 'fan'"),
        ({"repaired": "03/04/2024"}, "--repaired: its date could be"),
        ({"repaired": "last week"}, "--repaired: 'last week' is no date"),
        ({"machines": "absent.csv"}, "absent.csv"),
        ({"report": "page.csv"}, "--report"),
    ],
)
def test_mistakes_are_named(bench, facts, message):
    bench.write(bench.healthy(2))
    with pytest.raises(bdx.BdxError, match=message):
        bench.monitor(**facts)
