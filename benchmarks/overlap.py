"""How the search for shared samples grows with the recordings' length and number.

    python -m benchmarks.overlap

Each case runs at three sizes. Growth is linear where the CPU time per sample stays level.
"""

import time
import tracemalloc

import numpy as np

from bdx.pipeline import overlap
from benchmarks import common

SHORT = 5000  # samples in each of many recordings


def noise(samples, seed):
    return np.random.default_rng(seed).standard_normal((samples, 1), dtype=np.float32)


def long_recordings(samples):
    return [noise(samples // 10, seed) for seed in range(10)]


def many_recordings(samples):
    return [noise(SHORT, seed) for seed in range(samples // SHORT)]


def rounded_copies(samples):
    """Return copies of one recording, each with its own gain and coarsely rounded."""
    original = noise(10 * SHORT, seed=0)
    gains = np.linspace(10, 20, samples // len(original), dtype=np.float32)
    return [np.round(gain * original) for gain in gains]


def chain(samples):
    """Return pieces of one recording, each overlapping the next by three quarters."""
    hop = SHORT // 4
    whole = noise(samples // 4 + SHORT, seed=0)
    return [whole[start : start + SHORT] for start in range(0, samples // 4, hop)]


def steady_sines(samples):
    """Return runs that share nothing, but look alike at every period: the costliest kind."""
    sine = np.sin(0.2137 * np.arange(10 * SHORT, dtype=np.float32))[:, None]
    return [sine + 0.01 * noise(len(sine), seed) for seed in range(samples // len(sine))]


def measure(case, samples):
    signals = case(samples)
    start = time.process_time()
    overlaps = overlap.find(signals)
    seconds = time.process_time() - start

    tracemalloc.start()  # in a second run, since tracing is slow
    overlap.find(signals)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return common.say(
        case=case.__name__,
        samples=samples,
        recordings=len(signals),
        sharing=len({index for found in overlaps for index in (found.first, found.second)}),
        cpu_seconds=seconds,
        ns_per_sample=1e9 * seconds / samples,
        peak_mb=peak_bytes / 2**20,
    )


def main():
    cases = (long_recordings, many_recordings, rounded_copies, chain, steady_sines)
    sizes = (2_500_000, 10_000_000, 20_000_000)
    common.save("overlap", {"runs": [measure(case, size) for case in cases for size in sizes]})


if __name__ == "__main__":
    main()
