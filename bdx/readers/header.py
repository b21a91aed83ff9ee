"""What the rows above a text file's numbers say: names, units, the rate and the speed."""

import re
from collections.abc import Iterator, Sequence

from bdx import units
from bdx.errors import BdxError
from bdx.readers.table import RATE_NAME, SPECTRUM, Rate, same_stated_rate

Rows = Sequence[Sequence[str]]

_STEP_NAME = r"(?:delta[\s_]?[xt]|dt|(?:sampl(?:e|ing)|time)[\s_-]*(?:interval|period|step))"
_SPEED_NAME = r"(?:rpm|(?:shaft|motor|rotational)?[\s_]*speed[\s_]*[(\[]?rpm[)\]]?)"
_SETTING = (
    r"(?<![a-z_]){}(?:[\s_]*[(\[]?(?P<before>[kmuµμn]?(?:hz|s)|k?s(?:/|p)s)[)\]]?)?[\s:=,;|]+"
    r"(?P<number>\d+(?:[.,]\d+|[ \t]\d{{3}}(?![\d.,]))*(?:e[+-]?\d+)?)[\s,;]*"
    r"[(\[]?(?P<after>[^\s\d,;()\[\]]*)"
)
_UNIT_ROW = re.compile(r"(y[ _])?units?([ _]label)?:?|einheit(en)?:?", re.I)


def names_and_units(rows: Rows, columns: Sequence[int]) -> tuple[dict[int, str], dict[int, str]]:
    """Return the headings and the units of these columns, by their place."""
    above = [{i: row[i] for i in columns if i < len(row) and row[i]} for row in rows if any(row)]
    names = above.pop() if above else {}
    stated: dict[int, str] = {}
    for row in rows:
        if row and _UNIT_ROW.fullmatch(row[0]):
            stated = {i: _bare(row[i]) for i in columns if 0 < i < len(row)}
    if above and names and len(above[-1]) >= len(names):
        likely = [cell for cell in names.values() if units.parse(cell) or cell[0] in "([-"]
        if 2 * len(likely) >= len(names):
            names, stated = above[-1], {i: _bare(cell) for i, cell in names.items()}
    setting = len(columns) == 1 and any(re.search("[:=]", name) for name in names.values())
    if setting or len(names) < len(columns) - 1:  # a title; one unnamed column may be an index
        return {}, stated
    return {i: name.lstrip("#% ") or name for i, name in names.items()}, stated


def _bare(cell: str) -> str:
    return units.split_name(cell)[1] or cell.strip("-")


def sample_rate(rows: Rows, mark: str) -> Rate | None:
    """Return the rate that a line such as "Sample rate: 12 kHz" or "Delta_X 0.001" states."""
    if any(re.match(r"x_dimension\s+freq", " ".join(row), re.I) for row in rows):
        raise BdxError(SPECTRUM)
    rates = []
    for text, unit, _ in _settings(RATE_NAME, rows):
        if units.parse(unit) and not units.size(unit, "frequency"):
            continue  # FS is also a sensor's full scale
        factor = {"k": 1e3, "m": 1e6}.get(unit[:1], 1) if re.search("hz|s$", unit) else 1
        rates.append(Rate(factor * number(text, mark if factor == 1 else None), "the header"))
    for text, unit, key in _settings(_STEP_NAME, rows) if not rates else ():
        step, seconds = number(text, None), units.size(unit, "time")
        # LabVIEW's step is in seconds. Another without a unit may be in milliseconds if it is long.
        if step and (seconds or step <= 0.02 or (key.startswith("delta_x") and step != 1)):
            rates.append(Rate(1 / (step * (seconds or 1)), "the header", rounded=True))
    rates = [rate for rate in rates if rate.hz]
    if any(not same_stated_rate(rate.hz, rates[0].hz) for rate in rates):
        listed = " and ".join(f"{rate.hz:g}" for rate in rates)
        raise BdxError(f"its header states sample rates of {listed} Hz. Keep the right one.")
    return next(iter(rates), None)


def rpm(rows: Rows, mark: str) -> float | None:
    """Return the speed that a line such as "RPM: 1750" states."""
    return next((number(text, mark) for text, _, _ in _settings(_SPEED_NAME, rows)), None)


def _settings(name: str, rows: Rows) -> Iterator[tuple[str, str, str]]:
    """Yield the number, the unit and the key of each setting called `name`."""
    for row in rows:
        # A setting is often repeated for each channel.
        line = "\t".join(dict.fromkeys(filter(None, row))).lower()[:1000]
        if found := re.search(_SETTING.format(name), line):
            unit, key = (
                found["before"] or found["after"],
                line[found.start() : found.start("number")],
            )
            # In a title such as "1750 rpm 3 hp", the words only happen to stand together.
            if (
                re.search("[:=]", key)
                or not line[: found.start()].strip("#%/\t ")
                or units.parse(unit)
            ):
                yield found["number"], unit, key


def number(text: str, mark: str | None = "") -> float:
    """Return a positive number as people write it, with any decimal mark and any grouping.

    `mark` settles forms such as 25,600: the file's decimal mark, None if they hold decimals, or ""
    if that is not known.
    """
    digits = re.sub(r"[\s']", "", text)
    if mark is not None and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", digits):
        if mark != "." and digits[-4] != mark:
            raise BdxError(
                f"{text!r} may have decimals or a thousands separator. Write it without "
                "separators, as in 12000."
            )
        digits = digits if digits[-4] == mark else digits.replace(",", "")
    elif re.fullmatch(r"\d{1,3}([.,])\d{3}(\1\d{3})+", digits):
        digits = re.sub(r"[.,]", "", digits)
    elif re.fullmatch(r"\d{1,3}(,\d{3})+\.\d+|\d{1,3}(\.\d{3})+,\d+", digits):
        digits = re.sub(r"[.,](?=.*[.,])", "", digits)
    if not re.fullmatch(r"\d{1,30}([.,]\d*)?(e[+-]?\d{1,2})?", digits, re.I):
        raise BdxError(f"{text!r} is no positive number. Write it as in 12000.")
    return float(digits.replace(",", "."))
