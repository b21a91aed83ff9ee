"""MATLAB files of any version: vectors and matrices, also in structs, cells and timetables."""

import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matio
import numpy as np
import pandas as pd

from bdx.readers import limits, mat_limits
from bdx.readers.arrays import Variable, to_table
from bdx.readers.table import Table

_CWRU_NAME = re.compile(r"X(\d+)_(DE|FE|BA)_time")


def read(path: Path) -> Table:
    """Read the long numeric arrays, and the rate from a scalar such as `fs` or a time axis."""
    mat_limits.require(path)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of display formats and objects that hold no signal
        content = matio.load_from_mat(str(path), add_table_attrs=True)
    return to_table(_variables("", _cwru_names(content), ""))


def _cwru_names(content: dict[str, Any]) -> dict[str, Any]:
    """Call a CWRU record's channels DE, FE and BA, whatever its number."""
    matches = [found for key in content if (found := _CWRU_NAME.fullmatch(key))]
    records = {found[1] for found in matches}
    if records == {"098", "099"}:  # Record 99 was published with a copy of 98 inside.
        records.remove("098")
    if len(records) != 1:
        return content
    others = {key: value for key, value in content.items() if not _CWRU_NAME.fullmatch(key)}
    return {found[2]: content[found[0]] for found in matches if found[1] in records} | others


def _variables(name: str, value: Any, group: str, depth: int = 0) -> Iterator[Variable]:
    limits.require_nesting(depth // 2)  # A struct is an array, and a dict within it.
    inside = f"{group}/{name}".strip("/")
    if isinstance(value, dict):
        for key, item in value.items():
            if not key.startswith("__"):
                yield from _variables(key, item, inside, depth + 1)
    elif isinstance(value, pd.DataFrame):
        yield Variable("index", value.index.to_numpy(), inside)
        units = [*value.attrs.get("VariableUnits", ()), *[""] * value.shape[1]]
        for (key, series), unit in zip(value.items(), units, strict=False):
            yield Variable(str(key), series.to_numpy(), inside, str(unit or ""))
    elif isinstance(value, np.ndarray) and (value.dtype.names or value.dtype.hasobject):
        for number, item in enumerate(value.ravel(), 1):
            fields = value.dtype.names and {key: item[key] for key in value.dtype.names}
            own = name if value.size == 1 else f"{name}_{number}"
            yield from _variables(own, fields or item, group, depth + (1 if fields else 2))
    elif isinstance(value, np.ndarray):
        yield Variable(name, value, group)
