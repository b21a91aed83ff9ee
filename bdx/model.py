"""A trained model: from a recording to a verdict, and to and from its folder."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from os import PathLike
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from bdx import readers, store
from bdx.datasets import manifest
from bdx.datasets.preprocessing import Preprocessing
from bdx.errors import BdxError
from bdx.heads import attributes
from bdx.heads.attributes import AttributeLearner, Attributes, Classes
from bdx.heads.classifier import Classifier
from bdx.heads.trees import Trees
from bdx.nets.ckam import SelectiveKernelResNet
from bdx.nets.dbn import DeepBeliefNetwork
from bdx.nets.dscnn import DualScaleCNN
from bdx.nets.gcnn import GlobalPoolCNN
from bdx.nets.rdscnn import FEATURES, SeparableResNet
from bdx.recording import Recording
from bdx.training import padding, runtime
from bdx.training.padding import Tree

_NETWORKS: dict[str, Any] = {
    "gcnn": GlobalPoolCNN,
    "ckam": SelectiveKernelResNet,
    "dscnn": DualScaleCNN,
    "sadbn": DeepBeliefNetwork,
    "mlzsl": SeparableResNet,
}
_BLOCK_VALUES = 2**21  # of windows in memory at once
_MOMENTS = 300  # at most so many in a timeline


@dataclass(frozen=True)
class Diagnosis:
    """A recording's verdict.

    Attributes:
        label: The likeliest of the candidate labels.
        confidence: Its probability. That is not calibrated.
        probabilities: Each label's, averaged over the windows.
        votes: How many windows chose each label.
        seconds: The length that was judged.
        timeline: `[moment, label]`, probabilities over equal stretches; NaN where all was flat.
    """

    label: str
    confidence: float
    probabilities: dict[str, float]
    votes: dict[str, int] = field(repr=False)
    seconds: float = field(repr=False)
    timeline: np.ndarray = field(repr=False, compare=False)


@dataclass(frozen=True, eq=False)
class Model:
    """A classifier with its labels and the preprocessing it was trained with.

    Attributes:
        trained_on: A hash of each training recording, so that a test on one can be pointed out.
        summary: The held-out figures from its training.
        report: The page that shows them.
    """

    method: str
    classifier: Classifier = field(repr=False)
    labels: tuple[str, ...]
    preprocessing: Preprocessing
    trained_on: tuple[str, ...] = field(default=(), repr=False)
    summary: Mapping[str, Any] = field(default_factory=dict, repr=False)
    report: str = field(default="", repr=False)

    def candidates(
        self, classes: Classes | str | PathLike[str] | None = None
    ) -> tuple[tuple[str, ...], np.ndarray | None]:
        """Return the labels to choose from, and their attribute codes if `classes` is given."""
        if classes is None:
            return self.labels, None
        if self.classifier.attributes is None:
            raise BdxError(
                "--classes: this model has learnt no attributes. Train it with --method=mlzsl, on "
                "a manifest with attr_<name> columns."
            )
        described = classes if isinstance(classes, Mapping) else manifest.classes(Path(classes))
        return tuple(described), attributes.codes(self.classifier.attributes.groups, described)

    def diagnose(
        self,
        recording: Recording | str | PathLike[str],
        *,
        classes: Classes | str | PathLike[str] | None = None,
    ) -> Diagnosis:
        """Classify a recording's consecutive windows, after the model's own preprocessing.

        Args:
            recording: A recording, or a file that states its sample rate.
            classes: For zero-shot use, the candidates: a CSV, or each label's attributes.
        """
        labels, codes = self.candidates(classes)
        recording = recording if isinstance(recording, Recording) else readers.read(recording)
        steps = self.preprocessing
        signal = steps.prepare(recording).signal
        count, block = (
            len(signal) // steps.window,
            max(1, _BLOCK_VALUES // signal[: steps.window].size),
        )
        sums, votes = np.zeros((min(count, _MOMENTS), len(labels))), np.zeros(len(labels), int)
        for first in range(0, count, block):
            samples = signal[first * steps.window : min(first + block, count) * steps.window]
            windows = np.array(samples, order="C").reshape(-1, steps.window, signal.shape[1])
            # A window in which nothing moves, as in a dropout, is evidence of nothing.
            alive = np.flatnonzero((windows[:, 1:] != windows[:, :-1]).any((1, 2)))
            if len(alive):
                chances = self.classifier.probabilities(steps.standardize(windows[alive]), codes)
                np.add.at(sums, (first + alive) * len(sums) // count, chances)
                votes += np.bincount(chances.argmax(1), minlength=len(labels))
        if not votes.any() or not np.isfinite(sums).all():
            cause = "its values are too large for the model" if votes.any() else "it is flat"
            raise BdxError(f"{recording.source}: {cause}. Check the sensor and the channels.")
        mean = sums.sum(0) / sums.sum()
        with np.errstate(invalid="ignore"):
            timeline = sums / sums.sum(1, keepdims=True)
        by_label = (dict(zip(labels, values.tolist(), strict=True)) for values in (mean, votes))
        seconds = count * steps.window / steps.sample_rate_hz
        label, confidence = labels[mean.argmax()], float(mean.max())
        return Diagnosis(label, confidence, next(by_label), next(by_label), seconds, timeline)

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write a model folder. Only another model is ever replaced, and only with `overwrite`."""
        network, trees, head = (
            getattr(self.classifier, n) for n in ("network", "trees", "attributes")
        )
        options = [f.name for f in fields(network) if f.name not in ("classes", "parent", "name")]
        description = {
            "method": self.method,
            "labels": self.labels,
            "network": {name: getattr(network, name) for name in options},
            "attributes": head and head.groups,
            "preprocessing": vars(self.preprocessing),
            "trained_on": self.trained_on,
            "summary": self.summary,
        }
        arrays = {
            "network": self.classifier.variables,
            "trees": trees._asdict() if trees else {},
            "learners": {
                str(i): learner for i, learner in enumerate(head.learners if head else ())
            },
        }
        store.save(
            Path(folder), store.Content(description, arrays, self.report), overwrite=overwrite
        )


def load(folder: str | PathLike[str]) -> Model:
    """Open a model folder. No code in it is run."""
    runtime.cache_compilations()
    description, arrays, report = store.load(Path(folder))
    try:
        listed = description["preprocessing"].items()
        steps = Preprocessing(**{k: tuple(v) if isinstance(v, list) else v for k, v in listed})  # type: ignore[arg-type]
        method, labels = description["method"], tuple(description["labels"])
        network = _NETWORKS[method](len(labels), **description["network"])
        variables = _fitting(arrays["network"], network, steps.window, len(steps.channels))
        trees = Trees(**arrays["trees"]) if "trees" in arrays else None
        if trees and not trees.fits(len(variables["params"]["head"]["kernel"]), len(labels)):
            raise ValueError("the trees do not fit the network")
        groups = description["attributes"] or {}
        learners = [
            _fitting(arrays["learners"][str(i)], AttributeLearner(len(values) + 1), FEATURES)
            for i, values in enumerate(groups.values())
        ]
        head = Attributes(groups, learners) if groups else None
        facts = tuple(description["trained_on"]), description["summary"], report
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise BdxError(store.damaged(Path(folder), error)) from error
    return Model(method, Classifier(network, variables, trees, head), labels, steps, *facts)


def _fitting(variables: Tree, network: nn.Module, *shape: int) -> Tree:
    expected = padding.traced_shapes(network, shape)
    if jax.tree.map(np.shape, variables) != jax.tree.map(np.shape, expected):
        raise ValueError("the weights do not fit the network")
    return variables
