"""`bdx.benchmark`: comparing methods over tasks and seeds."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bdx import datasets
from bdx.api.arguments import AnyPath, Data, as_data, optional_path
from bdx.bench import rows, study
from bdx.bench.benchmark import request, run
from bdx.bench.result import Benchmark
from bdx.bench.rows import Models
from bdx.core.errors import BdxError, plain, require_choice
from bdx.core.recording import Recording
from bdx.methods import NAMES
from bdx.readers import manifest
from bdx.readers.manifest import Given
from bdx.training import events
from bdx.training.progress import Callback, Observer


def benchmark(
    data: Data | None = None,
    *,
    dataset: str | None = None,
    methods: Models = NAMES,
    tasks: Sequence[str] | str = (),
    seeds: int = 3,
    adaptation: Sequence[str] | str = (),
    window: int | None = None,
    healthy: str | None = None,
    settings: Mapping[str, Any] | None = None,
    workdir: AnyPath | None = None,
    data_dir: AnyPath | None = None,
    subset: str | None = None,
    conditions: Sequence[str] | str = (),
    sample_rate_hz: float | None = None,
    rpm: float | None = None,
    channels: Sequence[str] = (),
    signal_unit: str | None = None,
    seed: int = 0,
    logdir: AnyPath | None = None,
    observer: Observer | Callback = Observer(),
    started: float | None = None,
) -> Benchmark:
    """Compare methods over tasks and seeds, as `bdx benchmark` does.

    Runs that the workdir already holds are not made again, and its other rows stay in the tables.

    Args:
        data: Your own recordings: a manifest, a folder with one sub-folder per label, or labelled
            recordings.
        dataset: Or the name of a public data set.
        methods: The rows, as a list or by name. Each is a built-in method's name, a function from
            the number of classes to a Flax module, such as its class, or a scikit-learn classifier.
            A module is called as `module(windows, train=bool)` and returns logits.
        tasks: Any of blocks, condition, unit, noise, few_shot and adapt. By default, all that the
            data supports.
        seeds: How many there are. Each draws its own split, initial weights and batches.
        adaptation: For the task adapt, any of match, adabn, coral, mmd, dann and none. By default
            an estimator has none, and other rows have match. Any other gives a row such as
            "gcnn+dann".
        window: Samples per window for every row. By default each method has its own.
        healthy: The label that is no fault. By default it is one such as "healthy" or "Normal".
        settings: Changes by dotted name. A row's start with its name, as in
            `{"shots": (1, 10), "gcnn.training.epochs": 10}`.
        workdir: The folder for the report and all finished runs. By default it lies in `runs/`.
        data_dir: A folder with the public data set's files, in place of a download.
        subset: The part of the public data set, if not its usual one.
        conditions: Those of the public data set to use; by default all.
        sample_rate_hz: For recordings that do not state their rate.
        rpm: For recordings that do not state the shaft's speed.
        channels: The channels to use.
        signal_unit: Such as "g", for recordings that state no unit.
        seed: The first seed.
        logdir: A folder for TensorBoard's events.
        observer: Hears how far each stage is and what it scored. An `Observer` may cancel the job.
        started: The `time.monotonic()` from which the result's `seconds` count; by default now.

    Returns:
        What result.json holds, and the `workdir`.

    Example:
        >>> import tempfile, bdx
        >>> from sklearn.dummy import DummyClassifier
        >>> from bdx.datasets.simulate import simulate
        >>> data = [simulate(fault, 20_000, seed=0) for fault in ("healthy", "outer")]
        >>> guess = {"guess": DummyClassifier(strategy="constant", constant=1)}
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     result = bdx.benchmark(data, methods=guess, tasks=["blocks"], workdir=folder)
        ...     (result.workdir / "tables" / "accuracy.tex").exists()
        True
        >>> standing = result.standing("guess", "blocks")
        >>> len(result.runs), standing.accuracy, standing.false_alarm_rate
        (3, 0.5, 1.0)
    """
    started = started or time.monotonic()
    settings = dict(settings or {})
    if window is not None:
        settings["window"] = window
    config, models = rows.configure(rows.resolve(methods), settings)
    asked = request(models, _names(tasks), _names(adaptation), seed=seed, seeds=plain(seeds))
    given = Given(sample_rate_hz, rpm, channels, signal_unit)
    if (data is None) == (not dataset):
        raise BdxError(
            f"Give either your own recordings as --data=PATH, or --dataset="
            f"{'|'.join(datasets.names())}."
        )
    if data is not None and (data_dir or subset or conditions):
        raise BdxError("--data_dir, --subset and --conditions are for a --dataset, not for --data.")

    with events.logged(observer, logdir) as logging_observer:
        if data is None:
            name, notes = str(dataset), _notes_on(str(dataset))
            public = datasets.recordings(
                name,
                data_dir=optional_path(data_dir),
                subset=subset or None,
                conditions=_names(conditions),
                channels=channels,
            )
            recordings = manifest.load(public, given._replace(channels=()))
        else:
            own = as_data(data)
            name, notes = _name_of(own), []
            recordings = manifest.load(own, given)
        return run(
            study.prepare(recordings, config, healthy=healthy),
            asked,
            optional_path(workdir),
            data=name,
            notes=notes,
            observer=logging_observer,
            started=started,
        )


def _names(names: Sequence[str] | str) -> list[str]:
    """Take a list of names, or one text with commas between them."""
    if isinstance(names, str):
        names = names.split(",")
    return [str(name).strip() for name in names if str(name).strip()]


def _name_of(data: Path | Sequence[Recording]) -> str:
    if not isinstance(data, Path):
        return f"{len(data)} recordings"
    path = data.absolute()
    return path.parent.name if path.name == "manifest.csv" else path.name


def _notes_on(dataset: str) -> list[str]:
    require_choice("--dataset", dataset, datasets.names())
    if dataset == datasets.SIMULATED:
        return ["The recordings are simulated."]
    description = datasets.describe(dataset)
    return [f"Data: {description.credit}. Licence: {description.licence}.", *description.traps]
