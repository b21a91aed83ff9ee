"""A physical model of a one-stage gearbox on rolling bearings, with or without a fault.

The teeth give mesh harmonics. Wear raises the higher ones and modulates them once a turn, which
makes sidebands. A chipped tooth and each bearing defect strike a structural resonance. Rolling
elements slip, so their impacts drift against the shaft.
"""

from dataclasses import dataclass

import numpy as np

from bdx.core.errors import require_choice
from bdx.core.recording import Recording
from bdx.signal.bearing import orders_of

FAULTS = ("healthy", "worn_gear", "chipped_tooth", "inner", "outer", "ball")
ORDERS = orders_of("6205")


@dataclass(frozen=True)
class Rig:
    """The machine and its sensors. Amplitudes are relative to the first mesh harmonic."""

    sample_rate_hz: float = 5120.0
    shaft_hz: float = 30.0
    teeth: int = 19
    channels: int = 3
    speed_wander: float = 0.01  # the deviation of the shaft's speed, as a share of it
    slip: float = 0.015  # the deviation of the time between impacts, as a share of it
    noise: float = 1.5


def simulate(fault: str, samples: int, *, seed: int, rig: Rig = Rig()) -> Recording:
    """Return `samples` of the rig with one of `FAULTS`. The seed varies the run, not the rig."""
    require_choice("fault", fault, FAULTS)
    rng = np.random.default_rng([seed, FAULTS.index(fault)])
    time = np.arange(samples) / rig.sample_rate_hz
    knots = np.arange(0, time[-1] + 1, 0.25)
    speed = 1 + rig.speed_wander * np.interp(time, knots, rng.normal(size=len(knots)))
    turns = rng.uniform() + np.cumsum(rig.shaft_hz * speed) / rig.sample_rate_hz

    # Each source reaches each sensor along its own path, the same in every run.
    paths = np.random.default_rng(0).uniform(0.5, 1, (rig.channels, 3)).T
    signal = np.outer(_mesh(turns, rig, worn=fault == "worn_gear"), paths[0])
    if fault == "chipped_tooth":
        strikes = _impacts(turns, 1.0, 0.0, rng)
        signal += 5 * np.outer(_ring(strikes, 900, rig), paths[1])
    elif fault in ORDERS:
        # A defect hits hardest in the load zone, through which the shaft or the cage carries it.
        carrier = {"inner": 1.0, "ball": ORDERS["cage"], "outer": 0.0}[fault]
        load = 0.6 + 0.4 * np.cos(2 * np.pi * carrier * turns)
        strikes = load * _impacts(turns, ORDERS[fault], rig.slip, rng)
        signal += 4 * np.outer(_ring(strikes, 1900, rig), paths[2])
    signal += rig.noise * rng.normal(size=signal.shape)
    names = tuple(f"sensor{i + 1}" for i in range(rig.channels))
    return Recording(
        signal.astype(np.float32), rig.sample_rate_hz, names, fault, f"simulated {fault}"
    )


def _mesh(turns: np.ndarray, rig: Rig, *, worn: bool) -> np.ndarray:
    shaft = 2 * np.pi * turns
    depth, falloff = (0.4, 0.55) if worn else (0.1, 0.45)
    orders = [k for k in (1, 2, 3, 4) if k * rig.teeth * rig.shaft_hz < 0.48 * rig.sample_rate_hz]
    phase = rig.teeth * shaft + depth * np.sin(shaft)
    tones = sum(falloff ** (k - 1) * np.cos(k * phase + k * k) for k in orders)
    return (1 + depth * np.cos(shaft)) * tones + 0.3 * np.cos(shaft)


def _impacts(turns: np.ndarray, order: float, slip: float, rng: np.random.Generator) -> np.ndarray:
    """Return `[time]` with a spike of about 1 at each impact, `order` times a turn."""
    gaps = (1 + slip * rng.normal(size=int(1.1 * order * turns[-1]) + 2)) / order
    places = np.searchsorted(turns, np.cumsum(gaps) - rng.uniform() / order)
    places = places[(places > 0) & (places < len(turns))]
    spikes = np.zeros(len(turns))
    spikes[places] = 1 + 0.15 * rng.normal(size=len(places))
    return spikes


def _ring(strikes: np.ndarray, resonance_hz: float, rig: Rig) -> np.ndarray:
    """Pass strikes through a resonance with 5% damping."""
    phase = 2 * np.pi * min(resonance_hz / rig.sample_rate_hz, 0.4) * np.arange(256)
    return np.convolve(strikes, np.exp(-0.05 * phase) * np.sin(phase))[: len(strikes)]
