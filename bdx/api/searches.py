"""`bdx.search` and `bdx.tune`: letting a particle swarm choose a network's settings."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import flax.linen as nn

from bdx.api.arguments import AnyPath, Data, as_inputs, optional_path
from bdx.core.settings import override
from bdx.readers.manifest import Given
from bdx.swarm.variables import Variable
from bdx.training import events
from bdx.training.hosts import Cluster
from bdx.training.progress import Callback, Observer
from bdx.tuning import presets
from bdx.tuning import search as paper_job
from bdx.tuning import tune as tune_job
from bdx.tuning.config import OWN_PRESET
from bdx.tuning.fit import search as fit_job
from bdx.tuning.fit.config import FitConfig
from bdx.tuning.job import Circumstances
from bdx.tuning.results import SearchResult


def search(
    data: Data | None = None,
    *,
    config: str | None = None,
    method: str | None = None,
    settings: Mapping[str, Any] | None = None,
    workdir: AnyPath | None = None,
    data_dir: AnyPath | None = None,
    sample_rate_hz: float | None = None,
    rpm: float | None = None,
    channels: Sequence[str] = (),
    signal_unit: str | None = None,
    seed: int = 0,
    cluster: Cluster | None = None,
    observer: Observer | Callback = Observer(),
    logdir: AnyPath | None = None,
    started: float | None = None,
) -> SearchResult | None:
    """Search for the model that suits the recordings, as `bdx search` does.

    Args:
        data: A manifest, a folder with one sub-folder per label, or labelled recordings.
        config: A preset. The default, fit, scores candidates on held-out folds. The paper's search
            is own, or demo, cwru or seu, which without `data` also choose the recordings.
        method: Keeps the search to one network: dscnn, gcnn, ckam, sadbn or mlzsl. The paper's
            search tunes dscnn by default.
        settings: Changes to the preset by dotted name, such as `{"swarm.size": 4}`.
        workdir: Where results go; by default under `runs/`. A second call resumes.
        data_dir: A folder with the public data set's files, instead of a download.
        sample_rate_hz, rpm, channels, signal_unit: As for `train`.
        seed: Fixes the split, the swarm's path, the initial weights and the batches.
        cluster: The hosts that share the search, each of which makes the same call.
        observer: A function that receives each `Update`, with the progress and each candidate's
            scores. An `Observer` may also end the search with its best candidate so far.
        logdir: A folder for TensorBoard's events.
        started: The `time.monotonic()` from which the time limit counts; by default, now.

    Returns:
        The model, the summary, the history and their folder. In a cluster only the first
        host gets them, and the others get None.

    Example:
        >>> import tempfile, bdx
        >>> quick = {"swarm.size": 1, "swarm.iterations": 1}
        >>> quick |= {"data.window": 256, "data.windows_per_class": 20}
        >>> quick |= {"train.steps": 5, "train.final_steps": 5}
        >>> quick |= {"space.stem_channels": (17, 24), "space.block_channels": (33, 46)}
        >>> with tempfile.TemporaryDirectory() as workdir:
        ...     result = bdx.search(config="demo", settings=quick, workdir=workdir)
        >>> result.summary.candidates, list(result.summary.best)
        (2, ['stem_channels', 'block_channels', 'learning_rate'])
    """
    started = started or time.monotonic()
    folder = optional_path(workdir)
    settings = settings or {}
    defaults = presets.choose(config, method, settings=settings, folder=folder)
    chosen = override(defaults, settings)
    inputs = as_inputs(data, data_dir, Given(sample_rate_hz, rpm, channels, signal_unit))
    with events.logged(observer, logdir) as observer:
        circumstances = Circumstances(folder, cluster, observer, started=started)
        if isinstance(chosen, FitConfig):
            return fit_job.run(chosen, inputs, circumstances, seed=seed)
        return paper_job.run(chosen, inputs, circumstances, seed=seed)


def tune(
    network: Callable[..., nn.Module],
    variables: Mapping[str, Variable | tuple[float, float]],
    data: Data | None = None,
    *,
    config: str = OWN_PRESET,
    settings: Mapping[str, Any] | None = None,
    workdir: AnyPath | None = None,
    data_dir: AnyPath | None = None,
    sample_rate_hz: float | None = None,
    rpm: float | None = None,
    channels: Sequence[str] = (),
    signal_unit: str | None = None,
    seed: int = 0,
    observer: Observer | Callback = Observer(),
    logdir: AnyPath | None = None,
) -> tune_job.Tuned:
    """Let the swarm tune your own Flax module, by its loss on held-out folds.

    Args:
        network: Makes the module, as `network(classes, **fields)`. The module is called as
            `module(windows, train=bool)` on `[batch, time, channel]`, and returns logits.
        variables: A `Real`, `Log`, `Whole` or `Choice` for some of the module's fields. A pair is a
            `Whole` or a `Real`. The names learning_rate, weight_decay, window, speed_copies,
            gain_copies and noise_copies belong to the training. The learning rate is always tuned.
        config: The preset that gives the budget, and without `data` the recordings: own, demo,
            cwru or seu.
        workdir: Keeps the history, the result and the model. A second call resumes. By default
            there is none.
        data, settings, data_dir, sample_rate_hz, rpm, channels, signal_unit, seed: As for `search`.
        observer, logdir: As for `search`, too.

    Example:
        >>> import bdx, flax.linen as nn
        >>> class Small(nn.Module):
        ...     classes: int
        ...     rate: float
        ...     @nn.compact
        ...     def __call__(self, windows, *, train):
        ...         hidden = nn.relu(nn.Dense(8)(windows)).mean(axis=1)
        ...         hidden = nn.Dropout(self.rate, deterministic=not train)(hidden)
        ...         return nn.Dense(self.classes)(hidden)
        >>> quick = {"swarm.size": 1, "swarm.iterations": 1, "data.windows_per_class": 50}
        >>> quick |= {"train.steps": 5, "train.final_steps": 5}
        >>> tuned = bdx.tune(Small, {"rate": bdx.Real(0.1, 0.3)}, config="demo", settings=quick)
        >>> 0.1 <= tuned.best["rate"] <= 0.3, len(tuned.history)
        (True, 2)
    """
    chosen = override(presets.for_own_module(config), settings or {})
    given = Given(sample_rate_hz, rpm=rpm, channels=channels, signal_unit=signal_unit)
    inputs = as_inputs(data, data_dir, given)
    with events.logged(observer, logdir) as observer:
        circumstances = Circumstances(optional_path(workdir), observer=observer)
        return tune_job.run(network, variables, chosen, inputs, circumstances, seed=seed)
