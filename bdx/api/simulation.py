"""`bdx.simulate`: sample recordings to try the other functions on."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from bdx.api.arguments import AnyPath
from bdx.condition.monitoring.plant import FACTS_FILE
from bdx.core import files
from bdx.core.errors import BdxError, require_seed
from bdx.core.recording import Recording
from bdx.datasets import simulate as simulator
from bdx.datasets import simulated_plant

_RIG = simulator.Rig(noise=0.3)
_RUNS_PER_LABEL = 4
_SECONDS = 10


def simulate(folder: AnyPath, *, seed: int = 0, plant: bool = False) -> list[Path]:
    """Write simulated recordings of a gearbox as CSV files, as `bdx simulate` does.

    There are four runs of 10 s for each of six labels, with one sub-folder per label.

    Args:
        folder: A new or an empty folder.
        seed: Another seed gives other runs of the same machine.
        plant: Write a plant for `monitor` instead: 48 days of three machines, of which one fails.

    Returns:
        The recordings that were written.

    Example:
        >>> import tempfile, bdx
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     paths = bdx.simulate(folder)
        >>> len(paths), paths[0].parent.name, paths[0].name
        (24, 'healthy', 'run1.csv')
    """
    seed = require_seed(seed)
    folder = Path(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BdxError(f"{folder} already holds something. Choose a new or an empty folder.")
    if plant:
        return _write_plant(folder, seed=seed)
    samples = round(_SECONDS * _RIG.sample_rate_hz)
    paths = []
    for fault in simulator.FAULTS:
        for run in range(_RUNS_PER_LABEL):
            run_seed = _RUNS_PER_LABEL * seed + run
            path = folder / fault / f"run{run + 1}.csv"
            recording = simulator.simulate(fault, samples, seed=run_seed, rig=_RIG)
            _write_csv(path, replace(recording, rpm=60 * _RIG.shaft_hz))
            paths.append(path)
    return paths


def _write_plant(folder: Path, *, seed: int) -> list[Path]:
    paths = []
    for machine in simulated_plant.MACHINES:
        for recording in simulated_plant.recordings_of(machine, seed=seed):
            path = folder / machine / f"{recording.start_time:%Y-%m-%d_%H-%M}.csv"
            _write_csv(path, recording)
            paths.append(path)
    rows = [f"{machine},{simulated_plant.BEARING}\n" for machine in simulated_plant.MACHINES]
    files.write_atomically(folder / FACTS_FILE, "".join(["machine,bearing\n", *rows]))
    return paths


def _write_csv(path: Path, recording: Recording) -> None:
    """Write the file as a data logger would: a few facts, then a time column and the channels."""
    time = np.arange(len(recording.signal)) / (recording.sample_rate_hz or 1)
    columns = ["time (s)", *(f"{channel} (g)" for channel in recording.channels)]
    header = ["Simulated by bdx", f"RPM: {recording.rpm:g}", ",".join(columns)]
    formats = ["%.10g", *("%.4f" for _ in recording.channels)]
    table = np.column_stack([time, recording.signal])
    with files.staged(path) as draft:
        np.savetxt(draft, table, fmt=formats, delimiter=",", header="\n".join(header), comments="")
