"""`bdx simulate`."""

from collections.abc import Sequence
from pathlib import Path

from bdx import simulate
from bdx.cli import flags, output


def run(arguments: Sequence[str], started: float) -> None:
    """Write a few runs of each fault, or a plant, as CSV files."""
    values, _, positional = flags.parse(arguments, {"plant": bool})
    [folder] = flags.take(positional, "DIR")
    paths = simulate(folder, seed=values["seed"], plant=bool(values["plant"]))
    if values["json"]:
        output.show_json([str(path) for path in paths])
    else:
        output.show(f"Wrote {len(paths)} simulated recordings to {Path(folder)}.")
