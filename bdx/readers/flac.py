"""FLAC files. Whole numbers are scaled so that full scale is 1."""

import contextlib
from pathlib import Path

import numpy as np
import soundfile

from bdx.core.errors import BdxError
from bdx.readers import limits, wav
from bdx.readers.columns import CUT_SHORT, FileContents

_UNKNOWN_LENGTH = 2**63 - 1  # which the library gives for a file that was never closed
_BLOCK = 2**16  # samples


def read(path: Path) -> FileContents:
    """Read every channel, and the rate from the header."""
    with path.open("rb") as file, soundfile.SoundFile(file) as sound:
        if sound.frames == _UNKNOWN_LENGTH:
            return wav.to_contents(_read_to_the_end(path, sound), sound.samplerate)
        limits.require_unpacked(path, 2 * sound.frames * sound.channels)
        try:
            signal = sound.read(dtype="float32", always_2d=True)
        except soundfile.LibsndfileError:
            raise BdxError(CUT_SHORT) from None
        if len(signal) < sound.frames:
            raise BdxError(CUT_SHORT)
        return wav.to_contents(signal, sound.samplerate)


def _read_to_the_end(path: Path, sound: soundfile.SoundFile) -> np.ndarray:
    blocks: list[np.ndarray] = []
    while not blocks or len(blocks[-1]) == _BLOCK:
        limits.require_unpacked(path, 2 * len(blocks) * _BLOCK * sound.channels)
        block = np.full((_BLOCK, sound.channels), np.nan, np.float32)
        # The library delivers the last samples, and then fails to find the end.
        with contextlib.suppress(soundfile.LibsndfileError):
            sound.read(out=block)
        blocks.append(block[~np.isnan(block[:, 0])])
    return np.concatenate(blocks)
