"""What the default search leaves: the model, the history, the summary and the report."""

import importlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bdx.core import metrics
from bdx.core.results import Result
from bdx.core.settings import flatten
from bdx.diagnosis import held_out
from bdx.diagnosis.model import Model
from bdx.heads.classifier import Classifier
from bdx.heads.ensemble import Ensemble
from bdx.pipeline.windows import Pool
from bdx.swarm.halving import Halving
from bdx.swarm.variables import Values
from bdx.tuning.final import UNTUNED
from bdx.tuning.fit import history, notes, scoring
from bdx.tuning.fit.candidates import FoldTrainer
from bdx.tuning.fit.finalists import Contender, Final
from bdx.tuning.fit.history import CandidateRow
from bdx.tuning.fit.scoring import FiguresOnTest
from bdx.tuning.fit.space import FitSpace
from bdx.tuning.job import Swarmed
from bdx.tuning.results import SearchResult, SearchSummary, publish

ENSEMBLE = "ensemble"


@dataclass(frozen=True, kw_only=True)
class Cost(Result):
    """A classifier's accuracy on the validation folds, beside what it takes to run.

    Attributes:
        name: untuned, ensemble, or the kind of single candidate.
        accuracy: On the folds that chose the candidates, and so higher than it will be in use.
        parameters: How many numbers it holds.
        diagnosis_ms: To classify one second of signal, on the machine that searched.
    """

    name: str
    accuracy: float
    parameters: int
    diagnosis_ms: float


@dataclass(frozen=True, kw_only=True)
class FitSummary(SearchSummary):
    """The contents of result.json. `kept` is ensemble or untuned.

    Attributes:
        test_interval: The 95% interval of `test_accuracy`.
        default_interval: That of `default_accuracy`.
        gain_interval: That of the first less the second.
        default_fitness: The default's loss on the validation folds.
        validation_split: What those folds held out.
        folds: How many of them there are.
        ensemble: The variables of each tuned member of the model, the best first.
        parameters: How many numbers the model's classifiers hold.
        importance: Each variable's share of what explains the candidates' ranks.
        costs: The default, the ensemble and a few single candidates.
    """

    test_interval: list[float]
    default_interval: list[float]
    gain_interval: list[float]
    default_fitness: float
    validation_split: str
    folds: int
    ensemble: list[Values]
    parameters: int
    importance: dict[str, float]
    costs: list[Cost]


class Finished(NamedTuple):
    """A search whose finalists are trained."""

    space: FitSpace
    trainer: FoldTrainer
    swarmed: Swarmed[Halving]
    final: Final


def preload_report() -> None:
    """Import the report's libraries, which takes seconds, before `write` needs them."""
    importlib.import_module("bdx.report.fit")
    importlib.import_module("sklearn.ensemble")


def write(folder: Path, finished: Finished) -> SearchResult:
    """Score the model and the default on the test part, and write every output to the workdir."""
    from bdx.report.fit import render  # Matplotlib is slow to load.

    final = finished.final
    default = _test(final.untuned, finished.trainer)
    tested = _test(final.chosen, finished.trainer) if final.is_tuned else default
    rows = _history(finished)
    return publish(
        folder,
        _model(finished, tested),
        rows,
        summarize=lambda: _summarize(finished, rows, tested, default),
        render=lambda summary: render(summary, rows),
        clock=finished.swarmed.seconds_used,
    )


def _test(contender: Contender, trainer: FoldTrainer) -> FiguresOnTest:
    twins = [contender.by_fold[fold] for fold in trainer.test_folds]
    return scoring.test(twins, trainer.nested, window=contender.window)


def _model(finished: Finished, tested: FiguresOnTest) -> Model:
    """Return the classifier of all recordings, calibrated on all that its twins held out."""
    trainer = finished.trainer
    chosen = finished.final.chosen
    nested = trainer.nested
    twins = [chosen.by_fold[fold] for fold in trainer.validation_folds]
    validated = scoring.held_out_on(twins, nested.validation, nested, window=chosen.window)
    preprocessing = replace(nested.preprocessing, window=chosen.window)
    pool = Pool(nested.classes, preprocessing, nested.pieces, nested.spans)
    unseen = held_out.joined([validated, tested.held_out])
    return held_out.calibrated(finished.space.config.method, pool, chosen.kept, unseen)


def _history(finished: Finished) -> list[CandidateRow]:
    """Return the default's row, and then one for each trial."""
    space = finished.space
    search = finished.swarmed.search
    default = finished.final.untuned
    rows = [
        CandidateRow(
            iteration=1,
            settings=space.untuned_values(UNTUNED, window=default.window),
            fitness=default.validation.loss,
            accuracy=default.validation.accuracy,
            parameters=default.kept.size,
            train_steps=0,
            pruned=0,
            diverged=0,
        )
    ]
    for trial in finished.swarmed.progress.trials:
        values = space.in_effect(search.values(trial))
        rows.append(history.row_of(search, trial, values, parameters=space.parameters(values)))
    return rows


def _summarize(
    finished: Finished, rows: Sequence[CandidateRow], tested: FiguresOnTest, default: FiguresOnTest
) -> FitSummary:
    space, trainer, swarmed, final = finished
    config = space.config
    nested = trainer.nested
    allowed = [row for row in rows if row.is_finished and row.parameters <= config.parameter_limit]
    best = min(allowed, key=lambda row: row.fitness)
    stop_reason = swarmed.stop_reason
    if swarmed.search.hits_target(swarmed.progress.trials):
        stop_reason = "target"
    found = tested.held_out
    confusion = metrics.confusion(found.labels, found.with_speed.argmax(1), len(nested.classes))
    window = final.chosen.window
    spans_of_part = {
        "train": np.unique(np.concatenate([fold.train for fold in nested.test.folds])),
        "validation": np.concatenate([fold.test for fold in nested.validation.folds]),
        "test": nested.tested,
    }
    places = {name: nested.places_in(of, window=window) for name, of in spans_of_part.items()}
    separate = {name: nested.pieces.separate_windows(of, window) for name, of in places.items()}
    gains = tested.by_span - default.by_span
    tested_pieces = nested.spans.places[nested.tested, 0]
    return FitSummary(
        best=_used(best.settings),
        fitness=best.fitness,
        kept=ENSEMBLE if final.is_tuned else UNTUNED,
        test_accuracy=tested.accuracy,
        default_accuracy=default.accuracy,
        split=nested.test.split,
        method=config.method,
        candidates=len(rows),
        pruned=sum(row.pruned for row in rows),
        iterations=swarmed.progress.iteration,
        train_steps=sum(row.train_steps for row in rows),
        stop_reason=stop_reason,
        input_shape=[window, space.channels],
        classes=len(nested.classes),
        labels=list(nested.classes),
        confusion=confusion.tolist(),
        fitness_windows=len(final.untuned.validation.labels),
        windows={name: len(of) for name, of in places.items()},
        windows_without_overlap=separate,
        notes=notes.on_search(config, nested, final, stop_reason=stop_reason),
        seed=trainer.seed,
        config=flatten(config),
        test_interval=list(tested.interval),
        default_interval=list(default.interval),
        gain_interval=scoring.gain_interval(gains, tested_pieces, seed=trainer.seed),
        default_fitness=final.untuned.validation.loss,
        validation_split=nested.validation.split,
        folds=len(nested.validation.folds),
        ensemble=[_used(values) for values in final.members if final.is_tuned],
        parameters=final.chosen.kept.size,
        importance=history.importance(swarmed.search, swarmed.progress.trials),
        costs=_costs(finished, rows[1:]),
        seconds=swarmed.seconds_used(),
    )


def _used(values: Values) -> Values:
    return {name: value for name, value in values.items() if value is not None}


def _costs(finished: Finished, rows: Sequence[CandidateRow]) -> list[Cost]:
    """Time the default, the ensemble, the best candidate, and the smallest that is as good."""
    space, trainer, _, final = finished

    def cost(name: str, classifier: Classifier | Ensemble, window: int, accuracy: float) -> Cost:
        milliseconds = scoring.diagnosis_ms(classifier, trainer.nested, window=window)
        return Cost(
            name=name, accuracy=accuracy, parameters=classifier.size, diagnosis_ms=milliseconds
        )

    contenders: dict[str, Contender | None] = {UNTUNED: final.untuned, ENSEMBLE: final.ensemble}
    costs = [
        cost(name, one.kept, one.window, one.validation.accuracy)
        for name, one in contenders.items()
        if one is not None
    ]
    finished_rows = [row for row in rows if row.is_finished]
    if not finished_rows:
        return costs
    best = min(finished_rows, key=lambda row: row.fitness)
    singles = {"best candidate": best}
    as_good = [row for row in finished_rows if row.accuracy >= final.untuned.validation.accuracy]
    smallest = min(as_good, key=lambda row: row.parameters, default=best)
    if smallest is not best:
        singles["smallest as good as untuned"] = smallest

    # The time does not depend on the weights, so one step serves.
    candidates = [space.candidate(row.settings) for row in singles.values()]
    trained = trainer.train(candidates, trainer.validation_folds[:1], steps=1)
    for (name, row), candidate, by_fold in zip(singles.items(), candidates, trained, strict=True):
        if by_fold is not None:
            classifier = trainer.on_channels(candidate, by_fold[0].classifier)
            costs.append(cost(name, classifier, candidate.window, row.accuracy))
    return costs
