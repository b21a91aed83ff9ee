"""`bdx simulate`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bdx.cli import flags, output
from bdx.core import files
from bdx.core.errors import BdxError
from bdx.datasets.simulate import FAULTS, Rig, simulate

_RUNS, _SECONDS = 4, 10


def run(arguments: Sequence[str], started: float) -> None:
    """Write a few runs of each fault as CSV files."""
    values, _, positional = flags.parse(arguments, {})
    folder = Path(*flags.take(positional, "DIR"))
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BdxError(f"{folder} already holds something. Choose a new or an empty folder.")
    rig, paths = Rig(noise=0.3), []
    time = np.arange(round(_SECONDS * rig.sample_rate_hz)) / rig.sample_rate_hz
    for fault in FAULTS:
        for number in range(_RUNS):
            run = simulate(fault, len(time), seed=_RUNS * values["seed"] + number, rig=rig)
            names = ",".join(["time (s)", *(f"{name} (g)" for name in run.channels)])
            header = f"Simulated by bdx\nRPM: {60 * rig.shaft_hz:g}\n{names}"
            formats = ["%.10g", *["%.4f"] * rig.channels]
            paths.append(folder / fault / f"run{number + 1}.csv")
            with files.staged(paths[-1]) as draft:
                np.savetxt(draft, np.c_[time, run.signal], formats, ",", header=header, comments="")
    if values["json"]:
        output.show_json([str(path) for path in paths])
    else:
        output.show(f"Wrote {len(paths)} simulated recordings to {folder}.")
