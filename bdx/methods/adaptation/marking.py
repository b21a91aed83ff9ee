"""The technique `match`: from unlabelled windows to their groups, and on to landmarks."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bdx.heads.landmarks import SPECTRUM, Landmarks
from bdx.methods.adaptation import matching, whitening
from bdx.methods.adaptation.config import Unlabelled
from bdx.methods.adaptation.matching import UNMATCHED, Group
from bdx.methods.adaptation.whitening import Whitening, means_of, span_of
from bdx.methods.recipe import Facts
from bdx.training import inference
from bdx.training.trainer import Examples

# With the speed, these tell the faults of a rotor apart, which hardly move the broad spectrum.
_ROTOR_VIEWS = ("shaft_orders", "unbalance")
_NOMINAL_SPEED = 30 / 12_000  # turns per sample
_NOMINAL_HZ = 30
_SAME_SPEED = 0.04  # the share by which two speeds of one condition may differ
_MOST_UNMATCHED = 64  # groups that get a landmark


class Matched(NamedTuple):
    """What unlabelled windows turned out to be."""

    groups: list[Group]  # They name their recordings as `Unlabelled.recordings` does.
    landmarks: Landmarks | None  # None if no group has a class


def matched(train: Examples, facts: Facts, unlabelled: Unlabelled) -> Matched:
    """Match new recordings with the classes of `train`, whose speeds and recordings `facts` has."""
    numbers, first_windows, recordings = np.unique(
        unlabelled.recordings, return_index=True, return_inverse=True
    )
    sources = train.labels if facts.recordings is None else facts.recordings
    spectra = inference.apply_front_end(SPECTRUM, train.inputs)
    new_spectra = inference.apply_front_end(SPECTRUM, unlabelled.inputs)
    by_spectrum = whitening.fit(spectra, train.labels, recordings=sources)

    by_all, new_features = by_spectrum, new_spectra
    speeds = np.hstack([np.nan if facts.speeds is None else facts.speeds, unlabelled.speeds])
    if np.isfinite(speeds).all():
        nominal = _NOMINAL_HZ / facts.sample_rate_hz if facts.sample_rate_hz else _NOMINAL_SPEED
        rotor = replace(SPECTRUM, nominal=nominal, names=_ROTOR_VIEWS)
        lines = inference.apply_front_end(rotor, train.inputs, facts.speeds)
        new_lines = inference.apply_front_end(rotor, unlabelled.inputs, unlabelled.speeds)
        by_all = whitening.fit(np.hstack([spectra, lines]), train.labels, recordings=sources)
        new_features = np.hstack([new_spectra, new_lines])

    conditions = _conditions(unlabelled)[first_windows]
    groups = matching.match(
        by_all, new_features, recordings, conditions=conditions, healthy=unlabelled.healthy
    )
    groups = _only_at_new_speeds(groups, unlabelled.speeds[first_windows], facts.speeds)
    landmarks = None
    if any(group.label != UNMATCHED for group in groups):
        landmarks = _landmarks(by_spectrum, groups, new_spectra, recordings, labelled=spectra)
    named = [group._replace(recordings=numbers[group.recordings]) for group in groups]
    return Matched(named, landmarks)


def _conditions(unlabelled: Unlabelled) -> np.ndarray:
    """Number the conditions `[window]`, which differ in their name or clearly in their speed."""
    speeds, places = np.unique(np.nan_to_num(unlabelled.speeds), return_inverse=True)
    is_further = speeds[1:] > speeds[:-1] * (1 + _SAME_SPEED)
    by_speed = np.concatenate([[0], is_further.cumsum()])[places]
    if unlabelled.conditions is None:
        return by_speed
    return np.unique(np.stack([by_speed, unlabelled.conditions]), axis=1, return_inverse=True)[1]


def _only_at_new_speeds(
    groups: list[Group], speeds: np.ndarray, trained: np.ndarray | None
) -> list[Group]:
    """If the speed is what is new, a strange sound at a trained speed is more likely a fault."""
    if trained is None:
        return groups
    ratios = speeds[:, None] / np.unique(trained)
    is_trained = (np.abs(np.log(ratios)) <= np.log1p(_SAME_SPEED)).any(1)
    at_new_speed = {group.condition for group in groups if not is_trained[group.recordings].all()}
    if not at_new_speed:
        return groups
    return [
        group if group.condition in at_new_speed else group._replace(label=UNMATCHED)
        for group in groups
    ]


def _landmarks(
    space: Whitening,
    groups: list[Group],
    spectra: np.ndarray,
    recordings: np.ndarray,
    *,
    labelled: np.ndarray,
) -> Landmarks:
    """Return a landmark for each matched group, and one without a vote for every other sound."""
    classes = len(space.centres)
    points = space.applied(spectra)
    by_recording = means_of(points, recordings)

    def centre_of(group: Group) -> np.ndarray:
        return points[np.isin(recordings, group.recordings)].mean(0)

    named = [group for group in groups if group.label != UNMATCHED]
    unnamed = [group for group in groups if group.label == UNMATCHED]
    unnamed.sort(key=lambda group: -len(group.recordings))
    centres = [*map(centre_of, named + unnamed[:_MOST_UNMATCHED]), *space.centres]
    # A class that was not heard at a condition probably moves as those do that were.
    for condition in sorted({group.condition for group in named}):
        heard = [group for group in named if group.condition == condition]
        shift = np.mean([centre_of(group) - space.centres[group.label] for group in heard], axis=0)
        centres += list(np.delete(space.centres, [group.label for group in heard], axis=0) + shift)

    basis = span_of(np.array(centres))
    axes = basis.shape[1]
    # Overlapping windows of a short recording hide their noise, so the labelled ones set a floor.
    new_variance = np.square((points - by_recording[recordings]) @ basis).mean()
    variance = max(new_variance, space.noise / len(basis), 1e-12)
    reaches = np.zeros(len(centres))
    votes = np.zeros((len(centres), classes))
    for row, group in enumerate(named):
        reaches[row] = space.gaps[group.label] ** 2 / variance + 2 * axes
        votes[row, group.label] = group.trust

    offset = labelled.mean(0)
    scaled = basis / np.sqrt(variance)
    landmarks = Landmarks(
        offset=offset,
        projection=space.projection(scaled),
        centres=(np.array(centres) - space.applied(offset)) @ scaled,
        reaches=reaches,
        votes=votes,
    )
    return Landmarks(*(array.astype(np.float32) for array in landmarks))
