"""A public data set as a TFDS builder, with one example per recording."""

import contextlib
import functools
import hashlib
import inspect
import io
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
from bdx.datasets.public import OfficialFile, PublicSet

_BATCH_BYTES = 2**25
_CHANNEL_SEPARATOR = "|"
_FEATURE_TYPES = {str: np.str_, int: np.int32, bool: np.bool_}


class RecordingsBuilder(tfds.core.GeneratorBasedBuilder):
    """A public data set of whole recordings, in one split called `train`.

    `class_for` makes each set's subclass.

    Args:
        names: The official files to include; all by default.
        source_dir: A folder that holds them. Without it they are downloaded.
        paths: Where they lie, if that is already known.
    """

    VERSION = tfds.core.Version("1.0.0")
    DATASET: ClassVar[PublicSet]

    def __init__(
        self,
        *,
        names: Sequence[str] = (),
        source_dir: Path | None = None,
        paths: Sequence[Path] = (),
        **kwargs: Any,
    ) -> None:
        wanted = self.DATASET.named(names) if names else self.DATASET.files
        if paths:
            self.located = list(map(locating.Located, wanted, paths))
        else:
            self.located = locating.locate(self.DATASET, wanted, source_dir)
        self.names = [file.name for file, _ in self.located]
        # TFDS trusts whatever it prepared before, so other files or edited code must lead to
        # another folder.
        code = [Path(inspect.getfile(part)) for part in (self.DATASET.read, PublicSet)]
        sources = [path for _, path in self.located]
        content = repr([self.names, [files.sha256(path) for path in (*code, *sources)]])
        self.root = files.cache_dir() / "tfds" / hashlib.sha256(content.encode()).hexdigest()[:16]
        super().__init__(**{"data_dir": self.root, "file_format": "parquet", **kwargs})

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
        return [self._recording(examples[file.name], file, path) for file, path in self.located]

    def _recording(self, example: Mapping[str, Any], file: OfficialFile, path: Path) -> Recording:
        return Recording(
            signal=example["signal"],
            sample_rate_hz=float(example["sample_rate_hz"]),
            channels=self.DATASET.channels,
            label=file.label,
            source=str(path),
            sample_rate_source="the data set's description",
            rpm=float(file.rpm) if file.rpm else None,
            condition=file.condition,
            unit=file.unit,
            geometry=file.geometry,
        )

    def _facts(self, file: OfficialFile) -> dict[str, Any]:
        """Return those entries of a file's example that need no reading."""
        facts = {
            "file": file.name,
            "label": file.label,
            "channels": _CHANNEL_SEPARATOR.join(self.DATASET.channels),
            "condition": file.condition or "",
            "unit": file.unit or "",
            "rpm": file.rpm or 0,
        }
        return {**facts, **file.features}

    # TFDS calls the methods below.

    def _info(self) -> tfds.core.DatasetInfo:
        facts = self._facts(self.DATASET.files[0])
        features = {
            "signal": tfds.features.Tensor(shape=(None, None), dtype=np.float32, encoding="bytes"),
            "sample_rate_hz": np.float32,
            **{name: _FEATURE_TYPES[type(value)] for name, value in facts.items()},
        }
        return tfds.core.DatasetInfo(
            builder=self,
            description=self.DATASET.summary,
            features=tfds.features.FeaturesDict(features),
            supervised_keys=("signal", "label"),
            homepage=self.DATASET.homepage,
            disable_shuffling=True,
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        # TFDS's download manager is not used: it has no timeout, and retries a server that
        # cannot be reached for minutes.
        return {"train": self._generate_examples()}

    def _generate_examples(self) -> Iterator[tuple[int, dict[str, Any]]]:
        for index, (file, path) in enumerate(self.located):
            try:
                samples = self.DATASET.samples(path, file)
            except BdxError as cause:
                cure = f"Get it again from {self.DATASET.homepage}."
                raise BdxError(f"{path}: {cause}. {cure}") from cause
            yield index, {**samples._asdict(), **self._facts(file)}


@functools.cache  # TFDS refuses a second class of the same name.
def class_for(dataset: PublicSet) -> type[RecordingsBuilder]:
    """Return a set's builder, which belongs to the set's own module."""
    members = {
        "DATASET": dataset,
        "__doc__": dataset.summary,
        "__module__": dataset.read.__module__,
    }
    return type(dataset.name.title(), (RecordingsBuilder,), members)


def load(
    dataset: PublicSet, located: Sequence[locating.Located], channels: Sequence[str]
) -> list[Recording]:
    """Return these channels of these files.

    The files are prepared in batches, because TFDS holds several copies of all that it prepares
    at once.
    """
    batches: list[dict[str, Path]] = [{}]
    for file, path in located:
        if sum(taken.stat().st_size for taken in batches[-1].values()) > _BATCH_BYTES:
            batches.append({})
        batches[-1][file.name] = path
    recordings = []
    for batch in batches:
        builder = class_for(dataset)(names=list(batch), paths=list(batch.values()))
        recordings += [recording.select(channels) for recording in builder.recordings()]
    return recordings


def _decoded(value: Any) -> Any:
    """TFDS returns text as bytes."""
    return value.decode() if isinstance(value, bytes) else value
