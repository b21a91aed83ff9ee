"""`bdx.reproduce`: running a paper's experiment."""

from collections.abc import Mapping, Sequence
from typing import Any

from bdx.api.arguments import AnyPath, Data, as_inputs, optional_path
from bdx.core.settings import override
from bdx.papers.reproduce import preset, run
from bdx.papers.result import Reproduction
from bdx.papers.rivals.contest import Network
from bdx.readers.manifest import Given
from bdx.training import events
from bdx.training.progress import Callback, Observer


def reproduce(
    paper: str,
    data: Data | None = None,
    *,
    networks: Mapping[str, Network] = {},
    settings: Mapping[str, Any] | None = None,
    workdir: AnyPath | None = None,
    data_dir: AnyPath | None = None,
    sample_rate_hz: float | None = None,
    rpm: float | None = None,
    channels: Sequence[str] = (),
    signal_unit: str | None = None,
    seed: int = 0,
    logdir: AnyPath | None = None,
    observer: Observer | Callback = Observer(),
    started: float | None = None,
) -> Reproduction:
    """Run or resume a paper's experiment, as `bdx reproduce` does.

    Args:
        paper: dscnn, gcnn, ckam, sadbn or mlzsl.
        data: Your own recordings, in place of the paper's: a manifest, a folder with one
            sub-folder per label, or labelled recordings.
        networks: Further rows of the comparison, by name. Each makes a Flax module from the number
            of classes, which is called as `module(windows, train=bool)` and returns logits.
        settings: Changes by dotted name, such as `{"baselines": True, "scale": "paper"}`.
        workdir: The folder for the report and all finished work. By default it lies in `runs/`.
        data_dir: A folder with the public data set's files, in place of a download.
        sample_rate_hz: For recordings that do not state their rate.
        rpm: For recordings that do not state the shaft's speed.
        channels: The channels to use.
        signal_unit: Such as "g", for recordings that state no unit.
        seed: Fixes the split, the initial weights and the batches.
        logdir: A folder for TensorBoard's events.
        observer: Hears how far each stage is and what it scored. An `Observer` may cancel the job.
        started: The `time.monotonic()` from which the result's `seconds` count; by default now.

    Returns:
        What result.json holds, and the `workdir`.

    Example:
        >>> import tempfile, bdx
        >>> from bdx.datasets.simulate import simulate
        >>> data = [simulate(fault, 30_000, seed=0) for fault in ("inner", "outer")]
        >>> short = {"method.structure": "10", "method.training.epochs": 5, "runs": 1}
        >>> short |= {"data.windows_per_class": 40, "as_published": False}
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     result = bdx.reproduce("sadbn", data, settings=short, workdir=folder)
        ...     (result.workdir / "report.html").exists()
        True
        >>> result.structure, list(result.metrics)
        ([10], ['accuracy'])
    """
    settings = settings or {}
    config = override(preset(paper, settings.get("scale", "quick")), settings)
    given = Given(sample_rate_hz, rpm, channels, signal_unit)
    with events.logged(observer, logdir) as logging_observer:
        return run(
            paper,
            config,
            as_inputs(data, data_dir, given),
            optional_path(workdir),
            seed=seed,
            networks=networks,
            observer=logging_observer,
            started=started,
        )
