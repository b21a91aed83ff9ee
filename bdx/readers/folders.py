"""Which files of a folder are recordings.

Notes, reports and models lie among recordings, and are left out. A file that may be a damaged
recording is listed, so that reading it reports the damage.
"""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bdx import readers
from bdx.core import files
from bdx.core.errors import BdxError
from bdx.core.recording import listed
from bdx.readers import formats, limits
from bdx.readers.columns import NoSignalError
from bdx.readers.lines import open_text
from bdx.signal.statistics import longest_run

_HIDDEN = (".", "__MACOSX", "~$")
# What bdx writes, by the file that marks its folder.
_OUTPUTS = {
    "model.json": re.compile(r"model\.json|report\.html|weights-[0-9a-f]+\.npz"),
    "workdir.json": re.compile(
        r"checkpoints|journal|model|tables|report\.html|history\.csv|(result|workdir)\.json"
    ),
}
_DOCUMENT = re.compile(
    r"\.(md|rst|html?|xml|svg|json|ya?ml|toml|ini|cfg|tex|bib|py|ipynb|m|r|sh|js|pdf|rtf|docx?"
    r"|pptx?|od[tpg]|msg|db|bak|tmp|md5|sha\d+)",
    re.I,
)
_NOTES_NAME = re.compile(
    r"(?<![a-z])(read_?me|licen[cs]e|copying|notes?|changelog|citation|authors|metadata|labels)"
    r"(?![a-z])",
    re.I,
)
_SUFFIXES = "|".join(re.escape(suffix) for known in formats.FORMATS for suffix in known.suffixes)
_FILE_NAME = re.compile(rf"[\w./\\-]+({_SUFFIXES})\b", re.I)
_NUMBER = re.compile(r"(?<![\w.])\d[\d.]*+(e[+-]?\d+)?(?!\w)", re.I)
_WORD = re.compile(r"(?<!\w)[^\W\d]{2,}")
_LINES = 600  # that are looked at: the longest header, and many rows
_LAST_LINES = 20  # of those
_MANY_ROWS = 100
_SMALL_BYTES = 2**15
_SLOW_HZ = 20
_log = logging.getLogger(__name__)


class NoRecordingsError(BdxError):
    """A folder holds no recording."""


def recordings_in(folder: Path, *, labelled: bool, besides: Sequence[Path] = ()) -> list[Path]:
    """Return the recordings at any depth, each once and in natural order. Report the other files.

    If `labelled`, only those within a sub-folder count. `besides` are files and folders that the
    caller knows of, which are passed over in silence.
    """
    known = set(besides)
    present = files.walk(folder, skip=lambda path: path in known or is_hidden_or_output(path))
    placed = [path for path in present if not labelled or path.parent != folder]
    unique = files.distinct(placed)
    found = _without_slow_logs(_without_notes(unique))
    if not found:
        where = "sub-folder" if labelled else "folder"
        cure = "Make one sub-folder per label" if labelled else "Check the path"
        raise NoRecordingsError(
            f"no {where} in it holds a recording as {formats.TITLES}. {cure}, or give a manifest "
            "CSV."
        )
    _report(present, kept=placed, why="outside a label's folder")
    _report(placed, kept=unique, why="links to files that are counted already")
    _report(unique, kept=found, why="no recordings of vibration")
    return found


def _report(paths: Sequence[Path], *, kept: Sequence[Path], why: str) -> None:
    left_out = sorted(set(paths) - set(kept), key=files.natural_order)
    if not left_out:
        return
    # Those that a user may take for recordings come first.
    left_out.sort(key=lambda path: formats.by_suffix(path) is None)
    names = [str(path) for path in left_out]
    _log.warning("Left out, as %s: %s.", why, listed(names, most=5))


def is_hidden_or_output(path: Path) -> bool:
    """Tell whether a file or folder is the system's, or one that bdx wrote."""
    if path.name.startswith(_HIDDEN):
        return True
    return any(
        names.fullmatch(path.name) and path.with_name(mark).exists()
        for mark, names in _OUTPUTS.items()
    )


def _series(path: Path) -> str:
    """Return what run1.csv and run2.csv have in common."""
    return re.sub(r"\d+", "0", path.name.casefold())


def _without_notes(paths: Sequence[Path]) -> list[Path]:
    """Keep what may be a recording, and what is named like one that is."""
    series = set()
    for path in paths:
        if _series(path) not in series and _may_be_recording(path):
            series.add(_series(path))
    return [path for path in paths if _series(path) in series]


def _may_be_recording(path: Path) -> bool:
    if _DOCUMENT.fullmatch(path.suffix):
        return False
    claimed = formats.by_suffix(path)
    is_named_as_notes = bool(_NOTES_NAME.search(path.stem))
    try:
        content = formats.by_content(path) if path.is_file() else None
        if content is formats.TEXT and claimed in (formats.TEXT, None):
            return _may_be_rows(path, is_named_as_notes=is_named_as_notes)
        if content is formats.SHEET and path.stat().st_size < _SMALL_BYTES:
            return not is_named_as_notes and _may_be_waveform(path)
    except (OSError, BdxError):
        content = None
    if content is None and is_named_as_notes:
        return False
    return bool(content or claimed)


def _may_be_rows(path: Path, *, is_named_as_notes: bool) -> bool:
    """Return whether a text file holds rows of samples, or the start of a file that did."""
    with open_text(path) as stream:
        head = (stream.readline(limits.MAX_LINE)[:200] for _ in range(_LINES))
        lines = [line for line in head if re.search(r"\w", line)]
    last = lines[-_LAST_LINES:]
    file_names = {found[0] for line in last if (found := _FILE_NAME.search(line))}
    if file_names and 2 * len(file_names) >= len(last):
        return False  # a list of files
    has_number = [bool(_NUMBER.search(line)) for line in lines]
    if longest_run(np.array(has_number, bool)) >= _MANY_ROWS:
        return True
    if is_named_as_notes:
        return False
    rows = sum(len(_NUMBER.findall(line)) > len(_WORD.findall(line)) for line in last)
    if rows and 2 * rows >= len(last):
        return True
    if path.suffix.lower() in (".csv", ".tsv"):
        is_table_of_words = len(lines) > 2 and all(re.search("[,;\t]", line) for line in last)
        return not is_table_of_words
    return path.suffix.lower() == ".lvm"  # Prose is saved as .txt, or without an ending.


def _may_be_waveform(sheet: Path) -> bool:
    """Return whether a spreadsheet is damaged, or has more numbers than a table of notes."""
    try:
        recording = readers.read(sheet, warn=False)
    except BdxError as error:
        return not isinstance(error, NoSignalError)
    return recording.sample_rate_hz is not None or len(recording.signal) >= _MANY_ROWS


def _without_slow_logs(paths: Sequence[Path]) -> list[Path]:
    """Leave out series of small files that log a temperature or the like beside the vibration."""
    members = defaultdict[str, list[Path]](list)
    for path in paths:
        members[_series(path)].append(path)
    if len(members) < 2:
        return list(paths)
    slow = {
        series
        for series, group in members.items()
        if all(map(_is_small_text, group)) and 0 < _rate_of(group[0]) <= _SLOW_HZ
    }
    others = (group[0] for series, group in members.items() if series not in slow)
    if slow and any(_rate_of(path) >= 50 * _SLOW_HZ for path in others):
        return [path for path in paths if _series(path) not in slow]
    return list(paths)


def _is_small_text(path: Path) -> bool:
    is_text = formats.by_suffix(path) is formats.TEXT and path.is_file()
    return is_text and path.stat().st_size < _SMALL_BYTES


def _rate_of(path: Path) -> float:
    """Return the rate that a file states, or 0."""
    try:
        return readers.read(path, warn=False).sample_rate_hz or 0
    except BdxError:
        return 0
