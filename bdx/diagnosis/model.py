"""A trained model: from a recording to a verdict."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from bdx import methods, readers
from bdx.core.errors import BdxError
from bdx.core.recording import Recording
from bdx.core.verdicts import ABNORMAL, MIXED, UNFAMILIAR
from bdx.diagnosis import lines, segments, store, verdict
from bdx.diagnosis.lines import Change, Masks
from bdx.diagnosis.novelty import Detector, View
from bdx.diagnosis.result import Diagnosis, Segment
from bdx.diagnosis.verdict import Assessment, Evidence
from bdx.heads import attributes, calibration
from bdx.heads.attributes import Classes
from bdx.heads.classifier import Classifier
from bdx.methods.storage import Stored
from bdx.pipeline.preprocessing import Preprocessing, speed_of
from bdx.readers import manifest

_BLOCK_VALUES = 2**21  # of windows in memory at once
_TIMELINE_ROWS = 300


@dataclass(frozen=True, eq=False)
class Model:
    """A classifier with its labels and the preprocessing it was trained with.

    Attributes:
        classifier: None in a model of one class, which only flags departures from it.
        temperature: Calibrates the classifier's probabilities.
        temperature_without_rpm: The same for `auto`'s other network, which needs no rpm.
        caution: What its user should know whenever it gives a verdict; usually nothing.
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
    temperature_without_rpm: float = 1.0
    caution: str = field(default="", repr=False)
    trained_on: tuple[str, ...] = field(default=(), repr=False)
    summary: Mapping[str, Any] = field(default_factory=dict, repr=False)
    report: str = field(default="", repr=False)

    @property
    def alarm(self) -> str:
        """The verdict for a recording that is unlike those it was trained on."""
        return ABNORMAL if self.classifier is None else UNFAMILIAR

    @property
    def uses_rpm(self) -> bool:
        """Whether a recording's rpm changes its probabilities."""
        return self.classifier is not None and self.classifier.uses_speed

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
        signal_unit: str | None = None,
    ) -> Diagnosis:
        """Classify a recording's consecutive windows, after the model's own preprocessing.

        Args:
            recording: A recording, or a file that states its sample rate.
            classes: For zero-shot use, the candidates: a CSV, or each label's attributes.
            signal_unit: Such as "g", for a recording that states no unit.
        """
        if isinstance(recording, Recording):
            recording = readers.supply(recording, None, None, signal_unit)
        else:
            recording = readers.read(recording, signal_unit=signal_unit)
        return self.judge(self.preprocessing.prepare(recording), classes)

    def judge(
        self, recording: Recording, classes: Classes | str | PathLike[str] | None = None
    ) -> Diagnosis:
        """Diagnose a recording that `preprocessing.prepare` has returned."""
        labels, codes = self.candidates(classes)
        by_window = self._probabilities(recording, codes)
        alive = by_window[by_window.any(1)]
        if not len(alive):
            raise BdxError(f"{recording.source}: it is flat. Check the sensor and the channels.")
        evidence = self._evidence(recording.signal, by_window)
        found = verdict.assess(self.detector, evidence, trained_labels=codes is None)
        label, novelty = labels[evidence.probabilities.argmax()], float(found.novelty)
        rpm_missing = self.uses_rpm and codes is None and not recording.rpm
        word, parts = label, tuple[Segment, ...]()
        if found.mixed:
            word, parts = MIXED, self._segments(recording, found, labels, codes)
        elif novelty > 1:
            word = self.alarm
        confidence = float(evidence.probabilities.max())
        if self.classifier is None:
            confidence = float(np.mean(found.trend[found.alive] <= 1) * (novelty <= 1))
        votes = np.bincount(alive.argmax(1), minlength=len(labels))
        return Diagnosis(
            verdict=word,
            reason=_reason(found, rpm_missing=rpm_missing),
            label=label,
            confidence=confidence,
            probabilities=dict(zip(labels, evidence.probabilities.tolist(), strict=True)),
            unfamiliar=novelty > 1,
            novelty=novelty,
            segments=parts,
            changes=self._changes(evidence, found),
            rpm_missing=rpm_missing,
            votes=dict(zip(labels, votes.tolist(), strict=True)),
            seconds=len(recording.signal) / self.preprocessing.sample_rate_hz,
            timeline=_timeline(by_window),
            trend=np.where(found.alive, found.trend, np.nan),
            miscalibration=calibration.tally(alive),
        )

    def _probabilities(self, recording: Recording, codes: np.ndarray | None) -> np.ndarray:
        """Return `[window, label]` for consecutive windows, with zeros for a flat one."""
        signal, size = recording.signal, self.preprocessing.window
        count, block = len(signal) // size, max(1, _BLOCK_VALUES // signal[:size].size)
        by_window = np.zeros((count, len(self.labels if codes is None else codes)))
        for first in range(0, count, block):
            windows = signal[first * size : min(first + block, count) * size]
            windows = windows.reshape(-1, size, signal.shape[1])
            # A window in which nothing moves, as in a dropout, is evidence of nothing.
            alive = np.flatnonzero((windows[:, 1:] != windows[:, :-1]).any((1, 2)))
            if len(alive):
                by_window[first + alive] = self._classify(windows[alive], recording, codes)
        if not np.isfinite(by_window).all():
            raise BdxError(f"{recording.source}: its values are too large. Check its unit.")
        return by_window

    def _classify(
        self, windows: np.ndarray, recording: Recording, codes: np.ndarray | None
    ) -> np.ndarray:
        """Map raw `[window, time, channel]`, which is overwritten, to `[window, label]`."""
        if self.classifier is None:
            return np.ones((len(windows), 1))
        windows = self.preprocessing.standardize(np.ascontiguousarray(windows))
        if codes is not None:
            return self.classifier.match(windows, codes)
        speeds = np.full(len(windows), speed_of(recording))
        temperature = self.temperature if recording.rpm else self.temperature_without_rpm
        return calibration.with_temperature(
            self.classifier.probabilities(windows, speeds), temperature
        )

    def _evidence(self, signal: np.ndarray, by_window: np.ndarray) -> Evidence:
        seen = self.detector.look(signal)
        totals = np.vstack([np.zeros(by_window.shape[1]), by_window.cumsum(0)])
        samples, windows = np.array(len(signal)), np.array(len(by_window))
        moments = seen[self.detector.finest].count
        first, last = verdict.moment_windows(windows, moments, rows=int(moments))
        return verdict.evidence(seen, samples, windows, totals[-1], totals[last] - totals[first])

    def _segments(
        self,
        recording: Recording,
        found: Assessment,
        labels: tuple[str, ...],
        codes: np.ndarray | None,
    ) -> tuple[Segment, ...]:
        """Judge each run of like moments as a recording of its own."""
        signal, size = recording.signal, self.preprocessing.window
        moments, rate_hz = len(found.alive), self.preprocessing.sample_rate_hz
        parts: list[Segment] = []
        for run in segments.runs(found, windows=len(signal) // size):
            start, stop = (moment * len(signal) // moments for moment in run.core(moments))
            # A run shorter than a window borrows the samples around it, for its label alone.
            first = int(np.clip(min(start, (start + stop - size) // 2), 0, len(signal) - size))
            around = replace(recording, signal=signal[first : max(stop, first + size)])
            evidence = self._evidence(signal[start:stop], self._probabilities(around, codes))
            judged = verdict.assess(self.detector, evidence, trained_labels=codes is None)
            index = evidence.probabilities.argmax()
            # What clearly differs from the rest cannot be trusted to the same label.
            distrusted = judged.novelty > 1 or (run.odd and index == found.main)
            word = self.alarm if distrusted else labels[index]
            start_s, end_s = (round(m * len(signal) / moments / rate_hz, 3) for m in run[:2])
            parts.append(Segment(start_s, end_s, word, labels[index]))
        return segments.merged(parts)

    def _changes(self, evidence: Evidence, found: Assessment) -> tuple[Change, ...]:
        masks, steps = self.detector.masks, self.preprocessing
        if masks is None or max(found.distance, found.lines) <= 1:
            return ()
        spectrum = lines.spectrum_of(evidence.seen["lines"], int(masks.stretch))
        return masks.changes(spectrum, steps.channels, steps.sample_rate_hz)

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write a model folder. Only another model is ever replaced, and only with `overwrite`."""
        facts, arrays = Stored(description={"network": None}, arrays={})
        if self.classifier is not None:
            facts, arrays = methods.get(self.method).store(self.classifier)
        plain = ("method", "labels", "temperature", "temperature_without_rpm", "caution")
        description = {name: getattr(self, name) for name in (*plain, "trained_on", "summary")}
        description |= {"preprocessing": vars(self.preprocessing), **facts}
        arrays["novelty"] = {name: view._asdict() for name, view in self.detector.views.items()}
        if self.detector.masks is not None:
            arrays["masks"] = self.detector.masks._asdict()
        content = store.Content(description, arrays, self.report)
        store.save(Path(folder), content, overwrite=overwrite)


def load(folder: str | PathLike[str]) -> Model:
    """Open a model folder. No code in it is run."""
    description, arrays, report = store.load(Path(folder))
    try:
        # Format 1 has one temperature for both of auto's networks, no caution and no masks.
        description = {
            "temperature_without_rpm": description["temperature"],
            "caution": "",
        } | description
        listed = description["preprocessing"].items()
        steps = Preprocessing(**{k: tuple(v) if isinstance(v, list) else v for k, v in listed})  # type: ignore[arg-type]
        steps.check()
        method, labels = description["method"], tuple(description["labels"])
        window = steps.window, len(steps.channels)
        views = {name: View(**fields) for name, fields in arrays["novelty"].items()}
        classifier = None
        if description["network"] is not None:
            stored = Stored(description, arrays)
            classifier = methods.get(method).restore(stored, classes=len(labels), window=window)
        model = Model(
            method=method,
            classifier=classifier,
            labels=labels,
            preprocessing=steps,
            detector=Detector(views, Masks(**arrays["masks"]) if "masks" in arrays else None),
            temperature=float(description["temperature"]),
            temperature_without_rpm=float(description["temperature_without_rpm"]),
            caution=str(description["caution"]),
            trained_on=tuple(description["trained_on"]),
            summary=description["summary"],
            report=report,
        )
        named = set(map(type, labels)) == {str} and len(set(labels)) == len(labels)
        warm = all(0 < t < np.inf for t in (model.temperature, model.temperature_without_rpm))
        if not (named and warm and (model.classifier or len(labels) == 1)):
            raise ValueError("the labels or the temperature make no sense")
        return model
    except Exception as error:  # Tracing a network with senseless fields raises every kind.
        raise BdxError(store.damaged(Path(folder), error)) from error


def _reason(found: Assessment, *, rpm_missing: bool) -> str:
    if found.mixed:
        return "Stretches of the recording clearly differ."
    if found.distance > 1:
        return "Its spectrum, level or rhythm is unlike that of the training recordings."
    if found.lines > 1:
        return "Lines of its spectrum differ from those of the most similar training recording."
    if found.doubt > 1 and rpm_missing:
        return "Without the rpm, no label is likely enough. Give it with --rpm or in the manifest."
    if found.doubt > 1:
        return "No label is likely enough. Add training recordings under this condition."
    return ""


def _timeline(by_window: np.ndarray) -> np.ndarray:
    """Average `[window, label]` over equal stretches. Where all is flat, that gives NaN."""
    sums = np.zeros((min(len(by_window), _TIMELINE_ROWS), by_window.shape[1]))
    np.add.at(sums, np.arange(len(by_window)) * len(sums) // len(by_window), by_window)
    with np.errstate(invalid="ignore"):
        return sums / sums.sum(1, keepdims=True)
