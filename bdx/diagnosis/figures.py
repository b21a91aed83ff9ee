"""The typed figures of a training and of an evaluation. Each is also its own JSON object."""

from dataclasses import dataclass
from typing import Any

from bdx.core.metrics import ConfusionSummary
from bdx.core.results import Result, optional_key


@dataclass(frozen=True, kw_only=True)
class TrainingSummary(Result):
    """What `bdx train` measured. A search's model has none of it, and an older model lacks some.

    Attributes:
        accuracy: Of all held-out windows. For one label, the share that was not flagged.
        accuracy_interval: Its 95% interval.
        accuracy_without_rpm: The same accuracy for recordings that lack the rpm.
        accuracy_by_bearing_lines: The mean over the labels, by the bearing's lines alone.
        fold_accuracies: Each fold's accuracy.
        false_alarm_rate: For one label, the share of held-out recordings that were flagged.
        split: What the folds held out: rigs, units, conditions, recordings or blocks.
        confusion: Counts of windows, with a row for each true class in the order of `labels`.
        adaptation: For an adapted model, the `technique`, the number of new `recordings`, how many
            of those were `matched` with each label, and how many stayed `unmatched`. No accuracy is
            theirs, since their labels are not known.
        chosen: The settings that the method chose by itself.
        config: Every setting, by its dotted name.

    Example:
        >>> summary = TrainingSummary(accuracy=0.9, split="blocks")
        >>> dict(summary), summary.kappa
        ({'accuracy': 0.9, 'split': 'blocks'}, None)
    """

    accuracy: float = optional_key()
    accuracy_interval: list[float] = optional_key()
    accuracy_without_rpm: float = optional_key()
    accuracy_by_bearing_lines: float = optional_key()
    fold_accuracies: list[float] = optional_key()
    false_alarm_rate: float = optional_key()
    macro_f1: float = optional_key()
    kappa: float = optional_key()
    labels: list[str] = optional_key()
    confusion: list[list[int]] = optional_key()
    per_class: dict[str, Any] = optional_key()
    split: str = optional_key()
    adaptation: dict[str, Any] = optional_key()
    chosen: dict[str, float] = optional_key()
    notes: list[str] = optional_key()
    method: str = optional_key()
    recordings: int = optional_key()
    seed: int = optional_key()
    config: dict[str, Any] = optional_key()
    seconds: float = optional_key()


@dataclass(frozen=True, kw_only=True)
class ScoredRecording(Result):
    """One labelled recording in an evaluation. Its true class is `label`."""

    file: str
    label: str
    verdict: str
    predicted: str
    confidence: float
    unfamiliar: bool
    novelty: float
    flagged: bool


@dataclass(frozen=True, kw_only=True)
class Evaluation(ConfusionSummary):
    """What `bdx evaluate` measured. A share that the recordings cannot show is None.

    The fields of `ConfusionSummary`, such as `accuracy` and `confusion`, count windows. For a
    model of one label they count recordings.

    Attributes:
        recording_accuracy: The share of whole recordings with the right label.
        calibration_error: The expected calibration error of the windows.
        known_flagged: The share of flagged recordings, among those whose label the model has.
        unknown_flagged: The same, among those whose label it lacks.
        recordings: Each one's label and verdict.
        snr_db: The signal-to-noise ratio of the noise that was added, if any.
        notes: What to keep in mind when reading the figures.
    """

    recording_accuracy: float | None
    calibration_error: float | None
    known_flagged: float | None
    unknown_flagged: float | None
    recordings: list[ScoredRecording]
    snr_db: float | None
    notes: list[str]


@dataclass(frozen=True, kw_only=True)
class ClassifierEvaluation(Evaluation):
    """The evaluation of a model with several labels.

    Attributes:
        wrong_not_flagged: The share of recordings whose verdict is a wrong label.
        right_flagged: The share of rightly labelled recordings whose verdict is no label.
    """

    wrong_not_flagged: float | None
    right_flagged: float | None


@dataclass(frozen=True, kw_only=True)
class DetectorEvaluation(Evaluation):
    """The evaluation of a model with one label, which should flag every other."""

    detection_rate: float | None
    false_alarm_rate: float | None
