"""Bringing recordings to one rate, one channel order and one unit, with no gaps."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bdx.core import units
from bdx.core.errors import BdxError
from bdx.core.recording import Recording, places_of
from bdx.readers.rates import TOLERANCE
from bdx.signal.resample import keep_band, resample, same_rate
from bdx.signal.statistics import longest_run

MAX_GAP = 8  # samples
_MAX_DECIMATION = 500
LARGEST = 1e15  # Sums of squares must stay within float32.
# Resampling leaves its filter's edge in the spectrum, and a file's rate may follow its label.
# When rates are mixed, every recording therefore loses the band that holds that edge.
MIXED_RATE_BAND = 0.85
_log = logging.getLogger(__name__)


def align(recordings: Sequence[Recording]) -> tuple[list[Recording], float]:
    """Match the first recording's channels, each channel's first stated unit, and the lowest rate.

    Returns:
        The recordings, and the share of the band that they keep.
    """
    rates = _shared_rates(recordings)
    band = 1.0 if same_rate(min(rates), max(rates)) else MIXED_RATE_BAND
    if band < 1:
        _log.info("The sample rates differ, so all recordings are brought to %g Hz.", min(rates))
    names = recordings[0].channels
    ordered = [_order_channels(recording, names) for recording in recordings]
    stated = zip(*(r.units or [""] * len(names) for r in ordered), strict=True)
    wanted = list(map(_first_unit, stated))
    return [conform(recording, min(rates), names, band, wanted) for recording in ordered], band


def _shared_rates(recordings: Sequence[Recording]) -> list[float]:
    """Return each rate. One that a file rounds gives way to a more exact one that it fits."""
    exact_first = sorted(recordings, key=lambda recording: recording.sample_rate_precision)
    known = list(dict.fromkeys(map(_rate, exact_first)))
    return [next(hz for hz in known if _may_be_at(recording, hz)) for recording in recordings]


def _may_be_at(recording: Recording, hz: float) -> bool:
    return abs(hz / _rate(recording) - 1) <= min(recording.sample_rate_precision, TOLERANCE)


def _first_unit(stated: Sequence[str]) -> str:
    """Return the first unit that can be converted, or else the first that is stated."""
    return next(filter(units.parse, stated), "") or next(filter(None, stated), "")


def conform(
    recording: Recording,
    rate_hz: float,
    channels: Sequence[str],
    band: float,
    wanted_units: Sequence[str],
) -> Recording:
    """Return the recording with these channels and units, at this rate, within this band."""
    from_hz = rate_hz if _may_be_at(recording, rate_hz) else _rate(recording)
    if from_hz < rate_hz and not same_rate(from_hz, rate_hz):
        raise BdxError(
            f"{recording.source}: its rate of {from_hz:g} Hz is too low for a model of "
            f"{rate_hz:g} Hz. Record at that rate or above."
        )
    if from_hz > _MAX_DECIMATION * rate_hz:
        raise BdxError(
            f"{recording.source}: its rate of {from_hz:g} Hz is over {_MAX_DECIMATION} times the "
            f"{rate_hz:g} Hz that it would be brought to. Check the unit of its time axis."
        )
    recording = _order_channels(recording, channels)
    signal = _fill_gaps(_convert(recording, wanted_units), recording.source)
    if not len(signal) or (flat := flat_channels(signal)).all():
        raise BdxError(
            f"{recording.source}: the signal is flat. Check the sensor and the channels."
        )
    if max(signal.max(), -signal.min()) > LARGEST:
        raise BdxError(
            f"{recording.source}: it has values beyond {LARGEST:g}, which no sensor gives. They "
            "may mark overload or missing samples. Replace them with NaN."
        )
    level, signal = signal[0, flat], resample(signal, from_hz=from_hz, to_hz=rate_hz)
    if band < 1:
        signal = keep_band(signal, share=band)
    if flat.any():  # The filters' rounding must not bring a dead channel to life.
        signal = signal.copy()
        signal[:, flat] = level
    return replace(
        recording,
        signal=signal,
        sample_rate_hz=rate_hz,
        channels=tuple(channels),
        units=tuple(wanted_units),
    )


def flat_channels(signal: np.ndarray) -> np.ndarray:
    """Return for each channel of `[time, channel]` whether it never changes."""
    return np.array([(channel == channel[0]).all() for channel in signal.T])


def _rate(recording: Recording) -> float:
    if recording.sample_rate_hz is None or not 0 < recording.sample_rate_hz < np.inf:
        raise BdxError(
            f"{recording.source}: its sample rate is not known. Give it with --sample_rate_hz or "
            "in the manifest's sample_rate_hz column."
        )
    return recording.sample_rate_hz


def _order_channels(recording: Recording, channels: Sequence[str]) -> Recording:
    """Match channels by name, or else by position if no name says otherwise."""
    have = [name.casefold() for name in recording.channels]
    want = [name.casefold() for name in channels]
    if have == want:
        return recording
    if len(set(have)) == len(have) == len(want) and set(have) == set(want):
        return recording.select(channels)
    if found := _by_other_names(recording, channels):
        return found
    # A bare number is only a column's place in one file, which a time axis shifts.
    names_say_nothing = not set(have) & set(want) or all(map(str.isdecimal, have + want))
    if len(have) == len(want) and names_say_nothing and set(have) != set(want):
        return recording
    raise BdxError(
        f"{recording.source}: it has the channels {', '.join(recording.channels)}, where "
        f"{', '.join(channels)} are expected. Choose matching ones with --channels or the "
        "manifest's channels column."
    )


def _by_other_names(recording: Recording, channels: Sequence[str]) -> Recording | None:
    """Find the channels by their aliases, or among the speeds and clocks that were left out."""
    series = dict(zip(recording.channels, recording.signal.T, strict=True))
    stated = dict(zip(recording.channels, recording.units, strict=False))
    for column in recording.columns:
        if column.values is not None and len(column.values) == len(recording.signal):
            series.setdefault(column.name, column.values)
            stated.setdefault(column.name, column.unit)
    offered = list(series)
    places = [places_of(offered, name, recording.aliases) for name in channels]
    if any(len(found) != 1 for found in places):
        return None
    names = [offered[place] for (place,) in places]
    is_plain_choice = all(places_of(recording.channels, name, {}) for name in channels)
    if is_plain_choice or len(set(names)) < len(names):
        return None
    # A number is only a place, so it must not pick some channels out of more.
    leaves_some_out = not set(recording.channels) <= set(names)
    if leaves_some_out and any(map(str.isdecimal, channels)):
        return None
    return replace(
        recording,
        signal=np.stack([series[name] for name in names]).T,
        channels=tuple(names),
        units=tuple(stated.get(name, "") for name in names),
    )


def _convert(recording: Recording, wanted_units: Sequence[str]) -> np.ndarray:
    """Return the signal in the wanted units. Where either unit is not stated, it stays as it is."""
    factors = np.ones(len(recording.channels), np.float32)
    for place, (unit, wanted) in enumerate(zip(recording.units, wanted_units, strict=False)):
        if unit and wanted and unit.casefold() != wanted.casefold():
            where = f"{recording.source}: channel {recording.channels[place]}"
            factors[place] = _factor(unit, wanted, where)
    signal = np.asarray(recording.signal, np.float32)
    return signal if (factors == 1).all() else signal * factors


def _factor(unit: str, wanted: str, where: str) -> float:
    have, want = units.parse(unit), units.parse(wanted)
    if have is None or want is None:
        unknown, cure = (unit, "Say which it is") if have is None else (wanted, "Train again")
        raise BdxError(
            f"{where} is in {unit}, where {wanted} is expected, and {unknown!r} is no unit that is "
            f"known. {cure} with --signal_unit or the manifest's signal_unit column."
        )
    if have[0] != want[0]:
        raise BdxError(
            f"{where} holds {have[0]} ({unit}), where {want[0]} ({wanted}) is expected. Export "
            f"{want[0]} instead."
        )
    return have[1] / want[1]


def _fill_gaps(signal: np.ndarray, source: str) -> np.ndarray:
    """Bridge short runs of missing samples with straight lines."""
    known = np.isfinite(signal)
    if known.all():
        return signal
    signal = signal.copy()
    for channel in np.flatnonzero(~known.all(0)):
        places = np.flatnonzero(known[:, channel])
        longest = longest_run(~known[:, channel])
        if longest > MAX_GAP or len(places) < 0.9 * len(signal):
            raise BdxError(
                f"{source}: channel {channel + 1} lacks {len(signal) - len(places)} values, up to "
                f"{longest} in a row. Cut the gaps out, or leave the channel out with --channels."
            )
        signal[:, channel] = np.interp(np.arange(len(signal)), places, signal[places, channel])
    return signal
