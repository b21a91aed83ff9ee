"""The commands as Python functions."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import flax.linen as nn

from bdx import methods
from bdx.core.recording import Recording
from bdx.core.settings import override
from bdx.diagnosis import batch
from bdx.diagnosis import train as train_job
from bdx.diagnosis.model import Model
from bdx.heads.attributes import Classes
from bdx.readers import manifest
from bdx.readers.manifest import Given, Inputs
from bdx.tuning import config as search_config
from bdx.tuning import search as search_job
from bdx.tuning import tune as tune_job
from bdx.tuning.results import SearchResult

Data = str | PathLike[str] | Sequence[Recording]


def train(
    data: Data,
    *,
    method: str = methods.DEFAULT,
    window: int | None = None,
    settings: Mapping[str, Any] | None = None,
    sample_rate_hz: float | None = None,
    rpm: float | None = None,
    channels: Sequence[str] = (),
    signal_unit: str | None = None,
    seed: int = 0,
) -> Model:
    """Train a model, as `bdx train` does. Its `summary` has the held-out figures.

    Args:
        data: A manifest, a folder with one sub-folder per label, or labelled recordings.
        method: auto, gcnn, ckam, dscnn, sadbn or mlzsl.
        window: Samples per window; by default the method's own.
        settings: Changes by dotted name, such as `{"method.steps": 8000}`.
        sample_rate_hz: For recordings that do not state their rate.
        rpm: For recordings that do not state the shaft's speed.
        channels: The channels to use.
        signal_unit: Such as "g", for recordings that state no unit.
        seed: Fixes the split, the initial weights and the batches.
    """
    changes = {**({} if window is None else {"data.window": window}), **(settings or {})}
    config = override(train_job.preset(method), changes)
    recordings = manifest.load(_data(data), Given(sample_rate_hz, rpm, channels, signal_unit))
    return train_job.run(method, config, recordings, seed)


def evaluate(
    model: Model,
    data: Data,
    *,
    classes: Classes | str | PathLike[str] | None = None,
    snr_db: float | None = None,
    sample_rate_hz: float | None = None,
    rpm: float | None = None,
    channels: Sequence[str] = (),
    signal_unit: str | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """Return the figures of `bdx evaluate`. A bad recording raises `BdxError`.

    Args:
        classes: For zero-shot use, the candidates: a CSV, or each label's attributes.
        snr_db: Adds white noise at this ratio first, drawn from `seed`.
    """
    items = _data(data)
    described = manifest.classes(Path(classes)) if isinstance(classes, str | PathLike) else classes
    listed = manifest.entries(items) if isinstance(items, Path) else items
    given = Given(sample_rate_hz, rpm, channels, signal_unit)
    return batch.evaluate(model, listed, given, described, snr_db, seed)


def search(
    data: Data | None = None,
    *,
    config: str = "own",
    method: str = "dscnn",
    settings: Mapping[str, Any] | None = None,
    workdir: str | PathLike[str] | None = None,
    data_dir: str | PathLike[str] | None = None,
    sample_rate_hz: float | None = None,
    channels: Sequence[str] = (),
    signal_unit: str | None = None,
    seed: int = 0,
) -> SearchResult:
    """Tune and train a method's network, as `bdx search` does. See `train` for the other arguments.

    Args:
        config: A preset. Without `data` it also chooses the recordings: demo, cwru or seu.
        settings: Changes to the preset by dotted name, such as `{"swarm.size": 4}`.
        workdir: Where results go; by default under `runs/`. A second call resumes.
        data_dir: A folder with the public data set's files, instead of a download.
    """
    given = Given(sample_rate_hz, channels=channels, signal_unit=signal_unit)
    result = search_job.run(
        override(search_config.preset(config, method), settings or {}),
        _inputs(data, data_dir, given),
        folder=Path(workdir) if workdir else None,
        seed=seed,
    )
    assert result is not None
    return result


def reproduce(
    paper: str,
    data: Data | None = None,
    *,
    networks: Mapping[str, Callable[[int], nn.Module]] = {},
    settings: Mapping[str, Any] | None = None,
    workdir: str | PathLike[str] | None = None,
    data_dir: str | PathLike[str] | None = None,
    sample_rate_hz: float | None = None,
    channels: Sequence[str] = (),
    signal_unit: str | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """Run a paper's experiment, as `bdx reproduce` does, and return what result.json holds.

    Args:
        paper: dscnn, gcnn, ckam, sadbn or mlzsl.
        data: Your own recordings, in place of the paper's.
        networks: Further rows of the comparison, by name. Each makes a Flax module from the number
            of classes, which is called as `module(windows, train=bool)` and returns logits.
        settings: Changes by dotted name, such as `{"baselines": True, "scale": "paper"}`.
    """
    from bdx.papers import reproduce as job  # loads Matplotlib

    settings = settings or {}
    config = override(job.preset(paper, settings.get("scale", "quick")), settings)
    given = Given(sample_rate_hz, channels=channels, signal_unit=signal_unit)
    inputs = _inputs(data, data_dir, given)
    folder = Path(workdir) if workdir else None
    summary, folder = job.run(paper, config, inputs, folder, seed, networks=networks)
    return summary | {"workdir": folder}


def tune(
    network: Callable[..., nn.Module],
    widths: Mapping[str, tuple[int, int]],
    data: Data | None = None,
    *,
    config: str = "own",
    settings: Mapping[str, Any] | None = None,
    data_dir: str | PathLike[str] | None = None,
    sample_rate_hz: float | None = None,
    channels: Sequence[str] = (),
    signal_unit: str | None = None,
    seed: int = 0,
) -> tune_job.Tuned:
    """Let the swarm choose the widths and the learning rate of your own Flax module.

    Args:
        network: Called as `network(classes, **widths)`. See `reproduce` for the module.
        widths: The lowest and the highest value of some of its fields. See `search` for the rest.
    """
    chosen = override(search_config.preset(config), settings or {})
    given = Given(sample_rate_hz, channels=channels, signal_unit=signal_unit)
    return tune_job.run(network, widths, chosen, _inputs(data, data_dir, given), seed)


def _inputs(data: Data | None, data_dir: str | PathLike[str] | None, given: Given) -> Inputs:
    recordings = None if data is None else _data(data)
    return Inputs(recordings, Path(data_dir) if data_dir else None, given)


def _data(data: Data) -> Path | Sequence[Recording]:
    return Path(data) if isinstance(data, str | PathLike) else list(data)
