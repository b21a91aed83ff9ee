"""A trained model: from a recording to a verdict."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from bdx import readers, store
from bdx.datasets import manifest
from bdx.datasets.preprocessing import Preprocessing, speed_of
from bdx.errors import BdxError
from bdx.heads import attributes, calibration, packing
from bdx.heads.attributes import Classes
from bdx.heads.classifier import Classifier
from bdx.heads.novelty import Detector, View
from bdx.recording import Recording
from bdx.training import runtime

_BLOCK_VALUES = 2**21  # of windows in memory at once
_MOMENTS = 300  # at most so many in a timeline


@dataclass(frozen=True)
class Diagnosis:
    """A recording's verdict.

    Attributes:
        label: The likeliest of the candidate labels.
        confidence: Its probability.
        probabilities: Each label's, averaged over the windows.
        unfamiliar: The recording is unlike all training data, so the label is not to be trusted.
        novelty: How unlike it is. Above 1 is unfamiliar.
        votes: How many windows chose each label.
        seconds: The length that was judged.
        timeline: `[moment, label]`, probabilities over equal stretches; NaN where all was flat.
        trend: The novelty of stretches that are spread evenly over the recording.
        miscalibration: `[label, bin]`: the windows' `calibration.tally` if that label is the truth.
    """

    label: str
    confidence: float
    probabilities: dict[str, float]
    unfamiliar: bool
    novelty: float
    votes: dict[str, int] = field(repr=False)
    seconds: float = field(repr=False)
    timeline: np.ndarray = field(repr=False, compare=False)
    trend: np.ndarray = field(repr=False, compare=False)
    miscalibration: np.ndarray = field(repr=False, compare=False)


@dataclass(frozen=True, eq=False)
class Model:
    """A classifier with its labels and the preprocessing it was trained with.

    Attributes:
        classifier: None in a model of one class, which only flags departures from it.
        temperature: Calibrates the classifier's probabilities.
        trained_on: A hash of each training recording, so that a test on one can be pointed out.
        summary: The held-out figures from its training.
        report: The page that shows them.
    """

    method: str
    classifier: Classifier | None = field(repr=False)
    labels: tuple[str, ...]
    preprocessing: Preprocessing
    detector: Detector = field(repr=False)
    temperature: float = 1.0
    trained_on: tuple[str, ...] = field(default=(), repr=False)
    summary: Mapping[str, Any] = field(default_factory=dict, repr=False)
    report: str = field(default="", repr=False)

    def candidates(
        self, classes: Classes | str | PathLike[str] | None = None
    ) -> tuple[tuple[str, ...], np.ndarray | None]:
        """Return the labels to choose from, and their attribute codes if `classes` is given."""
        if classes is None:
            return self.labels, None
        if self.classifier is None or self.classifier.attributes is None:
            raise BdxError(
                "--classes: this model has learnt no attributes. Train it with the method auto or "
                "mlzsl, on a manifest with attr_<name> columns."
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
        recording = recording if isinstance(recording, Recording) else readers.read(recording)
        return self.judge(self.preprocessing.prepare(recording), classes)

    def judge(
        self, recording: Recording, classes: Classes | str | PathLike[str] | None = None
    ) -> Diagnosis:
        """Diagnose a recording that `preprocessing.prepare` has returned."""
        (labels, codes), steps = self.candidates(classes), self.preprocessing
        count = len(recording.signal) // steps.window
        sums, votes = np.zeros((min(count, _MOMENTS), len(labels))), np.zeros(len(labels), int)
        tallies = calibration.tally(np.empty((0, len(labels))))
        for places, chances in self._windows(recording, codes):
            if not np.isfinite(chances).all():
                raise BdxError(f"{recording.source}: its values are too large. Check its unit.")
            np.add.at(sums, places * len(sums) // count, chances)
            votes += np.bincount(chances.argmax(1), minlength=len(labels))
            tallies = tallies + calibration.tally(chances)
        if not votes.any():
            raise BdxError(f"{recording.source}: it is flat. Check the sensor and the channels.")
        mean, trend = sums.sum(0) / sums.sum(), self.detector.novelty(recording.signal)
        novelty = float(np.median(trend))
        with np.errstate(invalid="ignore"):
            timeline = sums / sums.sum(1, keepdims=True)
        return Diagnosis(
            label=labels[mean.argmax()],
            confidence=float(mean.max()),
            probabilities=dict(zip(labels, mean.tolist(), strict=True)),
            unfamiliar=novelty > 1,
            novelty=novelty,
            votes=dict(zip(labels, votes.tolist(), strict=True)),
            seconds=count * steps.window / steps.sample_rate_hz,
            timeline=timeline,
            trend=trend,
            miscalibration=tallies,
        )

    def _windows(
        self, recording: Recording, codes: np.ndarray | None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield windows' places and probabilities, a block at a time."""
        signal, size = recording.signal, self.preprocessing.window
        count, block = len(signal) // size, max(1, _BLOCK_VALUES // signal[:size].size)
        for first in range(0, count, block):
            windows = signal[first * size : min(first + block, count) * size]
            windows = windows.reshape(-1, size, signal.shape[1])
            # A window in which nothing moves, as in a dropout, is evidence of nothing.
            alive = np.flatnonzero((windows[:, 1:] != windows[:, :-1]).any((1, 2)))
            if not len(alive):
                continue
            windows = self.preprocessing.standardize(np.ascontiguousarray(windows[alive]))
            if self.classifier is None:
                chances = np.ones((len(alive), 1))
            elif codes is not None:
                chances = self.classifier.match(windows, codes)
            else:
                chances = self.classifier.probabilities(
                    windows, np.full(len(alive), speed_of(recording))
                )
                chances = calibration.cooled(chances, self.temperature)
            yield first + alive, chances

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write a model folder. Only another model is ever replaced, and only with `overwrite`."""
        facts, arrays = packing.pack(self.classifier)
        plain = ("method", "labels", "temperature", "trained_on", "summary")
        description = {name: getattr(self, name) for name in plain}
        description |= {"preprocessing": vars(self.preprocessing), **facts}
        views = {name: view._asdict() for name, view in self.detector.views.items()}
        content = store.Content(description, arrays | {"novelty": views}, self.report)
        store.save(Path(folder), content, overwrite=overwrite)


def load(folder: str | PathLike[str]) -> Model:
    """Open a model folder. No code in it is run."""
    runtime.cache_compilations()
    description, arrays, report = store.load(Path(folder))
    try:
        listed = description["preprocessing"].items()
        steps = Preprocessing(**{k: tuple(v) if isinstance(v, list) else v for k, v in listed})  # type: ignore[arg-type]
        steps.check()
        method, labels = description["method"], tuple(description["labels"])
        window = steps.window, len(steps.channels)
        classifier = packing.unpack(method, description, arrays, len(labels), window)
        detector = Detector({name: View(**own) for name, own in arrays["novelty"].items()})
        trust = detector, float(description["temperature"]), tuple(description["trained_on"])
        named = set(map(type, labels)) == {str} and len(set(labels)) == len(labels)
        if not (named and 0 < trust[1] < np.inf and (classifier or len(labels) == 1)):
            raise ValueError("the labels or the temperature make no sense")
        return Model(method, classifier, labels, steps, *trust, description["summary"], report)
    except Exception as error:  # Tracing a network with senseless fields raises every kind.
        raise BdxError(store.damaged(Path(folder), error)) from error
