"""Universal File Format: the functions of data set 58, as text or binary."""

import math
import re
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyuff

from bdx.core import units
from bdx.core.errors import BdxError
from bdx.core.recording import Role
from bdx.readers import dates, rates, statements
from bdx.readers.columns import CUT_SHORT, FREQUENCY, ORDER, SPEED, TIME, Axis, Column, FileContents
from bdx.readers.lines import decode

DataSet = Mapping[str, Any]

_FUNCTION_SET = 58
_UNITS_SET = 164
_GENERAL, _TIME_RESPONSE = 0, 1  # function types
# By an axis's data type.
_DOMAINS = {17: TIME, 18: FREQUENCY, 19: SPEED, 20: ORDER}
_PER_TIME = {8: "", 11: "/s", 12: "/s²"}  # displacement, velocity, acceleration
_RPM_TYPE = 19
_LENGTHS = ("m", "mm", "cm", "in", "ft")
_DIRECTIONS = ("", "X", "Y", "Z", "RX", "RY", "RZ")
_DELIMITER = b"    -1"
_FUNCTION_HEADER = re.compile(rb"    -1 *\r?\n    58(?:[^\n]{0,200}\n){12}")


def read(path: Path) -> FileContents:
    """Read each function as a column, named by its entity, node and direction."""
    sets = _read_sets(path)
    functions = [found for found in sets if found["type"] == _FUNCTION_SET]
    names = _names(functions)
    # A set of units holds for the functions after it, and the first also for those before it.
    units_per_metre = next((found["length"] for found in sets if found["type"] == _UNITS_SET), None)
    columns: list[list[Column]] = []
    for found in sets:
        if found["type"] == _UNITS_SET:
            units_per_metre = found["length"]
        else:
            number = len(columns) + 1
            columns.append(_columns(found, names[number - 1], number, units_per_metre))
    return FileContents([column for place in _order(functions) for column in columns[place]])


def _read_sets(path: Path) -> list[DataSet]:
    """The library decodes only UTF-8, and drops a last set that nothing closes: mend both first."""
    content = path.read_bytes()
    end = content[-400:].rstrip(b" \r\n\0\x1a")
    if re.search(rb"    -1\s+-1\Z", end):
        raise BdxError(CUT_SHORT)
    mended = content if content.isascii() else _FUNCTION_HEADER.sub(_as_utf8, content)
    if end.endswith(_DELIMITER):
        return _parse(path) if mended == content else _parse_copy(mended)
    try:
        return _parse_copy(mended + (b"" if mended.endswith(b"\n") else b"\n") + _DELIMITER)
    except Exception:  # The library raises nothing more exact.
        raise BdxError(CUT_SHORT) from None


def _as_utf8(header: re.Match[bytes]) -> bytes:
    return decode(header[0]).encode()


def _parse_copy(content: bytes) -> list[DataSet]:
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "mended.uff")
        copy.write_bytes(content)
        return _parse(copy)


def _parse(path: Path) -> list[DataSet]:
    file = pyuff.UFF(str(path))
    kinds = file.get_dataset_types()
    if not all(kinds):
        raise ValueError("a set has no type")
    wanted = (_FUNCTION_SET, _UNITS_SET)
    return [file.read_datasets(place) for place, kind in enumerate(kinds) if kind in wanted]


def _title(function: DataSet) -> str:
    titles = (function.get(key) or "NONE" for key in ("rsp_ent_name", "id1"))
    return next((title for title in titles if title != "NONE"), "")


def _point(function: DataSet) -> str:
    """Return a function's node and direction, as in 12+Z."""
    direction = function["rsp_dir"]
    if not 0 < abs(direction) < len(_DIRECTIONS):
        return f"node{function['rsp_node']}"
    return f"{function['rsp_node']}{'+' if direction > 0 else '-'}{_DIRECTIONS[abs(direction)]}"


def _names(functions: Sequence[DataSet]) -> list[tuple[str, ...]]:
    """Return each function's name, and then its aliases."""
    identities = {(_title(function), _point(function)) for function in functions}
    points_by_title = Counter(title for title, _ in identities)
    names: list[tuple[str, ...]] = []
    for number, function in enumerate(functions, 1):
        title, point = _title(function), _point(function)
        full = f"{title}_{point}" if title else point
        by_place = f"{number}/{title}" if title else str(number)
        if points_by_title[title] > 1:
            names.append((full, by_place, point))
        else:
            names.append((title or by_place, by_place, full, point))
    return names


def _order(functions: Sequence[DataSet]) -> list[int]:
    """Sort the functions of one title by node and direction, within the places that they have."""
    by_title: dict[str, list[int]] = {}
    for place, function in enumerate(functions):
        by_title.setdefault(_title(function), []).append(place)
    for places in by_title.values():
        places.sort(key=lambda place: _node_and_direction(functions[place]))
    return [by_title[_title(function)].pop(0) for function in functions]


def _node_and_direction(function: DataSet) -> tuple[int, int]:
    return function["rsp_node"], abs(function["rsp_dir"])


def _columns(
    function: DataSet, names: tuple[str, ...], number: int, units_per_metre: float | None
) -> list[Column]:
    """Return a function's values, after its time column if its steps are uneven."""
    count = function["num_pts"]
    if len(function["data"]) < count:
        raise BdxError(CUT_SHORT)
    values = function["data"][:count]  # The last line may be filled up with zeros.
    unit = units.bare(function.get("ordinate_axis_units_lab") or "")
    unit = unit or units.split_name(function.get("ordinate_axis_lab") or "")[1]
    quantity = function["ordinate_spec_data_type"]
    if not unit and quantity == _RPM_TYPE:
        unit = "rpm"
    elif not unit and units_per_metre and quantity in _PER_TIME:
        length = _length_unit(units_per_metre)
        values = values if length else values / units_per_metre
        unit = f"{length or 'm'}{_PER_TIME[quantity]}"
    axis = Axis(_domain(function), start=dates.parse(function.get("id3") or ""))
    column = Column(names[0], values, unit, axis, group=str(number), aliases=names[1:])
    if not _title(function):
        column = replace(column, point=_point(function))
    # An axis without a unit is in seconds by the standard.
    seconds = units.size(units.bare(function.get("abscissa_axis_units_lab") or ""), "time") or 1
    if axis.domain != TIME:
        return [column]
    if not function["abscissa_spacing"]:
        times = function["x"][:count] * seconds
        return [Column("time", times, "s", group=column.group, role=Role.TIME), column]
    step = function["abscissa_inc"]
    if step > 0:
        rate = rates.from_step(step * seconds, "the header", rates.precision_of(f"{step:g}"))
        axis = replace(axis, rate=rate, offset_s=function["abscissa_min"] * seconds)
    return [replace(column, axis=axis)]


def _length_unit(units_per_metre: float) -> str | None:
    for name in _LENGTHS:
        if math.isclose(units_per_metre * (units.size(name, "displacement") or 0), 1, rel_tol=1e-4):
            return name
    return None


def _domain(function: DataSet) -> str:
    labels = [function.get(key) or "" for key in ("abscissa_axis_units_lab", "abscissa_axis_lab")]
    by_type = _DOMAINS.get(function["abscissa_spec_data_type"], TIME)
    domain = by_type if by_type != TIME else statements.domain_of(*labels) or TIME
    if domain != TIME:
        return domain
    if function["func_type"] not in (_GENERAL, _TIME_RESPONSE):
        return FREQUENCY  # or a correlation, or the like
    unit = units.bare(labels[0])
    is_stated_as_time = function["abscissa_spec_data_type"] in _DOMAINS
    return TIME if is_stated_as_time or not unit or statements.domain_of(unit) else unit
