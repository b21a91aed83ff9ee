"""The views of a window among which the search chooses, as one front end.

| View            | What it tells                                                   |
|-----------------|-----------------------------------------------------------------|
| the `SPECTRA`   | The resonances, with little weight on tones                     |
| channel_phases  | The direction in which each resonance moves                     |
| bursts          | How unevenly each band is excited over time                     |
| envelope_orders | The shaft orders at which impacts come, with their sidebands    |
| envelope_shape  | One impact's shape, and so a defect's size                      |
| fault_combs     | The one order at which impacts repeat, which tells their source |
| unbalance       | The amplitude at the shaft's speed, over that speed's square    |
| shaft_orders    | The log of the same, for the first eight harmonics              |
| level           | The log of the deviation over the speed, and of the kurtosis    |
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from bdx.core.errors import require_choice
from bdx.signal import features, machine

# The features that each view gives for one channel.
_SIZES = {
    "coarse_spectrum": 32,
    "medium_spectrum": 64,
    "fine_spectrum": machine.MOST_BANDS,
    "channel_phases": 2 * machine.PHASE_BANDS,
    "bursts": int(np.sum(features.KINDS == "bursts")),
    "envelope_orders": len(features.ORDERS),
    "envelope_shape": features.SHAPE_BINS,
    "fault_combs": len(machine.COMB_ORDERS) - 1,
    "unbalance": 1,
    "shaft_orders": 8,
    "level": 2,
}
NAMES = tuple(_SIZES)
SPECTRA = ("coarse_spectrum", "medium_spectrum", "fine_spectrum")  # one spectrum, ever finer
SEE_LEVEL = ("unbalance", "shaft_orders", "level")  # These depend on the sensor's gain.
COMPARE_CHANNELS = ("channel_phases",)  # These tell nothing about a single channel.
USE_SPEED = ("envelope_orders", "envelope_shape", "fault_combs", *SEE_LEVEL)


@dataclass(frozen=True)
class Views:
    """Describes each window by the named views, as `[batch, feature]`.

    Attributes:
        nominal: The speed, in turns per sample, that stands in for an unknown one.
        top_order: The highest shaft order of the envelope spectrum.
        names: The views, in the order of their features.

    >>> views = Views(nominal=30 / 12_000, top_order=50, names=("level", "bursts"))
    >>> jax.eval_shape(views, np.zeros((5, 1024, 2), np.float32)).shape
    (5, 68)
    """

    nominal: float
    top_order: float
    names: tuple[str, ...] = NAMES

    def __post_init__(self) -> None:
        for name in self.names or [""]:  # An empty list is refused too.
            require_choice("views", name, NAMES)

    def __call__(self, windows: jax.Array, speeds: ArrayLike = 0.0) -> jax.Array:
        """Map `[batch, time, channel]` to the features of one view after another.

        Args:
            windows: At least 128 samples. The views in `SEE_LEVEL` need all windows to have been
                divided by the same deviation.
            speeds: The shaft's turns per sample, `[batch]`. An unknown speed is 0 or NaN.
        """
        speeds = jnp.broadcast_to(speeds, len(windows))
        speeds = jnp.where(speeds > 0, speeds, self.nominal)
        parts = [self._view(name, windows, speeds) for name in self.names]
        return jnp.concatenate([part.reshape(len(windows), -1) for part in parts], axis=-1)

    def columns(self, channels: int) -> np.ndarray:
        """Return the name of each feature's view, `[feature]`.

        >>> Views(nominal=0.01, top_order=20, names=("unbalance", "level")).columns(1).tolist()
        ['unbalance', 'level', 'level']
        """
        return np.repeat(self.names, [_SIZES[name] * channels for name in self.names])

    def _view(self, name: str, windows: jax.Array, speeds: jax.Array) -> jax.Array:
        """Return `[batch, channel, feature]`. The compiler shares the views' common transforms."""
        pace = (speeds / self.nominal)[:, None, None]
        match name:
            case "channel_phases":
                return machine.channel_phases(windows)
            case "bursts":
                return features.bursts(windows)
            case "envelope_orders":
                envelope = features.envelope_orders(windows, speeds, self.top_order)
                return envelope[..., : -features.SHAPE_BINS]
            case "envelope_shape":
                envelope = features.envelope_orders(windows, speeds, self.top_order)
                return envelope[..., -features.SHAPE_BINS :]
            case "fault_combs":
                return machine.fault_combs(windows, speeds)
            case "unbalance":
                # Its force grows with the speed's square. The scale is linear for the usual
                # amplitudes, since a log would magnify the scatter among balanced rotors.
                amplitude = machine.shaft_amplitudes(windows, speeds, orders=1)
                return 10 * jnp.log1p(amplitude / pace**2)
            case "shaft_orders":
                amplitudes = machine.shaft_amplitudes(windows, speeds, orders=_SIZES[name])
                return jnp.log(amplitudes / pace**2 + 1e-4)
            case "level":
                # Impacts grow about as the speed does.
                level = jnp.log(windows.std(1)[..., None] / pace + 1e-4)
                return jnp.concatenate([level, jnp.log(machine.kurtosis(windows) + 1e-3)], axis=-1)
            case _:
                return machine.broad_spectrum(windows, bands=_SIZES[name])
