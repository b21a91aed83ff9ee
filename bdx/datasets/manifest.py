"""The user's own recordings: a manifest, or a folder with one sub-folder per label."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from bdx import files, readers
from bdx.errors import BdxError
from bdx.readers import header, limits
from bdx.readers.lines import open_text, split_line
from bdx.readers.table import same_stated_rate, yields_to
from bdx.recording import Recording

_MANIFEST = "manifest.csv"
_ATTRIBUTE = "attr_"
_MAX_BYTES = 2**25
_log = logging.getLogger(__name__)


class Given(NamedTuple):
    """What the user supplies for files and manifests that leave it out."""

    sample_rate_hz: float | None = None
    rpm: float | None = None
    channels: Sequence[str] = ()

    def read(self, item: "Entry | Recording") -> Recording:
        """Return the recording of an entry, or one already in memory, with these facts."""
        recording = (
            item.read(self.channels) if isinstance(item, Entry) else item.select(self.channels)
        )
        return readers.supply(recording, self.sample_rate_hz, self.rpm)


class Inputs(NamedTuple):
    """Where the recordings come from: the user's own `data`, or a public set's `data_dir`."""

    data: Path | Sequence[Recording] | None = None
    data_dir: Path | None = None
    given: Given = Given()


@dataclass(frozen=True)
class Entry:
    """One recording, as the user describes it."""

    path: Path
    label: str | None = None
    sample_rate_hz: float | None = None
    rpm: float | None = None
    channels: tuple[str, ...] = ()
    condition: str | None = None
    unit: str | None = None
    attributes: dict[str, str] = field(default_factory=dict)

    def read(self, channels: Sequence[str] = ()) -> Recording:
        """Read the file's `channels`, unless the entry names its own, and add the entry's facts."""
        recording = readers.read(self.path, channels=self.channels or channels)
        own, listed = recording.sample_rate_hz, self.sample_rate_hz
        if own and listed and not (same_stated_rate(own, listed) or yields_to(recording, listed)):
            raise BdxError(
                f"{self.path}: the file is at {own:g} Hz, but the manifest says {listed:g} Hz. "
                "Correct one of them."
            )
        if listed:
            recording = replace(recording, sample_rate_hz=listed, sample_rate_source="the manifest")
        facts = {name: getattr(self, name) for name in ("label", "condition", "unit", "attributes")}
        return replace(recording, rpm=self.rpm or recording.rpm, **facts)


def entries(data: Path, *, labelled: bool = True) -> list[Entry]:
    """List the recordings of a manifest or a folder. A folder's own manifest.csv comes first."""
    if not data.exists():
        raise BdxError(f"{data} does not exist. Give a manifest or a folder of recordings.")
    if (data / _MANIFEST).is_file():
        data /= _MANIFEST
        _log.info("Reading the recordings that %s lists.", data)
    try:
        return _walk(data, labelled) if data.is_dir() else list(_parse(data, labelled))
    except (BdxError, OSError) as error:
        raise BdxError(f"{data}: {error}") from None


def load(data: Path | Sequence[Recording], given: Given = Given()) -> list[Recording]:
    """Return every labelled recording of a manifest, a folder or a list."""
    return [given.read(item) for item in (entries(data) if isinstance(data, Path) else data)]


def classes(path: Path) -> dict[str, dict[str, str]]:
    """Return each label's attributes, from a CSV with `label` and `attr_<name>` columns."""
    found: dict[str, dict[str, str]] = {}
    try:
        for number, row in _rows(path, ("label",)):
            if found.setdefault(row["label"], _attributes(row)) != _attributes(row):
                raise BdxError(f"line {number} describes {row['label']!r} anew. Keep one row.")
    except (BdxError, OSError) as error:
        raise BdxError(f"--classes: {path}: {error}") from None
    return found


def _walk(folder: Path, labelled: bool) -> list[Entry]:
    found, skipped = [], []
    for path in files.walk(folder):
        parts = path.relative_to(folder).parts
        if any(part.startswith((".", "__MACOSX", "~$")) for part in parts):
            continue
        if path.suffix.lower() not in readers.FORMATS or (labelled and len(parts) == 1):
            skipped.append(path)
        else:
            found.append(Entry(path, parts[0] if labelled else None))
    if not found:
        raise BdxError(
            f"no {'sub-folder' if labelled else 'folder'} in it holds a "
            f"{', '.join(readers.FORMATS)} file. "
            f"{'Make one sub-folder per label' if labelled else 'Check the path'}, or give a "
            "manifest CSV."
        )
    if skipped:
        why = "of other types or outside a label's folder" if labelled else "of other types"
        _log.warning("Left out %d files %s, such as %s.", len(skipped), why, skipped[0])
    return found


def _parse(manifest: Path, labelled: bool) -> Iterator[Entry]:
    for line, row in _rows(manifest, ("path", "label") if labelled else ("path",)):
        numbers = {}
        for name, unit in (("sample_rate_hz", "hz"), ("rpm", "rpm")):
            cell = row.get(name, "").lower().removesuffix(unit)
            try:
                numbers[name] = header.number(cell) if cell else None
            except BdxError as error:
                raise BdxError(f"line {line}: the {name} {error}") from None
        if numbers["sample_rate_hz"] == 0:
            raise BdxError(f"line {line}: the sample_rate_hz is 0. Give it in Hz.")
        yield Entry(
            manifest.parent / row["path"].replace("\\", "/"),
            row.get("label") or None,
            numbers["sample_rate_hz"],
            numbers["rpm"],
            channels=tuple(filter(None, map(str.strip, row.get("channels", "").split("|")))),
            condition=row.get("condition") or None,
            unit=row.get("unit") or None,
            attributes=_attributes(row),
        )


def _attributes(row: dict[str, str]) -> dict[str, str]:
    own = {name: cell for name, cell in row.items() if name.startswith(_ATTRIBUTE)}
    return {name.removeprefix(_ATTRIBUTE): cell for name, cell in own.items()}


def _rows(path: Path, required: Sequence[str]) -> list[tuple[int, dict[str, str]]]:
    """Return each filled row with its line's number. Names that differ only in case are one."""
    limits.require_size(path.stat().st_size, _MAX_BYTES)
    with open_text(path) as stream:
        lines = stream.read().split("\n")
    limits.require_line(max(map(len, lines)))
    start, separator, names = _find_header(lines, required)
    spellings: dict[tuple[str, str], str] = {}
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
        for name in row.keys() - {"path", "channels"}:
            row[name] = spellings.setdefault((name, row[name].casefold()), row[name])
        rows.append((number, row))
    if not rows:
        raise BdxError("it lists nothing. Add rows below the header.")
    return rows


def _find_header(lines: list[str], required: Sequence[str]) -> tuple[int, str, list[str]]:
    for index, line in enumerate(lines[:50]):
        for separator in ",;\t|":
            cells = split_line(line[:10_000].replace("\0", ""), separator)
            names = [re.sub(r"\W+", "_", cell.lower()).strip("_") for cell in cells]
            if set(required) <= set(names):
                if len(set(filter(None, names))) < len(list(filter(None, names))):
                    raise BdxError("its header names a column twice. Keep one of the two.")
                return index, separator, names
    raise BdxError(
        f"it needs a header with the column{'s' * (len(required) > 1)} {' and '.join(required)}, "
        "and has none. Add the header above the rows."
    )
