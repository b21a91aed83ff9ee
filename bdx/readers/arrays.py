"""Files that hold named variables: the series, and the scalars and texts that describe them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property, lru_cache

import numpy as np

from bdx.core import units
from bdx.core.recording import Role
from bdx.readers import dates, limits, numbers, rates, statements
from bdx.readers.columns import Axis, Column, FileContents, from_array
from bdx.readers.statements import Setting

_NAMES = re.compile(r"(channel|column|signal)s?([\s_]?(name|label)s?)?|names|legend", re.I)
_PLAIN_NAME = re.compile(r"data|values?|y|ydata|signal|samples", re.I)
_ONE_NAME = re.compile(r"name|(chan(nel)?|signal|sensor)[\s_]?(name|label)", re.I)
_TIME_NAME = re.compile(r"t|x|time|timestamps?", re.I)


@dataclass(frozen=True, eq=False)
class Variable:
    """One array of a file.

    `group` is the path of the struct or table that holds it. For an attribute, it is the path of
    what the attribute describes. `exact` has the series that `values` lacks: see `Narrowed`.
    """

    name: str
    values: np.ndarray
    group: str = ""
    unit: str = ""
    exact: Mapping[int, np.ndarray] = field(default_factory=dict)

    @property
    def path(self) -> str:
        """The group and the name."""
        return f"{self.group}/{self.name}".strip("/")

    @property
    def is_array(self) -> bool:
        """Whether it holds several numbers or times."""
        return self.values.dtype.kind in "iufcmM" and self.values.size > 1

    @cached_property
    def texts(self) -> list[str]:
        """Its strings, or none if it holds numbers."""
        if self.values.dtype.kind != "U" or self.values.size > limits.MAX_COLUMNS:
            return []
        return [text.strip() for text in self.values.ravel().tolist()]


def with_fields(name: str, array: np.ndarray, group: str = "") -> Iterator[Variable]:
    """Yield an array as a variable, or an array of records as one for each field."""
    fields = array.dtype.names
    if not fields:
        yield Variable(name, array, group)
    elif fields in (("real", "imag"), ("re", "im")):
        yield Variable(name, array[fields[0]] + 1j * array[fields[1]], group)
    else:
        for field_name in fields:
            yield Variable(field_name, array[field_name], f"{group}/{name}".strip("/"))


def to_contents(variables: Iterable[Variable]) -> FileContents:
    """Read the arrays as series, and scalars such as `fs`, `dt`, `rpm` and `unit` as settings."""
    variables = list(variables)
    arrays = [variable for variable in variables if variable.is_array]
    limits.require_columns(len(arrays))
    facts = _Facts(variables)
    longest = max((max(array.values.shape) for array in arrays), default=0)
    columns = []
    for array in arrays:
        is_matrix = np.squeeze(array.values).ndim > 1
        if is_matrix and 10 * max(array.values.shape) <= longest:
            columns.append(Column(array.name, np.empty(0), group=array.group, role=Role.SETTING))
        else:
            columns += _columns(array, facts, is_alone=_is_alone(array, arrays))
    return FileContents(columns, facts.rpm())


def _is_alone(array: Variable, arrays: Sequence[Variable]) -> bool:
    """Return whether an array has its group to itself, apart from the time axis of `Data`."""
    others = [other for other in arrays if other.group == array.group and other is not array]
    if _PLAIN_NAME.fullmatch(array.name) and array.name != "y":
        return all(_TIME_NAME.fullmatch(other.name) for other in others)
    return not others


def _columns(array: Variable, facts: "_Facts", *, is_alone: bool) -> list[Column]:
    """Return an array's series. If it `is_alone` in its group, the group's texts are about it."""
    series = from_array(array.name, array.values, facts.axis(array))
    names = facts.names(array, len(series), is_alone=is_alone)
    axes = facts.axes_of_series(array, len(series))
    stated_units, are_for_it_alone = facts.units(array, len(series))
    columns = []
    for place, column in enumerate(series):
        column = replace(column, group=array.group)
        if place in array.exact:
            column = replace(column, values=array.exact[place], matrix=None)
        if axes:
            column = column.with_axis(rate=axes[place].rate)
        if names and names[place]:
            name, unit = units.split_name(names[place])
            aliases = (column.name, f"{array.group}/{column.name}")
            column = replace(column, name=name, unit=unit, is_named=True, aliases=aliases)
        unit = units.bare(stated_units[place]) if stated_units else ""
        if are_for_it_alone or (is_alone and len(series) == 1):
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
        self._lists_of_rates = [
            (variable, name)
            for variable in variables
            if variable.is_array and (name := statements.split_key(variable.name))
        ]
        self._offsets = [
            (scalar, float(scalar.values.item()))
            for scalar in self._scalars
            if statements.OFFSET_NAME.fullmatch(scalar.name) and not _moment(scalar)
            if scalar.values.dtype.kind != "M"
        ]
        self._single_names = [text for text in self._texts if _ONE_NAME.fullmatch(text.name)]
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
        offset_s = next(iter(_nearest(array, self._offsets)), None)
        return replace(statements.axis(settings, labels), start=start, offset_s=offset_s)

    def axes_of_series(self, array: Variable, count: int) -> list[Axis]:
        """Return an axis for each of a matrix's `count` series, if a list states their rates."""
        for listed, name in self._lists_of_rates:
            if listed.group in (array.group, array.path) and listed.values.size == count:
                source = f"the variable {listed.name}"
                axes = [
                    statements.axis([Setting(name.key, float(value), name.unit, source)])
                    for value in listed.values.real.astype(float).flat
                ]
                if all(axis.rate for axis in axes):
                    return axes
        return []

    def names(self, array: Variable, count: int, *, is_alone: bool) -> list[str]:
        """Return the names of an array's `count` series, if the file gives them."""
        for text in self._names:
            is_about_it = text.group == array.path or (text.group == array.group and count > 1)
            if is_about_it and len(text.texts) == count:
                return text.texts
        if count > 1:
            return []
        for text in self._single_names:
            is_attribute = text.group == array.path
            # In a struct of `Name` and `Data`, the field's name says nothing.
            is_beside = text.group == array.group and is_alone and _PLAIN_NAME.fullmatch(array.name)
            is_in_its_header = "data" in array.name.casefold() and _is_named_after(array, text)
            if not array.group and text.name.casefold() == "name":
                is_beside = False  # That is the recording's name.
            if is_attribute or is_beside or is_in_its_header:
                return text.texts[:1]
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
            if scalar.values.dtype.kind == "M":
                continue
            unit = scalar.unit or self._unit_of(scalar)
            if rpm := statements.rpm_of(scalar.name, float(scalar.values.item()), unit):
                speeds.add(rpm)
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
            is_qualified=name.is_qualified,
        )


def _as_number(text: Variable) -> Variable | None:
    """Return a text such as "2000" or "2 kHz" as a number with its unit."""
    found = numbers.with_unit(text.texts[0])
    if not found or len(text.texts) > 1:
        return None
    number, unit = found
    return replace(text, values=np.array(number), unit=unit)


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


def _nearest[Fact](array: Variable, facts: Sequence[tuple[Variable, Fact]]) -> list[Fact]:
    """Return the facts that share the most of an array's path, and of those the least nested."""
    path = array.path.split("/")
    ranks = []
    for variable, _ in facts:
        parts = variable.group.split("/") if variable.group else []
        shared = 0
        while shared < min(len(parts), len(path)) and parts[shared] == path[shared]:
            shared += 1
        ranks.append((shared, -len(parts)))
    best = max(ranks, default=None)
    return [fact for (_, fact), rank in zip(facts, ranks, strict=True) if rank == best]


def _moment(variable: Variable) -> dates.Start:
    if variable.texts:
        return dates.parse(variable.texts[0])
    if variable.values.dtype.kind != "M":
        return dates.from_epoch(float(variable.values.item()))
    moment = variable.values.astype("datetime64[us]").item()
    return dates.if_set(moment) if isinstance(moment, datetime) else None
