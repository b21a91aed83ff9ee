"""Finding a public data set's files in a user's folder, or having pooch download them."""

import logging
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from bdx.core import files
from bdx.core.errors import BdxError
from bdx.core.recording import listed
from bdx.datasets.public import OfficialFile, PublicSet

_TIMEOUT_S = 30
_CHUNK_BYTES = 2**20
_log = logging.getLogger(__name__)


class Located(NamedTuple):
    """An official file, and where it lies."""

    file: OfficialFile
    path: Path


class Copy:
    """A user's copy of a data set, whose files may lie at any depth below a folder.

    Such files have often been saved again, so their hashes are not checked.

    Example:
        >>> import tempfile
        >>> from bdx.datasets.cwru import DATASET
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     files.write_atomically(Path(folder, "normal", "97.mat"), b"")
        ...     [located] = Copy(DATASET, Path(folder)).find(DATASET.named(["97.mat"]))
        >>> located.path.parent.name
        'normal'
    """

    def __init__(self, dataset: PublicSet, folder: Path) -> None:
        if not folder.is_dir():
            raise BdxError(f"--data_dir: {folder} is not a folder. Check the path.")
        self.dataset = dataset
        self.folder = folder
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for path in files.walk(folder):
            if path.absolute().parent.name not in dataset.foreign_folders:
                self._by_name[path.name.lower()].append(path)

    def holds(self, file: OfficialFile) -> bool:
        """Tell whether the folder holds this file."""
        return bool(self._copies_of(file))

    def find(self, wanted: Sequence[OfficialFile]) -> list[Located]:
        """Return where the files lie. Only optional ones may be missing, and not all of them."""
        present = [file for file in wanted if self.holds(file)]
        missing = [file for file in wanted if not self.holds(file)]
        if present:
            missing = [file for file in missing if not file.optional]
        if missing:
            names = listed([file.name for file in missing], most=40 if self.dataset.url else 3)
            cure = "Put them there, or leave the flag out to download them."
            raise BdxError(
                f"--data_dir: {self.folder} lacks {names}. {self.dataset.by_hand or cure}"
            )
        return [Located(file, self._only_copy(file)) for file in present]

    def _only_copy(self, file: OfficialFile) -> Path:
        copies = self._copies_of(file)
        if len(copies) > 1 and len({files.sha256(path) for path in copies}) > 1:
            raise BdxError(
                f"--data_dir holds different files called {file.name}: "
                f"{', '.join(map(str, copies))}. Point it at the folder with the right one."
            )
        return copies[0]

    def _copies_of(self, file: OfficialFile) -> list[Path]:
        return self._called(file.name) or self._called(file.saved_as)

    def _called(self, name: str) -> list[Path]:
        # Two official names can differ by case alone, so a file in another case counts only if it
        # lies in its official sub-folder.
        base_name = PurePosixPath(name).name
        similar = self._by_name.get(base_name.lower(), [])
        ending = f"/{name}".lower()
        in_place = [path for path in similar if path.absolute().as_posix().lower().endswith(ending)]
        return in_place or [path for path in similar if path.name == base_name]


def locate(
    dataset: PublicSet, wanted: Sequence[OfficialFile], folder: Path | None
) -> list[Located]:
    """Return where the files lie: in `folder`, or else among the downloads."""
    if folder is None:
        return fetch(dataset, wanted)
    return Copy(dataset, folder).find(wanted)


def fetch(dataset: PublicSet, wanted: Sequence[OfficialFile]) -> list[Located]:
    """Download the files that the cache lacks, and return where all lie.

    A file is kept only if it arrived whole, has the right hash and can be read.
    """
    mirror = os.environ.get("BDX_MIRROR")
    url = f"{mirror.rstrip('/')}/{dataset.name}" if mirror else dataset.url
    if not url:
        raise BdxError(f"bdx cannot download {dataset.name}. {dataset.by_hand}")
    folder = files.cache_dir() / "downloads" / dataset.name
    missing = [file for file in wanted if not (folder / file.name).is_file()]
    for done, file in enumerate(missing):
        _log.info("Downloading %s (%d of %d)", file.name, done + 1, len(missing))
        try:
            with files.writing(folder / file.name), files.staged(folder / file.name) as draft:
                _retrieve(f"{url}/{file.name}", draft, sha256=file.sha256)
                dataset.samples(draft, file)
        except BdxError as cause:
            rest = listed([later.name for later in missing[done:]])
            raise BdxError(
                f"Could not download {url}/{file.name}: {cause}. Try again, or get these files "
                f"from {url}/ yourself: {rest}. Put them in {folder}, or put all the files in any "
                "folder and pass it as --data_dir."
            ) from None
    return [Located(file, folder / file.name) for file in wanted]


def _retrieve(url: str, target: Path, *, sha256: str) -> None:
    """Download one file. The BdxError of a failure holds only the cause."""
    import pooch  # Most runs download nothing.
    import requests

    pooch.get_logger().setLevel(logging.WARNING)
    downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_S, chunk_size=_CHUNK_BYTES)
    try:
        pooch.retrieve(
            url, sha256 or None, fname=target.name, path=target.parent, downloader=downloader
        )
    except requests.HTTPError as error:
        assert error.response is not None
        raise BdxError(f"the server answers with status {error.response.status_code}") from error
    except requests.exceptions.ChunkedEncodingError as error:
        raise BdxError("the transfer was cut short") from error
    except requests.RequestException as error:
        raise BdxError("the server cannot be reached") from error
    except ValueError as error:  # This is how pooch reports a wrong hash.
        raise BdxError("its SHA-256 is not the official file's") from error
