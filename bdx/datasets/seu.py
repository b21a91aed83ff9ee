"""The gearbox recordings of Siyu Shao, Southeast University."""

import re
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bdx.core.errors import BdxError
from bdx.datasets.builder import RecordingsBuilder

CLASSES = {
    "gearset": ("Health", "Chipped", "Miss", "Root", "Surface"),
    "bearingset": ("health", "ball", "inner", "outer", "comb"),
}
CONDITIONS = ("20_0", "30_2")
CHANNELS = (
    "motor",
    "planetary_x",
    "planetary_y",
    "planetary_z",
    "torque",
    "parallel_x",
    "parallel_y",
    "parallel_z",
)
_RATE_PER_FREQUENCY_LIMIT = 2.56
_HEAD_LINES = 64  # hold the header and some rows


def file_names(subset: str, conditions: Sequence[str] = CONDITIONS) -> list[str]:
    """Return the official files of `gearset` or `bearingset` under these conditions.

    Example:
        >>> file_names("gearset", ["30_2"])[:2]
        ['gearset/Health_30_2.csv', 'gearset/Chipped_30_2.csv']
    """
    return [
        f"{subset}/{label}_{condition}.csv" for label in CLASSES[subset] for condition in conditions
    ]


class Seu(RecordingsBuilder):
    """Gear and bearing faults on a drivetrain simulator: eight channels, two conditions."""

    URL = "https://raw.githubusercontent.com/cathysiyu/Mechanical-datasets/master/gearbox"
    HOMEPAGE = "https://github.com/cathysiyu/Mechanical-datasets"
    SOURCES: ClassVar = dict.fromkeys(file_names("gearset") + file_names("bearingset"), "")
    FACTS: ClassVar = {"subset": np.str_, "condition": np.str_}
    USUAL_CHANNELS = ("parallel_x", "parallel_y", "parallel_z")  # as in the dscnn paper

    @classmethod
    def choose_files(cls, settings: Mapping[str, Any], labels: Sequence[str]) -> list[str]:
        return file_names(settings["seu_set"], settings["seu_conditions"])

    @staticmethod
    def parse(path: Path, name: str) -> dict[str, Any]:
        # The header's row count and title are wrong, so only its frequency limit is used.
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            head = list(islice(file, _HEAD_LINES))
        words = [line.strip().strip(",") for line in head]
        limit = re.search(r"Frequency\W+Limit\W+([\d.]+)", "".join(head))
        if "Data" not in words or not limit:
            raise BdxError("its header lacks the lines 'Frequency Limit' and 'Data'")
        rows = pd.read_csv(
            path,
            sep="\t" if "\t" in head[-1] else ",",
            header=None,
            skiprows=words.index("Data") + 1,
            usecols=range(len(CHANNELS)),
            dtype=np.float32,
            encoding_errors="replace",
        ).dropna(how="all")
        if rows.isna().any(axis=None):
            raise BdxError("some rows are incomplete")
        label, condition = Path(name).stem.split("_", 1)
        return {
            "signal": rows.to_numpy(),
            "sample_rate_hz": _RATE_PER_FREQUENCY_LIMIT * float(limit[1]),
            "channels": CHANNELS,
            "label": label.lower(),
            "subset": Path(name).parent.name,
            "condition": condition,
        }

    @staticmethod
    def describe(facts: Mapping[str, Any]) -> dict[str, Any]:
        return {"condition": facts["condition"]}
