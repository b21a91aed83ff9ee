"""A trained model: what it holds, and how it is saved and opened."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bdx import methods, readers
from bdx.core.errors import BdxError
from bdx.core.recording import Recording
from bdx.core.verdicts import ABNORMAL, UNFAMILIAR
from bdx.diagnosis import judge, store
from bdx.diagnosis.bearings import head
from bdx.diagnosis.bearings.head import BearingHead
from bdx.diagnosis.figures import TrainingSummary
from bdx.diagnosis.lines import Masks
from bdx.diagnosis.novelty import Detector, View
from bdx.diagnosis.result import Diagnosis
from bdx.heads import attributes, calibration
from bdx.heads.attributes import Classes
from bdx.pipeline.preprocessing import Preprocessing
from bdx.readers import manifest

# A classifier needs JAX, which takes longer to import than a model of one label takes to diagnose.
if TYPE_CHECKING:
    from bdx.heads.classifier import Classifier
    from bdx.heads.ensemble import Ensemble
    from bdx.heads.landmarks import Landmarks


@dataclass(frozen=True, eq=False)
class Model:
    """A classifier with its labels and the preprocessing it was trained with.

    `bdx.train` and `bdx.load` make one.

    Attributes:
        method: The name of the method that trained it, or "own" for a user's Flax module.
        classifier: None in a model of one class, which only flags departures from it, and in
            one that judges by the bearing's lines alone.
        labels: The classes that it knows, in the order of its probabilities.
        preprocessing: The rate, the channels, the window and the scaling that it expects. None if
            it judges by the bearing's lines alone.
        detector: Tells how unlike the training recordings another one is.
        temperature: Calibrates the classifier's probabilities.
        temperature_without_rpm: The same for `auto`'s other network, which needs no rpm.
        caution: What its user should know whenever it gives a verdict; usually nothing.
        trained_on: A hash of each training recording, so that a test on one can be pointed out.
        summary: The held-out figures from its training.
        report: The page that shows them.
        bearing_head: What it has learnt from the bearing's lines, by which it judges other rigs.
        follows_speed: Whether it also tries a recording in angle, if the speed varies.
        landmarks: What its classes sound like at the conditions that it was adapted to.

    Example:
        >>> import bdx
        >>> from bdx.datasets.simulate import simulate
        >>> model = bdx.train([simulate("healthy", 10_000, seed=0)])
        >>> model.labels, model.preprocessing.sample_rate_hz, model.alarm
        (('healthy',), 5120.0, 'abnormal')
    """

    method: str
    classifier: Classifier | Ensemble | None = field(repr=False)
    labels: tuple[str, ...]
    preprocessing: Preprocessing | None
    detector: Detector = field(repr=False)
    temperature: float = 1.0
    temperature_without_rpm: float = 1.0
    caution: str = field(default="", repr=False)
    trained_on: tuple[str, ...] = field(default=(), repr=False)
    summary: TrainingSummary = field(default_factory=TrainingSummary, repr=False)
    report: str = field(default="", repr=False)
    bearing_head: BearingHead | None = field(default=None, repr=False)
    follows_speed: bool = field(default=False, repr=False)
    landmarks: Landmarks | None = field(default=None, repr=False)

    @property
    def steps(self) -> Preprocessing:
        """The `preprocessing`, for work that cannot do without windows."""
        if self.preprocessing is None:
            raise BdxError(
                "This model has no network and no windows: it judges whole recordings by the "
                "bearing's lines, which only diagnose and evaluate can do. Train on the "
                "recordings of one rig for a model that has them."
            )
        return self.preprocessing

    @property
    def alarm(self) -> str:
        """The verdict for a recording that is unlike those it was trained on."""
        return ABNORMAL if len(self.labels) == 1 else UNFAMILIAR

    @property
    def uses_rpm(self) -> bool:
        """Whether a recording's rpm changes its probabilities."""
        if self.classifier is None:
            return self.bearing_head is not None
        if self.landmarks is not None and self.landmarks.uses_speed:
            return True
        return self.classifier.uses_speed

    def probabilities(self, windows: Any, speeds: Any, temperature: Any) -> Any:
        """Return calibrated `[window, label]`, in NumPy or in JAX.

        Args:
            windows: `[window, time, channel]`, standardised.
            speeds: `[window]`, the shaft's turns per sample. An unknown speed is 0 or NaN.
            temperature: The one of the model's two that suits the speeds.
        """
        assert self.classifier is not None
        raw = self.classifier.probabilities(windows, speeds)
        calibrated = calibration.with_temperature(raw, temperature)
        if self.landmarks is None:
            return calibrated
        return self.landmarks.applied(calibrated, windows, speeds)

    def candidates(
        self, classes: Classes | str | PathLike[str] | None = None
    ) -> tuple[tuple[str, ...], np.ndarray | None]:
        """Return the labels to choose from, and their attribute codes if `classes` is given.

        Args:
            classes: For zero-shot use, the candidates: a CSV, or each label's attributes.
        """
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
        """Give a recording's verdict, after the preprocessing that the model was trained with.

        Args:
            recording: A recording, or a file that states its sample rate.
            classes: For zero-shot use, the candidates: a CSV, or each label's attributes.
            signal_unit: Such as "g", for a recording that states no unit.

        Example:
            >>> import bdx
            >>> from bdx.datasets.simulate import Rig, simulate
            >>> def run(fault, seed):
            ...     return simulate(fault, 20_000, seed=seed, rig=Rig(noise=0.3))
            >>> model = bdx.train([run("healthy", seed) for seed in range(3)])
            >>> model.diagnose(run("healthy", 9)).verdict, model.diagnose(run("outer", 9)).verdict
            ('healthy', 'abnormal')
        """
        if isinstance(recording, Recording):
            recording = readers.supply(
                recording, sample_rate_hz=None, rpm=None, signal_unit=signal_unit
            )
        else:
            recording = readers.read(recording, signal_unit=signal_unit)
        return judge.diagnose(self, recording, classes)

    def judge(
        self, recording: Recording, classes: Classes | str | PathLike[str] | None = None
    ) -> Diagnosis:
        """Diagnose a recording that `preprocessing.prepare` has returned, by its windows alone.

        Args:
            recording: At the model's rate, with its channels and units.
            classes: As for `diagnose`, whose example does both steps.
        """
        labels, codes = self.candidates(classes)
        return judge.Judge(self, labels, codes).diagnose(recording)

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write a model folder, which `bdx.load` opens.

        Args:
            folder: A new or an empty folder.
            overwrite: Replace a model that is already there. No other file is ever replaced.

        Example:
            >>> import tempfile
            >>> import bdx
            >>> from bdx.datasets.simulate import simulate
            >>> model = bdx.train([simulate("healthy", 10_000, seed=0)])
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     model.save(folder)
            ...     Path(folder, "report.html").read_text() == model.report
            True
        """
        entries: dict[str, Any] = {"network": None}
        weights: dict[str, Any] = {}
        if self.classifier is not None:
            from bdx.methods import classifiers

            window = self.steps.window, len(self.steps.channels)
            entries, weights = classifiers.store(self.method, self.classifier, window=window)
        description = {
            "method": self.method,
            "labels": self.labels,
            "temperature": self.temperature,
            "temperature_without_rpm": self.temperature_without_rpm,
            "caution": self.caution,
            "trained_on": self.trained_on,
            "summary": self.summary,
            "preprocessing": vars(self.preprocessing) if self.preprocessing else None,
            **entries,
        }
        views = {name: view.stored() for name, view in self.detector.views.items()}
        arrays = {**weights, "novelty": views}
        if self.detector.masks is not None:
            arrays["masks"] = self.detector.masks._asdict()
        if self.bearing_head is not None:
            description["bearing_head"], arrays["bearing_head"] = self.bearing_head.stored()
        if self.landmarks is not None:
            arrays["landmarks"] = self.landmarks._asdict()
        if self.follows_speed:
            description["follows_speed"] = True
        content = store.Content(description, arrays, self.report)
        store.save(Path(folder), content, overwrite=overwrite)


def load(folder: str | PathLike[str], *, network: Callable[..., Any] | None = None) -> Model:
    """Open a model folder. No code in it is run.

    Args:
        folder: What `bdx train` or `Model.save` wrote, or a search's `model/`.
        network: If the model's network is your own Flax module, its class. The folder has the
            fields. Give any that hold a function or a module through `functools.partial`.

    Example:
        >>> import tempfile
        >>> import bdx
        >>> from bdx.datasets.simulate import simulate
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     bdx.train([simulate("healthy", 20_000, seed=0)]).save(folder)
        ...     bdx.load(folder).labels
        ('healthy',)
    """
    content = store.load(Path(folder))
    if network is not None and content.description.get("method") != methods.OWN:
        raise BdxError(f"{folder} holds no Flax module of your own. Leave out `network`.")
    try:
        return _restore(content, network)
    except methods.ModuleError as error:
        raise BdxError(f"{folder}: {error}") from error.__cause__
    except Exception as error:  # Tracing a network with senseless fields raises every kind.
        raise BdxError(store.damaged(Path(folder), error)) from error


def _restore(content: store.Content, network: Callable[..., Any] | None) -> Model:
    """Undo `Model.save`. Format 1 has one temperature, no caution and no masks."""
    description, arrays = content.description, content.arrays
    labels = tuple(description["labels"])
    if set(map(type, labels)) != {str} or len(set(labels)) < len(labels):
        raise ValueError("the labels make no sense")
    temperature = float(description["temperature"])
    temperature_without_rpm = float(description.get("temperature_without_rpm", temperature))
    if not (0 < temperature < np.inf and 0 < temperature_without_rpm < np.inf):
        raise ValueError("the temperature makes no sense")

    bearing_head = None
    if "bearing_head" in description:
        bearing_head = head.restore(
            description["bearing_head"], arrays["bearing_head"], classes=len(labels)
        )
    model = Model(
        method=description["method"],
        classifier=None,
        labels=labels,
        preprocessing=None,
        detector=Detector({}),
        temperature=temperature,
        temperature_without_rpm=temperature_without_rpm,
        caution=str(description.get("caution", "")),
        trained_on=tuple(description["trained_on"]),
        summary=TrainingSummary(**description["summary"]),
        report=content.report,
        bearing_head=bearing_head,
        follows_speed=bool(description.get("follows_speed")),
    )
    if bearing_head is not None and description["preprocessing"] is None:
        return model

    settings: dict[str, Any] = {}
    for name, value in description["preprocessing"].items():
        settings[name] = tuple(value) if isinstance(value, list) else value
    preprocessing = Preprocessing(**settings)
    preprocessing.check()

    classifier = None
    if "ensemble" in description or description["network"] is not None:
        from bdx.methods import classifiers

        window = preprocessing.window, len(preprocessing.channels)
        classifier = classifiers.restore(
            description, arrays, classes=len(labels), window=window, network=network
        )
    elif len(labels) > 1:
        raise ValueError("it has several labels, and no network")
    if "landmarks" in arrays:
        from bdx.heads.landmarks import Landmarks

        landmarks = Landmarks(**arrays["landmarks"])
        landmarks.check(channels=len(preprocessing.channels), classes=len(labels))
        model = replace(model, landmarks=landmarks)
    views = {name: View(**fields) for name, fields in arrays["novelty"].items()}
    masks = Masks(**arrays["masks"]) if "masks" in arrays else None
    detector = Detector(views, masks)
    return replace(model, classifier=classifier, preprocessing=preprocessing, detector=detector)
