"""A physical model of a one-stage gearbox on rolling bearings, with or without a fault.

The teeth give mesh harmonics. Wear raises the higher ones and modulates them once a turn, which
makes sidebands. A chipped tooth and each bearing defect strike a structural resonance. Rolling
elements slip, so their impacts drift against the shaft.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bdx.core.errors import require_choice
from bdx.core.recording import Recording
from bdx.signal.bearing import orders_of

FAULTS = ("healthy", "worn_gear", "chipped_tooth", "inner", "outer", "ball")
ORDERS = orders_of("6205")
_RUN_SAMPLES = 2**18
_SPEED_KNOT_S = 0.25  # The speed takes a new random value this often.
_TOOTH_RESONANCE_HZ = 900
_BEARING_RESONANCE_HZ = 1900
_DAMPING = 0.05
_RINGING_SAMPLES = 256


@dataclass(frozen=True)
class Rig:
    """The machine and its sensors. Amplitudes are relative to the first mesh harmonic.

    Attributes:
        sample_rate_hz: That of every sensor.
        shaft_hz: The shaft's mean turns per second.
        teeth: Those of the gear on that shaft.
        channels: How many sensors there are.
        speed_wander: The deviation of the shaft's speed, as a share of it.
        slip: The deviation of the time between impacts, as a share of it.
        noise: The deviation of each sensor's white noise.

    Example:
        >>> simulate("healthy", 100, seed=0, rig=Rig(sample_rate_hz=8000, channels=1)).signal.shape
        (100, 1)
    """

    sample_rate_hz: float = 5120.0
    shaft_hz: float = 30.0
    teeth: int = 19
    channels: int = 3
    speed_wander: float = 0.01
    slip: float = 0.015
    noise: float = 1.5


def simulate(fault: str, samples: int, *, seed: int, rig: Rig = Rig()) -> Recording:
    """Return a recording of the rig, labelled with its fault.

    Args:
        fault: One of `FAULTS`.
        samples: The recording's length.
        seed: Varies the run: its speed, its impacts and its noise. The rig stays the same.
        rig: The machine and its sensors.

    Example:
        >>> recording = simulate("outer", 5120, seed=0)
        >>> recording.label, recording.signal.shape, recording.sample_rate_hz
        ('outer', (5120, 3), 5120.0)
    """
    require_choice("fault", fault, FAULTS)
    rng = np.random.default_rng([seed, FAULTS.index(fault)])
    turns = _turns(samples, rig, rng)

    # Each source reaches each sensor with a gain of its own, which is the same in every run.
    gains = np.random.default_rng(0).uniform(0.5, 1, (rig.channels, 3))
    mesh_gains, tooth_gains, bearing_gains = gains.T
    signal = np.outer(_mesh(turns, rig, worn=fault == "worn_gear"), mesh_gains)
    if fault == "chipped_tooth":
        strikes = _impacts(turns, rng, order=1.0, slip=0.0)
        signal += 5 * np.outer(_ring(strikes, _TOOTH_RESONANCE_HZ, rig), tooth_gains)
    elif fault in ORDERS:
        signal += 4 * np.outer(impacts_of(fault, turns, rng, rig), bearing_gains)
    signal += rig.noise * rng.normal(size=signal.shape)
    return Recording(
        signal=signal.astype(np.float32),
        sample_rate_hz=rig.sample_rate_hz,
        channels=tuple(f"sensor{number}" for number in range(1, rig.channels + 1)),
        label=fault,
        source=f"simulated {fault}",
    )


def one_run_each(faults: Sequence[str], *, seed: int) -> Iterator[Recording]:
    """Yield the data set called `simulated`: 51 s of the default rig with each of these faults."""
    for fault in faults:
        yield simulate(fault, _RUN_SAMPLES, seed=seed)


def impacts_of(fault: str, turns: np.ndarray, rng: np.random.Generator, rig: Rig) -> np.ndarray:
    """Return the ringing `[time]` of a bearing's defect, at the shaft's angles `turns [time]`."""
    # A defect hits hardest in the load zone, through which the shaft or the cage carries it.
    carrier_order = {"inner": 1.0, "ball": ORDERS["cage"], "outer": 0.0}[fault]
    load = 0.6 + 0.4 * np.cos(2 * np.pi * carrier_order * turns)
    strikes = load * _impacts(turns, rng, order=ORDERS[fault], slip=rig.slip)
    return _ring(strikes, _BEARING_RESONANCE_HZ, rig)


def _turns(samples: int, rig: Rig, rng: np.random.Generator) -> np.ndarray:
    """Return the shaft's angle `[time]` in turns, under a speed that wanders."""
    time = np.arange(samples) / rig.sample_rate_hz
    knots = np.arange(0, time[-1] + 1, _SPEED_KNOT_S)
    speed = 1 + rig.speed_wander * np.interp(time, knots, rng.normal(size=len(knots)))
    return rng.uniform() + np.cumsum(rig.shaft_hz * speed) / rig.sample_rate_hz


def _mesh(turns: np.ndarray, rig: Rig, *, worn: bool) -> np.ndarray:
    """Return `[time]`: the harmonics of the gear mesh, and the shaft's own tone."""
    angle = 2 * np.pi * turns
    depth = 0.4 if worn else 0.1  # of the modulation, once a turn
    falloff = 0.55 if worn else 0.45  # from one harmonic to the next
    highest_hz = 0.48 * rig.sample_rate_hz
    harmonics = [k for k in (1, 2, 3, 4) if k * rig.teeth * rig.shaft_hz < highest_hz]
    phase = rig.teeth * angle + depth * np.sin(angle)
    tones = sum(falloff ** (k - 1) * np.cos(k * phase + k * k) for k in harmonics)
    return (1 + depth * np.cos(angle)) * tones + 0.3 * np.cos(angle)


def _impacts(
    turns: np.ndarray, rng: np.random.Generator, *, order: float, slip: float
) -> np.ndarray:
    """Return `[time]` with a spike of about 1 at each impact, `order` times a turn."""
    enough = int(1.1 * order * turns[-1]) + 2
    gaps = (1 + slip * rng.normal(size=enough)) / order
    places = np.searchsorted(turns, np.cumsum(gaps) - rng.uniform() / order)
    places = places[(places > 0) & (places < len(turns))]
    spikes = np.zeros(len(turns))
    spikes[places] = 1 + 0.15 * rng.normal(size=len(places))
    return spikes


def _ring(strikes: np.ndarray, resonance_hz: float, rig: Rig) -> np.ndarray:
    """Pass `[time]` through a damped resonance, which is lowered if the rate cannot carry it."""
    cycles_per_sample = min(resonance_hz / rig.sample_rate_hz, 0.4)
    phase = 2 * np.pi * cycles_per_sample * np.arange(_RINGING_SAMPLES)
    response = np.exp(-_DAMPING * phase) * np.sin(phase)
    return np.convolve(strikes, response)[: len(strikes)]
