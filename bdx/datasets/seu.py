"""The gearbox recordings of Siyu Shao, Southeast University."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, product
from pathlib import Path
from typing import Any

from bdx.core.errors import BdxError
from bdx.datasets import public
from bdx.datasets.public import OfficialFile, PublicSet, Samples

CLASSES = {
    "gearset": ("Health", "Chipped", "Miss", "Root", "Surface"),
    "bearingset": ("health", "ball", "inner", "outer", "comb"),
}
CONDITIONS = ("20_0", "30_2")  # the motor's speed in Hz, and the load's setting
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


def _files() -> Iterator[OfficialFile]:
    for subset, labels in CLASSES.items():
        for label, condition in product(labels, CONDITIONS):
            speed_hz, _ = condition.split("_")
            yield OfficialFile(
                name=f"{subset}/{label}_{condition}.csv",
                label=label.lower(),
                condition=condition,
                unit=label.lower(),
                rpm=60 * int(speed_hz),
                features={"subset": subset},
            )


def _read(path: Path, file: OfficialFile) -> Samples:
    # The header's row count and title are wrong, so only its frequency limit is used.
    with path.open(encoding="utf-8-sig", errors="replace") as lines:
        head = list(islice(lines, _HEAD_LINES))
    words = [line.strip().strip(",") for line in head]
    limit = re.search(r"Frequency\W+Limit\W+([\d.]+)", "".join(head))
    if "Data" not in words or not limit:
        raise BdxError("its header lacks the lines 'Frequency Limit' and 'Data'")
    signal = public.read_columns(
        path,
        sep="\t" if "\t" in head[-1] else ",",
        skiprows=words.index("Data") + 1,
        usecols=range(len(CHANNELS)),
    )
    return Samples(signal, _RATE_PER_FREQUENCY_LIMIT * float(limit[1]))


def _choose(settings: Mapping[str, Any], labels: Sequence[str]) -> list[OfficialFile]:
    return DATASET.named(file_names(settings["seu_set"], settings["seu_conditions"]))


DATASET = PublicSet(
    name="seu",
    summary="Gear and bearing faults on a drivetrain simulator, under two speeds and loads.",
    credit="Siyu Shao, Southeast University",
    licence="none stated",
    homepage="https://github.com/cathysiyu/Mechanical-datasets",
    url="https://raw.githubusercontent.com/cathysiyu/Mechanical-datasets/master/gearbox",
    megabytes=1600,
    sample_rate_hz=5120,
    channels=CHANNELS,
    usual_channels=("parallel_x", "parallel_y", "parallel_z"),  # as in the dscnn paper
    traps=(
        "Offset and amplitude alone can reveal the class.",
        "Each class has one recording under each condition, so no split can test an unseen gear.",
        "The rpm is the motor's. The shafts behind the gears turn at other speeds.",
        "Health_30_2.csv and health_30_2.csv belong to different subsets. Keep each in its "
        "official folder, or keep its exact spelling.",
    ),
    tested_on="the first 1.5 s of five files, and rebuilt files",
    files=tuple(_files()),
    read=_read,
    subsets={
        "gearset": lambda file: file.features["subset"] == "gearset",
        "bearingset": lambda file: file.features["subset"] == "bearingset",
    },
    choose=_choose,
)
__getattr__ = public.builder_on_demand(DATASET)
