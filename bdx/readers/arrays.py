"""Files that hold named variables: which are waveforms, and which state the rate or the speed."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bdx.errors import BdxError
from bdx.readers import limits
from bdx.readers.table import RATE_NAME, Rate, Table, split_matrix

_RATE = re.compile(rf"(\w+_)?{RATE_NAME}(_?hz)?", re.I)
_STEP = re.compile(r"dt|delta_?t|sampl(e|ing)_?(interval|period)", re.I)


class Variable(NamedTuple):
    """One array of a file. `group` is the struct or table that holds it."""

    name: str
    values: np.ndarray
    group: str = ""
    unit: str = ""


def to_table(variables: Iterable[Variable]) -> Table:
    """Read the long arrays as series, and scalars such as `fs`, `dt`, `rpm` and `unit`."""
    variables = list(variables)
    scalars = [v._replace(values=v.values.ravel()) for v in variables if v.values.size == 1]
    numbers = [v for v in scalars if v.values.dtype.kind in "iuf" and v.values[0] > 0]
    texts = [v for v in scalars if v.values.dtype.kind == "U"]
    stated = {v.group: str(v.values[0]) for v in texts if v.name.lower() in ("unit", "units")}
    # Short arrays beside a waveform are settings or summaries.
    arrays = [v for v in variables if v.values.dtype.kind in "iufcmM"]
    longest = max((max(v.values.shape, default=1) for v in arrays), default=0)
    limits.require_columns(sum(v.values.size > 1 for v in arrays))
    columns = [
        column._replace(rate=_rate(numbers, v.group), group=v.group)
        for v in arrays
        if max(v.values.shape, default=1) > max(longest / 10, 1)
        for column in split_matrix(v.name, v.values)
    ]
    units = {v.name: v.unit for v in arrays if v.unit}
    columns = [
        c._replace(unit=c.unit or units.get(c.name) or _unless_axis(c.values, stated.get(c.group)))
        for c in columns
    ]
    speeds = {float(v.values[0]) for v in numbers if v.name.lower().endswith("rpm")}
    return Table(columns, speeds.pop() if len(speeds) == 1 else None)


def _unless_axis(values: np.ndarray, unit: str | None) -> str:
    """A variable called `unit` describes the signals, not the time vector beside them."""
    return unit if unit and np.any(np.diff(values[:100_000].astype(float)) < 0) else ""


def _rate(numbers: list[Variable], group: str) -> Rate | None:
    """Return the rate stated in the same struct, or else anywhere in the file."""
    for near in ([v for v in numbers if v.group == group], numbers):
        rates = {float(v.values[0]): v.name for v in near if _RATE.fullmatch(v.name)}
        steps = {float(v.values[0]): v.name for v in near if _STEP.fullmatch(v.name)}
        # A step above 20 ms is more likely to be in another unit than seconds.
        rates = rates or {1 / step: name for step, name in steps.items() if step <= 0.02}
        if len(rates) > 1:
            raise BdxError(f"it states several sample rates, {sorted(rates)}. Save one per file.")
        for hz, name in rates.items():
            return Rate(hz, f"the variable {name}")
    return None
