from dataclasses import replace

import numpy as np
import pytest
import scipy.signal
from hypothesis import given
from hypothesis import strategies as st

from bdx import BdxError, Recording
from bdx.pipeline import pieces, protocols, splits, windows
from bdx.pipeline.align import align


def samples(part, window):
    return {
        (recording, start + i) for recording, start in part.places.tolist() for i in range(window)
    }


def parts_of(protocol, lengths, window, count):
    """Return the three parts of one class, whose recordings have these lengths."""
    given = [noise("a", seed, length) for seed, length in lengths.items()]
    # Aligning would refuse a recording of one sample as flat, so longer ones stand in for that.
    whole = pieces.whole([noise("a", seed) for seed in lengths], window)
    whole = replace(whole, recordings=given)
    plan = protocols.plan(protocol, whole, window=window, windows_per_class=count)
    dataset = windows.as_planned(whole, plan, window=window, scaling="dataset")
    return dataset.train, dataset.validation, dataset.test


@given(
    st.integers(1, 40), st.lists(st.integers(0, 400), min_size=1, max_size=6), st.integers(5, 200)
)
def test_blocked_parts_share_no_sample(window, extras, count):
    lengths = {i: window + extra for i, extra in enumerate(extras)}
    if len(lengths) < 3 and max(lengths.values()) < 3 * window:
        with pytest.raises(BdxError, match="too short"):
            parts_of("blocked", lengths, window, count)
        return
    parts = parts_of("blocked", lengths, window, count)
    train, validation, test = (samples(part, window) for part in parts)
    assert train and validation and test
    assert not (train & validation or train & test or validation & test)
    assert all(0 <= i < lengths[recording] for recording, i in train | validation | test)
    assert all(len(np.unique(part.places, axis=0)) == len(part.places) for part in parts)


def test_blocked_by_hand():
    parts = parts_of("blocked", {0: 100}, window=10, count=10)
    assert [p.places[:, 1].tolist() for p in parts] == [[0, 10, 20, 30, 40, 50], [60, 70], [80, 90]]
    crowded = parts_of("blocked", {0: 100}, window=10, count=50)
    assert [(len(p.places), p.without_overlap) for p in crowded] == [(30, 6), (10, 2), (10, 2)]


def test_the_papers_protocol_leaks():
    parts = parts_of("paper", {0: 500}, window=50, count=103)
    assert [len(part.places) for part in parts] == [61, 21, 21]
    assert len(np.unique(np.concatenate([part.places for part in parts]), axis=0)) == 103
    assert samples(parts[0], 50) & samples(parts[2], 50)


def noise(label, seed, length=2000, rate=1000.0, channels=("x", "y")):
    signal = np.random.default_rng(seed).normal(3, 2, (length, len(channels))).astype("f")
    return Recording(signal, rate, channels, label, f"{label}.csv")


def build(recordings, scaling="dataset"):
    options = {"protocol": "blocked", "window": 16, "windows_per_class": 50, "seed": 0}
    return windows.build(recordings, scaling=scaling, **options)


def test_scaling_comes_from_the_training_part_alone():
    recordings = [noise("a", 0), noise("b", 1)]
    before = build(recordings)
    recordings[0].signal[1200:] += 100
    after = build(recordings)
    assert before.preprocessing == after.preprocessing
    assert before.fingerprint() != after.fingerprint()
    np.testing.assert_allclose(after.train.windows.mean((0, 1)), 0, atol=1e-5)
    np.testing.assert_allclose(after.train.windows.std((0, 1)), 1, atol=1e-5)
    assert np.bincount(after.validation.sample(6).labels).tolist() == [3, 3]


def test_window_scaling_hides_offset_and_gain():
    a, b = noise("a", 0), noise("b", 1)
    plain, louder = (build([a, x], "window") for x in (b, replace(b, signal=5 * b.signal + 9)))
    np.testing.assert_allclose(plain.test.windows, louder.test.windows, atol=1e-4)


def test_centred_scaling_hides_the_offset_and_keeps_the_gain():
    a, b = noise("a", 0), noise("b", 1)
    plain, shifted, louder = (
        build([a, replace(b, signal=signal)], "centred")
        for signal in (b.signal, b.signal + 50, 3 * b.signal)
    )
    np.testing.assert_allclose(plain.test.windows, shifted.test.windows, atol=1e-4)
    quiet, loud = (louder.test.windows[louder.test.labels == label].std() for label in (0, 1))
    assert loud / quiet == pytest.approx(3, rel=0.15)


def test_channels_are_matched_by_name_and_short_gaps_bridged():
    other = noise("b", 1, channels=("Y", "X"))
    other.signal[4:7, 0] = 1, np.nan, 3
    (_, got), _ = align([noise("a", 0), other])
    np.testing.assert_array_equal(got.signal[:, 0], other.signal[:, 1])
    assert got.signal[5, 1] == 2


def test_mixed_rates_leave_no_trace_at_the_band_edge():
    fast = noise("b", 1, 400_000, 4000.0)
    (slow, resampled), _ = align([noise("a", 0, 100_000), replace(fast, signal=2 * fast.signal)])
    assert resampled.sample_rate_hz == 1000 and len(resampled.signal) == 100_000
    powers = [scipy.signal.welch(r.signal[500:-500, 0], nperseg=64)[1] for r in (slow, resampled)]
    np.testing.assert_allclose(powers[0][1:], powers[1][1:], rtol=0.2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sample_rate_hz": None}, "b.csv: its sample rate is not known"),
        ({"signal": np.ones((2000, 2))}, "b.csv: the signal is flat"),
        ({"signal": np.full((2000, 2), np.nan)}, "b.csv: channel 1 lacks 2000 values"),
        ({"signal": noise("b", 1, 47).signal}, "Class 'b'.*too short.*at least 48 samples"),
        ({"signal": noise("b", 1, 15).signal}, "b.csv: it is too short"),
        ({"signal": noise("a", 0).signal}, "b.csv holds the same signal as a.csv"),
        ({"channels": ("y", "z")}, "b.csv: it has the channels y, z, where x, y are expected"),
        ({"signal": np.arange(99.0)}, r"b.csv: the signal's shape is \(99,\)"),
        ({"label": "a"}, "at least two classes"),
        ({"label": None}, "b.csv: it has no label"),
    ],
)
def test_unusable_recordings_are_refused(change, message):
    with pytest.raises(BdxError, match=message):
        build([noise("a", 0), replace(noise("b", 1), **change)])


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 5)), min_size=1, max_size=20))
def test_held_out_groups_leave_every_label_on_both_sides(pairs):
    labels, units = [label for label, _ in pairs], [f"u{unit}" for _, unit in pairs]
    split, tested = splits.held_out(labels, units, np.arange(len(pairs)), np.random.default_rng(0))
    assert (split == "blocks") == (min(map(labels.count, labels)) < 2) == (not tested)
    if tested:
        sides = [[i for i in range(len(pairs)) if (i in tested) == side] for side in (0, 1)]
        assert {labels[i] for i in sides[0]} == {labels[i] for i in sides[1]} == set(labels)
        assert split != "units" or not {units[i] for i in sides[0]} & {units[i] for i in sides[1]}


@pytest.mark.parametrize(
    ("units", "split"),
    [("aabbccdd", "units"), ("aaaabbbb", "recordings"), ("aabbccd ", "recordings")],
)
def test_whole_units_else_whole_recordings_are_held_out(units, split):
    # Each recording has an offset of its own, by which its windows can be traced.
    recordings = [
        replace(r := noise("ab"[i // 4], i), signal=r.signal + 100 * i, unit=unit.strip() or None)
        for i, unit in enumerate(units)
    ]
    dataset = windows.build(recordings, protocol="grouped", window=16, windows_per_class=50)
    steps = dataset.preprocessing
    train, validation, test, everything = (
        set(np.round((p.windows.mean(1)[:, 0] * steps.deviation[0] + steps.mean[0]) / 100).tolist())
        for p in (dataset.train, dataset.validation, dataset.test, dataset.everything)
    )
    assert dataset.split == split and train == validation and not train & test
    assert train | test == everything == set(range(8))
    assert len(test) == (4 if split == "units" else 2)


def test_units_are_converted_or_refused():
    in_g, other = replace(noise("a", 0), units=("g", "g")), noise("b", 1, channels=("y", "x"))
    (_, got), _ = align([in_g, replace(other, units=("m/s²", ""))])
    np.testing.assert_allclose(got.signal, other.signal[:, ::-1] / [1, 9.80665], rtol=1e-6)
    with pytest.raises(BdxError, match=r"channel y holds velocity \(mm/s\), where acceleration"):
        align([in_g, replace(other, units=("mm/s", "g"))])
