import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import io
from scipy import signal as filters
from scipy.sparse.csgraph import connected_components

from bdx.datasets.simulate import FAULTS, simulate
from bdx.pipeline.overlap import Overlap, find


def noise(samples, seed=0, channels=1):
    return np.random.default_rng(seed).normal(size=(samples, channels)).astype(np.float32)


def rounded(signal, steps_per_deviation=10):
    step = signal.std() / steps_per_deviation
    return np.round(signal / step) * step


def clipped(signal):
    return signal.clip(-0.8, 0.8)


def as_text(signal):
    return np.char.mod("%.3g", signal).astype(np.float32)


def low_pass(signal, edge):
    sections = filters.butter(8, edge, output="sos")
    return filters.sosfilt(sections, signal, axis=0).astype(np.float32)


def groups(count, overlaps):
    links = np.zeros((count, count))
    for found in overlaps:
        links[found.first, found.second] = 1
    return connected_components(links, directed=False)[1].tolist()


def grouped(signals):
    return groups(len(signals), find([signal.astype(np.float32) for signal in signals]))


def cut(signal, length, hop):
    return [signal[start : start + length] for start in range(0, len(signal) - length + 1, hop)]


CHANGES = {
    "none": lambda signal: signal,
    "unit": lambda signal: 100 - 9.81 * signal,
    "tiny gain": lambda signal: 1e-9 * signal,
    "text": as_text,
    "int16": lambda signal: np.round(3000 * signal),
    "float16": lambda signal: signal.astype(np.float16).astype(np.float32),
    "coarse": rounded,
}


@given(
    change=st.sampled_from(list(CHANGES)),
    before=st.integers(0, 3000),
    length=st.integers(512, 5000),
    after=st.integers(0, 3000),
    seed=st.integers(0, 1000),
)
def test_two_pieces_give_their_exact_overlap(change, before, length, after, seed):
    whole = noise(before + length + after, seed)
    found = find([whole[: before + length], CHANGES[change](whole[before:])])
    assert found == [Overlap(0, 1, first_start=before, second_start=0, length=length)]


def test_a_piece_is_found_inside_a_long_recording():
    whole = noise(300_000)
    found = find([whole[131_000:131_600], whole])
    assert found == [Overlap(0, 1, first_start=0, second_start=131_000, length=600)]


def test_a_long_copy_is_one_overlap_though_it_has_many_channels():
    whole = noise(200_000, channels=3)
    assert find([whole, rounded(whole)]) == [Overlap(0, 1, 0, 0, length=200_000)]


def test_a_stretch_is_found_in_the_middle_of_two_different_recordings():
    first, second = noise(9000, seed=1), noise(7000, seed=2)
    second[2500:3300] = -2 * first[4001:4801]
    (found,) = find([first, second])
    assert found.first_start - found.second_start == 1501
    assert found.second_start == pytest.approx(2500, abs=3)
    assert found.length == pytest.approx(800, abs=6)


def test_shuffled_chains_become_one_group_each():
    chains = [cut(noise(20_000, seed), length=2048, hop=512) for seed in (1, 2)]
    order = np.random.default_rng(0).permutation(2 * len(chains[0]))
    pieces = [chains[index % 2][index // 2] for index in order]
    assert grouped(pieces) == [int(index % 2 != order[0] % 2) for index in order]


def test_many_copies_are_joined_without_listing_every_pair():
    found = find([noise(2000)] * 50)
    assert len(found) == 49
    assert groups(50, found) == [0] * 50


@pytest.mark.parametrize("dead", [0, 1])
def test_any_channel_may_be_dead(dead):
    whole = noise(5000, channels=2)
    first, second = whole[:3000].copy(), whole[2000:]
    first[:, dead] = 5
    assert find([first, second]) == [Overlap(0, 1, first_start=2000, second_start=0, length=1000)]


def test_a_slow_signal_is_found_after_coarse_rounding():
    whole = low_pass(noise(12_000), edge=0.1)
    assert grouped([whole[:8000], rounded(whole[3001:])]) == [0, 0]


@pytest.mark.parametrize("start", [8000, 8001])
def test_pieces_are_found_that_were_each_resampled(start):
    whole = low_pass(noise(30_000), edge=0.4)
    pieces = [filters.resample_poly(piece, 1, 2) for piece in (whole[:20_000], whole[start:])]
    assert grouped(pieces) == [0, 0]


def test_empty_short_and_flat_recordings_share_nothing():
    signals = [noise(0), noise(10), noise(10), np.zeros((5000, 1)), np.zeros((5000, 1))]
    assert grouped(signals) == [0, 1, 2, 3, 4]
    assert find([]) == []


def test_adjacent_pieces_are_not_joined():
    assert find(cut(noise(50_000), length=1000, hop=1000)) == []


def test_other_runs_of_the_simulator_are_not_joined():
    runs = [simulate(fault, 8000, seed=seed).signal for fault in FAULTS for seed in range(3)]
    assert find(runs) == []


STEADY = {
    "sine": lambda time: np.sin(0.2137 * time),
    "hum": lambda time: sum(np.sin(0.0262 * k * time + k * k) / k for k in range(1, 60, 2)),
    "square": lambda time: np.sign(np.sin(0.0513 * time)),
    "any period": lambda time: noise(700)[time % 700, 0],
}


def steady_run(name, seed):
    time = np.arange(4000) + 137 * seed
    return (STEADY[name](time)[:, None] + 0.01 * noise(4000, seed + 1)).astype(np.float32)


@pytest.mark.parametrize("name", STEADY)
@pytest.mark.parametrize("spoil", [np.asarray, rounded, clipped])
def test_runs_of_a_periodic_signal_are_not_joined(name, spoil):
    assert find([spoil(steady_run(name, seed)) for seed in range(10)]) == []


@pytest.mark.parametrize("name", STEADY)
def test_a_copy_of_a_periodic_signal_is_found_among_other_runs(name):
    runs = [steady_run(name, seed) for seed in range(5)]
    assert grouped([*runs, 3 * runs[1][1001:]]) == [0, 1, 2, 3, 4, 1]


def test_tones_that_start_in_phase_are_not_joined():
    frequencies = np.random.default_rng(0).uniform(0, 3, size=12)
    tones = np.sin(np.arange(4000)[:, None] * frequencies).sum(axis=1, keepdims=True)
    assert grouped([tones + 0.01 * noise(4000, seed) for seed in range(4)]) == [0, 1, 2, 3]


def test_shared_idle_stretches_are_not_joined():
    running = np.arange(6000)[:, None] % 2000 < 700
    assert find([running * noise(6000, seed) for seed in range(5)]) == []


def test_a_real_bearing_that_nearly_repeats_is_joined_only_where_pieces_overlap(real_data):
    signal = io.loadmat(real_data / "cwru" / "146.mat")["X146_DE_time"].astype(np.float32)
    assert find(cut(signal, length=2500, hop=2500)) == []
    pieces = cut(signal, length=4000, hop=2000)
    assert set(grouped([rounded(piece) for piece in pieces])) == {0}


def test_a_real_tachometer_joins_nothing(real_data):
    table = np.loadtxt(real_data / "gearbox" / "gearbox10.csv", delimiter=",", skiprows=1)
    assert find(cut(table[:, -1:].astype(np.float32), length=2500, hop=2500)) == []
