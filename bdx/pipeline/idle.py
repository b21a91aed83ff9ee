"""Finding the stretches of training recordings in which the machine or a sensor was off.

A model that learns such a stretch takes silence for one form of the recording's label, and then
takes far too much for familiar.
"""

from collections.abc import Sequence

import numpy as np

from bdx.core.recording import Recording
from bdx.signal import frames
from bdx.signal.statistics import runs

Span = tuple[int, int]  # samples: the first, and the one after the last

_CELL = 128  # samples whose deviation is measured together
_LEVEL_S = 0.1  # the running level is measured over this time, which holds several impacts
_LEVEL_PERCENTILE = 75  # so that a knock does not make the rest look idle
_FLAT_SHARE = 1e-3  # of the running level; resampling leaves zeros not quite zero
_FLAT_CELLS = 2
_FAINT_SHARE = 1 / 5
_FAINT_S = 0.25
# Speed alone changes a machine's level tenfold, so another recording must be far louder.
_LABEL_SHARE = 1 / 30


def running_spans(recordings: Sequence[Recording], *, window: int) -> list[list[Span]]:
    """Return, for each aligned recording, the spans of at least `window` samples that are not idle.

    A stretch is idle where a channel is flat, or has a fifth of its running level for a quarter of
    a second, or a thirtieth of the level that is usual for the label.

    Example:
        >>> signal = np.random.default_rng(0).normal(size=(4096, 1))
        >>> signal[1024:2048] = 0
        >>> running_spans([Recording(signal, 1000, ("x",))], window=256)
        [[(0, 896), (2176, 4096)]]
    """
    cells = [_cell_deviations(recording.signal) for recording in recordings]
    rate_hz = recordings[0].sample_rate_hz or 0
    levels = np.array([_running_level(deviations, rate_hz) for deviations in cells])
    labels = np.array([str(recording.label) for recording in recordings])
    usual_level = {
        label: np.percentile(levels[labels == label], 50, axis=0, method="higher")
        for label in set(labels)
    }
    faint_cells = max(_FLAT_CELLS, round(_FAINT_S * rate_hz / _CELL))
    spans = []
    for recording, deviations, level in zip(recordings, cells, levels, strict=True):
        limit = np.maximum(_FAINT_SHARE * level, _LABEL_SHARE * usual_level[str(recording.label)])
        vibrating = _vibrating_channels(recording.signal, deviations)
        flat = (deviations < _FLAT_SHARE * level)[:, vibrating].any(1)
        faint = (deviations < limit)[:, vibrating].any(1)
        idle = _long_runs(flat, _FLAT_CELLS) | _long_runs(faint, min(faint_cells, len(faint)))
        spans.append(_spans_between(idle, len(recording.signal), window))
    return spans


def _cell_deviations(signal: np.ndarray) -> np.ndarray:
    """Map `[time, channel]` to the deviation in each cell, `[cell, channel]`."""
    size = min(_CELL, len(signal))
    deviations = [frames.cut(values, size=size, hop=size).std(1) for values in signal.T]
    return np.stack(deviations, axis=1)


def _running_level(deviations: np.ndarray, rate_hz: float) -> np.ndarray:
    """Return each channel's deviation while the machine runs, `[channel]`."""
    size = int(np.clip(_LEVEL_S * rate_hz / _CELL, 1, len(deviations)))
    blocks = deviations[: len(deviations) // size * size].reshape(-1, size, deviations.shape[1])
    block_levels = np.sqrt(np.square(blocks, dtype=float).mean(1))
    levels = np.zeros(deviations.shape[1])
    for channel, series in enumerate(block_levels.T):
        moving = series[series > _FLAT_SHARE * series.max()]
        if len(moving):
            levels[channel] = np.percentile(moving, _LEVEL_PERCENTILE)
    return levels


def _vibrating_channels(signal: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """Tell which channels are vibration. A dead one, or one of pulses, is often flat by nature."""
    vibrating = []
    for channel, cell in enumerate(deviations.argmax(0)):
        loudest = signal[cell * _CELL : (cell + 1) * _CELL, channel]
        vibrating.append(np.count_nonzero(np.diff(loudest)) > len(loudest) / 4)
    return np.array(vibrating)


def _long_runs(flags: np.ndarray, shortest: int) -> np.ndarray:
    """Keep the runs of at least `shortest` cells, with the partly idle cell at either end."""
    kept = np.zeros_like(flags)
    for start, stop in runs(flags).tolist():
        if stop - start >= shortest:
            kept[max(0, start - 1) : stop + 1] = True
    return kept


def _spans_between(idle: np.ndarray, samples: int, window: int) -> list[Span]:
    """Return the spans between the `idle` cells that hold a window."""
    edges = np.append(np.arange(len(idle)) * _CELL, samples)
    spans = edges[runs(~idle)]
    lengths = spans[:, 1] - spans[:, 0]
    fits = lengths >= window
    # Pauses that leave little room for a window are the machine's own rhythm, as in a slow press.
    if len(spans) > 2 and lengths[fits].sum() < lengths.sum() / 2:
        return [(0, samples)]
    return [(start, stop) for start, stop in spans[fits].tolist()]
