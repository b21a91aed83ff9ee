"""The base class of the public data sets: a TFDS builder with one example per recording."""

import abc
import contextlib
import hashlib
import inspect
import io
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import filelock
import numpy as np
import tensorflow_datasets as tfds

from bdx.core import files
from bdx.core.errors import BdxError
from bdx.core.recording import Recording
from bdx.datasets import locating

_BATCH_BYTES = 2**25
_CHANNEL_SEPARATOR = "|"


class RecordingsBuilder(tfds.core.GeneratorBasedBuilder):
    """A public data set of whole recordings, in one split called `train`.

    A subclass sets `URL`, `HOMEPAGE` and `SOURCES`, and writes `parse`. The rest is optional.

    Args:
        names: The official files to include; all by default.
        source_dir: A folder that holds them. Without it they are downloaded.
        paths: Where they lie, if that is already known.

    Attributes:
        URL: The address of the folder from which the files are downloaded.
        HOMEPAGE: Where a user reads about the set.
        SOURCES: The SHA-256 of each file by its path below `URL`, or "" where it is not known.
        FACTS: The type of each further entry that `parse` returns, such as a load.
        USUAL_CHANNELS: The channels to use without `--channels`; all if it is empty.
    """

    VERSION = tfds.core.Version("1.0.0")
    URL: ClassVar[str]
    HOMEPAGE: ClassVar[str]
    SOURCES: ClassVar[dict[str, str]]
    FACTS: ClassVar[dict[str, Any]] = {}
    USUAL_CHANNELS: ClassVar[tuple[str, ...]] = ()

    def __init__(
        self,
        *,
        names: Sequence[str] = (),
        source_dir: Path | None = None,
        paths: Sequence[Path] = (),
        **kwargs: Any,
    ) -> None:
        self.names = list(names or self.SOURCES)
        self.paths = paths or self.locate(self.names, source_dir)
        # TFDS trusts whatever it prepared before, so other files or an edited `parse` must lead
        # to another folder.
        code = Path(inspect.getfile(type(self)))
        content = repr([self.names, [files.sha256(path) for path in (code, *self.paths)]])
        self.root = files.cache_dir() / "tfds" / hashlib.sha256(content.encode()).hexdigest()[:16]
        super().__init__(**{"data_dir": self.root, "file_format": "parquet", **kwargs})

    @staticmethod
    @abc.abstractmethod
    def parse(path: Path, name: str) -> dict[str, Any]:
        """Read the official file `name`, which lies at `path`.

        Returns:
            The `signal` as float32 `[time, channel]`, its `sample_rate_hz`, the names of its
            `channels`, its `label`, and a value for each of `FACTS`.

        Raises:
            BdxError: With the cause as a clause, such as "some rows are incomplete". The user sees
                no other error's text.
        """

    @staticmethod
    def describe(facts: Mapping[str, Any]) -> dict[str, Any]:
        """Return the fields of a Recording, such as `rpm` and `condition`, that `FACTS` give."""
        return {}

    @classmethod
    def choose_files(cls, settings: Mapping[str, Any], labels: Sequence[str]) -> list[str]:
        """Return the official files that a job needs; all by default.

        Args:
            settings: The values of `--config.data.*` by name.
            labels: The classes that the job wants, or none for the usual ones.
        """
        return list(cls.SOURCES)

    @classmethod
    def locate(cls, names: Sequence[str], source_dir: Path | None) -> list[Path]:
        """Return the paths of these official files, found in `source_dir` or else downloaded."""
        if source_dir is not None:
            return locating.find(names, source_dir)
        mirror = os.environ.get("BDX_MIRROR")
        return locating.fetch(
            {name: cls.SOURCES[name] for name in names},
            url=f"{mirror.rstrip('/')}/{cls.name}" if mirror else cls.URL,
            folder=files.cache_dir() / "downloads" / cls.name,
            check=cls._example,
        )

    @classmethod
    def load(
        cls, names: Sequence[str], source_dir: Path | None, channels: Sequence[str]
    ) -> list[Recording]:
        """Return these channels of these official files.

        The files are prepared in batches, because TFDS holds several copies of all that it
        prepares at once.
        """
        batches: list[dict[str, Path]] = [{}]
        for name, path in zip(names, cls.locate(names, source_dir), strict=True):
            if sum(taken.stat().st_size for taken in batches[-1].values()) > _BATCH_BYTES:
                batches.append({})
            batches[-1][name] = path
        recordings = []
        for batch in batches:
            builder = cls(names=list(batch), paths=list(batch.values()))
            recordings += [recording.select(channels) for recording in builder.recordings()]
        return recordings

    def recordings(self) -> list[Recording]:
        """Prepare the data set if need be, and return its recordings in the order asked for."""
        self.root.mkdir(parents=True, exist_ok=True)
        # TFDS reports to standard output, which belongs to the results.
        with filelock.FileLock(self.root / "lock"), contextlib.redirect_stdout(io.StringIO()):
            tfds.disable_progress_bar()
            self.download_and_prepare(
                download_config=tfds.download.DownloadConfig(try_download_gcs=False)
            )
        source = self.as_data_source(split="train")
        examples = {_decoded(example["file"]): example for example in source}
        return [
            self._recording(examples[name], path)
            for name, path in zip(self.names, self.paths, strict=True)
        ]

    def _recording(self, example: Mapping[str, Any], path: Path) -> Recording:
        facts = {name: _decoded(example[name]) for name in self.FACTS}
        return Recording(
            signal=example["signal"],
            sample_rate_hz=float(example["sample_rate_hz"]),
            channels=tuple(_decoded(example["channels"]).split(_CHANNEL_SEPARATOR)),
            label=_decoded(example["label"]),
            source=str(path),
            sample_rate_source="the data set's description",
            **self.describe(facts),
        )

    @classmethod
    def _example(cls, path: Path, name: str) -> dict[str, Any]:
        """Return a file's TFDS example. The BdxError of a failure holds only the cause."""
        if not path.stat().st_size:
            raise BdxError("the file is empty")
        try:
            example = cls.parse(path, name)
        except BdxError as cause:
            raise BdxError(f"the file cannot be read ({cause})") from cause
        except MemoryError:
            raise
        except Exception as error:  # The libraries raise every kind of error on damaged files.
            raise BdxError("the file cannot be read (it is damaged or of another kind)") from error
        return {
            **example,
            "file": name,
            "signal": np.ascontiguousarray(example["signal"], np.float32),
            "channels": _CHANNEL_SEPARATOR.join(example["channels"]),
        }

    # TFDS calls the methods below.

    def _info(self) -> tfds.core.DatasetInfo:
        features = {
            "signal": tfds.features.Tensor(shape=(None, None), dtype=np.float32, encoding="bytes"),
            "sample_rate_hz": np.float32,
            **self.FACTS,
            "file": np.str_,
            "label": np.str_,
            "channels": np.str_,
        }
        return tfds.core.DatasetInfo(
            builder=self,
            description=self.__doc__,
            features=tfds.features.FeaturesDict(features),
            supervised_keys=("signal", "label"),
            homepage=self.HOMEPAGE,
            disable_shuffling=True,
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        # TFDS's download manager is not used: it has no timeout, and retries a server that
        # cannot be reached for minutes.
        return {"train": self._generate_examples()}

    def _generate_examples(self) -> Iterator[tuple[int, dict[str, Any]]]:
        for index, (path, name) in enumerate(zip(self.paths, self.names, strict=True)):
            try:
                example = self._example(path, name)
            except BdxError as cause:
                raise BdxError(f"{path}: {cause}. Get it again from {self.HOMEPAGE}.") from cause
            yield index, example


def _decoded(value: Any) -> Any:
    """TFDS returns text as bytes."""
    return value.decode() if isinstance(value, bytes) else value
