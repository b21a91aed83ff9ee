"""Deciding whether a model relies on the bearings' lines: alone, beside its network, or not."""

from collections.abc import Sequence
from dataclasses import replace

from bdx import methods
from bdx.core.errors import BdxError
from bdx.core.recording import Recording
from bdx.diagnosis import notes
from bdx.diagnosis.bearings import evidence, learning
from bdx.diagnosis.bearings.learning import Learnt
from bdx.diagnosis.figures import TrainingSummary
from bdx.diagnosis.model import Model
from bdx.diagnosis.novelty import Detector
from bdx.pipeline import splits
from bdx.training.journal import Journal

_RELIABLE_SKILL = 0.5
_RIVAL_SKILL = 0.25
_MORE_ERRORS = 1.25  # A few units tell either figure only roughly.
_LIMIT = "The lines show only faults of the bearing that is given, and not their size."


def alone(recordings: Sequence[Recording], journal: Journal, *, mismatch: str) -> Model:
    """Return a model without a network. `mismatch` is why the rigs can share none, or empty."""
    learnt = learning.learn(recordings, journal, by_rig=True)
    why = f"The rigs differ too much to share a network. {mismatch}" if mismatch else ""
    summary = learnt.summary
    caution = ""
    if not _is_reliable(learnt):
        caution = (
            f"The model has only the bearings' lines, which tell its labels apart poorly: "
            f"{learnt.accuracy:.0%} on held-out {summary.split}. Use labels that name the faulty "
            "part alone, or train one model for each rig."
        )
    told = [
        caution,
        why,
        "The model judges by the bearing's lines alone, so it takes any rate and any channels, "
        f"and needs each recording's bearing and rpm. {_LIMIT}",
        splits.MEANINGS[summary.split],
        f"The figures count stretches, over {len(summary.fold_accuracies)} folds. {notes.REFITTED}",
    ]
    return Model(
        method=methods.DEFAULT,
        classifier=None,
        labels=tuple(summary.labels),
        preprocessing=None,
        detector=Detector({}),
        caution=caution,
        trained_on=learnt.digests,
        summary=replace(
            summary,
            accuracy_by_bearing_lines=learnt.accuracy,
            chosen={"uses_bearing_lines": True},
            notes=[note for note in told if note],
        ),
        bearing_head=learnt.head,
    )


def beside_network(model: Model, recordings: Sequence[Recording], journal: Journal) -> Model:
    """Give a trained model a head for the lines too, if that does well on what is held out."""
    try:
        described, lacking = _described(recordings)
        learnt = learning.learn(described, journal, by_rig=False)
    except BdxError as error:
        return _noted(model, f"The model will not carry over to other machines. {error}")

    split = learnt.summary.split
    rivals_network = _rivals(learnt, model.summary)
    figure = f"By the bearing's lines alone, {learnt.accuracy:.1%} is right on held-out {split}"
    model = replace(
        model, summary=replace(model.summary, accuracy_by_bearing_lines=learnt.accuracy)
    )
    if not (rivals_network or _is_reliable(learnt)):
        outcome = "That is too little, so the model will not carry over to other machines."
        return _noted(model, f"{figure}. {outcome} {_LIMIT}")
    model = replace(model, bearing_head=replace(learnt.head, rivals_network=rivals_network))
    outcome = "The model judges other machines by them, if it is given their bearing and rpm."
    note = f"{figure}. {outcome} {_LIMIT}"
    if lacking:
        note += f" They were not learnt from {lacking} recordings that lack the bearing or the rpm."
    return _noted(model, note)


def _described(recordings: Sequence[Recording]) -> tuple[list[Recording], int]:
    """Return those with a bearing and a speed, and how many lack one. Each label needs some."""
    described = []
    errors: dict[str | None, BdxError] = {}
    for recording in recordings:
        try:
            evidence.setup_of(recording)
        except BdxError as error:
            errors.setdefault(recording.label, error)
        else:
            described.append(recording)
    covered = {recording.label for recording in described}
    for label, first_error in errors.items():
        if label not in covered:
            raise first_error
    return described, len(recordings) - len(described)


def _skill(learnt: Learnt) -> float:
    """Return how far the held-out accuracy has come from chance, at 0, to perfect, at 1."""
    chance = 1 / len(learnt.summary.labels)
    return (learnt.accuracy - chance) / (1 - chance)


def _is_reliable(learnt: Learnt) -> bool:
    return _skill(learnt) > _RELIABLE_SKILL


def _rivals(learnt: Learnt, network: TrainingSummary) -> bool:
    """Tell whether the lines do about as well as the network on held-out units, or better."""
    are_units_held_out = learnt.summary.split == network.split == "units"
    is_close = 1 - learnt.accuracy <= _MORE_ERRORS * (1 - network.accuracy)
    return are_units_held_out and is_close and _skill(learnt) > _RIVAL_SKILL


def _noted(model: Model, note: str) -> Model:
    summary = model.summary
    chosen = {**summary.chosen, "uses_bearing_lines": model.bearing_head is not None}
    return replace(model, summary=replace(summary, chosen=chosen, notes=[*summary.notes, note]))
