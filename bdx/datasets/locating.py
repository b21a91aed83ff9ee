"""Finding a public data set's files in a folder, or downloading them."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import requests

from bdx.core import files
from bdx.core.errors import BdxError

_TIMEOUT_S = 30
_log = logging.getLogger(__name__)


class Source(NamedTuple):
    """One official file: its path below the data set's address, and its hash if known."""

    name: str
    sha256: str = ""


def find(sources: Sequence[Source], folder: Path) -> list[Path]:
    """Return each source's file at any depth below `folder`.

    Copies are often saved again, so their hashes are not checked.
    """
    if not folder.is_dir():
        raise BdxError(f"--data_dir: {folder} is not a folder. Check the path.")
    present = files.walk(folder)
    found, missing = [], []
    for source in sources:
        # Names can differ by case alone, so another spelling counts only in the official folder.
        official = f"/{source.name}".lower()
        matches = [
            path for path in present if path.absolute().as_posix().lower().endswith(official)
        ]
        matches = matches or [p for p in present if p.name == PurePosixPath(source.name).name]
        if len(matches) > 1 and len({files.sha256(path) for path in matches}) > 1:
            raise BdxError(
                f"--data_dir holds different files called {source.name}: "
                f"{', '.join(map(str, matches))}. Point it at the folder with the right one."
            )
        found += matches[:1]
        missing += [] if matches else [source.name]
    if missing:
        raise BdxError(
            f"--data_dir: {folder} lacks {', '.join(missing)}. Put them there, or leave the flag "
            "out to download them."
        )
    return found


def fetch(
    sources: Sequence[Source], url: str, folder: Path, check: Callable[[Path, str], object]
) -> list[Path]:
    """Download to `folder` what is not yet there, and return every source's path.

    A file is kept only if it arrived whole, has the right hash, and passes `check(path, name)`.
    """
    missing = [source for source in sources if not (folder / source.name).is_file()]
    for done, source in enumerate(missing):
        _log.info("Downloading %s (%d of %d)", source.name, done + 1, len(missing))
        try:
            with files.staged(folder / source.name) as draft:
                _transfer(f"{url}/{source.name}", draft)
                if source.sha256 and files.sha256(draft) != source.sha256:
                    raise BdxError("its SHA-256 is not the official file's")
                check(draft, source.name)
        except (requests.RequestException, BdxError) as error:
            raise BdxError(
                f"Could not download {url}/{source.name}: {_cause(error)}. Try again, or get "
                f"these files from {url}/ yourself: "
                f"{', '.join(source.name for source in missing[done:])}. Put them in {folder}, "
                "or put all the files in any folder and pass it as --data_dir."
            ) from None
    return [folder / source.name for source in sources]


def _transfer(url: str, target: Path) -> None:
    with requests.get(url, stream=True, timeout=_TIMEOUT_S) as response, target.open("wb") as file:
        response.raise_for_status()
        file.writelines(response.iter_content(2**20))


def _cause(error: Exception) -> str:
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "the transfer was cut short"
    if isinstance(error, requests.ConnectionError | requests.Timeout):
        return "the server cannot be reached"
    return str(error).rstrip(".")
