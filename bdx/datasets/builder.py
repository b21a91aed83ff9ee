"""What the TFDS builders share: one example per recording, from files found or downloaded."""

import abc
import contextlib
import hashlib
import io
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar

import filelock
import numpy as np
import tensorflow_datasets as tfds

from bdx.core import files
from bdx.core.errors import BdxError
from bdx.core.recording import Recording
from bdx.datasets import download
from bdx.datasets.download import Source

_BATCH_BYTES = 2**25


class RecordingsBuilder(tfds.core.GeneratorBasedBuilder):
    """A public data set of whole recordings, in one split called `train`.

    Args:
        names: The official files to include; all by default.
        source_dir: A folder that holds them. Without it they are downloaded.
        paths: Where they lie, if that is already known.
    """

    URL: ClassVar[str]
    HOMEPAGE: ClassVar[str]
    SOURCES: ClassVar[dict[str, Source]]
    FACTS: ClassVar[dict[str, Any]]  # the features that describe a recording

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
        # TFDS trusts whatever it prepared before, so other files must lead to another folder.
        content = repr([self.names, [files.sha256(path) for path in self.paths]])
        self.root = files.cache_dir() / "tfds" / hashlib.sha256(content.encode()).hexdigest()[:16]
        super().__init__(**{"data_dir": self.root, "file_format": "parquet", **kwargs})

    @classmethod
    def locate(cls, names: Sequence[str], source_dir: Path | None) -> list[Path]:
        """Return the paths of these official files, found in `source_dir` or else downloaded."""
        sources = [cls.SOURCES[name] for name in names]
        if source_dir is not None:
            return download.find(sources, source_dir)
        mirror = os.environ.get("BDX_MIRROR")
        url = f"{mirror.rstrip('/')}/{cls.name}" if mirror else cls.URL
        return download.fetch(
            sources, url, files.cache_dir() / "downloads" / cls.name, cls._example
        )

    @staticmethod
    @abc.abstractmethod
    def parse(path: Path, name: str) -> dict[str, Any]:
        """Return the example for the official file `name`, which lies at `path`."""

    @staticmethod
    @abc.abstractmethod
    def describe(example: dict[str, Any]) -> dict[str, Any]:
        """Return the fields of a Recording that an example's facts give."""

    @classmethod
    def load(
        cls, names: Sequence[str], source_dir: Path | None, channels: Sequence[str]
    ) -> list[Recording]:
        """Return these channels of these official files, prepared in batches of bounded size.

        TFDS holds several copies of all that it prepares at once.
        """
        batches: list[dict[str, Path]] = [{}]
        for name, path in zip(names, cls.locate(names, source_dir), strict=True):
            if sum(p.stat().st_size for p in batches[-1].values()) > _BATCH_BYTES:
                batches.append({})
            batches[-1][name] = path
        builders = (cls(names=list(batch), paths=list(batch.values())) for batch in batches)
        return [r.select(channels) for builder in builders for r in builder.recordings()]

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
        examples = {_text(example["file"]): example for example in source}
        return [
            Recording(
                example["signal"],
                float(example["sample_rate_hz"]),
                tuple(_text(example["channels"]).split("|")),
                _text(example["label"]),
                str(path),
                sample_rate_source="the data set's description",
                **self.describe({k: _text(v) for k, v in example.items() if k in self.FACTS}),
            )
            for example, path in zip(map(examples.__getitem__, self.names), self.paths, strict=True)
        ]

    @classmethod
    def _example(cls, path: Path, name: str) -> dict[str, Any]:
        shown = name if path.suffix == ".partial" else path
        if not path.stat().st_size:
            raise BdxError(f"{shown}: the file is empty. Get it again from {cls.HOMEPAGE}.")
        try:
            return {"file": name, **cls.parse(path, name)}
        except Exception as error:  # The libraries raise every kind of error on damaged files.
            raise BdxError(
                f"{shown}: the file cannot be read ({str(error).strip()}). "
                f"Get it again from {cls.HOMEPAGE}."
            ) from error

    def _info(self) -> tfds.core.DatasetInfo:
        signal = tfds.features.Tensor(shape=(None, None), dtype=np.float32, encoding="bytes")
        features = {"signal": signal, "sample_rate_hz": np.float32, **self.FACTS}
        features |= dict.fromkeys(("file", "label", "channels"), np.str_)
        return tfds.core.DatasetInfo(
            builder=self,
            description=self.__doc__,
            features=tfds.features.FeaturesDict(features),
            supervised_keys=("signal", "label"),
            homepage=self.HOMEPAGE,
            disable_shuffling=True,
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        return {"train": self._generate_examples()}

    def _generate_examples(self) -> Iterator[tuple[int, dict[str, Any]]]:
        return enumerate(map(self._example, self.paths, self.names))


def _text(value: str | bytes) -> str:
    return value.decode() if isinstance(value, bytes) else value
