from datetime import datetime, timedelta

import numpy as np
import pytest

import bdx
from bdx.datasets.simulate import Rig, impacts_of


class Bench:
    """Writes the history of a machine whose truth is known, and monitors it."""

    rate_hz = 5120
    start = datetime(2024, 3, 1)

    def __init__(self, folder):
        self.folder = folder
        self.rng = np.random.default_rng(0)

    def running(self, *, channels=1, rpm=1500, gain=1.0, orders=(1.0,), fault=None, sizes=0.0):
        """Return 0.8 s in g: noise, a mesh of 19 teeth, the shaft's `orders`, and any impacts."""
        turns = self.rng.uniform() + np.arange(4096) * rpm / 60 / self.rate_hz
        tones = np.sin(2 * np.pi * 19 * turns)
        for order, size in enumerate(orders, 1):
            tones += 0.3 * size * order * np.sin(2 * np.pi * order * turns)
        signal = tones[:, None] + 0.6 * self.rng.normal(size=(len(turns), channels))
        if fault:
            signal += impacts_of(fault, turns, self.rng, Rig(slip=0.005))[:, None] * sizes
        return 0.05 * gain * signal

    def healthy(self, count=14, **settings):
        return [self.running(**settings) for _ in range(count)]

    def at_rest(self, *, channels=1, hum=0.0):
        mains = hum * np.sin(2 * np.pi * 50 * np.arange(4096) / self.rate_hz)
        return mains[:, None] + 3e-4 * self.rng.normal(size=(4096, channels))

    def time(self, hour):
        return self.start + timedelta(hours=hour)

    def write(self, signals, *, machine="pump", first_hour=0, prefix=""):
        (self.folder / machine).mkdir(parents=True, exist_ok=True)
        paths = []
        for hour, signal in enumerate(signals, first_hour):
            paths.append(self.folder / machine / f"{prefix}{self.time(hour):%Y-%m-%d_%H-%M}.npy")
            np.save(paths[-1], signal.astype(np.float32))
        return paths

    def manifest(self, **columns):
        rows = [",".join(map(str, row)) for row in zip(*columns.values(), strict=True)]
        path = self.folder / "plant.csv"
        path.write_text("\n".join([",".join(columns), *rows]))
        return path

    def monitor(self, plant=None, **facts):
        usual = {"rpm": 1500, "bearing": "6205", "sample_rate_hz": self.rate_hz, "signal_unit": "g"}
        return bdx.monitor(plant or self.folder, **usual | facts)

    def follow(self, signals, **facts):
        self.write(signals)
        [condition] = self.monitor(**facts)
        return condition

    @staticmethod
    def states(condition):
        """Return a letter for each recording: l, n, a, d or s."""
        return "".join(entry.state[0] for entry in condition.history)


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.setenv("BDX_CACHE_DIR", str(tmp_path / "cache"))
    return Bench(tmp_path / "plant")
