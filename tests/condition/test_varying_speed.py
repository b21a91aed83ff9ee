"""A speed that varies is followed, by a tachometer, a speed column or the signal itself."""

import numpy as np
import pytest

import bdx


@pytest.mark.parametrize("hum", [0, 3])
@pytest.mark.parametrize("fault", ["inner", "outer"])
def test_a_ramp_is_followed_in_the_signal(rig, fault, hum):
    found = rig(ramp=0.1).fault(fault).tones({1: 0.3}).hum(50, hum).screen(bearing=6203)
    assert found.verdict == fault
    assert found.rpm_range == pytest.approx([0.95 * 1470, 1.05 * 1470], rel=0.005)


def test_a_steady_speed_is_left_alone(rig):
    assert rig().fault("outer").screen(bearing=6203).rpm_range is None
    assert rig().screen(bearing=6203).rpm_range is None


def columns(machine):
    """Return each way of recording the speed: the name, the values, and the flag it needs."""
    turns, time = machine.turns, machine.time
    return {
        "tach": (5.0 * (turns % 1 < 0.1), None),
        "key": (-3.0 * (4 * turns % 1 < 0.3), "key:4"),
        "marks": (np.interp(np.arange(1, 2 * turns[-1]) / 2, turns, time), "marks:2"),
        "rpm": (60 * np.gradient(turns, time), None),
    }


@pytest.mark.parametrize("channels", [(), ("x",)])
@pytest.mark.parametrize("name", ["tach", "key", "marks", "rpm"])
def test_a_run_up_is_followed_as_it_was_measured(rig, tmp_path, name, channels):
    machine = rig(ramp=0.6).fault("outer")
    values, tach = columns(machine)[name]
    np.savez(tmp_path / "run.npz", x=machine.values, fs=8000, **{name: values})
    found = bdx.screen(tmp_path / "run.npz", bearing=6203, tach=tach, channels=channels)
    assert found.verdict == "outer" and [spectra.channel for spectra in found.spectra] == ["x"]
    assert found.rpm_source == ("speed column" if name == "rpm" else "tachometer")
    assert found.rpm == pytest.approx(1470, rel=0.003)
    assert found.rpm_range == pytest.approx([0.7 * 1470, 1.3 * 1470], rel=0.04)


def test_a_tachometer_without_pulses_is_passed_over_unless_it_is_named(rig, tmp_path):
    machine = rig().fault("outer")
    np.savez(tmp_path / "run.npz", x=machine.values, fs=8000, tach=rig().values)
    found = bdx.screen(tmp_path / "run.npz", bearing=6203, rpm=1500)
    assert found.verdict == "outer" and "tachometer is not used" in found.notes[0]
    with pytest.raises(bdx.BdxError, match="no regular pulses"):
        bdx.screen(tmp_path / "run.npz", rpm=1500, tach="tach")


@pytest.mark.parametrize("rpm", [None, 1500])
def test_a_speed_column_of_zeros_is_a_stopped_machine(rig, tmp_path, rpm):
    np.savez(tmp_path / "run.npz", x=rig().values, fs=8000, rpm=np.zeros(32_000))
    assert bdx.screen(tmp_path / "run.npz", rpm=rpm).stopped
