"""The ensemble of the best candidates, and whether it takes the place of the default."""

import logging
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from bdx.core.errors import BdxError
from bdx.heads.classifier import Classifier
from bdx.heads.ensemble import Ensemble, Voter
from bdx.pipeline.views import USE_SPEED
from bdx.swarm.variables import Values
from bdx.tuning.fit import untuned
from bdx.tuning.fit.candidates import FoldTrainer, Validation
from bdx.tuning.fit.space import FitSpace

# The best of hundreds of candidates looks better on the folds that chose it than it is. So it must
# cut the default's loss by this share, and by more than chance would among the recordings.
_LEAST_GAIN = 0.2
_NOTHING_TO_GAIN = 0.002  # a loss within which the folds cannot tell two models apart
# The default was not chosen on these folds, and so errs in other ways than the candidates do. It
# keeps this share of the vote, unless that lowers the accuracy by more than the next share.
_UNTUNED_SHARE = 0.25
_MOST_COST_OF_HEDGING = 0.01
_log = logging.getLogger(__name__)


class Contender(NamedTuple):
    """A model that a search could end with."""

    by_fold: Sequence[Classifier | Ensemble]  # for each of the trainer's folds
    window: int
    validation: Validation

    @property
    def kept(self) -> Classifier | Ensemble:
        """The classifier that trained on all recordings."""
        return self.by_fold[-1]


class _Finalist(NamedTuple):
    """A candidate for the ensemble."""

    values: Values
    by_fold: Sequence[Voter]  # for each of the trainer's folds
    validation: Validation
    uses_speed: bool  # whether one of its views would, if the speed is known


class Final(NamedTuple):
    """The default, the ensemble if there is one, and which of them is kept."""

    untuned: Contender
    ensemble: Contender | None
    members: Sequence[Values]  # of the ensemble, the best first
    is_tuned: bool

    @property
    def chosen(self) -> Contender:
        """The contender that becomes the model."""
        return self.ensemble if self.ensemble and self.is_tuned else self.untuned


def choose(
    space: FitSpace,
    trainer: FoldTrainer,
    ranked: Iterable[Values],
    untuned_by_fold: Sequence[Voter],
) -> Final:
    """Train the best candidates on every fold, join them, and compare them with the default.

    Each gets an equal vote, since weights that were fitted on so few folds carry over badly.

    Args:
        space: What the values stand for.
        trainer: Has the folds.
        ranked: The candidates that were trained to the end, the best first.
        untuned_by_fold: The default, for each of the trainer's folds.
    """
    limit = space.config.parameter_limit
    default = Contender(
        by_fold=[voter.classifier for voter in untuned_by_fold],
        window=untuned_by_fold[0].window,
        validation=untuned.validate(untuned_by_fold, trainer),
    )
    members = _train_members(space, trainer, ranked)
    # For the sake of variety the ranking reaches far down, but it must not reach below the default.
    members = [one for one in members if one.validation.loss <= default.validation.loss] or members
    if not members:
        if default.kept.size > limit:
            raise BdxError(
                f"No candidate had at most {limit:,} parameters. Raise --config.max_parameters, or "
                "search for longer."
            )
        return Final(default, ensemble=None, members=[], is_tuned=False)

    room_left = limit - sum(member.by_fold[-1].classifier.size for member in members)
    has_room = default.kept.size <= room_left
    tuned_mean = np.mean([member.validation.probabilities for member in members], axis=0)
    joined = Validation(tuned_mean, default.validation.labels)
    mixed = (1 - _UNTUNED_SHARE) * tuned_mean + _UNTUNED_SHARE * default.validation.probabilities
    hedged = joined._replace(probabilities=mixed)
    votes = has_room and hedged.accuracy >= joined.accuracy - _MOST_COST_OF_HEDGING
    weight = 0.0
    if votes:
        joined = hedged
        weight = len(members) * _UNTUNED_SHARE / (1 - _UNTUNED_SHARE)
    is_speed_known = bool(np.isfinite(trainer.scored.speeds).all())
    needs_speed = is_speed_known and any(member.uses_speed for member in members)
    is_needed = votes or needs_speed or default.kept.attributes is not None

    ensembles = []
    for fold, voter in enumerate(untuned_by_fold):
        voter = voter._replace(temperature=default.validation.temperature, weight=weight)
        tuned = [member.by_fold[fold] for member in members]
        ensembles.append(Ensemble(tuned, voter if has_room and is_needed else None, needs_speed))
    is_better = is_clearly_better(joined, default.validation, trainer.validation_recordings())
    is_tuned = is_better or default.kept.size > limit
    ensemble = Contender(ensembles, ensembles[0].window, joined)
    return Final(default, ensemble, [member.values for member in members], is_tuned)


def is_clearly_better(challenger: Validation, holder: Validation, recordings: np.ndarray) -> bool:
    """Tell whether the challenger's loss is lower by more than selection and chance explain.

    Args:
        challenger, holder: How each did on the same rows.
        recordings: `[row]`, the recording that each comes from.
    """
    gains = holder.losses - challenger.losses
    _, clusters = np.unique(recordings, return_inverse=True)
    residuals = np.bincount(clusters, weights=gains - gains.mean()) / len(gains)
    standard_error = np.sqrt(np.square(residuals).sum())
    needed = max(_LEAST_GAIN * holder.loss, standard_error, _NOTHING_TO_GAIN)
    return bool(gains.mean() > needed and challenger.accuracy >= holder.accuracy)


def _train_members(
    space: FitSpace, trainer: FoldTrainer, ranked: Iterable[Values]
) -> list[_Finalist]:
    chosen = _best_within_limits(space, ranked)
    _log.info("Training the %d best candidates on all recordings.", len(chosen))
    candidates = [space.candidate(values) for values in chosen]
    trained = trainer.train(candidates, range(len(trainer.folds)), space.config.train.final_steps)
    members = []
    for values, candidate, by_fold in zip(chosen, candidates, trained, strict=True):
        if by_fold is None:  # It diverged in its longer training.
            continue
        validation = trainer.validation_of(by_fold)
        classifiers = [trainer.on_channels(candidate, one.classifier) for one in by_fold]
        voters = [Voter(one, candidate.window, validation.temperature) for one in classifiers]
        uses_speed = any(name in USE_SPEED for name in candidate.view_weights)
        members.append(_Finalist(values, voters, validation, uses_speed))
    return members


def _best_within_limits(space: FitSpace, ranked: Iterable[Values]) -> list[Values]:
    """Return the best distinct candidates, as many as the ensemble and its size allow."""
    room = space.config.parameter_limit
    chosen: list[Values] = []
    for values in map(space.in_effect, ranked):
        if len(chosen) == space.config.ensemble:
            break
        size = space.parameters(values)
        if size <= room and values not in chosen:
            chosen.append(values)
            room -= size
    return chosen
