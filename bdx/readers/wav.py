"""WAV files. Whole numbers are scaled so that full scale is 1."""

from pathlib import Path

import soundfile

from bdx.readers.table import Column, Rate, Table


def read(path: Path) -> Table:
    """Read every channel, and the rate from the header."""
    with path.open("rb") as file:
        signal, hz = soundfile.read(file, dtype="float32", always_2d=True)
    rate = Rate(hz, "the header")
    return Table([Column(str(i), values, rate=rate) for i, values in enumerate(signal.T, 1)])
