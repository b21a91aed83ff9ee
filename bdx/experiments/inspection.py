"""What a file holds, and what is wrong with the measurement."""

from typing import Any

import numpy as np

from bdx.recording import Recording
from bdx.signal import statistics

_STUCK = 256  # equal samples in a row


def inspect(recording: Recording) -> dict[str, Any]:
    """Return a recording's channels, rate, length and statistics, and `warnings` in words.

    Each statistic is a list with one value per channel.
    """
    rate, columns = recording.sample_rate_hz, recording.signal.T
    described = [statistics.describe(values) for values in columns]
    warnings = [
        f"Channel {name} {flaw}"
        for name, values in zip(recording.channels, columns, strict=True)
        for flaw in _flaws(values)
    ]
    if pauses := recording.pauses:
        warnings.append(
            f"The time axis has {len(pauses)} gap{'s' * (len(pauses) > 1)}, the first before "
            f"sample {pauses[0] + 1}. The pieces are read as one signal."
        )
    if not rate:
        warnings.append("The file does not state its sample rate. Give it with --sample_rate_hz.")
    return {
        "file": recording.source,
        "channels": list(recording.channels),
        "units": [unit or None for unit in recording.units or [""] * len(columns)],
        "samples": len(recording.signal),
        "sample_rate_hz": rate,
        "sample_rate_source": recording.sample_rate_source,
        "seconds": rate and len(recording.signal) / rate,
        "rpm": recording.rpm,
        **{name: [own[name] for own in described] for name in described[0]},
        "warnings": warnings,
    }


def _flaws(values: np.ndarray) -> list[str]:
    missing = ~np.isfinite(values)
    known = statistics.finite(values)
    if not len(known) or (known == known[0]).all():
        return [f"is dead: {'it is flat' if len(known) else 'it has no values'}."]
    flaws = []
    if count := statistics.clipped(values):
        flaws.append(f"is clipped: {count} samples ({count / len(known):.2%}) lie at a limit.")
    if missing.any():
        longest = statistics.longest_run(missing)
        flaws.append(f"has gaps: it lacks {missing.sum()} of its values, up to {longest} in a row.")
    if (run := statistics.longest_run(values[1:] == values[:-1]) + 1) >= _STUCK:
        flaws.append(f"has a gap or is stuck: one value repeats for {run} samples.")
    return flaws
