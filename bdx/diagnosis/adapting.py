"""Adapting a model to recordings of new operating conditions, whose labels are never read."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from bdx.core.errors import BdxError
from bdx.core.recording import Recording, listed
from bdx.diagnosis import novelty, validation
from bdx.diagnosis.model import Model
from bdx.methods import adaptation
from bdx.methods.adaptation import MATCH, AdaptationConfig, Unlabelled
from bdx.methods.adaptation.matching import UNMATCHED, Group
from bdx.methods.recipe import Facts, Fit, Job, Method
from bdx.pipeline import idle, splits, windows
from bdx.pipeline.pieces import digest
from bdx.pipeline.preprocessing import speed_of
from bdx.pipeline.windows import Pool
from bdx.training.journal import Journal
from bdx.training.trainer import Examples

_FEWEST_WINDOWS = 4  # of a recording, however short it is beside the others
_MOST_NAMED = 5  # files in one warning
_MOST_LEARNT = 32  # recordings of one group that the novelty detector learns
_MOST_POLLED = 16  # windows of one group that the classifier is asked about
_MOST_MISFIT = 1.25  # Most known faults fit better than this, and most unknown ones worse.
_CLEARLY_NOVEL = 1.5  # Below this novelty, another recording of the same sound may pass.
_LOPSIDED = 2.0  # A class with so many times its share of the windows upsets an alignment.
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class NewRecordings:
    """What a model adapts to, and how.

    Attributes:
        recordings: Prepared as the labelled ones are, and without any label.
        unlabelled: Their windows.
        config: The technique.
    """

    recordings: Sequence[Recording]
    unlabelled: Unlabelled
    config: AdaptationConfig

    def complete(self, method: Method, config: Any, job: Job) -> list[Fit]:
        """Train the folds and the classifier that is kept. Landmarks come later, in `adapted`."""
        if self.config.technique == MATCH:
            return method.complete(config, job)
        return adaptation.complete(method, config, job, [self.unlabelled], self.config)


def require_network(*, has_one_label: bool, has_lines_only: bool) -> None:
    """Refuse the kinds of model that have no classifier to adapt."""
    if has_one_label:
        raise BdxError(
            "--adapt_to needs at least two labels: with one, a new condition cannot be told from a "
            "fault. If the new recordings are healthy, add them to the training recordings."
        )
    if has_lines_only:
        raise BdxError(
            "--adapt_to: this model would judge by the bearing's lines alone, which need no "
            "adapting. Leave the flag out."
        )


def prepared(
    given: Sequence[Recording],
    pool: Pool,
    method: Method,
    config: AdaptationConfig,
    *,
    uses_rpm: bool,
) -> NewRecordings:
    """Bring new recordings to the form of those in `pool`, and cut about as many windows."""
    steps = pool.preprocessing
    shape = steps.window, len(steps.channels)
    if reason := adaptation.refusal(method, config.technique, window=shape):
        raise BdxError(reason)
    # Their order may come from folders that are named by label, so their content decides it.
    by_content = {digest(recording): recording for recording in given}
    recordings = []
    for key in sorted(by_content.keys() - set(pool.pieces.digests)):
        bare = replace(by_content[key], label=None, unit=None, attributes={})
        try:
            recordings.append(steps.prepare(bare if uses_rpm else replace(bare, rpm=None)))
        except BdxError as error:
            raise BdxError(f"--adapt_to: {error}") from None
    if not recordings:
        raise BdxError("--adapt_to holds only training recordings. Give those of a new condition.")
    recordings = _longest_runs(recordings, pool)

    lengths = np.array([len(recording.signal) for recording in recordings])
    counts = np.ceil(len(pool.part.labels) * lengths / lengths.sum()).clip(_FEWEST_WINDOWS)
    if counts.sum() * np.prod(shape) > windows.MAX_VALUES:
        raise BdxError("--adapt_to: the windows would take over 1 GiB. Give fewer recordings.")
    by_recording = [
        splits.spread({index: length}, steps.window, int(count)).places
        for index, (length, count) in enumerate(zip(lengths, counts, strict=True))
    ]
    places = np.concatenate(by_recording)
    cut = [recordings[index].signal[start : start + steps.window] for index, start in places]
    speeds = np.array([speed_of(recording) for recording in recordings], np.float32)
    _, conditions = np.unique([one.condition or "" for one in recordings], return_inverse=True)
    unlabelled = Unlabelled(
        inputs=steps.standardize(np.array(cut)),
        speeds=speeds[places[:, 0]],
        recordings=places[:, 0],
        conditions=conditions[places[:, 0]],
        healthy=adaptation.healthy_class(pool.classes),
    )
    return NewRecordings(recordings, unlabelled, config)


def _longest_runs(recordings: Sequence[Recording], pool: Pool) -> list[Recording]:
    """Keep each recording's longest stretch in which the machine runs, if it has one."""
    window = pool.preprocessing.window
    quietest = min(pool.pieces.recordings, key=lambda piece: piece.signal.std(0).sum())
    quietest = replace(quietest, label=None)
    running = []
    for recording, spans in zip(
        recordings, idle.running_spans(recordings, window=window), strict=True
    ):
        if not spans:  # Beside loud faults, a healthy machine seems to stand still.
            spans, _ = idle.running_spans([recording, quietest], window=window)
        if spans:
            start, stop = max(spans, key=lambda span: span[1] - span[0])
            running.append(replace(recording, signal=recording.signal[start:stop]))
    if not running:
        raise BdxError("--adapt_to: its recordings are flat or idle. Record the running machine.")
    return running


def adapted(model: Model, pool: Pool, new: NewRecordings, journal: Journal) -> Model:
    """Return a trained model that knows those new recordings which can be matched with a label."""
    journal.report("adapting", 0)
    part, sample_rate_hz = pool.part, pool.preprocessing.sample_rate_hz
    facts = Facts(
        sample_rate_hz=sample_rate_hz,
        speeds=validation.filled_speeds(pool.pieces, sample_rate_hz)[part.places[:, 0]],
        recordings=part.places[:, 0],
    )
    assert model.classifier is not None
    labelled = Examples(part.windows, part.labels)
    found = adaptation.matched(model.classifier, labelled, facts, new.unlabelled)
    plain = model
    if new.config.technique == MATCH:
        model = replace(model, landmarks=found.landmarks)
    is_learnt = [_is_sure(group, new.unlabelled, plain, marked=model) for group in found.groups]
    groups = list(compress(found.groups, is_learnt))
    if groups:
        model = _familiar_with(model, groups, new.recordings)
    if model.landmarks is not None:
        doubted = []
        for row, group in enumerate(found.groups[: found.marked]):
            # A healthy machine that the detector accepts anyway may have its landmark's confidence.
            if is_learnt[row] or group.label == new.unlabelled.healthy:
                continue
            if _may_slip(new.recordings[group.recordings[0]], plain, model):
                doubted.append(row)
        model = replace(model, landmarks=model.landmarks.doubting(doubted))
    labels = {
        index: model.labels[group.label]
        for group in groups
        for index in group.recordings
        if model.judge(new.recordings[index]).verdict == model.labels[group.label]
    }
    journal.report("adapting", 1)

    unmatched = [one.source for index, one in enumerate(new.recordings) if index not in labels]
    if unmatched:
        # The model itself keeps no name of theirs, since one may tell a label.
        _log.warning("Not matched with any label: %s.", listed(sorted(unmatched), most=_MOST_NAMED))
    figures = {
        "technique": new.config.technique,
        "recordings": len(new.recordings),
        "matched": dict(sorted(Counter(labels.values()).items())),
        "unmatched": len(unmatched),
    }
    notes = [*model.summary.notes, *_notes(model, new, found.groups, figures)]
    return replace(model, summary=replace(model.summary, adaptation=figures, notes=notes))


def _is_sure(group: Group, unlabelled: Unlabelled, plain: Model, *, marked: Model) -> bool:
    """Tell whether a group's label is sure enough for the novelty detector to learn its sound.

    Args:
        group: Of the `unlabelled` windows.
        unlabelled: All the new windows.
        plain: The model without landmarks.
        marked: The model with them, if the technique has any.
    """
    if group.label == UNMATCHED:
        return False
    if group.label == unlabelled.healthy or (unlabelled.healthy is None and group.holds_most):
        is_safe = group.is_complete or not _hidden_faults(plain, group.label)
        return is_safe and _answer(marked, unlabelled, group) == group.label
    # An unknown fault takes any label that is free, and often the classifier's favourite too. So
    # all labels must be taken, the group must fit its own, and the classifier must agree unaided.
    fits = group.is_complete and group.misfit <= _MOST_MISFIT
    return fits and _answer(plain, unlabelled, group) == group.label


def _answer(model: Model, unlabelled: Unlabelled, group: Group) -> int:
    """Return the class that a model gives a group's windows."""
    rows = np.flatnonzero(np.isin(unlabelled.recordings, group.recordings))
    rows = rows[:: 1 + (len(rows) - 1) // _MOST_POLLED]
    by_window = model.probabilities(
        unlabelled.inputs[rows], unlabelled.speeds[rows], model.temperature
    )
    return int(by_window.mean(0).argmax())


def _hidden_faults(model: Model, healthy: int) -> list[str]:
    """Return the trained faults that the novelty detector's broad views take for `healthy`.

    Only the classifier and a few lines keep those from passing, and a new condition moves both.
    """
    is_hidden = np.arange(len(model.labels)) != healthy
    for view in model.detector.views.values():
        is_hidden &= view.distance(view.centres, view.centres[healthy]) <= view.limit
    return list(compress(model.labels, is_hidden))


def _may_slip(recording: Recording, plain: Model, model: Model) -> bool:
    """Tell whether a sound that was not learnt may get a verdict that the `plain` model withholds.

    A landmark can lend it confidence, and a neighbour that was learnt can make it familiar.
    """
    after = model.judge(recording)
    if after.novelty > _CLEARLY_NOVEL:
        return False
    return after.flagged or after.verdict != plain.judge(recording).verdict


def _familiar_with(model: Model, groups: Sequence[Group], recordings: Sequence[Recording]) -> Model:
    """Teach the novelty detector each group's typical recording, and then those that are like it.

    The detector hears single lines, which the grouping hardly does. So a fault that hides in a
    healthy group is learnt only if it would have passed anyway.
    """
    classes = [group.label for group in groups]
    typical = [[recordings[group.recordings[0]]] for group in groups]
    first = replace(model, detector=novelty.extended(model.detector, typical, classes))
    alike = []
    for group, kept in zip(groups, typical, strict=True):
        others = group.recordings[1:]
        tried = [recordings[index] for index in others[:: 1 + len(others) // _MOST_LEARNT]]
        label = model.labels[group.label]
        alike.append(kept + [one for one in tried if first.judge(one).verdict == label])
    return replace(model, detector=novelty.extended(model.detector, alike, classes))


def _notes(
    model: Model, new: NewRecordings, groups: Sequence[Group], figures: dict[str, Any]
) -> list[str]:
    """Say what the accuracy was measured on, and what the adaptation rests on."""
    technique = new.config.technique
    folds = "were not adapted" if technique == MATCH else f"were adapted by {technique} too"
    notes = [
        f"The accuracy is that on the labelled recordings, in folds that {folds}. It says nothing "
        "about the new condition. To measure that, label some recordings there and use evaluate."
    ]
    if matched := figures["matched"]:
        counts = ", ".join(f"{count} with {label}" for label, count in matched.items())
        notes.append(
            f"Of {figures['recordings']} new recordings, these were matched: {counts}. The model "
            "takes their sound as familiar, so a fault that was never trained on can pass if it "
            "is in nearly all of them."
        )
    if figures["unmatched"]:
        notes.append(
            f"No label is sure enough for {figures['unmatched']} of the new recordings, so that "
            "sound stays as unfamiliar as it was. A fault is learnt only if every label is among "
            "them, and the classifier agrees. If they come from several conditions, give the "
            "manifest a column condition or rpm."
        )
        healthy = new.unlabelled.healthy
        hidden = []
        if healthy is not None and model.labels[healthy] not in matched:
            hidden = _hidden_faults(model, healthy)
        if hidden:
            notes.append(
                f"At a new condition {listed(hidden)} could pass as healthy, so healthy recordings "
                "are learnt only beside those of every fault. If you know that they are healthy, "
                "add them to the training recordings."
            )
        if healthy is None:
            notes.append(
                "No label is a usual word for a healthy machine, so the adaptation was more "
                "cautious. If one means that, rename that label to healthy."
            )
    shares = [np.isin(new.unlabelled.recordings, group.recordings).mean() for group in groups]
    is_lopsided = max(shares, default=0) > min(_LOPSIDED / len(model.labels), 0.75)
    if technique != MATCH and is_lopsided:
        notes.append(
            f"{max(shares):.0%} of the new windows sound alike, but {technique} assumes that the "
            f"classes are about equally common, and may invent faults. Use --adaptation={MATCH}."
        )
    return notes
