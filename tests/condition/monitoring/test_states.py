"""What raises an alarm, what does not, and what is blamed."""

import re
from datetime import datetime, timedelta

import numpy as np
import pytest

import bdx
from bdx.condition.monitoring.time_left import FACTORS

LEARNT = "l" * 9


def test_running_in_a_spike_and_a_stop_raise_no_alarm(bench):
    signals = [bench.running(gain=1 + 2 * np.exp(-hour / 4)) for hour in range(24)]
    signals[15] *= 30
    signals[17] = bench.running(fault="outer", sizes=20)
    signals[19:22] = bench.at_rest(), bench.at_rest(hum=0.2), np.zeros((4096, 1))
    assert bench.states(bench.follow(signals)) == LEARNT + "n" * 10 + "sss" + "nn"


def test_knocks_in_every_recording_raise_no_alarm(bench):
    signals = bench.healthy(18)
    for signal in signals[12:]:
        signal[2000:2003] += 3 * np.array([[1], [-2], [1]])
    assert bench.follow(signals).state == "normal"


@pytest.mark.parametrize("place", [0, 1, 4])
def test_a_spike_among_the_first_recordings_spoils_no_baseline(bench, place):
    signals = [*bench.healthy(), *bench.healthy(3, gain=2)]
    signals[place] *= 30
    assert bench.states(bench.follow(signals)).lstrip("l").lstrip("n") == "a"


@pytest.mark.parametrize("unit", ["g", None])
@pytest.mark.parametrize(("count", "hum"), [(1, 0), (2, 0), (12, 0), (12, 0.002)])
def test_a_machine_that_stands_still_at_first_is_no_alarm_when_it_starts(bench, count, hum, unit):
    signals = [*(bench.at_rest(hum=hum) for _ in range(count)), *bench.healthy(12)]
    states = bench.states(bench.follow([*signals, *bench.healthy(3, gain=2)], signal_unit=unit))
    assert states.endswith("nnna") and states.count("a") == 1


@pytest.mark.parametrize("kind", ["flat", "missing", "noise", "hum"])
def test_a_dead_sensor_is_named_and_raises_no_alarm(bench, kind):
    signals = bench.healthy(18, channels=2)
    for signal in signals[12:]:
        dead = {
            "flat": 5.0,
            "missing": np.nan,
            "noise": bench.at_rest(),
            "hum": bench.at_rest(hum=1),
        }
        signal[:, 1:] = dead[kind]
    found = bench.follow(signals)
    assert bench.states(found) == LEARNT + "n" * 9
    assert found.notes == [
        "The sensor 2 has heard nothing since 2024-03-01 12:00. Check it and its cable."
    ]
    assert found.zone == "A"


def test_a_slow_rise_is_not_absorbed(bench):
    found = bench.follow([bench.running(gain=1.01**hour) for hour in range(70)])
    first = bench.states(found).index("a")
    assert 1.01 ** (first - 5) == pytest.approx(10 ** (4 / 20), rel=0.06)  # 4 dB above the baseline
    assert found.fault is None and "overall level rose" in found.evidence


def test_each_speed_has_its_own_baseline(bench):
    speeds = [1000] * 12 + [1800, 1800, 1000] * 8
    signals = [bench.running(rpm=rpm, gain=(rpm / 1800) ** 3) for rpm in speeds]
    signals += bench.healthy(3, rpm=1000, gain=0.4)  # which is still quieter than the fast one
    paths = bench.write(signals)
    [found] = bench.monitor(bench.manifest(path=paths, rpm=[*speeds, 1000, 1000, 1000]))
    assert set(bench.states(found)[:-1]) == {"l", "n"}
    assert found.state == "alert"


@pytest.mark.parametrize("fault", ["inner", "outer"])
def test_a_fault_is_blamed_where_it_began_and_never_heals(bench, fault):
    reach = np.array([0.4, 1, 0.4])
    gains = np.array([3, 1, 1])  # A neighbour's sensor may be the loudest.
    sizes = [0] * 14 + [2, 2, 2, 3, 4, 8, 16, 16, 16, 16] + [0] * 4
    found = bench.follow(
        [gains * bench.running(channels=3, fault=fault, sizes=size * reach) for size in sizes]
    )
    states = bench.states(found)
    assert states[:15] == LEARNT + "n" * 6
    assert re.fullmatch("n*a{3,}d{5,}", states[15:])
    alarmed = [entry for entry in found.history if entry.state in ("alert", "danger")]
    assert {entry.channel for entry in alarmed} == {"2"}
    assert [(one.fault, one.channel, one.also_on) for one in found.faults] == [
        (fault, "2", ["1", "3"])
    ]
    assert found.since == found.history[states.index("d")].time
    assert found.faults[0].since == alarmed[0].time


def test_two_faults_at_two_sensors_stay_two(bench):
    def both(inner, outer):
        pair = bench.running(fault="inner", sizes=inner), bench.running(fault="outer", sizes=outer)
        return np.hstack(pair)

    sizes = [(0, 0)] * 12 + [(4, 0)] * 3 + [(4, 16)] * 4
    found = bench.follow([both(*pair) for pair in sizes])
    told = [(one.fault, one.channel, one.state) for one in found.faults]
    assert told == [("outer", "2", "danger"), ("inner", "1", "alert")]


@pytest.mark.parametrize("unit", ["g", "V"])
@pytest.mark.parametrize(
    ("orders", "fault"), [((3,), "unbalance"), ((1, 2), "misalignment"), ((1,) * 6, "looseness")]
)
def test_a_rotor_is_named_by_the_orders_that_rose(bench, orders, fault, unit):
    found = bench.follow([*bench.healthy(), *bench.healthy(3, orders=orders)], signal_unit=unit)
    assert (found.state, found.fault) == ("alert", fault)


def test_sidebands_of_the_mesh_name_a_gear(bench):
    def geared(depth):
        angle = 2 * np.pi * 25 * np.arange(4096) / bench.rate_hz
        mesh = (1 + depth * np.cos(angle)) * np.sin(31 * angle)
        return bench.running() + 0.2 * mesh[:, None]

    found = bench.follow([geared(depth) for depth in [0.05] * 14 + [0.5] * 3], teeth=(31, 47))
    assert (found.state, found.fault) == ("alert", "gear")
    assert "sidebands of gear 1 (31 teeth) rose" in found.evidence and "to 35%" in found.evidence


def test_a_machine_that_is_bad_from_the_start_is_caught(bench):
    bench.write(bench.healthy(3, channels=2, fault="inner", sizes=np.array([1, 8])), machine="worn")
    bench.write(bench.healthy(3, orders=(10,)), machine="shaking")
    bench.write(bench.healthy(3), machine="sound")
    told = [(one.machine, bench.states(one), one.fault, one.channel) for one in bench.monitor()]
    assert told == [
        ("shaking", "lad", "unbalance", "1"),
        ("worn", "laa", "inner", "2"),
        ("sound", "lll", None, None),
    ]
    # 0.15 g at 25 Hz is 6.6 mm/s, which a larger machine may have for a while.
    shaking = bench.monitor(machine_class="large_rigid")[0]
    assert (shaking.state, shaking.zone) == ("alert", "C")
    assert shaking.velocity_mm_s == pytest.approx(6.62, rel=0.02)


def test_a_stop_keeps_the_alarm_and_a_repair_ends_it(bench):
    bench.write([*bench.healthy(12), *bench.healthy(4, fault="outer", sizes=16), bench.at_rest()])
    [stopped] = bench.monitor()
    assert (stopped.state, stopped.alarm, stopped.fault) == ("stopped", "danger", "outer")
    paths = bench.write(bench.healthy(11, gain=2), first_hour=17)
    [unmarked] = bench.monitor()
    assert (unmarked.state, unmarked.since) == ("danger", bench.time(14).isoformat())

    [marked] = bench.monitor(repaired="PUMP@2024-03-01 16:30")
    assert bench.states(marked) == bench.states(stopped) + LEARNT + "nn"
    assert marked.faults == []
    (bench.folder / "machines.csv").write_text("Machine;Repaired\npump;01.03.2024 16:30\n")
    assert bench.monitor() == [marked]
    (bench.folder / "machines.csv").unlink()
    every = sorted(paths[0].parent.iterdir())
    manifest = bench.manifest(path=every, repaired=["yes" * (path == paths[0]) for path in every])
    assert bench.monitor(manifest)[0].history == marked.history


@pytest.mark.parametrize("seed", range(2))
def test_each_state_follows_from_the_past_alone(bench, seed):
    bench.rng = np.random.default_rng(seed)
    signals = []
    for hour in range(30):
        sizes = max(hour - 14, 0) * bench.rng.uniform(0.3, 1.5, 2)
        signals.append(bench.running(channels=2, fault="outer", sizes=sizes))
    signals[bench.rng.integers(30)] = bench.at_rest(channels=2)
    paths = bench.write(signals)
    [whole] = bench.monitor()
    assert set(bench.states(whole)) == set("lnads")
    for count in range(29, 0, -1):
        paths[count].unlink()
        assert bench.monitor()[0].history == whole.history[:count]


def test_time_left_needs_a_trend(bench):
    # Half a dB an hour takes 40 hours to the 20 dB of a failure, of which 19 have passed.
    gains = [1] * 12 + [10 ** (0.5 * hour / 20) for hour in range(20)]
    bench.write([bench.running(gain=gain) for gain in gains], machine="growing")
    bench.write([*bench.healthy(12), *bench.healthy(20, gain=2)], machine="steady")
    growing, steady = bench.monitor()
    assert growing.time_left_hours == pytest.approx([21 * factor for factor in FACTORS], rel=0.1)
    assert "hours left" in growing.next_step
    assert (steady.state, steady.fault, steady.time_left_hours) == ("alert", None, None)


def test_a_change_of_unit_or_of_a_channels_name_changes_nothing(bench):
    bench.folder.mkdir()
    for hour, signal in enumerate(bench.healthy(16)):
        heading, factor = ("DE (g)", 1) if hour < 12 else (f"run{hour} (mg)", 1000)
        path = bench.folder / f"{bench.time(hour):%Y%m%d%H%M}.csv"
        np.savetxt(path, factor * signal, fmt="%.4f", header=heading, comments="")
    assert bench.states(bench.monitor(signal_unit=None)[0]) == LEARNT + "n" * 7


def test_sensors_in_files_of_their_own_are_kept_apart(bench):
    bench.write([*bench.healthy(12, gain=0.2), *bench.healthy(3, gain=0.4)], prefix="free end ")
    bench.write(bench.healthy(15), prefix="drive end ")
    [found] = bench.monitor()
    assert (found.state, found.channel) == ("alert", "free end 1")
    assert "s" not in bench.states(found)


def test_a_dead_sensor_in_a_file_of_its_own_is_no_stop(bench):
    bench.write(bench.healthy(15), prefix="a ")
    bench.write([*bench.healthy(11), *(bench.at_rest() for _ in range(4))], prefix="b ")
    [found] = bench.monitor()
    assert (found.state, found.next_step) == ("normal", "Check the sensor b 1 and its cable.")
    for prefix in ("a ", "b "):
        bench.write([bench.at_rest(), bench.at_rest()], prefix=prefix, first_hour=15)
    assert bench.states(bench.monitor()[0]).endswith("nssss")


def test_a_speed_column_sets_the_baseline_and_a_broken_one_hides_nothing(bench):
    bench.folder.mkdir()
    history = [(1000, bench.running(rpm=1000, gain=0.3)) for _ in range(3)]
    history += [(1500, signal) for signal in bench.healthy(10)]
    history += [(0, bench.at_rest()), *((0, signal) for signal in bench.healthy(3, gain=2))]
    for hour, (rpm, signal) in enumerate(history):
        table = np.column_stack([signal, np.full(len(signal), rpm)])
        path = bench.folder / f"{bench.time(hour):%Y%m%d%H%M}.csv"
        np.savetxt(path, table, fmt="%.5f", delimiter=",", header="x,rpm", comments="")
    assert bench.states(bench.monitor()[0]) == "lll" + LEARNT + "nsnna"
    assert bench.states(bench.monitor(rpm=None)[0]).endswith("nssss")


def test_the_ims_bearing_is_found_sooner_than_by_its_level(bench, real_data):
    def time_of(index):
        return (datetime(2004, 2, 12, 10, 32, 39) + timedelta(minutes=10 * index)).isoformat()

    geometry = (16, 0.331, 2.815, 15.17)
    [found] = bdx.monitor(real_data / "ims", rpm=2000, geometry=geometry, signal_unit="mg")
    *running, last = found.history
    alarmed = [entry for entry in running if entry.state in ("alert", "danger")]
    assert time_of(520) <= alarmed[0].time <= time_of(537)
    assert alarmed == running[-len(alarmed) :]
    assert {(entry.channel, entry.fault) for entry in alarmed} == {("bearing_1", "outer")}
    assert next(entry.time for entry in alarmed if entry.state == "danger") < time_of(983 - 36)
    assert (last.state, len(found.faults)) == ("stopped", 1)
