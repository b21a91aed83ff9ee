"""MATLAB files of any version: vectors and matrices, also in structs, cells and timetables."""

import itertools
import math
import re
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import matio
import numpy as np
import pandas as pd

from bdx.core import units
from bdx.readers import limits, mat5
from bdx.readers.arrays import Variable, to_contents
from bdx.readers.columns import FileContents
from bdx.readers.narrow import Narrowed

LargeArrays = Mapping[str, Narrowed]

_BYTE_ORDERS_OF_7_3 = {b"\0\2IM": "<", b"\2\0MI": ">"}
_CWRU_NAME = re.compile(r"X(\d+)_(DE|FE|BA)_time")


def read(path: Path) -> FileContents:
    """Read the long numeric arrays, and the rate from a scalar such as `fs` or a time axis."""
    content, large = _load(path)
    variables = list(_variables("", _cwru_names(content), "", large))
    return to_contents([*variables, *_testlab_facts(variables)])


def _load(path: Path) -> tuple[dict[str, Any], LargeArrays]:
    """Return the variables by their names, and the large arrays for which a text stands there."""
    with path.open("rb") as file:
        version = file.read(mat5.HEADER_BYTES)[-4:]
        if version in mat5.BYTE_ORDERS:
            file.seek(0)
            parted = mat5.part(path, file, mat5.BYTE_ORDERS[version])
            with tempfile.TemporaryDirectory() as folder:  # mat-io reads only from a path.
                rest = Path(folder, "rest.mat")
                rest.write_bytes(parted.rest)
                return matio.load_from_mat(str(rest), add_table_attrs=True), parted.arrays
    if version in _BYTE_ORDERS_OF_7_3:
        from bdx.readers import mat7  # Older versions do without HDF5.

        return mat7.load(path, _BYTE_ORDERS_OF_7_3[version])
    return matio.load_from_mat(str(path), add_table_attrs=True), {}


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


def _variables(
    name: str, value: Any, group: str, large: LargeArrays, depth: int = 0
) -> Iterator[Variable]:
    """Yield the arrays within a value, however deep they lie in structs, cells and tables."""
    limits.require_nesting(depth // 2)  # A struct is an array, and a dict within it.
    inside = f"{group}/{name}".strip("/")
    if isinstance(value, dict):
        for key, item in value.items():
            if not key.startswith("__"):
                yield from _variables(key, item, inside, large, depth + 1)
    elif isinstance(value, pd.DataFrame):
        yield from _table_variables(value, inside)
    elif not isinstance(value, np.ndarray):
        return
    elif value.dtype.names:
        for item_name, item in _numbered(name, value):
            fields = {key: item[key] for key in value.dtype.names}
            yield from _variables(item_name, fields, group, large, depth + 1)
    elif _is_text(value) and (array := large.get("".join(value.flat))):
        yield Variable(name, array.values, group, exact=array.exact)
    elif not value.dtype.hasobject:
        yield Variable(name, value, group)
    elif all(_is_text(item) and "".join(item.flat) not in large for item in value.flat):
        yield Variable(name, np.array(["".join(item.flat) for item in value.flat], str), group)
    else:
        for item_name, item in _numbered(name, value):
            yield from _variables(item_name, item, group, large, depth + 2)


def _numbered(name: str, array: np.ndarray) -> list[tuple[str, Any]]:
    if array.size == 1:
        return [(name, array.flat[0])]
    return [(f"{name}_{number}", item) for number, item in enumerate(array.flat, 1)]


def _is_text(item: Any) -> bool:
    return isinstance(item, np.ndarray) and item.dtype.kind == "U"


def _table_variables(table: pd.DataFrame, group: str) -> Iterator[Variable]:
    yield Variable(str(table.index.name or "index"), table.index.to_numpy(), group)
    stated = itertools.chain(table.attrs.get("VariableUnits", ()), itertools.repeat(""))
    for (name, series), unit in zip(table.items(), stated, strict=False):
        yield Variable(str(name), series.to_numpy(), group, str(unit or ""))


def _testlab_facts(variables: list[Variable]) -> Iterator[Variable]:
    """Restate under plain names what Simcenter Testlab says about each of its `y_values`."""
    by_path = {variable.path: variable for variable in variables}
    for values in variables:
        if not values.path.endswith("/y_values/values"):
            continue
        signal = values.path.removesuffix("/y_values/values")
        if x_unit := by_path.get(f"{signal}/x_values/quantity/label"):
            yield Variable("x_unit", x_unit.values, values.path)
        for field in ("name", "primary_channel/label"):
            if names := by_path.get(f"{signal}/function_record/{field}"):
                yield Variable("names", names.values, values.path)
        label = by_path.get(f"{signal}/y_values/quantity/label")
        factor = by_path.get(f"{signal}/y_values/quantity/unit_transformation/factor")
        if label and label.texts:
            unit = _stored_unit(label.texts[0], float(factor.values.flat[0]) if factor else 1)
            yield Variable("unit", np.array(unit), values.path)


def _stored_unit(label: str, factor: float) -> str:
    """Testlab stores SI values, and labels them with the unit that `factor` would give them."""
    if math.isclose(factor, 1):
        return label
    quantity = units.quantity_of(label)
    if quantity == "rotation":
        return "rad/s"
    return units.SENSED.get(quantity or "", f"{label} / {factor:g}")
