"""`bdx.reproduce`: running a paper's experiment."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import flax.linen as nn

from bdx.api.arguments import Data, as_inputs
from bdx.core.settings import override
from bdx.readers.manifest import Given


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
    inputs = as_inputs(data, data_dir, given)
    folder = Path(workdir) if workdir else None
    summary, folder = job.run(paper, config, inputs, folder, seed, networks=networks)
    return summary | {"workdir": folder}
