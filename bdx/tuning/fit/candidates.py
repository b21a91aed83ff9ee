"""Training candidates on folds, as members of one population, and their loss on held-out spans."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

import flax.linen as nn
import jax
import numpy as np
import optax
from threadpoolctl import threadpool_limits

from bdx.core import threads
from bdx.heads import boosting, calibration, discriminant
from bdx.heads.classifier import Classifier
from bdx.heads.trees import Trees
from bdx.nets.adapter import Adapter
from bdx.nets.perceptron import Perceptron
from bdx.pipeline.front_ends import FrontEnd
from bdx.pipeline.nested import Nested
from bdx.pipeline.views import Views
from bdx.swarm.halving import FAILED, Score
from bdx.training.padding import Family, Member, Tree
from bdx.training.placement import Outcome, PlacementConfig, Population
from bdx.training.progress import CancelledError, Observer
from bdx.training.schedule import Schedule
from bdx.training.trainer import DIVERGED, Examples, Task
from bdx.tuning.fit import tables
from bdx.tuning.fit.mixing import MIXTURES
from bdx.tuning.fit.tables import InputTable

TREE_ROUNDS = 12
TREE_LEAVES = 4
_TREE_SETTINGS = {
    "learning_rate": 0.3,
    "num_leaves": TREE_LEAVES,
    "min_data_in_leaf": 2,
    "feature_fraction": 0.5,
}
# Each candidate's logits are scaled so that its typical winner leads by this much. Its loss then
# tells how well it parts the classes, and not how confident it happens to be.
_TYPICAL_LEAD = 5


class Source(NamedTuple):
    """What a table is made of. `tables.build` explains the first three fields."""

    front_end: FrontEnd
    counts: tuple[tuple[int, int], ...]
    kinds: tuple[str, ...]
    mixes_channels: bool = False  # Only a dense first layer can take the mixtures in.


@dataclass(frozen=True)
class Candidate:
    """All that is needed to train what a position stands for.

    Attributes:
        source: The table that it reads.
        window: One of the source's lengths.
        family: Its networks, or None for the discriminant, which takes no steps.
        member: Its widths, its learning rate, its weight decay and its constants.
        view_weights: If the source is the views, the weight of each one that it uses.
        copies: The share of each kind of changed copy that it also trains on.
        shrinkage: That of the discriminant.
        has_trees: Whether LightGBM replaces the softmax layer.
    """

    source: Source
    window: int
    family: Family | None
    member: Member
    view_weights: Mapping[str, float] = field(default_factory=dict)
    copies: Mapping[str, float] = field(default_factory=dict)
    shrinkage: float = 1.0
    has_trees: bool = False


class Trained(NamedTuple):
    """A candidate after training on one fold."""

    classifier: Classifier  # It may read mixtures: see `FoldTrainer.on_channels`.
    logits: np.ndarray  # [row, class], for the rows of `tables.Scored`


class Validation(NamedTuple):
    """What a classifier made of the held-out rows of all validation folds."""

    probabilities: np.ndarray  # [row, class]
    labels: np.ndarray  # [row]
    temperature: float = 1.0  # that gave the probabilities

    @classmethod
    def of(cls, logits: np.ndarray, labels: np.ndarray) -> "Validation":
        """Return that of `logits [row, class]`, at the temperature that gives a typical lead."""
        logits = logits.astype(float)
        *_, second, first = np.sort(logits, axis=1).T
        temperature = float(np.median(first - second)) / _TYPICAL_LEAD or 1.0
        return cls(calibration.softmax(logits / temperature), labels, temperature)

    @property
    def losses(self) -> np.ndarray:
        """`[row]`, half the Brier score: 0 if it is sure and right, and 1 if sure and wrong.

        Unlike the log loss it is bounded, so that one hard fold cannot outweigh all others.
        """
        wanted = np.eye(self.probabilities.shape[1])[self.labels]
        return np.square(self.probabilities - wanted).sum(1) / 2

    @property
    def loss(self) -> float:
        """The mean of the `losses`, which is a candidate's fitness."""
        return float(self.losses.mean())

    @property
    def accuracy(self) -> float:
        """The share of the rows that get their own label."""
        return float(np.mean(self.probabilities.argmax(1) == self.labels))


class FoldTrainer:
    """Trains candidates on the folds of one split. It computes each table on first use.

    Its folds are numbered: first those of the validation, then those of the test, and last the one
    of all recordings.
    """

    def __init__(
        self, nested: Nested, *, batch_size: int, placement: PlacementConfig, seed: int
    ) -> None:
        self.nested = nested
        self.seed = seed
        self.scored = tables.scored_windows(nested, seed=seed)
        self.folds = [*nested.validation.folds, *nested.test.folds, nested.everything]
        self.validation_folds = range(len(nested.validation.folds))
        self.test_folds = range(len(self.validation_folds), len(self.folds) - 1)
        self._batch_size = batch_size
        self._placement = placement
        self._populations: dict[tuple[nn.Module, Source], Population] = {}
        self.table = cache(self._build_table)
        self._task = cache(self._put_task)
        self._levels = cache(lambda source, *where: self.table(source).levels(*where))

    def held_out_rows(self, fold: int) -> np.ndarray:
        """Return the rows of `scored` that score a fold."""
        return np.flatnonzero(np.isin(self.scored.spans, self.folds[fold].test))

    def validation_recordings(self) -> np.ndarray:
        """Return the recording that each row of a `Validation` comes from."""
        pieces = self.nested.spans.places[self._validation_spans(), 0]
        return self.nested.pieces.groups[pieces]

    def validation(self, by_fold: Sequence[np.ndarray]) -> Validation:
        """Join the logits `[row, class]` that each validation fold gave to its `held_out_rows`."""
        labels = self.nested.spans.labels[self._validation_spans()]
        return Validation.of(np.concatenate(by_fold), labels)

    def validation_of(self, by_fold: Sequence[Trained]) -> Validation:
        """Return the `validation` of a candidate, whose first folds are those of it."""
        folds = self.validation_folds
        return self.validation([by_fold[fold].logits[self.held_out_rows(fold)] for fold in folds])

    def on_channels(self, candidate: Candidate, classifier: Classifier) -> Classifier:
        """Return a `Trained.classifier` as one that reads the recordings' own channels."""
        mixing = self.table(candidate.source).mixing
        if mixing is None:
            return classifier
        network, views = classifier.network, classifier.front_end
        assert isinstance(network, Perceptron) and isinstance(views, Views)
        params = classifier.variables["params"]
        first = params[network.first_layer]
        first = first | {"kernel": mixing.for_channels(first["kernel"], views.names)}
        return replace(classifier, variables={"params": params | {network.first_layer: first}})

    def score(self, candidates: Sequence[Candidate], steps: int, observer: Observer) -> list[Score]:
        """Train the candidates on the validation folds, and return how they did."""
        scores = []
        trained = self.train(candidates, self.validation_folds, steps, observer)
        for candidate, by_fold in zip(candidates, trained, strict=True):
            total_steps = steps * len(self.validation_folds) if candidate.family else 0
            if by_fold is None:
                scores.append(Score(FAILED, accuracy=0.0, steps=total_steps))
            else:
                found = self.validation_of(by_fold)
                scores.append(Score(found.loss, found.accuracy, total_steps))
        return scores

    def train(
        self,
        candidates: Sequence[Candidate],
        folds: Sequence[int],
        steps: int,
        observer: Observer = Observer(),
    ) -> list[list[Trained] | None]:
        """Return each candidate as trained on each of the folds, or None if it diverged on one.

        Raises:
            CancelledError: If the observer asks to stop.
        """
        jobs = [(candidate, fold) for candidate in candidates for fold in folds]
        for candidate in candidates:  # here, so that no two threads compute the same
            self.table(candidate.source)
        outcomes = self._train_networks(jobs, steps, observer)

        def finish(index: int) -> Trained | None:
            if observer.should_stop():
                raise CancelledError
            if index in outcomes:
                return self._finish_network(*jobs[index], outcomes[index])
            return self._fit_discriminant(*jobs[index])

        with threadpool_limits(1):  # Each core has a job of its own.
            finished = threads.on_all_cores(finish, range(len(jobs)))
        by_candidate: list[list[Trained] | None] = []
        for first in range(0, len(jobs), len(folds)):
            healthy = [one for one in finished[first : first + len(folds)] if one is not None]
            by_candidate.append(healthy if len(healthy) == len(folds) else None)
        return by_candidate

    def _validation_spans(self) -> np.ndarray:
        rows = np.concatenate([self.held_out_rows(fold) for fold in self.validation_folds])
        return self.scored.spans[rows]

    def _build_table(self, source: Source) -> InputTable:
        table = tables.build(
            self.nested,
            self.scored,
            self.folds,
            front_end=source.front_end,
            counts=dict(source.counts),
            kinds=source.kinds,
            seed=self.seed,
        )
        if not source.mixes_channels:
            return table
        assert isinstance(source.front_end, Views)
        channels = len(self.nested.preprocessing.channels)
        return tables.with_mixed_channels(
            table, source.front_end, channels=channels, folds=self.validation_folds
        )

    def _put_task(self, source: Source) -> Task:
        examples = jax.device_put(self.table(source).examples)
        return Task(train=examples, held_out=examples)

    def _train_networks(
        self, jobs: Sequence[tuple[Candidate, int]], steps: int, observer: Observer
    ) -> dict[int, Outcome]:
        """Return the outcome of each job that has a network, by its index."""
        members: dict[tuple[nn.Module, Source], dict[int, Member]] = {}  # by population
        for index, (candidate, fold) in enumerate(jobs):
            if candidate.family is None:
                continue
            kind = candidate.family.widest, candidate.source
            if kind not in self._populations:
                tasks = [self._task(candidate.source)]
                self._populations[kind] = Population(candidate.family, tasks, self._placement)
            members.setdefault(kind, {})[index] = self._member(candidate, fold)

        decay = optax.cosine_decay_schedule(1.0, steps)
        schedule = Schedule(steps, 1, batch_size=self._batch_size, seed=self.seed, decay=decay)
        outcomes = {}
        for kind, by_index in members.items():
            indices = list(by_index)
            population = self._populations[kind]
            for place, outcome in population.run(list(by_index.values()), schedule, observer):
                if not outcome.is_complete(schedule):
                    raise CancelledError
                outcomes[indices[place]] = outcome
        return outcomes

    def _member(self, candidate: Candidate, fold: int) -> Member:
        table = self.table(candidate.source)
        constants = dict(candidate.member.constants)
        if candidate.view_weights:
            constants["offset"], constants["gain"] = self._scaling(candidate, fold)
        rows = table.training_rows(candidate.window, fold, candidate.copies)
        return replace(
            candidate.member,
            seed=self.seed,
            constants=constants,
            rows=table.as_member_rows(rows),
            scored_rows=self._scored_rows(candidate, fold),
        )

    def _scored_rows(self, candidate: Candidate, fold: int) -> np.ndarray:
        """Return the table's rows for `scored`. A validation fold never sees the test's."""
        rows = self.table(candidate.source).blocks[candidate.window].scored
        if fold not in self.validation_folds:
            return rows
        is_tested = np.isin(self.scored.spans, self.nested.tested)
        return np.where(is_tested, rows[self.folds[fold].train[0]], rows)

    def _scaling(self, candidate: Candidate, fold: int) -> tuple[np.ndarray, np.ndarray]:
        """Return each feature's offset and gain."""
        mean, deviation = self._levels(candidate.source, candidate.window, fold)
        weights = column_weights(self._columns(candidate), candidate.view_weights)
        return mean, (weights / deviation).astype(np.float32)

    def _columns(self, candidate: Candidate) -> np.ndarray:
        assert isinstance(candidate.source.front_end, Views)
        if candidate.source.mixes_channels:
            return candidate.source.front_end.columns(MIXTURES)
        return candidate.source.front_end.columns(len(self.nested.preprocessing.channels))

    def _fit_discriminant(self, candidate: Candidate, fold: int) -> Trained:
        inputs, labels = self.table(candidate.source).examples
        rows = self.table(candidate.source).training_rows(candidate.window, fold, candidate.copies)
        offset, gain = self._scaling(candidate, fold)
        features = scaled(inputs, rows, offset=offset, gain=gain)
        layer = discriminant.fit(features, labels[rows], shrinkage=candidate.shrinkage)
        scored = scaled(inputs, self._scored_rows(candidate, fold), offset=offset, gain=gain)
        logits = scored @ layer.kernel + layer.bias
        used = np.flatnonzero(gain)
        network = Perceptron(len(self.nested.classes), is_linear=True)
        params = {network.first_layer: _unscaled(layer._asdict(), offset[used], gain[used])}
        return Trained(_on_own_views(candidate, network, params), logits)

    def _finish_network(self, candidate: Candidate, fold: int, outcome: Outcome) -> Trained | None:
        if DIVERGED in outcome.errors:
            return None
        assert candidate.family is not None and outcome.outputs is not None
        classifier = _as_classifier(candidate, candidate.family, outcome.variables)
        if not candidate.has_trees:
            return Trained(classifier, outcome.outputs.logits)
        width = len(outcome.variables["params"]["head"]["kernel"])
        features = outcome.outputs.features[:, :width]
        is_seen = np.isin(self.scored.spans, self.folds[fold].train)
        seen = Examples(features[is_seen], self.nested.spans.labels[self.scored.spans[is_seen]])
        trees = grown_trees(seen, seed=self.seed)
        return Trained(replace(classifier, trees=trees), trees.logits(features))


def column_weights(columns: np.ndarray, view_weights: Mapping[str, float]) -> np.ndarray:
    """Share each view's weight among its features, whose views `columns [feature]` names."""
    weights = np.zeros(len(columns))
    for name, weight in view_weights.items():
        of_view = columns == name
        weights[of_view] = weight / np.sqrt(of_view.sum())
    weights /= np.sqrt(np.square(weights[weights > 0]).mean())
    return weights


def scaled(
    inputs: np.ndarray, rows: np.ndarray, *, offset: np.ndarray, gain: np.ndarray
) -> np.ndarray:
    """Return some rows of `inputs [row, feature]`, scaled, without the features that have no gain.

    >>> inputs = np.array([[9.0, 9, 9], [1, 2, 3]])
    >>> scaled(inputs, np.array([1]), offset=np.full(3, 2), gain=np.array([2, 0, 3])).tolist()
    [[-2.0, 3.0]]
    """
    used = np.flatnonzero(gain)
    # A view's features are neighbours, and NumPy copies slices faster than single columns.
    runs = np.split(used, np.flatnonzero(np.diff(used) > 1) + 1)
    features = np.concatenate([inputs[rows, run[0] : run[-1] + 1] for run in runs], axis=1)
    features -= offset[used]
    features *= gain[used]
    return features


def grown_trees(seen: Examples, *, seed: int) -> Trees:
    """Return the head of trees for a network's pooled features."""
    return boosting.fit(boosting.BoostingConfig(rounds=TREE_ROUNDS), _TREE_SETTINGS, seen, seed)


def _as_classifier(candidate: Candidate, family: Family, variables: Tree) -> Classifier:
    """Return a trained member, without what only its training needed."""
    network = family.narrow(candidate.member)
    if not isinstance(network, Adapter):
        return Classifier(network, variables)
    if not network.scales:
        own = {name: tree for name, tree in variables.items() if name != "constants"}
        return Classifier(network.network, own, front_end=family.front_end)
    if not isinstance(network.network, Perceptron):
        return Classifier(network, variables, front_end=candidate.source.front_end)
    perceptron = network.network
    constants = variables["constants"]
    used = np.flatnonzero(constants["gain"])
    first = variables["params"][perceptron.first_layer]
    first = {"kernel": first["kernel"][used], "bias": first["bias"]}
    first = _unscaled(first, constants["offset"][used], constants["gain"][used])
    return _on_own_views(
        candidate, perceptron, variables["params"] | {perceptron.first_layer: first}
    )


def _unscaled(layer: Tree, offset: np.ndarray, gain: np.ndarray) -> Tree:
    """Return the dense layer that does to features what `layer` does to the scaled ones."""
    kernel = layer["kernel"] * gain[:, None]
    bias = layer["bias"] - offset.astype(float) @ kernel
    return {"kernel": kernel, "bias": bias.astype(np.float32)}


def _on_own_views(candidate: Candidate, network: Perceptron, params: Tree) -> Classifier:
    """Return the classifier that computes only the views which the candidate uses."""
    views = candidate.source.front_end
    assert isinstance(views, Views)
    names = tuple(name for name in views.names if name in candidate.view_weights)
    return Classifier(network, {"params": params}, front_end=replace(views, names=names))
