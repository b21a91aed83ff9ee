"""A machine whose every line is known."""

import numpy as np
import pytest

import bdx

RATE_HZ = 8000
ORDERS = {"inner": 4.9469, "outer": 3.0531, "ball": 3.9877, "cage": 0.3816}  # of a 6203


class Rig:
    """Builds a signal out of noise, impacts and tones. Its speed changes evenly by `ramp`."""

    orders = ORDERS

    def __init__(self, rpm=1470, seconds=4, ramp=0.0, noise=0.5):
        self.rng = np.random.default_rng(0)
        self.time = np.arange(round(seconds * RATE_HZ)) / RATE_HZ
        self.turns = rpm / 60 * self.time * (1 + ramp * (self.time / seconds - 1) / 2)
        self.values = self.rng.normal(0, noise, len(self.time))

    def strike(self, order, carrier=0, height=3.0, jitter=0.01):
        """Ring a resonance `order` times a turn, through a load zone `carrier` times a turn."""
        counts = np.arange(1, int(order * self.turns[-1]) - 1)
        angles = (counts + self.rng.normal(0, jitter, len(counts))) / order
        spikes = np.zeros(len(self.time))
        loads = 1 + 0.7 * np.sin(2 * np.pi * carrier * angles)
        spikes[np.searchsorted(self.turns, angles)] = height * loads
        ring = np.exp(-np.arange(40) / 6) * np.sin(np.arange(40) * 1.9)
        self.values += np.convolve(spikes, ring, "same")
        return self

    def fault(self, name, **options):
        carrier = {"inner": 1, "ball": ORDERS["cage"]}.get(name, 0)
        return self.strike(ORDERS[name], carrier, **options)

    def tones(self, amplitudes_by_order):
        for order, amplitude in amplitudes_by_order.items():
            self.values += amplitude * np.sin(2 * np.pi * order * self.turns + order)
        return self

    def hum(self, hz, height=3.0):
        for number in (1, 3, 5, 7, 9):
            self.values += height / number * np.sin(2 * np.pi * number * hz * self.time)
        return self

    def recording(self, **fields):
        return bdx.Recording(self.values[:, None], RATE_HZ, ("x",), **fields)

    def screen(self, rpm=1500, **options):
        return bdx.screen(self.recording(), rpm=rpm, **options)


@pytest.fixture
def rig():
    return Rig
