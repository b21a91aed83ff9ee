"""The spectra of a steady signal that a screening explains, and the lines in them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bdx.signal import demodulation
from bdx.signal.demodulation import Spectra
from bdx.signal.peaks import Peaks, find_peaks

HARMONICS = 4  # of a fault. Higher ones tell little more, and are met by chance more often.
HIGHEST_UNKNOWN_ORDER = 14.0  # the inner race of a bearing with 24 rollers
RACES = ("inner", "outer")
PARTING_LINES = 3  # Two lines are seen as two when 2 apart, and slip may bring them closer.
_LEAST_FLOOR = 1.0  # over the lines in a band. Noise in that band would make about 5.
_SEGMENT_TURNS = 64  # parts a line from a harmonic of the shaft that is 0.05 orders away
_LONGEST_SEGMENT_TURNS = 256  # Over more turns, even a steady machine's lines move.


@dataclass(frozen=True)
class Evidence:
    """Spectra over multiples of a nominal speed. A view is one row of `envelopes`.

    Attributes:
        shaft_hz: That nominal speed.
        turns: How many of its turns the signal lasts.
        spectra: The signal's own, with a row for each channel, up to the Nyquist frequency.
        tones: Their lines.
        envelopes: The envelope spectra of each band of each channel, whitened and levelled.
        lines: Their lines.
        channel: `[view]`, the place of each one's channel.
        is_whitened: `[view]`.
        band_hz: `[view, 2]`.
        halvings: `[view]`, how often the whole band was halved.
    """

    shaft_hz: float
    turns: float
    spectra: Spectra
    tones: Peaks
    envelopes: Spectra
    lines: Peaks
    channel: np.ndarray
    is_whitened: np.ndarray
    band_hz: np.ndarray
    halvings: np.ndarray

    @property
    def resolution(self) -> float:
        """The orders from one line of a spectrum to the next."""
        return demodulation.PADDING * self.envelopes.step


def turns_to_part(order: float) -> float:
    """Return how many turns it takes to tell a line from the nearest harmonic of the shaft.

    Example:
        >>> round(turns_to_part(3.05)), turns_to_part(3.0)
        (60, inf)
    """
    gap = abs(order - max(1, round(order)))
    return PARTING_LINES / gap if gap else np.inf


def measure(
    signal: np.ndarray, *, rate_hz: float, shaft_hz: float, orders: Mapping[str, float] | None
) -> Evidence:
    """Demodulate every channel in overlapping bands of several widths, and find the lines.

    Args:
        signal: `[time, channel]` at a steady speed, without gaps or flat channels.
        rate_hz: The sample rate.
        shaft_hz: The nominal speed, in turns per second.
        orders: The bearing's fault orders, if they are known. They set the range and resolution.

    Example:
        >>> strikes = np.arange(8000) % 100 < 10  # 80 a second, which is 4 a turn
        >>> signal = (strikes * np.random.default_rng(0).normal(size=8000))[:, None]
        >>> lines = measure(signal, rate_hz=8000, shaft_hz=20, orders=None).lines
        >>> round(lines.order[lines.power.argmax()])
        4
    """
    signal = signal[: demodulation.fast_length(len(signal), at_most=True)]
    seconds = len(signal) / rate_hz
    turns = seconds * shaft_hz
    segment_turns = _segment_turns(orders)
    highest_fault = max(orders.values()) if orders else HIGHEST_UNKNOWN_ORDER
    # Both leave room for a speed above the nominal one, and for sidebands.
    highest_order = 1.05 * HARMONICS * highest_fault + 2 if orders else 3.1 * highest_fault
    nyquist_order = rate_hz / 2 / shaft_hz
    highest_order = min(highest_order, nyquist_order)

    scaled, scales = demodulation.normalised(signal)
    lines = demodulation.lines_of(scaled)
    # A band carries no modulation beyond its own width.
    bands = demodulation.bands_of(lines.shape[1], narrowest=highest_order * turns / 2)
    envelopes = demodulation.envelopes(lines, bands, turns=turns, highest_order=highest_order)
    envelope_spectra = demodulation.order_spectra(
        envelopes.reshape(-1, envelopes.shape[-1]),
        turns=turns,
        segment_turns=segment_turns,
        highest_order=highest_order,
    )
    spectra = demodulation.order_spectra(
        scaled.T, turns=turns, segment_turns=segment_turns, highest_order=nyquist_order
    )
    squares = scales[:, None] ** 2
    spectra = spectra._replace(power=spectra.power * squares, floor=spectra.floor * squares)

    channel, whitening, band = np.indices(envelopes.shape[:3]).reshape(3, -1)
    band_hz = np.minimum(np.array(bands)[band] / seconds, rate_hz / 2)
    widths_hz = band_hz[:, 1] - band_hz[:, 0]
    # A band of pure tones has hardly any floor, over which the faintest beat would stand high.
    resolved = widths_hz / (demodulation.PADDING * envelope_spectra.step * shaft_hz)
    least_floor = (_LEAST_FLOOR / resolved[:, None]).astype(np.float32)
    envelope_spectra = envelope_spectra._replace(
        floor=np.maximum(envelope_spectra.floor, least_floor)
    )
    found = find_peaks(envelope_spectra)
    return Evidence(
        shaft_hz=shaft_hz,
        turns=turns,
        spectra=spectra,
        tones=find_peaks(spectra),
        envelopes=envelope_spectra,
        lines=found.take(found.order * shaft_hz < 0.9 * widths_hz[found.row]),
        channel=channel,
        is_whitened=whitening == 0,
        band_hz=band_hz,
        halvings=np.log2(widths_hz[0] / widths_hz),
    )


def _segment_turns(orders: Mapping[str, float] | None) -> float:
    """Return the usual length, or the longer one that parts this bearing's races from the shaft."""
    needed = [turns_to_part(orders[race]) for race in RACES] if orders else []
    # A segment is shortened to a length that transforms quickly, so it starts with some to spare.
    possible = [1.1 * turns for turns in needed if is_partable(turns)]
    return max([_SEGMENT_TURNS, *possible])


def is_partable(turns: float) -> bool:
    """Tell whether a screening can use as many turns as `turns_to_part` asks for.

    Example:
        >>> is_partable(turns_to_part(3.05)), is_partable(turns_to_part(3.001))
        (True, False)
    """
    return turns <= _LONGEST_SEGMENT_TURNS
