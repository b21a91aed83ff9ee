"""The drive-end recordings of the Case Western Reserve University Bearing Data Center."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import scipy.io

from bdx.core.errors import BdxError
from bdx.core.recording import Recording
from bdx.datasets.builder import RecordingsBuilder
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
_LABEL_AND_LOAD = {
    f"{number}.mat": (label, load)
    for label, numbers in _NUMBERS.items()
    for load, number in enumerate(numbers)
}


def _official_hashes() -> dict[str, str]:
    """Return the SHA-256 of every file, or "" where no untouched copy of it is known."""
    hashes = dict.fromkeys(_LABEL_AND_LOAD, "")
    for line in resources.files("bdx.datasets").joinpath("cwru.sha256").read_text().splitlines():
        sha256, name = line.split()
        hashes[name] = sha256
    return hashes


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


class Cwru(RecordingsBuilder):
    """Seeded bearing faults at four loads: the drive-end accelerometer at 12 kHz."""

    URL = "https://engineering.case.edu/sites/default/files"
    HOMEPAGE = "https://engineering.case.edu/bearingdatacenter"
    SOURCES: ClassVar = _official_hashes()
    FACTS: ClassVar = {"load_hp": np.int32, "rpm": np.int32, "clipped": np.bool_}

    @classmethod
    def choose_files(cls, settings: Mapping[str, Any], labels: Sequence[str]) -> list[str]:
        return file_names(settings["cwru_loads"], labels or TEN_CLASSES)

    @staticmethod
    def parse(path: Path, name: str) -> dict[str, Any]:
        number = int(Path(name).stem)
        label, load = _LABEL_AND_LOAD[name]
        arrays = scipy.io.loadmat(path, appendmat=False)
        # 99.mat also holds 98's arrays, and the files from 3001 on number theirs otherwise.
        pattern = r"X0[45]\d_DE_time" if number > 3000 else f"X{number:03}_DE_time"
        keys = [key for key in arrays if re.fullmatch(pattern, key)]
        if len(keys) != 1:
            raise BdxError(f"it should hold one variable named like {pattern}")
        signal = arrays[keys[0]].reshape(-1, 1).astype(np.float32)
        if label == "healthy":
            signal = resample(signal, from_hz=_HEALTHY_RATE_HZ, to_hz=SAMPLE_RATE_HZ)
        return {
            "signal": signal,
            "sample_rate_hz": SAMPLE_RATE_HZ,
            "channels": ["DE"],
            "label": label,
            "load_hp": load,
            "rpm": _RPM[load],
            "clipped": number in _CLIPPED,
        }

    @staticmethod
    def describe(facts: Mapping[str, Any]) -> dict[str, Any]:
        return {"condition": str(facts["load_hp"]), "rpm": float(facts["rpm"])}
