"""WAV files. Whole numbers are scaled so that full scale is 1."""

from pathlib import Path

import soundfile

from bdx.readers import limits
from bdx.readers.table import Column, Rate, Table


def read(path: Path) -> Table:
    """Read every channel, and the rate from the header."""
    with path.open("rb") as file, soundfile.SoundFile(file) as sound:
        limits.require_unpacked(path, 2 * sound.frames * sound.channels)  # It may be compressed.
        signal, rate = (
            sound.read(dtype="float32", always_2d=True),
            Rate(sound.samplerate, "the header"),
        )
    series = enumerate(signal.T, 1)
    return Table([Column(str(i), values, rate=rate, matrix=signal) for i, values in series])
