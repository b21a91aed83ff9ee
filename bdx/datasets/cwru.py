"""The drive-end recordings of the Case Western Reserve University Bearing Data Center."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bdx.core.errors import BdxError
from bdx.core.recording import Recording
from bdx.datasets import public
from bdx.datasets.public import OfficialFile, PublicSet, Samples
from bdx.signal.bearing import BEARINGS
from bdx.signal.resample import resample

SAMPLE_RATE_HZ = 12_000
_HEALTHY_RATE_HZ = 48_000
_RPM = (1797, 1772, 1750, 1730)  # at each load
_CLIPPED = (236, 237)
# File numbers at loads of 0 to 3 hp. A label gives the location, the defect's size in mils and,
# for the outer race, its clock position unless that is 6. Each label is one physical bearing.
_NUMBERS: dict[str, Sequence[int]] = {
    "healthy": range(97, 101),
    "inner_7": range(105, 109),
    "inner_14": range(169, 173),
    "inner_21": range(209, 213),
    "ball_7": range(118, 122),
    "ball_14": range(185, 189),
    "ball_21": range(222, 226),
    "outer_7": range(130, 134),
    "outer_14": range(197, 201),
    "outer_21": range(234, 238),
    "inner_28": range(3001, 3005),
    "ball_28": range(3005, 3009),
    "outer_7_at_3": range(144, 148),
    "outer_21_at_3": range(246, 250),
    "outer_7_at_12": (156, 158, 159, 160),
    "outer_21_at_12": range(258, 262),
}
TEN_CLASSES = tuple(_NUMBERS)[:10]


def file_names(loads: Sequence[int], labels: Sequence[str] = TEN_CLASSES) -> list[str]:
    """Return the official files of these classes at these loads, in hp.

    Example:
        >>> file_names([0, 1], ["healthy", "inner_7"])
        ['97.mat', '98.mat', '105.mat', '106.mat']
    """
    return [f"{_NUMBERS[label][load]}.mat" for label in labels for load in loads]


def by_load(recording: Recording) -> Recording:
    """Make each load a class of its own, described by the fault's size, the load and its place.

    Example:
        >>> recording = Recording(np.zeros((9, 1)), 12_000, ("DE",), "inner_7", condition="2")
        >>> by_load(recording).label, by_load(recording).attributes
        ('inner_7_2hp', {'size': '7', 'load': '2', 'location': 'inner'})
    """
    location, _, size = str(recording.label).partition("_")
    if not size:  # A healthy bearing has no fault to locate.
        location = ""
    attributes = {"size": size, "load": str(recording.condition), "location": location}
    label = f"{recording.label}_{recording.condition}hp"
    return replace(recording, label=label, attributes=attributes)


def _files() -> Iterator[OfficialFile]:
    hashes = public.official_hashes("cwru")  # No untouched copy of 98 to 100 is known.
    for label, numbers in _NUMBERS.items():
        for load, number in enumerate(numbers):
            yield OfficialFile(
                name=f"{number}.mat",
                label=label,
                condition=str(load),
                unit=label,
                rpm=_RPM[load],
                geometry=BEARINGS["6205"],
                sha256=hashes.get(f"{number}.mat", ""),
                features={"load_hp": load, "clipped": number in _CLIPPED},
            )


def _read(path: Path, file: OfficialFile) -> Samples:
    number = int(Path(file.name).stem)
    arrays = public.read_variables(path)
    # 99.mat also holds 98's arrays, and the files from 3001 on number theirs otherwise.
    pattern = r"X0[45]\d_DE_time" if number > 3000 else f"X{number:03}_DE_time"
    keys = [key for key in arrays if re.fullmatch(pattern, key)]
    if len(keys) != 1:
        raise BdxError(f"it should hold one variable named like {pattern}")
    signal = np.reshape(arrays[keys[0]], (-1, 1)).astype(np.float32)
    if file.label == "healthy":
        signal = resample(signal, from_hz=_HEALTHY_RATE_HZ, to_hz=SAMPLE_RATE_HZ)
    return Samples(signal, SAMPLE_RATE_HZ)


def _choose(settings: Mapping[str, Any], labels: Sequence[str]) -> list[OfficialFile]:
    return DATASET.named(file_names(settings["cwru_loads"], labels or TEN_CLASSES))


DATASET = PublicSet(
    name="cwru",
    summary="Seeded faults in a motor's drive-end bearing, at loads of 0 to 3 hp.",
    credit="Case Western Reserve University Bearing Data Center",
    licence="none stated",
    homepage="https://engineering.case.edu/bearingdatacenter",
    url="https://engineering.case.edu/sites/default/files",
    megabytes=200,
    sample_rate_hz=SAMPLE_RATE_HZ,
    channels=("DE",),
    traps=(
        "Each class is one physical bearing at every load, so no split can test an unseen bearing.",
        "The healthy files are at 48 kHz. Read as 12 kHz, they are trivially told apart, so bdx "
        "decimates them by 4.",
        "Files 236 and 237 are clipped.",
        "A line at the inner race's frequency shows even in the healthy recordings.",
    ),
    files=tuple(_files()),
    read=_read,
    subsets={"ten_classes": lambda file: file.label in TEN_CLASSES, "all": lambda file: True},
    choose=_choose,
)
__getattr__ = public.builder_on_demand(DATASET)
