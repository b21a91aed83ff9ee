"""The user's own recordings: a manifest, or a folder with one sub-folder per label."""

import logging
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from bdx import readers
from bdx.core import units
from bdx.core.errors import BdxError
from bdx.core.recording import Recording
from bdx.readers import folders, formats, limits, numbers, rates
from bdx.readers.lines import open_text, plain, split_line, with_whole_cells

OnError = Callable[[BdxError], None]

MANIFEST = "manifest.csv"
_ATTRIBUTE = "attr_"
_MAX_BYTES = 2**25
_TITLE_LINES = 50  # within which the header lies
_UNKNOWN = ("", "-", "?", "na", "n/a", "#n/a", "nan", "none", "null", "unknown")
_CASE_MATTERS = ("path", "channels", "signal_unit")
_log = logging.getLogger(__name__)


class Given(NamedTuple):
    """What the user supplies for files and manifests that leave it out.

    Example:
        >>> import numpy as np
        >>> bare = Recording(np.zeros((9, 2)), None, ("x", "y"))
        >>> recording = Given(sample_rate_hz=12_000, channels=["y"]).read(bare)
        >>> recording.sample_rate_hz, recording.channels
        (12000, ('y',))
    """

    sample_rate_hz: float | None = None
    rpm: float | None = None
    channels: Sequence[str] = ()
    signal_unit: str | None = None

    def read(self, item: "Entry | Recording") -> Recording:
        """Return the recording of an entry, or one already in memory, with these facts."""
        if isinstance(item, Entry):
            recording = item.read(self.channels, self.signal_unit)
            return readers.supply(recording, self.sample_rate_hz, self.rpm)
        recording = item.select(self.channels)
        return readers.supply(recording, self.sample_rate_hz, self.rpm, self.signal_unit)


class Inputs(NamedTuple):
    """Where the recordings come from: the user's own `data`, or a public set's `data_dir`."""

    data: Path | Sequence[Recording] | None = None
    data_dir: Path | None = None
    given: Given = Given()


@dataclass(frozen=True)
class Entry:
    """One recording, as the user describes it. `cells` is its whole row of a manifest.

    Example:
        >>> import tempfile
        >>> import numpy as np
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = Path(folder, "pump.npy")
        ...     np.save(path, np.sin(np.arange(100)))
        ...     recording = Entry(path, label="worn", sample_rate_hz=1000).read()
        >>> recording.label, recording.sample_rate_source
        ('worn', 'the manifest')
    """

    path: Path
    label: str | None = None
    sample_rate_hz: float | None = None
    rpm: float | None = None
    channels: tuple[str, ...] = ()
    condition: str | None = None
    unit: str | None = None
    attributes: dict[str, str] = field(default_factory=dict)
    signal_unit: str | None = None
    bearing: str | None = None
    geometry: tuple[float, ...] | None = None
    orders: tuple[float, ...] | None = None
    cells: dict[str, str] = field(default_factory=dict, compare=False)

    def read(self, channels: Sequence[str] = (), signal_unit: str | None = None) -> Recording:
        """Read the file and add the entry's facts, which outrank `channels` and `signal_unit`."""
        recording = readers.read(
            self.path,
            channels=self.channels or channels,
            signal_unit=self.signal_unit or signal_unit,
        )
        stated = recording.sample_rate_hz
        listed = self.sample_rate_hz
        differs = stated and listed and not rates.agree(stated, listed)
        if differs and listed and not readers.yields_to(recording, listed):
            raise BdxError(
                f"{self.path}: the file is at {stated:g} Hz, but the manifest says {listed:g} Hz. "
                "Correct one of them."
            )
        if listed:
            recording = readers.with_rate(recording, listed, "the manifest")
        return replace(
            recording,
            label=self.label,
            rpm=self.rpm or recording.rpm,
            condition=self.condition,
            unit=self.unit,
            attributes=self.attributes,
            bearing=self.bearing,
            geometry=self.geometry,
            orders=self.orders,
        )


def entries(data: Path, *, labelled: bool = True) -> list[Entry]:
    """List the recordings of a manifest or a folder. A manifest.csv within a folder comes first.

    Args:
        data: A manifest, or a folder.
        labelled: Whether each recording needs a label, from its row or from its sub-folder.

    Example:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     _ = Path(folder, "manifest.csv").write_text("path;label;rpm\\na.wav;healthy;1750")
        ...     [entry] = entries(Path(folder))
        >>> entry.path.name, entry.label, entry.rpm
        ('a.wav', 'healthy', 1750.0)
    """
    if not data.exists():
        raise BdxError(f"{data} does not exist. Give a manifest or a folder of recordings.")
    if (data / MANIFEST).is_file():
        data /= MANIFEST
        _log.info("Reading the recordings that %s lists.", data)
    try:
        if data.is_dir():
            return _walk(data, labelled=labelled)
        return list(_parse(data, labelled=labelled))
    except (BdxError, OSError) as error:
        raise BdxError(f"{data}: {error}") from None


def is_manifest(path: Path) -> bool:
    """Tell whether a file is a manifest, by a column `path` that names files.

    Example:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     _ = Path(folder, "plant.csv").write_text("path,rpm\\na.wav,1750")
        ...     is_manifest(Path(folder, "plant.csv"))
        True
    """
    if path.suffix.lower() not in (".csv", ".tsv", ".txt") or not path.is_file():
        return False
    try:
        with open_text(path) as stream:
            lines = [stream.readline(10_000).rstrip("\n") for _ in range(_TITLE_LINES)]
        start, separator, names = _find_header(lines, ("path",))
    except (BdxError, OSError):
        return False
    # A recording's header may have a line such as "Path,C:/data", but lists no file below it.
    rows = [split_line(line, separator) for line in lines[start + 1 :] if line.strip(" ,;\t|")]
    place = names.index("path")
    paths = [row[place].replace("\\", "/") for row in rows if len(row) > place]
    return any(
        formats.by_suffix(Path(name)) or os.path.isfile(path.parent / name)  # noqa: PTH113
        for name in paths
    )


def listed(sources: Iterable[Any], *, on_error: OnError) -> Iterator[Entry | Recording]:
    """Yield the recordings of files, folders, manifests, recordings in memory, or lists of these.

    A folder or manifest that cannot be listed goes to `on_error`.

    Example:
        >>> [entry.path.name for entry in listed(["a.wav", ["b.wav"]], on_error=print)]
        ['a.wav', 'b.wav']
    """
    for source in sources:
        if isinstance(source, Recording):
            yield source
        elif not isinstance(source, str | os.PathLike):
            yield from listed(source, on_error=on_error)
        elif Path(source).is_dir() or is_manifest(Path(source)):
            yield from entries_or_none(Path(source), on_error=on_error)
        else:
            yield Entry(Path(source))


def entries_or_none(data: Path, *, on_error: OnError) -> list[Entry]:
    """Return the `entries` of a manifest or a folder, labelled or not. An error gives none."""
    try:
        return entries(data, labelled=False)
    except BdxError as error:
        on_error(error)
        return []


def load(data: Path | Sequence[Recording], given: Given = Given()) -> list[Recording]:
    """Return every labelled recording of a manifest, a folder or a list.

    Args:
        data: A manifest, a folder with one sub-folder per label, or recordings in memory.
        given: What the user supplies for recordings that leave it out.

    Example:
        >>> import numpy as np
        >>> bare = Recording(np.zeros((9, 1)), None, ("x",), label="healthy")
        >>> load([bare], Given(sample_rate_hz=12_000))[0].sample_rate_hz
        12000
    """
    if isinstance(data, Path):
        return [given.read(entry) for entry in entries(data)]
    return _spelt_alike([given.read(recording) for recording in data])


def classes(path: Path) -> dict[str, dict[str, str]]:
    """Return each label's attributes, from a CSV with `label` and `attr_<name>` columns.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = Path(folder, "classes.csv")
    ...     _ = path.write_text("label,attr_size\\ninner 7,7")
    ...     classes(path)
    {'inner 7': {'size': '7'}}
    """
    found: dict[str, dict[str, str]] = {}
    try:
        for number, row in rows_of(path, ("label",)):
            if found.setdefault(row["label"], _attributes(row)) != _attributes(row):
                raise BdxError(f"line {number} describes {row['label']!r} anew. Keep one row.")
    except (BdxError, OSError) as error:
        raise BdxError(f"--classes: {path}: {error}") from None
    return found


def _walk(folder: Path, *, labelled: bool) -> list[Entry]:
    paths = folders.recordings_in(folder, labelled=labelled)
    if not labelled:
        return [Entry(path) for path in paths]
    return _spelt_alike([Entry(path, path.relative_to(folder).parts[0]) for path in paths])


def _spelt_alike[Described: (Entry, Recording)](items: Sequence[Described]) -> list[Described]:
    """Give labels, conditions and units that differ only in case the first one's spelling."""
    spellings = _Spellings()
    return [
        replace(
            item,
            label=spellings.first("label", item.label),
            condition=spellings.first("condition", item.condition),
            unit=spellings.first("unit", item.unit),
        )
        for item in items
    ]


def spelling_key(name: str) -> str:
    """Return what the spellings of one name share, whatever their case and their kind of space.

    >>> spelling_key("Pump\\N{NO-BREAK SPACE}1 ")
    'pump 1'
    """
    # One system writes an accent as part of its letter, and another after it.
    composed = unicodedata.normalize("NFC", name)
    return " ".join(composed.replace("\0", "").split()).casefold()


class _Spellings:
    """Remembers how each value of each column was first written."""

    def __init__(self) -> None:
        self._seen: dict[tuple[str, str], str] = {}

    def first(self, column: str, value: str | None) -> str | None:
        if not isinstance(value, str):
            return value
        return self._seen.setdefault((column, spelling_key(value)), value)


def _parse(manifest: Path, *, labelled: bool) -> Iterator[Entry]:
    rows = rows_of(manifest, ("path", "label") if labelled else ("path",))
    _require_machines([row["unit"] for _, row in rows if row.get("unit")])
    for line, row in rows:
        try:
            yield entry_of(manifest.parent, row)
        except BdxError as error:
            raise BdxError(f"line {line}: {error}") from None


def entry_of(folder: Path, row: dict[str, str]) -> Entry:
    """Return what one of the `rows_of` a manifest in `folder` says."""
    sample_rate_hz = _number(row, "sample_rate_hz", "hz")
    if sample_rate_hz == 0:
        raise BdxError("the sample_rate_hz is 0. Give it in Hz.")
    signal_unit = units.bare(row.get("signal_unit", ""))
    readers.require_unit("the signal_unit", signal_unit)
    return Entry(
        folder / row["path"].replace("\\", "/"),
        label=row.get("label") or None,
        sample_rate_hz=sample_rate_hz,
        rpm=_number(row, "rpm", "rpm") or None,
        channels=tuple(filter(None, map(str.strip, row.get("channels", "").split("|")))),
        condition=row.get("condition") or None,
        unit=row.get("unit") or None,
        attributes=_attributes(row),
        signal_unit=signal_unit or None,
        bearing=row["bearing"] if is_filled(row.get("bearing", "")) else None,
        geometry=numbers_in(row, "geometry"),
        orders=numbers_in(row, "orders"),
        cells=row,
    )


def is_filled(cell: str) -> bool:
    """Tell whether a cell says anything.

    >>> is_filled("6205"), is_filled("N/A")
    (True, False)
    """
    return cell.lower() not in _UNKNOWN


def numbers_in(row: dict[str, str], column: str) -> tuple[float, ...] | None:
    """Return a cell's list of numbers. Between semicolons or bars, they may have decimal commas."""
    cell = plain(row.get(column, ""))
    if cell.lower() in _UNKNOWN:
        return None
    parts = re.split("[;|]" if re.search("[;|]", cell) else ",", cell)
    try:
        return tuple(float(part.replace(",", ".")) for part in parts)
    except ValueError:
        raise BdxError(
            f"the {column} {cell!r} is no list of numbers. Write it as one quoted cell, with "
            "commas between the numbers."
        ) from None


def _number(row: dict[str, str], column: str, unit: str) -> float | None:
    cell = plain(row.get(column, "")).lower().removesuffix(unit)
    if cell in _UNKNOWN:
        return None
    try:
        return numbers.positive(cell)
    except BdxError as error:
        raise BdxError(f"the {column} {error}") from None


def _require_machines(names: Sequence[str]) -> None:
    """Refuse a `unit` column that holds the signal's unit: it would put all files in one group."""
    are_sensed = all(units.quantity_of(name) in units.SENSED for name in names)
    if names and are_sensed and not set(names) <= {"M", "MM", "CM", "NM", "IN", "FT"}:
        raise BdxError(
            f"its column unit holds {names[0]!r}, but is for the physical bearing or machine. You "
            "probably meant the signal's unit: rename the column to signal_unit."
        )


def _attributes(row: dict[str, str]) -> dict[str, str]:
    names = [name for name in row if name.startswith(_ATTRIBUTE)]
    return {name.removeprefix(_ATTRIBUTE): row[name] for name in names}


def rows_of(path: Path, required: Sequence[str]) -> list[tuple[int, dict[str, str]]]:
    """Return each filled row with its line's number. Names that differ only in case are one."""
    limits.require_size(path.stat().st_size, _MAX_BYTES)
    with open_text(path) as stream:
        lines = stream.read().split("\n")
    limits.require_line(max(map(len, lines)))
    lines = with_whole_cells(lines)
    start, separator, names = _find_header(lines, required)
    spellings = _Spellings()
    rows = []
    for number, line in enumerate(lines[start + 1 :], start + 2):
        cells = split_line(line, separator)
        if not any(cells):
            continue
        if any(cells[len(names) :]):
            raise BdxError(f"line {number} has more cells than the header. Quote or remove some.")
        row = dict.fromkeys(names, "") | dict(zip(names, cells, strict=False))
        if not all(row[name] for name in required):
            raise BdxError(f"line {number} lacks its {' or its '.join(required)}. Fill it in.")
        for name in row.keys() - _CASE_MATTERS:
            row[name] = spellings.first(name, row[name]) or ""
        rows.append((number, row))
    if not rows:
        raise BdxError("it lists nothing. Add rows below the header.")
    return rows


def _find_header(lines: list[str], required: Sequence[str]) -> tuple[int, str, list[str]]:
    for index, line in enumerate(lines[:_TITLE_LINES]):
        for separator in ",;\t|":
            cells = split_line(line[:10_000].replace("\0", ""), separator)
            names = [re.sub(r"\W+", "_", cell.lower()).strip("_") for cell in cells]
            if set(required) <= set(names):
                if len(set(filter(None, names))) < len(list(filter(None, names))):
                    raise BdxError("its header names a column twice. Keep one of the two.")
                return index, separator, names
    noun = "columns" if len(required) > 1 else "column"
    raise BdxError(
        f"it needs a header with the {noun} {' and '.join(required)}, "
        "and has none. Add the header above the rows."
    )
