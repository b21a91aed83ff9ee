"""Training a row's missing models as populations, and scoring each on all of its folds."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bdx.bench import cutting, scoring, store
from bdx.bench.cutting import Training
from bdx.bench.result import Run
from bdx.bench.rows import ESTIMATOR, Row
from bdx.bench.study import Study
from bdx.bench.tasks import Fold
from bdx.core import threads
from bdx.core.errors import BdxError
from bdx.diagnosis.validation import filled_speeds
from bdx.methods import adaptation
from bdx.methods.adaptation import AdaptationConfig, Unlabelled
from bdx.methods.recipe import Facts, Fit, Job
from bdx.pipeline.windows import Dataset
from bdx.training.journal import Journal
from bdx.training.placement import PlacementConfig
from bdx.training.progress import Observer, Update
from bdx.training.trainer import Examples, Task
from bdx.tuning.workdir import digest

_POPULATION_VALUES = 2**27  # of all its training windows, unless that would leave a core idle


class Wanted(NamedTuple):
    """A run to make: the `method`, as the tables call it, in one fold of a task, under a seed.

    `technique` is how it adapts to the fold's unlabelled stretches, or "" if it does not.
    """

    method: str
    task: str
    seed: int
    fold: Fold
    technique: str = ""

    @property
    def key(self) -> tuple[str, str, int, str]:
        """What tells it from the row's other runs."""
        return self.method, self.task, self.seed, self.fold.name


Group = Sequence[Wanted]  # the runs that one model serves


class _Test(NamedTuple):
    """A run, with the model that is scored for it."""

    wanted: Wanted
    training: Training
    fit: Fit


def job_on(
    trainings: Sequence[Training | Dataset],
    *,
    classes: int,
    journal: Journal,
    placement: PlacementConfig,
) -> Job:
    """Return the job of fitting a classifier to each one's training part.

    Only its validation part draws the learning curve, and chooses any settings.
    """
    tasks = []
    for training in trainings:
        train, validation = training.train, training.validation
        held_out = Examples(validation.windows, validation.labels)
        tasks.append(Task(Examples(train.windows, train.labels), held_out))
    return Job(tasks, classes, journal=journal, placement=placement)


def make(
    row: Row, study: Study, wanted: Sequence[Wanted], folder: Path, observer: Observer
) -> None:
    """Make those of the `wanted` runs that the row's `folder` lacks, and file them there."""
    done = {(run.method, run.task, run.seed, run.fold) for run in store.runs_in(folder)}
    missing = [one for one in wanted if one.key not in done]
    populations = _in_batches(_by_model(missing), size=_population_size(row, study))
    for number, groups in enumerate(populations, start=1):
        name = row.name if len(populations) == 1 else f"{row.name} {number} of {len(populations)}"
        # The same command finds the same runs missing after a kill, and so this journal again.
        keys = [one.key for group in groups for one in group]
        journal_folder = folder / digest({"runs": keys})[:16]
        journal = Journal(journal_folder, observer, prefix=f"{name}: ")
        try:
            runs = _train_and_score(row, study, groups, journal)
        except BdxError as error:
            raise BdxError(f"{row.name}: {error}") from error
        store.keep(journal_folder, runs)
        for run in runs:
            stage, scores = f"{run.method}: test", {"accuracy": run.accuracy}
            member = f"{run.task} {run.fold}"
            observer.report(Update(stage, 1, scores=scores, step=run.seed, member=member))


def _population_size(row: Row, study: Study) -> int:
    if row.kind == ESTIMATOR:  # It has its own threads, and no journal keeps it until it is scored.
        return 1
    channels = len(study.pieces.recordings[0].channels)
    count = cutting.windows_per_class(study, row.window) * len(study.classes)
    rounds = _POPULATION_VALUES / (count * row.window * channels) / threads.cores()
    return threads.cores() * max(1, math.floor(rounds))


def _by_model(wanted: Iterable[Wanted]) -> list[Group]:
    """Group the runs that have the same seed and learn from the same stretches."""
    groups: dict[object, list[Wanted]] = {}
    for one in sorted(wanted, key=lambda one: one.seed):
        groups.setdefault((one.seed, one.fold.train, one.fold.validation), []).append(one)
    return list(groups.values())


def _train_and_score(
    row: Row, study: Study, groups: Sequence[Group], journal: Journal
) -> list[Run]:
    """Train one model for each group, and adapt and score it for each of the group's runs."""

    def cut(group: Group) -> Training:
        return cutting.training(study, group[0].fold, window=row.window, seed=group[0].seed)

    trainings = threads.on_all_cores(cut, groups)
    job = _job(study, trainings, [group[0].seed for group in groups], journal)
    fits = row.method.complete(row.config, job)
    by_technique: dict[str, list[_Test]] = {}
    for group, training, fit in zip(groups, trainings, fits, strict=True):
        for one in group:
            by_technique.setdefault(one.technique, []).append(_Test(one, training, fit))
    journal.mark("trained")
    shared_s = sum(journal.seconds()) / sum(map(len, groups))

    runs = []
    for technique, tests in by_technique.items():
        own_journal = journal.apart(technique or "unadapted")
        if technique:
            tests = _adapted(row, study, tests, own_journal)
        scored = _each(row, partial(_score, study), tests)
        own_journal.mark("scored")
        seconds = round(shared_s + sum(own_journal.seconds()) / len(tests), 4)
        runs += [replace(run, seconds=seconds) for run in scored]
    return runs


def _job(
    study: Study, trainings: Sequence[Training], seeds: Sequence[int], journal: Journal
) -> Job:
    """Return a job whose tasks are independent, since one's test may be another's training."""
    rate_hz = trainings[0].preprocessing.sample_rate_hz
    speeds = filled_speeds(study.pieces, rate_hz)
    facts = []
    for _, train, validation in trainings:
        known = Facts(
            sample_rate_hz=rate_hz,
            speeds=speeds[train.places[:, 0]],
            held_out_speeds=speeds[validation.places[:, 0]],
            recordings=train.places[:, 0],
        )
        facts.append(known)
    job = job_on(
        trainings, classes=len(study.classes), journal=journal, placement=study.config.placement
    )
    always_has_speed = all(recording.rpm for recording in study.pieces.recordings)
    return replace(job, seeds=seeds, facts=facts, always_has_speed=always_has_speed)


def _adapted(row: Row, study: Study, tests: Sequence[_Test], journal: Journal) -> list[_Test]:
    """Return the tests of one technique, each with its own copy of its fit, adapted to its fold."""
    config = AdaptationConfig(
        technique=tests[0].wanted.technique,
        steps=study.config.adaptation_steps,
        weight=study.config.adaptation_weight,
    )

    def adapt(numbered: tuple[int, Sequence[_Test]]) -> list[_Test]:
        number, together = numbered
        unlabelled = []
        for wanted, training, _ in together:
            part = cutting.unlabelled(study, wanted.fold, training.preprocessing, seed=wanted.seed)
            # A manifest's order often follows its labels, so the recordings get other numbers.
            numbers = np.random.default_rng(wanted.seed).permutation(len(study.pieces.recordings))
            recordings = numbers[part.places[:, 0]]
            unlabelled.append(
                Unlabelled(part.windows, part.speeds, recordings, healthy=study.healthy_index)
            )
        seeds = [test.wanted.seed for test in together]
        job = _job(study, [test.training for test in together], seeds, journal.within(str(number)))
        fits = [replace(test.fit, task=task) for task, test in enumerate(together)]
        fits = adaptation.adapted(row.method, row.config, job, fits, unlabelled, config)
        return [test._replace(fit=fit) for test, fit in zip(together, fits, strict=True)]

    if config.technique == adaptation.MATCH:  # It trains nothing, so each core takes its own folds.
        adapted = threads.on_all_cores(adapt, enumerate(_in_batches(tests, size=1)))
    else:
        batches = _in_batches(tests, size=_population_size(row, study))
        adapted = list(map(adapt, enumerate(batches, start=1)))
    return [test for batch in adapted for test in batch]


def _score(study: Study, test: _Test) -> Run:
    wanted, training, fit = test
    part = cutting.scored(study, wanted.fold, training.preprocessing, seed=wanted.seed)
    answers = scoring.probabilities(fit, part)
    if answers.shape != (len(part.labels), len(study.classes)) or np.isnan(answers).any():
        raise BdxError("its answers are not one probability for each window and class.")
    chosen = fit.chosen.items()
    return Run(
        method=wanted.method,
        task=wanted.task,
        **scoring.figures(answers, part, study.classes, healthy=study.healthy_index),
        fold=wanted.fold.name,
        seed=wanted.seed,
        seconds=0.0,
        windows=part.without_overlap,
        confusion=scoring.confusion(answers, part).tolist(),
        chosen={key: value for key, value in chosen if isinstance(value, int | float | str)},
    )


def _each(row: Row, score: Callable[[_Test], Run], tests: Sequence[_Test]) -> list[Run]:
    if row.kind == ESTIMATOR:  # It may not be safe for threads.
        return list(map(score, tests))
    return threads.on_all_cores(score, tests)


def _in_batches[Item](items: Sequence[Item], *, size: int) -> list[Sequence[Item]]:
    return [items[first : first + size] for first in range(0, len(items), size)]
