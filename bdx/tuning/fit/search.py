"""The default search as a job, in six stages.

1. Read the recordings, set a test part aside, and deal the rest to folds.
2. Claim the workdir, and restore the search's snapshot if there is one.
3. Train the default of `bdx train` on the folds.
4. Let the swarm try candidates, with a snapshot after each iteration. Hosts share this stage.
5. Join the best candidates, and keep them if they clearly beat the default.
6. Score both once on the test part, and write the results.
"""

import logging
import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import jax

from bdx import methods
from bdx.core.errors import require_seed
from bdx.heads import attributes
from bdx.heads.ensemble import Voter
from bdx.methods.recipe import Job
from bdx.pipeline import sources
from bdx.readers.manifest import Inputs
from bdx.swarm.halving import FAILED, Halving, Score
from bdx.swarm.variables import Values
from bdx.training.journal import Journal
from bdx.training.placement import PlacementConfig
from bdx.training.progress import Observer
from bdx.tuning import job
from bdx.tuning.fit import finalists, results, untuned, windowing
from bdx.tuning.fit.candidates import FoldTrainer
from bdx.tuning.fit.config import FitConfig
from bdx.tuning.fit.space import FitSpace
from bdx.tuning.job import Circumstances
from bdx.tuning.results import SearchResult

# A swarm converges, and near copies of one candidate would all make its mistakes. Two random
# candidates lie a third apart.
MEMBERS_APART = 0.25
_log = logging.getLogger(__name__)


def run(
    config: FitConfig, inputs: Inputs, circumstances: Circumstances, *, seed: int = 0
) -> SearchResult | None:
    """Run or resume the search. Hosts other than the first return None.

    `bdx.search` describes the arguments, and has an example.
    """
    seed = require_seed(seed)
    method = methods.get(config.method)
    if config.data.window:
        method.check_window(config.data.window)
    config = replace(config, data=sources.resolved(config.data, inputs))
    recordings = sources.recordings(config.data, inputs, seed)
    plan = windowing.plan(config, recordings, seed=seed)
    config.space.check_window(plan.untuned_window, config.options)
    identity = job.identity_of(config, seed=seed, data=plan.nested.fingerprint())
    circumstances = circumstances.with_default_folder(config.data.source, identity)
    folder = circumstances.folder
    assert folder is not None
    trainer: FoldTrainer
    limit = config.parameter_limit
    untuned_by_fold: list[Voter] = []

    def start(observer: Observer, placement: PlacementConfig) -> Halving:
        nonlocal trainer
        trainer = FoldTrainer(
            plan.nested, batch_size=config.train.batch_size, placement=placement, seed=seed
        )
        # Every host trains the default, since the others would only wait for the first.
        _log.info("Training the untuned %s on the folds.", config.method)
        like = Job(
            tasks=[],
            classes=len(plan.nested.classes),
            seed=seed,
            attributes=[attributes.describe(recordings) if method.learns_attributes else {}],
            journal=Journal(
                folder / "journal" if jax.process_index() == 0 else None,
                observer=Observer(report=observer.report),  # A stop waits for this model.
                prefix="untuned: ",
            ),
            placement=placement,
        )
        untuned_by_fold.extend(untuned.train(config, plan, trainer, like))
        scorer = partial(score, plan.space, trainer)
        search = config.halving(scorer, plan.space.variables, seed=seed, observer=observer)
        return replace(search, has_fallback=untuned_by_fold[-1].classifier.size <= limit)

    swarm = job.swarmed(
        start, identity, circumstances, placement=config.placement, time_limit_s=config.time_limit_s
    )
    with swarm as done:
        if done is None:
            return None
        threading.Thread(target=results.preload_report, daemon=True).start()
        leaders = done.search.ranked(done.progress.trials, apart=MEMBERS_APART)
        ranked = map(done.search.values, leaders)
        final = finalists.choose(plan.space, trainer, ranked, untuned_by_fold)
        return results.write(folder, results.Finished(plan.space, trainer, done, final))


def score(
    space: FitSpace, trainer: FoldTrainer, asked: Sequence[Values], steps: int, observer: Observer
) -> list[Score]:
    """Train for `steps`, and score, those candidates that keep to the limit on their size."""
    limit = space.config.parameter_limit
    scores = {}
    candidates = {}
    for index, values in enumerate(map(space.in_effect, asked)):
        if space.config.max_parameters and space.parameters(values) > limit:
            # The swarm is drawn to where candidates are smaller.
            scores[index] = Score(FAILED + space.parameters(values) / limit, accuracy=0.0, steps=0)
            continue
        candidates[index] = space.candidate(values)
        if steps < space.config.train.steps:  # Trees cost more than a short training does.
            candidates[index] = replace(candidates[index], has_trees=False)
    trained = trainer.score(list(candidates.values()), steps, observer)
    scores |= zip(candidates, trained, strict=True)
    return [scores[index] for index in range(len(asked))]
