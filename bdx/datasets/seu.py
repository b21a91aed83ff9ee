"""The gearbox recordings of Siyu Shao, Southeast University."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import tensorflow_datasets as tfds

from bdx.datasets.builder import RecordingsBuilder
from bdx.datasets.download import Source

CLASSES = {
    "gearset": ("Health", "Chipped", "Miss", "Root", "Surface"),
    "bearingset": ("health", "ball", "inner", "outer", "comb"),
}
CONDITIONS = ("20_0", "30_2")
CHANNELS = (
    *("motor", "planetary_x", "planetary_y", "planetary_z"),
    *("torque", "parallel_x", "parallel_y", "parallel_z"),
)
_RATE_PER_FREQUENCY_LIMIT = 2.56


def file_names(subset: str, conditions: Sequence[str] = CONDITIONS) -> list[str]:
    """Return the official files of `gearset` or `bearingset` under these conditions."""
    return [f"{subset}/{label}_{each}.csv" for label in CLASSES[subset] for each in conditions]


class Seu(RecordingsBuilder):
    """Gear and bearing faults on a drivetrain simulator: eight channels, two conditions."""

    VERSION = tfds.core.Version("1.0.0")
    URL = "https://raw.githubusercontent.com/cathysiyu/Mechanical-datasets/master/gearbox"
    HOMEPAGE = "https://github.com/cathysiyu/Mechanical-datasets"
    SOURCES: ClassVar = {name: Source(name) for subset in CLASSES for name in file_names(subset)}
    FACTS: ClassVar = {"subset": np.str_, "condition": np.str_}

    @staticmethod
    def parse(path: Path, name: str) -> dict[str, Any]:
        # The header's row count and title are wrong, so only its frequency limit is used.
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            head = list(islice(file, 64))
        ends = [i for i, line in enumerate(head) if line.strip().strip(",") == "Data"]
        limit = re.search(r"Frequency\W+Limit\W+([\d.]+)", "".join(head))
        if not ends or not limit:
            raise ValueError("its header lacks the lines 'Frequency Limit' and 'Data'")
        signal = pd.read_csv(
            path,
            sep="\t" if "\t" in head[-1] else ",",
            header=None,
            skiprows=ends[0] + 1,
            usecols=range(len(CHANNELS)),
            dtype=np.float32,
            encoding_errors="replace",
        ).dropna(how="all")
        if signal.isna().any(axis=None):
            raise ValueError("some rows are incomplete")
        label, condition = Path(name).stem.split("_", 1)
        return {
            "signal": np.ascontiguousarray(signal),
            "sample_rate_hz": _RATE_PER_FREQUENCY_LIMIT * float(limit[1]),
            "channels": "|".join(CHANNELS),
            "label": label.lower(),
            "subset": Path(name).parent.name,
            "condition": condition,
        }

    @staticmethod
    def describe(example: dict[str, Any]) -> dict[str, Any]:
        return {"condition": example["condition"]}
