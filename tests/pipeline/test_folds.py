"""Idle stretches, shared samples and cross-validation's folds."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bdx import BdxError, Recording
from bdx.pipeline import folds, idle, pieces, windows

RATE, WINDOW = 8000, 256


def noise(samples, seed, channels=1):
    return np.random.default_rng(seed).normal(size=(samples, channels)).astype(np.float32)


def recording(signal, label="a", **facts):
    return Recording(signal, RATE, tuple("xyz"[: signal.shape[1]]), label, **facts)


@pytest.mark.parametrize("level", [0, 1e-4, 0.1])
@pytest.mark.parametrize(("start", "stop"), [(0, 9000), (20_000, 30_000), (12_000, 40_000)])
@pytest.mark.parametrize("channels", [[0, 1], [1]])
def test_an_idle_stretch_is_cut_out_with_little_more(level, start, stop, channels):
    signal = noise(40_000, 0, channels=2)
    signal[start:stop, channels] *= level
    [spans] = idle.running_spans([recording(signal + 5)], window=WINDOW)
    kept = np.zeros(40_000, bool)
    for first, last in spans:
        kept[first:last] = True
    assert not kept[start:stop].any() and kept.sum() >= 40_000 - (stop - start) - 512


def test_a_running_machine_is_kept_whole():
    time = np.arange(80_000)[:, None]
    signals = {
        "a knock": noise(80_000, 0) * np.where(abs(time - 9000) < 1000, 50, 1),
        "impacts": noise(80_000, 1) * (0.01 + np.exp(-(time % 900) / 50)),
        "a slow press": noise(80_000, 2) * np.where(time % 6000 < 2500, 1, 0.05),
        "a tachometer": np.hstack([noise(80_000, 3), time % 3000 < 20]),
        "a dead channel": noise(80_000, 4, channels=2) * [1, 0],
    }
    for name, signal in signals.items():
        spans = idle.running_spans([recording(np.float32(signal))], window=4096)
        assert spans == [[(0, 80_000)]], name


def test_a_file_of_a_stopped_machine_is_left_out_but_a_quiet_label_is_not():
    gains = {"a": (1, 0.2, 0.001), "off": (0.001, 0.001)}
    given = [
        recording(gain * noise(9000, 10 * len(label) + seed), label, source=f"{label}{seed}")
        for label in gains
        for seed, gain in enumerate(gains[label])
    ]
    vetted = pieces.vetted(given, WINDOW)
    assert [piece.source for piece in vetted.recordings] == ["a0", "a1", "off0", "off1"]
    assert "most in a2" in vetted.notes[0]


def test_a_label_that_never_runs_for_a_window_is_refused():
    signal = noise(9000, 0) * (np.arange(9000)[:, None] < 700)
    with pytest.raises(BdxError, match=r"brief\.csv: it is flat or idle"):
        pieces.vetted([recording(np.float32(signal), source="brief.csv")], 1024)


def traced(vetted, places, origins):
    """Return the samples of the sources that windows hold. A piece's `source` numbers its file."""
    starts = [origins[int(vetted.recordings[piece].source)] + start for piece, start in places]
    return set((np.array(starts)[:, None] + np.arange(WINDOW)).ravel().tolist())


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from([1, 3]), st.booleans())
def test_no_split_has_a_shared_sample_on_both_sides(seed, takes, labels_meet):
    """Takes are saved as overlapping files, in any order, each with its own gain and rounding."""
    rng, length = np.random.default_rng(seed), 12_000
    source = noise(2 * takes * (length + 4000), seed)
    files = [
        (label, (takes * side + take) * (length + 4000 * (takes > 1 or not labels_meet)) + offset)
        for side, label in enumerate("ab")
        for take in range(takes)
        for offset in range(0, length, int(rng.integers(700, 2500)))
    ]
    files = [files[index] for index in rng.permutation(len(files))]
    origins = [origin for _, origin in files]
    given = [
        recording(np.round(rng.uniform(50, 99) * source[at : at + 4000]), label, source=str(index))
        for index, (label, at) in enumerate(files)
    ]
    options = {"window": WINDOW, "windows_per_class": 200, "scaling": "centred"}
    pool = windows.pool(given, **options)
    places, labels = pool.part.places, pool.part.labels
    split, dealt = folds.draw(pool.pieces, places, labels, window=WINDOW, most=5)
    assert (split, len(dealt)) == ("blocks" if takes == 1 else "recordings", 3)
    assert sorted(np.concatenate([fold.test for fold in dealt])) == list(range(len(labels)))
    narrowed, validation = folds.set_aside(pool.pieces, places, labels, dealt, window=WINDOW)
    chosen_on = traced(pool.pieces, places[validation], origins)
    for fold in (*dealt, *narrowed):
        train, test = (traced(pool.pieces, places[rows], origins) for rows in fold)
        assert not train & test and set(labels[fold.train]) == {0, 1}
    assert not any(chosen_on & traced(pool.pieces, places[f.test], origins) for f in narrowed)
    for protocol in ("grouped", "blocked"):
        data = windows.build(given, protocol=protocol, vet=True, **options)
        parts = data.train, data.validation, data.test
        train, validation, test = (traced(data.pieces, part.places, origins) for part in parts)
        assert not (train & validation or train & test or validation & test)


def test_samples_that_two_files_share_twice_are_kept_apart_at_both_places():
    first, second = noise(3000, 0), noise(3000, 1)
    given = [recording(np.vstack(halves)) for halves in ((first, second), (second, first))]
    vetted = pieces.vetted(given, WINDOW)
    asked = np.array([[1, 500], [1, 3500]])
    assert vetted.touching(asked, np.array([[0, 600]]), WINDOW).tolist() == [False, True]
    assert vetted.touching(asked, np.array([[0, 3600]]), WINDOW).tolist() == [True, False]


def test_shared_samples_are_found_in_files_that_get_resampled():
    source = noise(30_000, 0)
    given = [
        replace(recording(source[at : at + 9000]), sample_rate_hz=3 * RATE) for at in (0, 4001)
    ]
    vetted = pieces.vetted([*given, recording(noise(9000, 1))], WINDOW)
    assert vetted.groups[0] == vetted.groups[1] != vetted.groups[2]
    assert vetted.starts[1] - vetted.starts[0] == pytest.approx(4001 / 3, abs=1)


@pytest.mark.parametrize(
    ("facts", "split", "want"),
    [
        ({"unit": "ppqqrrss", "condition": "12121212"}, "units", [0, 0, 1, 1] * 2),
        ({"unit": "ppppqqqq", "condition": "12122121"}, "conditions", [0, 1, 0, 1, 1, 0, 1, 0]),
        (
            {"rpm": [1797, 1730, 900, 905, 898, 1772, 903, 1750]},
            "conditions",
            [0, 0, 1, 1, 1, 0, 1, 0],
        ),
        ({"condition": "11112222"}, "recordings", [0, 1, 2, 3] * 2),
    ],
)
def test_the_strictest_grouping_that_keeps_every_label_in_training_is_held_out(facts, split, want):
    given = [
        recording(noise(900, i), "ab"[i // 4], **{name: facts[name][i] for name in facts})
        for i in range(8)
    ]
    found, fold_of_piece = folds.deal_pieces(pieces.vetted(given, WINDOW), most=5)
    assert (found, fold_of_piece.tolist()) == (split, want)


def test_three_windows_of_a_label_are_enough_and_one_is_not():
    def tested_labels(samples):
        given = [recording(noise(9000, 0)), recording(noise(samples, 1), "b")]
        pool = windows.pool(given, window=WINDOW, windows_per_class=50, scaling="centred")
        labels = pool.part.labels
        dealt = folds.draw(pool.pieces, pool.part.places, labels, window=WINDOW, most=3).folds
        return set(np.concatenate([labels[fold.test] for fold in dealt]))

    assert tested_labels(3 * WINDOW) == {0, 1}
    with pytest.raises(BdxError, match="Class 'b': it is too short"):
        tested_labels(WINDOW + 99)
