import numpy as np
import pytest

from bdx.signal.angle import Speed, pulse_times, resample_in_angle, speed_from_pulses
from bdx.signal.demodulation import order_spectra
from bdx.signal.peaks import find_peaks
from bdx.signal.tracking import track_speed
from bdx.signal.velocity import velocity_of, zone_of

RATE_HZ = 8000
TIME = np.arange(4 * RATE_HZ) / RATE_HZ


@pytest.mark.parametrize("hz", [10.0, 29.3, 999.0])
@pytest.mark.parametrize(
    ("unit", "size", "derivatives"),
    [
        ("g", 9.80665, 1),
        ("mg", 9.80665e-3, 1),
        ("m/s²", 1, 1),
        ("in/s", 0.0254, 0),
        ("µm", 1e-6, -1),
    ],
)
def test_the_velocity_of_a_tone(unit, size, derivatives, hz):
    peak = 5e-3 * 2**0.5 * (2 * np.pi * hz) ** derivatives / size
    values = peak * (np.sin(2 * np.pi * hz * TIME) + 3)
    assert velocity_of(values, rate_hz=RATE_HZ, unit=unit).rms_mm_s == pytest.approx(5, rel=0.01)


def test_the_band_of_the_velocity():
    outside = np.sin(2 * np.pi * 5 * TIME) + np.sin(2 * np.pi * 1100 * TIME)
    assert velocity_of(outside, rate_hz=RATE_HZ, unit="mm/s").rms_mm_s < 0.01
    slow = velocity_of(outside, rate_hz=RATE_HZ, unit="mm/s", shaft_hz=5)
    assert slow.rms_mm_s == pytest.approx(0.5**0.5, rel=0.01)
    assert "".join(zone_of(mm_s) for mm_s in (1.39, 1.41, 2.79, 2.81, 4.49, 4.51)) == "ABBCCD"


def test_resampling_keeps_a_high_order_and_removes_what_would_alias():
    turns = Speed(np.array([0, 4]), np.array([20, 30])).turns(len(TIME), rate_hz=RATE_HZ)
    signal = np.sin(2 * np.pi * 100 * turns)[:, None]
    even, samples_per_turn = resample_in_angle(signal, turns)
    expected = np.sin(2 * np.pi * 100 * np.arange(len(even)) / samples_per_turn)
    assert np.abs(even[:, 0] - expected)[200:-200].max() < 0.01
    coarse, _ = resample_in_angle(signal, turns, samples_per_turn=64)
    assert np.abs(coarse[50:-50]).max() < 0.01


def test_a_noisy_tachometer_with_uneven_and_missing_pulses():
    turns = 20 * TIME + TIME**2
    is_high = (turns % 1 < 0.1) | (np.abs(turns % 1 - 0.5) < 0.05)
    waveform = 5.0 * is_high * (turns // 1 != 40) + np.random.default_rng(0).normal(
        0, 0.2, len(TIME)
    )
    speed = speed_from_pulses(pulse_times(waveform, rate_hz=RATE_HZ), pulses_per_turn=2)
    assert speed.hz == pytest.approx(20 + 2 * speed.times_s, rel=0.005)


def test_a_wandering_speed_is_tracked():
    true_hz = 25 * (1 + 0.03 * np.sin(2 * np.pi * TIME / 4))
    turns = np.cumsum(true_hz) / RATE_HZ
    signal = np.sin(2 * np.pi * np.outer(turns, [1, 3, 11])).sum(1)
    signal += np.random.default_rng(0).normal(size=len(TIME))
    speed = track_speed(signal[:, None], rate_hz=RATE_HZ, shaft_hz=25)
    assert np.median(np.abs(np.interp(TIME, *speed) / true_hz - 1)) < 0.002


def test_a_pure_tone_is_one_peak_between_the_cells():
    tone = 3 * np.sin(2 * np.pi * 25 * 3.0571 * TIME)[None]
    peaks = find_peaks(order_spectra(tone, turns=100, segment_turns=64, highest_order=6))
    assert peaks.order == pytest.approx([3.0571], abs=2e-4)
    assert peaks.power == pytest.approx([9], rel=0.01)
