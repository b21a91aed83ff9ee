"""A small simulated plant, in which one bearing fails."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np

from bdx.core.recording import Recording
from bdx.datasets.simulate import Rig, impacts_of, simulate

BEARING = "6205"
_SENSORS = ("drive end", "free end")
_DAYS = 48
_FIRST_TIME = datetime(2025, 3, 1, 9, 30)
_SECONDS = 1.5
_SIZE_G = 0.06  # of the mesh, at which the velocity is in zone A
_LOAD_SCATTER = 0.04  # the deviation of a day's level, as a share of it
_RUNNING_IN = 0.4  # the share by which the first day is louder
_RUNNING_IN_DAYS = 3
_FIRST_IMPACT = 0.5  # over the mesh
_DOUBLING_DAYS = 4.5
_REACH = np.array([1.0, 0.3])  # how much of the drive end's impacts each sensor hears
_AT_REST = 0.01  # of the mesh
_KNOCK = 40.0


class _Story(NamedTuple):
    """A machine, and the days on which something happens to it."""

    rpm: float
    stop: int | None = None
    knock: int | None = None
    failure: int | None = None  # when the outer race at its drive end starts to fail


_MACHINES = {
    "fan 1": _Story(rpm=1470, stop=20, knock=31),
    "pump 2": _Story(rpm=1780, failure=24),
    "pump 3": _Story(rpm=1780),
}
MACHINES = tuple(_MACHINES)


def recordings_of(machine: str, *, seed: int) -> Iterator[Recording]:
    """Yield a daily recording in g of one of the `MACHINES`, each with its time and its speed.

    Example:
        >>> first = next(recordings_of("fan 1", seed=0))
        >>> print(first.start_time, first.rpm, first.channels)
        2025-03-01 09:30:00 1470 ('drive end', 'free end')
    """
    story = _MACHINES[machine]
    rig = Rig(shaft_hz=story.rpm / 60, channels=len(_SENSORS), speed_wander=0.001, noise=0.5)
    samples = round(_SECONDS * rig.sample_rate_hz)
    for day in range(_DAYS):
        rng = np.random.default_rng([seed, MACHINES.index(machine), day])
        healthy = simulate("healthy", samples, seed=int(rng.integers(2**31)), rig=rig)
        level = 1 + _RUNNING_IN * np.exp(-day / _RUNNING_IN_DAYS) + _LOAD_SCATTER * rng.normal()
        signal = level * healthy.signal
        if story.failure is not None and day >= story.failure:
            size = _FIRST_IMPACT * 2 ** ((day - story.failure) / _DOUBLING_DAYS)
            turns = np.arange(samples) * rig.shaft_hz / rig.sample_rate_hz
            signal += size * np.outer(impacts_of("outer", turns, rng, rig), _REACH)
        if day == story.stop:
            signal = _AT_REST * rng.normal(size=signal.shape)
        if day == story.knock:
            signal[samples // 3 : samples // 3 + 8] += _KNOCK
        yield replace(
            healthy,
            signal=(_SIZE_G * signal).astype(np.float32),
            channels=_SENSORS,
            label=None,
            rpm=story.rpm,
            start_time=_FIRST_TIME + timedelta(days=day),
        )
