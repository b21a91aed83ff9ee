"""Files that hold named variables: the series, and the scalars and texts that describe them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, time
from functools import cached_property, lru_cache
from typing import TypeVar

import numpy as np

from bdx.core import units
from bdx.core.recording import Role
from bdx.readers import dates, limits, rates, statements
from bdx.readers.columns import Axis, Column, Table, from_array
from bdx.readers.statements import Setting

Fact = TypeVar("Fact")

_NAMES = re.compile(r"(channel|column|signal)s?([\s_]?(name|label)s?)?|names|legend", re.I)
_PLAIN_NAME = re.compile(r"data|values?|y|ydata|signal|samples", re.I)
_SPEED = re.compile(rf".*rpm|{statements.SPEED_NAME}_(?P<unit>hz)", re.I)


@dataclass(frozen=True, eq=False)
class Variable:
    """One array of a file.

    `group` is the path of the struct or table that holds it. For an attribute, it is the path of
    what the attribute describes.
    """

    name: str
    values: np.ndarray
    group: str = ""
    unit: str = ""

    @property
    def path(self) -> str:
        """The group and the name."""
        return f"{self.group}/{self.name}".strip("/")

    @cached_property
    def texts(self) -> list[str]:
        """Its strings, or none if it holds numbers."""
        if self.values.dtype.kind != "U" or self.values.size > limits.MAX_COLUMNS:
            return []
        return [text.strip() for text in self.values.ravel().tolist()]


def with_fields(name: str, array: np.ndarray, group: str = "") -> Iterator[Variable]:
    """Yield an array as a variable, or an array of records as one for each field."""
    if not array.dtype.names:
        yield Variable(name, array, group)
    for field in array.dtype.names or ():
        yield Variable(field, array[field], f"{group}/{name}".strip("/"))


def to_table(variables: Iterable[Variable]) -> Table:
    """Read the arrays as series, and scalars such as `fs`, `dt`, `rpm` and `unit` as settings."""
    variables = list(variables)
    arrays = [v for v in variables if v.values.dtype.kind in "iufcmM" and v.values.size > 1]
    limits.require_columns(len(arrays))
    facts = _Facts(variables)
    longest = max((max(array.values.shape) for array in arrays), default=0)
    columns = []
    for array in arrays:
        is_matrix = np.squeeze(array.values).ndim > 1
        if is_matrix and 10 * max(array.values.shape) <= longest:
            columns.append(Column(array.name, np.empty(0), group=array.group, role=Role.SETTING))
        else:
            is_alone = sum(other.group == array.group for other in arrays) == 1
            columns += _columns(array, facts, is_alone=is_alone)
    return Table(columns, facts.rpm())


def _columns(array: Variable, facts: "_Facts", *, is_alone: bool) -> list[Column]:
    """Return an array's series. If it `is_alone` in its group, the group's texts are about it."""
    series = from_array(array.name, array.values, facts.axis(array))
    names = facts.names(array, len(series), is_alone=is_alone)
    stated_units, are_its_own = facts.units(array, len(series))
    columns = []
    for place, column in enumerate(series):
        column = replace(column, group=array.group)
        if names and names[place]:
            name, unit = units.split_name(names[place])
            aliases = (column.name, f"{array.group}/{column.name}")
            column = replace(column, name=name, unit=unit, is_named=True, aliases=aliases)
        unit = units.bare(stated_units[place]) if stated_units else ""
        if are_its_own or (is_alone and len(series) == 1):
            column = replace(column, unit=column.unit or unit)
        columns.append(replace(column, shared_unit=unit))
    return columns


class _Facts:
    """A file's scalars and texts. Of several that could describe an array, the nearest count."""

    def __init__(self, variables: Sequence[Variable]) -> None:
        self._texts = [variable for variable in variables if variable.texts]
        self._scalars = [
            variable
            for variable in variables
            if variable.values.size == 1 and variable.values.dtype.kind in "iufM"
        ]
        self._scalars += [number for text in self._texts if (number := _as_number(text))]
        self._by_path = {text.path.casefold(): text.texts[0] for text in self._texts}
        self._rates = [
            (scalar, name, self._setting(scalar, name))
            for scalar in self._scalars
            if scalar.values.dtype.kind != "M" and (name := statements.split_key(scalar.name))
        ]
        self._starts = [
            (variable, start)
            for variable in (*self._texts, *self._scalars)
            if statements.START_NAME.fullmatch(variable.name) and (start := _moment(variable))
        ]
        self._axis_labels = [
            (text, text.texts[0])
            for text in self._texts
            if statements.AXIS_NAME.fullmatch(text.name)
        ]
        self._units = [text for text in self._texts if statements.UNIT_NAME.fullmatch(text.name)]
        self._names = [text for text in self._texts if _NAMES.fullmatch(text.name)]

    def axis(self, array: Variable) -> Axis:
        """Return what the file states about an array's samples' places."""
        labels = tuple(_nearest(array, self._axis_labels))
        named_after, general = [], []
        for scalar, name, setting in self._rates:
            if not _gives_a_rate(setting, labels):
                continue
            if _is_named_after(array, scalar, f"{name.before}{name.after}"):
                named_after.append((scalar, setting))
            elif not name.after:
                general.append((scalar, setting))
        start = None
        for moment in _nearest(array, self._starts):  # The date and the time may stand apart.
            start = dates.merged(start, moment)
        settings = _nearest(array, named_after or general)
        return replace(statements.axis(settings, labels), start=start)

    def names(self, array: Variable, count: int, *, is_alone: bool) -> list[str]:
        """Return the names of an array's `count` series, if the file gives them."""
        for text in self._names:
            is_about_it = text.group == array.path or (text.group == array.group and count > 1)
            if is_about_it and len(text.texts) == count:
                return text.texts
        # In a struct of `Name` and `Data`, the field's own name says nothing.
        name = self._by_path.get(f"{array.group}/name".casefold())
        if name and count == 1 and is_alone and _PLAIN_NAME.fullmatch(array.name):
            return [name]
        return []

    def units(self, array: Variable, count: int) -> tuple[list[str], bool]:
        """Return the units of an array's series, and whether they are stated for it alone."""
        unit = array.unit or self._unit_of(array)
        if unit and (count == 1 or all(text.group != array.path for text in self._units)):
            return [unit] * count, count == 1
        for group in (array.path, array.group, ""):
            for text in self._units:
                if text.group == group and len(text.texts) == count:
                    return text.texts, count > 1 or group == array.path
                if text.group == group and len(text.texts) == 1:
                    return text.texts * count, False
        for text in self._units:
            if count == 1 and _is_named_after(array, text):
                return text.texts[:1], True
        return [], False

    def rpm(self) -> float | None:
        """Return the shaft's speed, if the file states one and no other."""
        speeds = set()
        for scalar in self._scalars:
            found = _SPEED.fullmatch(scalar.name)
            if found and scalar.values.dtype.kind != "M" and 0 < scalar.values.item() < np.inf:
                speeds.add(float(scalar.values.item()) * (60 if found["unit"] else 1))
        return speeds.pop() if len(speeds) == 1 else None

    def _unit_of(self, variable: Variable) -> str:
        """Return the unit in a text such as `fs_unit`, or in the variable's attribute."""
        paths = (
            f"{variable.path}{end}".casefold() for end in ("_unit", "_units", "/unit", "/units")
        )
        return next(filter(None, map(self._by_path.get, paths)), "")

    def _setting(self, scalar: Variable, name: statements.KeyedName) -> Setting:
        number = scalar.values.ravel()[0]
        is_step = re.fullmatch(statements.STEP_NAME, name.key)
        return Setting(
            name.key,
            float(number),
            name.unit or scalar.unit or self._unit_of(scalar),
            source=f"the variable {scalar.name}",
            precision=rates.precision_of(str(number).removesuffix(".0")) if is_step else 0.0,
        )


def _as_number(text: Variable) -> Variable | None:
    """Return a text such as "2000" or "2 kHz" as a number with its unit."""
    found = re.fullmatch(r"(\d+(?:\.\d*)?(?:e[+-]?\d+)?)\s*([^\d.,:]*)", text.texts[0][:40], re.I)
    if not found or len(text.texts) > 1:
        return None
    return replace(text, values=np.array(float(found[1])), unit=found[2])


@lru_cache(maxsize=2**12)  # Each array asks about each setting.
def _gives_a_rate(setting: Setting, labels: tuple[str, ...]) -> bool:
    return statements.axis([setting], labels).rate is not None


def _is_named_after(array: Variable, fact: Variable, owner: str = "") -> bool:
    """Return whether a fact is this array's, like `fs_vib` for `vib` or `Head2.fs` for `Data2`.

    `owner` is what the fact's name has beside its key.
    """
    if not owner and not array.group:
        owner = "".join(re.findall(r"\d+", fact.group)[:1])
    name = array.name.casefold()
    return bool(owner) and owner in (name, *re.findall(r"[^\W\d_]+|\d+", name))


def _nearest(array: Variable, facts: Sequence[tuple[Variable, Fact]]) -> list[Fact]:
    """Return the facts that share the most of an array's path, and of those the least nested."""
    path = array.path.split("/")
    ranks = []
    for variable, _ in facts:
        parts = variable.group.split("/") if variable.group else []
        shared = next((i for i, part in enumerate(parts) if path[i : i + 1] != [part]), len(parts))
        ranks.append((shared, -len(parts)))
    best = max(ranks, default=None)
    return [fact for (_, fact), rank in zip(facts, ranks, strict=True) if rank == best]


def _moment(variable: Variable) -> datetime | time | None:
    if variable.texts:
        return dates.parse(variable.texts[0])
    if variable.values.dtype.kind != "M":
        return dates.from_epoch(float(variable.values.item()))
    moment = variable.values.astype("datetime64[us]").item()
    return dates.if_set(moment) if isinstance(moment, datetime) else None
