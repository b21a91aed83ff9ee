"""Universal File Format: the functions of data set 58, as text or binary."""

from pathlib import Path

import pyuff

from bdx import units
from bdx.errors import BdxError
from bdx.readers.table import SPECTRUM, Column, Rate, Table

_FUNCTION_SET = 58
_GENERAL, _TIME_RESPONSE = 0, 1  # function types
_FREQUENCY = 18  # an axis's data type


def read(path: Path) -> Table:
    """Read each time response as a channel."""
    file = pyuff.UFF(str(path))
    kinds = enumerate(file.get_set_types())
    functions = [file.read_sets(place) for place, kind in kinds if kind == _FUNCTION_SET]
    columns = []
    for number, found in enumerate(functions, 1):
        axis_unit, unit = (found[f"{axis}_axis_units_lab"] for axis in ("abscissa", "ordinate"))
        spectral = found["abscissa_spec_data_type"] == _FREQUENCY or units.size(
            axis_unit, "frequency"
        )
        if spectral or found["func_type"] not in (_GENERAL, _TIME_RESPONSE):
            continue
        if len(found["data"]) < found["num_pts"]:
            raise BdxError("the file is cut short. Copy or export it again.")
        name = next((found[k] for k in ("rsp_ent_name", "id1") if found[k] not in ("", "NONE")), "")
        # An axis without a unit is in seconds by the standard.
        seconds, rate, group = units.size(axis_unit, "time") or 1, None, str(number)
        if not found["abscissa_spacing"]:
            columns.append(Column("time", found["x"] * seconds, "s", group=group))
        elif found["abscissa_inc"] > 0:
            rate = Rate(1 / (found["abscissa_inc"] * seconds), "the header")
        columns.append(Column(name or group, found["data"], unit.replace("NONE", ""), rate, group))
    if functions and not columns:
        raise BdxError(SPECTRUM)
    return Table(columns)
