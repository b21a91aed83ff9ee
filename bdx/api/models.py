"""`bdx.train`, `bdx.diagnose` and `bdx.evaluate`: making a model, and using it."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from bdx import methods
from bdx.api.arguments import AnyPath, Data, as_data
from bdx.core import files
from bdx.core.errors import BdxError
from bdx.core.recording import Recording
from bdx.core.settings import override
from bdx.diagnosis import batch, store
from bdx.diagnosis.batch import OnError
from bdx.diagnosis.figures import Evaluation
from bdx.diagnosis.model import Model, load
from bdx.diagnosis.reading import Reader
from bdx.diagnosis.result import Diagnosis
from bdx.heads.attributes import Classes
from bdx.readers import manifest
from bdx.readers.manifest import Entry, Given
from bdx.training import events
from bdx.training.progress import Callback, Observer

_log = logging.getLogger(__name__)


def train(
    data: Data,
    *,
    method: methods.AnyMethod = methods.DEFAULT,
    window: int | None = None,
    settings: Mapping[str, Any] | None = None,
    adapt_to: AnyPath | Recording | Sequence[AnyPath | Recording] | None = None,
    adaptation: str | None = None,
    out: AnyPath | None = None,
    overwrite: bool = False,
    sample_rate_hz: float | None = None,
    rpm: float | None = None,
    channels: Sequence[str] = (),
    signal_unit: str | None = None,
    bearing: str | int | None = None,
    geometry: Sequence[float] | None = None,
    orders: Sequence[float] | None = None,
    tach: str | None = None,
    seed: int = 0,
    observer: Observer | Callback = Observer(),
    logdir: AnyPath | None = None,
    started: float | None = None,
) -> Model:
    """Train a model, as `bdx train` does. Its `summary` has the held-out figures.

    Args:
        data: A manifest, a folder with one sub-folder per label, or labelled recordings. With one
            label only, the model flags departures from it.
        method: auto, gcnn, ckam, dscnn, sadbn or mlzsl. Or the class of your own Flax module, as
            `bdx.tune` describes it; `functools.partial` sets its fields.
        window: Samples per window; by default the method chooses.
        settings: Changes by dotted name, such as `{"method.steps": 8000}`.
        adapt_to: Recordings of a new operating condition, as `diagnose` takes them. The model
            adapts to them. They need no labels, and any that they have are never read.
        adaptation: How: match (the default), or for a network adabn, coral, mmd or dann.
        out: A folder to save the model in. It is checked before the training starts.
        overwrite: Replace a model that is already in `out`.
        sample_rate_hz: For recordings that do not state their rate.
        rpm: For recordings that do not state the shaft's speed.
        channels: The channels to use; by default all.
        signal_unit: Such as "g", for recordings that state no unit.
        bearing, geometry, orders: The bearing, as for `bdx.screen`, of recordings that name none.
            With it and the rpm, `auto` also learns to judge other machines.
        tach: "CHANNEL" or "CHANNEL:PULSES": the tachometer, as for `bdx.screen`.
        seed: Fixes the split, the initial weights and the batches.
        observer: A function that receives each `Update`, with the progress, the losses and the
            accuracies. An `Observer` may also cancel the training.
        logdir: A folder for TensorBoard's events.
        started: The `time.monotonic()` from which the summary's seconds count; by default, now.

    Example:
        >>> import bdx
        >>> from bdx.datasets.simulate import simulate
        >>> recordings = [simulate(fault, 20_000, seed=0) for fault in ("healthy", "outer")]
        >>> quick = {"method.training.epochs": 1, "data.windows_per_class": 20}
        >>> quick["method.softmax"] = True
        >>> bdx.train(recordings, method="gcnn", window=512, settings=quick).labels
        ('healthy', 'outer')
    """
    # These import JAX, which a model of one label does not need in order to diagnose.
    from bdx.diagnosis import train as training
    from bdx.training.journal import Journal

    started = started or time.monotonic()
    changes = dict(settings or {})
    if window is not None:
        changes.setdefault("data.window", window)
    if adaptation is not None:
        changes.setdefault("adaptation.technique", adaptation)
    preset = training.preset(method)
    config = override(preset, changes)
    if adapt_to is None and config.adaptation != preset.adaptation:
        raise BdxError("--adaptation needs recordings of the new condition. Add --adapt_to=DATA.")
    if out is not None:
        store.require_free(Path(out), overwrite=overwrite)
    given = Given(sample_rate_hz, rpm, channels, signal_unit)
    reader = Reader(given, bearing=bearing, geometry=geometry, orders=orders, tach=tach)
    with events.logged(observer, logdir) as observer:
        recordings = manifest.load([reader.read(item) for item in _labelled(data)])
        new = [] if adapt_to is None else _unlabelled(adapt_to, reader)
        journal = Journal(observer=observer)
        model = training.run(
            method, config, recordings, seed=seed, journal=journal, started=started, adapt_to=new
        )
    if out is not None:
        model.save(out, overwrite=overwrite)
    return model


def diagnose(
    model: Model | AnyPath,
    *recordings: AnyPath | Recording | Sequence[AnyPath | Recording],
    data: AnyPath | None = None,
    classes: Classes | AnyPath | None = None,
    report: AnyPath | None = None,
    sample_rate_hz: float | None = None,
    rpm: float | None = None,
    channels: Sequence[str] = (),
    signal_unit: str | None = None,
    bearing: str | int | None = None,
    geometry: Sequence[float] | None = None,
    orders: Sequence[float] | None = None,
    tach: str | None = None,
    on_result: Callable[[Diagnosis], None] | None = None,
    on_error: OnError | None = None,
) -> list[Diagnosis]:
    """Return a model's verdict on each recording, as `bdx diagnose` does.

    The files are read one at a time. Cautions about the whole batch go to the `bdx` logger.

    Args:
        model: A model, or its folder.
        recordings: Files, folders, manifests, recordings in memory, or lists of these.
        data: A manifest, whose files are diagnosed after the others.
        classes: For zero-shot use, the candidates: a CSV, or each label's attributes.
        report: An HTML file to write, with a plot of each verdict over time.
        sample_rate_hz, rpm, channels, signal_unit, bearing, geometry, orders, tach: As for `train`.
        on_result: Receives each result as soon as it is ready.
        on_error: Receives the error of each bad file, and the others go on. Without it, the first
            bad file raises its `BdxError`.

    Example:
        >>> import bdx
        >>> from bdx.datasets.simulate import Rig, simulate
        >>> rig = Rig(noise=0.3)
        >>> model = bdx.train([simulate("healthy", 51_200, seed=run, rig=rig) for run in range(4)])
        >>> [result] = bdx.diagnose(model, simulate("outer", 51_200, seed=9, rig=rig))
        >>> result.verdict, result["unfamiliar"]
        ('abnormal', True)
    """
    if not recordings and data is None:
        raise BdxError("Give the model and the recordings: bdx.diagnose(model, file, ...).")
    page = files.page_path(report)
    model = _as_model(model)
    candidates = _as_classes(classes)
    given = Given(sample_rate_hz, rpm, channels, signal_unit)
    reader = Reader(given, bearing=bearing, geometry=geometry, orders=orders, tach=tach)
    bad_files = _BadFiles(on_error)
    items = _listed(recordings, data, on_error=bad_files.add)

    results = []
    for diagnosis in batch.diagnose(model, items, reader, candidates, on_error=bad_files.add):
        results.append(diagnosis)
        if on_result:
            on_result(diagnosis)
    if not results:
        return []

    cautions = batch.cautions(model, without_rpm=sum(result.rpm_missing for result in results))
    for caution in cautions:
        _log.warning("%s", caution)
    if page:
        from bdx.report import models as pages  # Matplotlib is slow to load.

        files.write_atomically(page, pages.diagnoses(results, bad_files.errors + cautions))
    return results


def evaluate(
    model: Model | AnyPath,
    data: Data,
    *,
    classes: Classes | AnyPath | None = None,
    snr_db: float | None = None,
    report: AnyPath | None = None,
    sample_rate_hz: float | None = None,
    rpm: float | None = None,
    channels: Sequence[str] = (),
    signal_unit: str | None = None,
    bearing: str | int | None = None,
    geometry: Sequence[float] | None = None,
    orders: Sequence[float] | None = None,
    tach: str | None = None,
    seed: int = 0,
    on_error: OnError | None = None,
) -> Evaluation:
    """Score a model on labelled recordings, and return the figures of `bdx evaluate`.

    Args:
        model: A model, or its folder.
        data: A manifest, a folder with one sub-folder per label, or labelled recordings.
        classes: For zero-shot use, the candidates: a CSV, or each label's attributes.
        snr_db: Adds white noise at this signal-to-noise ratio first.
        report: An HTML file to write, with the confusion matrix.
        sample_rate_hz, rpm, channels, signal_unit, bearing, geometry, orders, tach: As for `train`.
        seed: Fixes the added noise.
        on_error: As for `diagnose`. The figures' `notes` then end with one line for each bad
            file. If every file is bad, it raises `BdxError` all the same.

    Example:
        >>> import bdx
        >>> from bdx.datasets.simulate import Rig, simulate
        >>> rig = Rig(noise=0.3)
        >>> model = bdx.train([simulate("healthy", 51_200, seed=run, rig=rig) for run in range(4)])
        >>> bdx.evaluate(model, [simulate("outer", 51_200, seed=9, rig=rig)]).detection_rate
        1.0
    """
    page = files.page_path(report)
    model = _as_model(model)
    candidates = _as_classes(classes)
    given = Given(sample_rate_hz, rpm, channels, signal_unit)
    reader = Reader(given, bearing=bearing, geometry=geometry, orders=orders, tach=tach)
    items = _labelled(data)
    bad_files = _BadFiles(on_error)
    figures = batch.evaluate(
        model, items, reader, candidates, snr_db=snr_db, seed=seed, on_error=bad_files.add
    )
    left_out = [f"Left out of the figures: {error}" for error in bad_files.errors]
    figures = replace(figures, notes=figures.notes + left_out)
    if page:
        from bdx.report import models as pages  # Matplotlib is slow to load.

        files.write_atomically(page, pages.evaluation(figures))
    return figures


class _BadFiles:
    """Hands each error to the caller's `on_error`, and keeps its text for the report."""

    def __init__(self, on_error: OnError | None) -> None:
        self._on_error = on_error
        self.errors: list[str] = []

    def add(self, error: BdxError) -> None:
        if self._on_error is None:
            raise error
        self.errors.append(str(error))
        self._on_error(error)


def _labelled(data: Data) -> Sequence[Entry | Recording]:
    source = as_data(data)
    return manifest.entries(source) if isinstance(source, Path) else source


def _unlabelled(source: Any, reader: Reader) -> list[Recording]:
    """Read what a model is to adapt to. The first bad file ends that."""
    try:
        items = manifest.listed([source], on_error=_BadFiles(on_error=None).add)
        recordings = [reader.read(item) for item in items]
    except BdxError as error:
        raise BdxError(f"--adapt_to: {error}") from None
    if not recordings:
        raise BdxError("--adapt_to holds no recording. Give some, or leave it out.")
    return recordings


def _listed(
    sources: Sequence[Any], data: AnyPath | None, *, on_error: OnError
) -> Iterator[Entry | Recording]:
    """Yield the recordings of each source in turn, and then those of the manifest `data`."""
    yield from manifest.listed(sources, on_error=on_error)
    if data:
        yield from manifest.entries_or_none(Path(data), on_error=on_error)


def _as_model(model: Model | AnyPath) -> Model:
    return model if isinstance(model, Model) else load(model)


def _as_classes(classes: Classes | AnyPath | None) -> Classes | None:
    if isinstance(classes, str | PathLike):
        return manifest.classes(Path(classes))
    return classes
