"""Matching new recordings with classes, on points whose classes are known."""

import numpy as np
import pytest

from bdx.methods.adaptation import matching, whitening
from bdx.methods.adaptation.matching import UNMATCHED

CLASSES, BANDS, WINDOWS = 6, 16, 10
CENTRES = 20 * np.eye(CLASSES, BANDS)
ELSEWHERE = np.eye(BANDS)[CLASSES:]  # directions in which no two classes differ


def matched(sounds, *, conditions=None, healthy=None):
    """Return the class that each new recording gets, given its mean spectrum."""
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(CLASSES), 40)
    space = whitening.fit(rng.normal(CENTRES[labels]), labels, recordings=labels)
    recordings = np.repeat(np.arange(len(sounds)), WINDOWS)
    spectra = np.vstack([np.broadcast_to(sound, (WINDOWS, BANDS)) for sound in sounds])
    conditions = np.zeros(len(sounds), int) if conditions is None else np.array(conditions)
    found = np.full(len(sounds), UNMATCHED)
    for group in matching.match(
        space, rng.normal(spectra), recordings, conditions=conditions, healthy=healthy
    ):
        found[group.recordings] = group.label
    return found.tolist()


@pytest.mark.parametrize(
    "truth", [range(6), [0] * 20, [0] * 18 + [2, 5], [0] * 45 + [1, 2, 3, 4, 5]]
)
def test_the_mix_of_classes_plays_no_part(truth):
    shift = 3 * np.sin(np.arange(BANDS))
    assert matched(CENTRES[list(truth)] + shift) == list(truth)


def test_a_shift_that_all_share_is_seen_through():
    shifted = CENTRES + 1.2 * CENTRES[0]  # Each now lies nearest to class 0.
    assert matched(shifted) == list(range(CLASSES))


def test_kinds_of_healthy_recording_are_not_dealt_out_as_faults():
    kinds = CENTRES[0] + 0.3 * CENTRES[1:4] + 12 * ELSEWHERE[:3]
    assert set(matched(kinds)) <= {0, UNMATCHED}
    assert matched(kinds, conditions=[0, 1, 2]) == [0, 0, 0]


def test_an_unknown_fault_beside_healthy_recordings_gets_no_class():
    unknown = CENTRES[0] + 25 * ELSEWHERE[0]
    assert matched([CENTRES[0] + 1] * 9 + [unknown]) == [0] * 9 + [UNMATCHED]
    assert matched([*(CENTRES + 1), unknown]) == [*range(CLASSES), UNMATCHED]


def test_a_recording_between_two_classes_gets_neither():
    assert matched([(CENTRES[0] + CENTRES[1]) / 2]) == [UNMATCHED]


def test_a_recording_that_changes_gets_no_class():
    changing = np.repeat(CENTRES[:2], [7, 3], axis=0)
    assert matched([CENTRES[0], CENTRES[0], changing]) == [0, 0, UNMATCHED]


def test_most_of_a_plant_is_never_taken_for_a_fault():
    assert matched([CENTRES[3]] * 9 + [CENTRES[1]]) == [3] * 9 + [1]
    assert matched([CENTRES[3]] * 9 + [CENTRES[1]], healthy=0) == [UNMATCHED] * 9 + [1]


def test_neither_of_two_classes_that_are_confused_is_named_unless_it_is_the_healthy_one():
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(CLASSES), [400, 20, 40, 40, 40, 40])
    centres = CENTRES.copy()
    centres[1] = centres[0] + 2.5 * ELSEWHERE[0]
    space = whitening.fit(rng.normal(centres[labels]), labels, recordings=labels)
    assert space.twins.tolist() == [0, 0, 2, 3, 4, 5]

    def named(healthy):
        spectra, recordings = np.repeat(centres[[0, 2]], WINDOWS, 0), np.repeat([0, 1], WINDOWS)
        groups = matching.match(
            space, spectra, recordings, conditions=np.zeros(2, int), healthy=healthy
        )
        return {group.recordings[0]: group.label for group in groups}

    assert named(healthy=None) == {0: UNMATCHED, 1: 2}
    assert named(healthy=0) == {0: 0, 1: 2}
