"""The technique `match`: from unlabelled windows to their groups, and on to landmarks."""

from typing import NamedTuple

import numpy as np

from bdx.heads.classifier import Classifier
from bdx.heads.ensemble import Ensemble
from bdx.heads.landmarks import VIEWS, Landmarks, first_views
from bdx.methods.adaptation import matching, whitening
from bdx.methods.adaptation.config import Unlabelled
from bdx.methods.adaptation.matching import UNMATCHED, Group
from bdx.methods.adaptation.whitening import Whitening, means_of, span_of
from bdx.methods.auto import front_end_for
from bdx.methods.recipe import Facts
from bdx.pipeline.views import Views
from bdx.training import inference
from bdx.training.trainer import Examples

_SAME_SPEED = 0.04  # the share by which two speeds of one condition may differ
_MOST_UNMATCHED = 64  # groups that get a landmark


class Matched(NamedTuple):
    """What unlabelled windows turned out to be."""

    groups: list[Group]  # They name their recordings as `Unlabelled.recordings` does.
    marked: int  # So many of the first groups are the first landmarks, in the same order.
    landmarks: Landmarks | None  # None if no group has a class


def matched(
    classifier: Classifier | Ensemble, train: Examples, facts: Facts, unlabelled: Unlabelled
) -> Matched:
    """Match new recordings with the classes of `train`.

    Args:
        classifier: What was trained on `train`.
        train: The labelled windows.
        facts: Their speeds and their recordings.
        unlabelled: The windows of the new recordings.
    """
    numbers, first_windows, recordings = np.unique(
        unlabelled.recordings, return_index=True, return_inverse=True
    )
    sources = train.labels if facts.recordings is None else facts.recordings
    views = _views(facts, unlabelled)
    labelled = inference.apply_front_end(views, train.inputs, facts.speeds)
    features = inference.apply_front_end(views, unlabelled.inputs, unlabelled.speeds)
    space = whitening.fit(labelled, train.labels, recordings=sources)

    conditions = _conditions(unlabelled)[first_windows]
    healthy = unlabelled.healthy
    if healthy is None:  # Most of a plant then gets only the class that it gets anyway.
        answers = classifier.probabilities(unlabelled.inputs, unlabelled.speeds)
        healthy = int(answers.mean(0).argmax())
    groups = matching.match(space, features, recordings, conditions=conditions, healthy=healthy)
    speeds = unlabelled.speeds[first_windows]
    groups = _only_at_new_speeds(groups, speeds, facts.speeds)
    named = [group for group in groups if group.label != UNMATCHED]
    unnamed = [group for group in groups if group.label == UNMATCHED]
    unnamed.sort(key=lambda group: -len(group.recordings))
    marked, landmarks = [], None
    if named:
        marked = named + unnamed[:_MOST_UNMATCHED]
        known = np.concatenate([group.recordings for group in named])
        landmarks = Landmarks(
            views=np.array(len(views.names)),
            nominal=np.array(views.nominal, np.float32),
            assumed_speed=_shared_speed(speeds[known]),
            **_places(space, marked, features, recordings, offset=labelled.mean(0)),
        )
    renumbered = [group._replace(recordings=numbers[group.recordings]) for group in named + unnamed]
    return Matched(renumbered, len(marked), landmarks)


def _views(facts: Facts, unlabelled: Unlabelled) -> Views:
    """Return the spectrum, and beside it the views that the known speeds allow.

    Those tell apart faults of a bearing or a rotor that share a broad spectrum.
    """
    speeds = facts.speeds
    if speeds is None or not np.isfinite(np.hstack([speeds, unlabelled.speeds])).all():
        return first_views(1, nominal=1.0)
    # Less than a turn shows no order, and such features only blur the landmarks.
    if min(speeds.min(), unlabelled.speeds.min()) * unlabelled.inputs.shape[1] < 1:
        return first_views(1, nominal=1.0)
    # Only several labelled speeds show how the shaft's lines grow with the speed.
    count = len(VIEWS) if _differ(speeds) else VIEWS.index("shaft_orders")
    nominal = np.float32(front_end_for(facts.sample_rate_hz, None).nominal)  # as it is stored
    return first_views(count, nominal=float(nominal))


def _differ(speeds: np.ndarray) -> bool:
    return bool(speeds.max() > speeds.min() * (1 + _SAME_SPEED))


def _shared_speed(speeds: np.ndarray) -> np.ndarray:
    """Return the speed that all the recordings have, or 0."""
    shared = 0 if _differ(speeds) else np.nan_to_num(np.median(speeds))
    return np.array(shared, np.float32)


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


def _places(
    space: Whitening,
    groups: list[Group],
    features: np.ndarray,
    recordings: np.ndarray,
    *,
    offset: np.ndarray,
) -> dict[str, np.ndarray]:
    """Return the fields that place the `Landmarks`.

    The groups get the first landmarks, in their order. Only a matched one has a vote.
    """
    classes = len(space.centres)
    points = space.applied(features)
    by_recording = means_of(points, recordings)

    def centre_of(group: Group) -> np.ndarray:
        return points[np.isin(recordings, group.recordings)].mean(0)

    named = [group for group in groups if group.label != UNMATCHED]
    centres = [*map(centre_of, groups), *space.centres]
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
    for row, group in enumerate(groups):
        gap = space.gaps.max()
        if group.label != UNMATCHED:
            gap = space.gaps[group.label]
            votes[row, group.label] = group.trust
        reaches[row] = gap**2 / variance + 2 * axes

    scaled = basis / np.sqrt(variance)
    fields = {
        "offset": offset,
        "projection": space.projection(scaled),
        "centres": (np.array(centres) - space.applied(offset)) @ scaled,
        "reaches": reaches,
        "votes": votes,
    }
    return {name: array.astype(np.float32) for name, array in fields.items()}
