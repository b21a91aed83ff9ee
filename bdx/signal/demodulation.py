"""Envelope spectra in several bands, over shaft orders, relative to their own noise floor."""

from typing import NamedTuple

import numpy as np
import scipy.fft
import scipy.ndimage
import scipy.signal

_SEGMENT_TURNS = 48  # long enough to part a bearing's lines from the shaft's harmonics
_LEVELS = 4  # each halves the bands of the one before
_FLOOR_ORDERS = 1.5  # the width over which the noise floor is taken


class EnvelopeSpectra(NamedTuple):
    """The power spectrum of the squared envelope in each band."""

    orders: np.ndarray  # [line], evenly spaced from 0
    levels: np.ndarray  # [band, line], log10 of the power over the floor around it
    floors: np.ndarray  # [band, line], log10 of that floor
    bands_hz: np.ndarray  # [band, 2]
    averages: float  # how many independent segments each line rests on

    def at(self, orders: np.ndarray, *, absolute: bool = False) -> np.ndarray:
        """Return the levels `[band, ...]` of the nearest lines; if `absolute`, with their floor."""
        lines = np.round(np.abs(orders) / self.orders[1]).astype(int)
        return self.levels[:, lines] + absolute * self.floors[:, lines]


def envelope_spectra(
    values: np.ndarray, rate_hz: float, shaft_hz: float, highest_order: float, *, whiten: bool
) -> EnvelopeSpectra:
    """Demodulate `[time]` in overlapping bands of several widths.

    Whitening gives every line of the spectrum one height. That removes gear tones and the beats
    between them, and leaves the timing of impacts. It also removes impacts that hardly slip.
    """
    seconds, values = len(values) / rate_hz, values.astype(np.float64)
    lines = scipy.fft.rfft(values - values.mean())
    lines = (lines / (np.abs(lines) if whiten else np.abs(lines).mean()).clip(1e-300)).astype(
        np.complex64
    )
    segment_s = min(seconds, _SEGMENT_TURNS / shaft_hz)
    step = 1 / (4 * segment_s * shaft_hz)
    orders = np.arange(0, highest_order + _FLOOR_ORDERS, step)
    kept = scipy.fft.next_fast_len(int(1.2 * orders[-1] * shaft_hz * seconds) + 1)
    bands, envelopes = [], []
    for level in range(_LEVELS):
        width = len(lines) >> level
        if level and width < kept:  # too narrow to carry the highest order
            break
        size = scipy.fft.next_fast_len(max(width, kept) + kept)
        for first in range(0, len(lines) - width + 1, max(1, width // 2)):
            band = scipy.fft.ifft(lines[first : first + width], size)
            squared = scipy.fft.rfft(band.real**2 + band.imag**2)[:kept]
            envelopes.append(scipy.fft.irfft(squared, 2 * kept))
            bands.append((first, first + width))
    size = round(2 * kept * segment_s / seconds)
    options = {
        "nperseg": size,
        "noverlap": 3 * size // 4,
        "nfft": scipy.fft.next_fast_len(4 * size),
    }
    hz, power = scipy.signal.welch(np.array(envelopes, float), 2 * kept / seconds, **options)
    power = np.log10(
        [np.interp(orders * shaft_hz, hz, row) + 1e-8 * row.max() + 1e-300 for row in power]
    )
    span = 2 * int(_FLOOR_ORDERS / step / 2) + 1
    floor = [scipy.ndimage.median_filter(row, span, mode="mirror") for row in power]
    averages = max(1.0, 2 * seconds / segment_s - 1)
    return EnvelopeSpectra(
        orders, power - floor, np.array(floor), np.array(bands) / seconds, averages
    )
