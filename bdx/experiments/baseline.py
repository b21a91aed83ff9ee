"""A model of one class, usually healthy: it learns what is normal, and flags departures."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bdx.datasets import splits, windows
from bdx.datasets.preprocessing import fit_preprocessing
from bdx.errors import BdxError
from bdx.heads import novelty
from bdx.model import Model
from bdx.recording import Recording

WINDOW = 1024
_HELD_OUT = 0.25  # of a single recording
_FEWEST_WINDOWS = 8


def train(given: Sequence[Recording], window: int, seed: int) -> tuple[Model, np.ndarray]:
    """Return the model of all recordings, and the novelty that its twin gave held-out stretches."""
    recordings, band = windows.usable(given, window)
    if sum(len(recording.signal) // window for recording in recordings) < _FEWEST_WINDOWS:
        raise BdxError(
            f"{recordings[0].source}: it is too short to learn what is normal. Give at least "
            f"{_FEWEST_WINDOWS * window} samples, and better several recordings of 10 s."
        )
    labels, units = zip(*((r.label, r.unit) for r in recordings), strict=True)
    split, tested = splits.held_out(labels, units, np.random.default_rng(seed))
    kept = [recording for i, recording in enumerate(recordings) if i not in tested]
    held = [recordings[i].signal for i in sorted(tested)]
    if not tested:
        earlier, later = np.split(kept[0].signal, [round((1 - _HELD_OUT) * len(kept[0].signal))])
        kept, held = [replace(kept[0], signal=earlier)], [later]
    twin = novelty.fit(kept)
    scores = np.concatenate([twin.novelty(signal) for signal in held])
    steps = fit_preprocessing(
        recordings, band, np.stack([r.signal[:window] for r in recordings]), "dataset"
    )
    notes = [
        splits.MEANINGS[split],
        "With one class, the accuracy is the share of held-out stretches that were not flagged. It "
        "does not show whether a fault would be. The saved model is fitted on all the recordings.",
    ]
    summary = {
        "labels": [labels[0]],
        "accuracy": float(np.mean(scores <= 1)),
        "split": split,
        "notes": notes,
    }
    trust = novelty.fit(recordings), 1.0, tuple(map(windows.digest, given))
    return Model("auto", None, (labels[0],), steps, *trust, summary), scores
