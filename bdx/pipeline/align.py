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
_LEAST_KNOWN = 0.9  # share of a channel's samples
_MAX_DECIMATION = 500
LARGEST = 1e15  # Sums of squares must stay within float32.
# Resampling leaves its filter's edge in the spectrum, and a file's rate may follow its label.
# When rates are mixed, every recording therefore loses the band that holds that edge.
MIXED_RATE_BAND = 0.85
_log = logging.getLogger(__name__)


def align(recordings: Sequence[Recording]) -> tuple[list[Recording], float]:
    """Bring recordings to the first one's channels, to one unit a channel, and to the lowest rate.

    Returns:
        The recordings, and the share of the Nyquist frequency that they keep.

    Example:
        >>> signal = np.random.default_rng(0).normal(size=(1000, 2))
        >>> slow, fast = Recording(signal, 1000, ("x", "y")), Recording(signal, 2000, ("y", "x"))
        >>> (_, aligned), band = align([slow, fast])
        >>> aligned.channels, aligned.sample_rate_hz, band
        (('x', 'y'), 1000, 0.85)
    """
    rates_hz = _shared_rates(recordings)
    lowest_hz = min(rates_hz)
    band = 1.0
    if not same_rate(lowest_hz, max(rates_hz)):
        band = MIXED_RATE_BAND
        _log.info("The sample rates differ, so all recordings are brought to %g Hz.", lowest_hz)
    channels = recordings[0].channels
    try:
        ordered, wanted_units = _matched(recordings)
    except BdxError as error:
        if not any(map(names_bearing, recordings)):
            raise
        raise BdxError(
            f"{error} Only `bdx train` with the method auto learns from rigs that differ so."
        ) from None
    aligned = [conform(recording, lowest_hz, channels, band, wanted_units) for recording in ordered]
    return aligned, band


def mismatch(recordings: Sequence[Recording]) -> str:
    """Return why the recordings' channels or units cannot be aligned, or "" if they can.

    Example:
        >>> wide = Recording(np.ones((9, 2)), 1000, ("x", "y"))
        >>> mismatch([wide, wide]), mismatch([wide, wide.select(["x"])])
        ('', "recording: it has the channels x, where x, y are expected. ...")
    """
    try:
        _matched(recordings)
    except BdxError as error:
        return str(error)
    return ""


def names_bearing(recording: Recording) -> bool:
    """Tell whether a recording has a bearing's name, its geometry or its orders.

    Example:
        >>> names_bearing(Recording(np.ones((9, 1)), 1000, ("x",), bearing="6205"))
        True
    """
    return bool(recording.bearing or recording.geometry or recording.orders)


def _matched(recordings: Sequence[Recording]) -> tuple[list[Recording], list[str]]:
    """Return the recordings with the first one's channels, and the unit that each channel gets."""
    channels = recordings[0].channels
    ordered = [_order_channels(recording, channels) for recording in recordings]
    stated_units = [recording.units for recording in ordered if recording.units]
    wanted_units = [
        _first_unit([stated[place] for stated in stated_units]) for place in range(len(channels))
    ]
    for recording in ordered:
        _factors(recording, wanted_units)
    return ordered, wanted_units


def _shared_rates(recordings: Sequence[Recording]) -> list[float]:
    """Return each rate. One that a file rounds gives way to a more exact one that it fits."""
    exact_first = sorted(recordings, key=lambda recording: recording.sample_rate_precision)
    known_hz = list(dict.fromkeys(map(_rate, exact_first)))
    rates_hz = []
    for recording in recordings:
        rates_hz.append(next(hz for hz in known_hz if _may_be_at(recording, hz)))
    return rates_hz


def _may_be_at(recording: Recording, hz: float) -> bool:
    return abs(hz / _rate(recording) - 1) <= min(recording.sample_rate_precision, TOLERANCE)


def _first_unit(stated: Sequence[str]) -> str:
    """Return the first unit that can be converted, or else the first that is stated."""
    convertible = [unit for unit in stated if units.parse(unit)]
    candidates = convertible or [unit for unit in stated if unit]
    return candidates[0] if candidates else ""


def conform(
    recording: Recording,
    rate_hz: float,
    channels: Sequence[str],
    band: float,
    wanted_units: Sequence[str],
) -> Recording:
    """Return a recording in the form that a model expects, with short gaps bridged.

    Args:
        recording: Its rate must be at least `rate_hz`, and some channel must move.
        rate_hz: The wanted rate.
        channels: The wanted channels, in order.
        band: The share of the Nyquist frequency to keep; 1 for all.
        wanted_units: One for each channel. Without one, a channel stays as it is.

    Example:
        >>> signal = np.arange(20.0)[:, None]
        >>> signal[1] = np.nan
        >>> recording = Recording(signal, 100, ("x",), units=("m/s",))
        >>> conform(recording, 100, ["x"], band=1, wanted_units=["mm/s"]).signal[:3, 0].tolist()
        [0.0, 1000.0, 2000.0]
    """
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
    flat_levels = signal[0, flat]
    signal = resample(signal, from_hz=from_hz, to_hz=rate_hz)
    if band < 1:
        signal = keep_band(signal, share=band)
    if flat.any():  # The filters' rounding must not bring a dead channel to life.
        signal = signal.copy()
        signal[:, flat] = flat_levels
    return replace(
        recording,
        signal=signal,
        sample_rate_hz=rate_hz,
        channels=tuple(channels),
        units=tuple(wanted_units),
    )


def flat_channels(signal: np.ndarray) -> np.ndarray:
    """Return for each channel of `[time, channel]` whether it never changes.

    Example:
        >>> flat_channels(np.array([[1.0, 7.0], [2.0, 7.0]])).tolist()
        [False, True]
    """
    # The two ends spare nearly every live channel a pass over all its samples.
    return np.array([one[0] == one[-1] and (one == one[0]).all() for one in signal.T])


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
    same_count = len(have) == len(want)
    same_names = set(have) == set(want)
    if same_count and same_names and len(set(have)) == len(have):
        return recording.select(channels)
    if found := _by_other_names(recording, channels):
        return found
    # A bare number is only a column's place in one file, which a time axis shifts.
    names_say_nothing = not set(have) & set(want) or all(map(str.isdecimal, have + want))
    if same_count and names_say_nothing and not same_names:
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
    needs_no_other_name = all(places_of(recording.channels, name, {}) for name in channels)
    takes_one_twice = len(set(names)) < len(names)
    if needs_no_other_name or takes_one_twice:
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
    factors = _factors(recording, wanted_units)
    signal = np.asarray(recording.signal, np.float32)
    return signal if (factors == 1).all() else signal * factors


def _factors(recording: Recording, wanted_units: Sequence[str]) -> np.ndarray:
    factors = np.ones(len(recording.channels), np.float32)
    for place, (unit, wanted) in enumerate(zip(recording.units, wanted_units, strict=False)):
        if unit and wanted and unit.casefold() != wanted.casefold():
            where = f"{recording.source}: channel {recording.channels[place]}"
            factors[place] = _factor(unit, wanted, where)
    return factors


def _factor(unit: str, wanted: str, where: str) -> float:
    """Return what turns values in `unit` into values in `wanted`. `where` begins a message."""
    have = units.parse(unit)
    want = units.parse(wanted)
    if have is None or want is None:
        unknown = unit if have is None else wanted
        cure = "Say which it is" if have is None else "Train again"
        raise BdxError(
            f"{where} is in {unit}, where {wanted} is expected, and {unknown!r} is no unit that is "
            f"known. {cure} with --signal_unit or the manifest's signal_unit column."
        )
    quantity, size = have
    wanted_quantity, wanted_size = want
    if quantity != wanted_quantity:
        raise BdxError(
            f"{where} holds {quantity} ({unit}), where {wanted_quantity} ({wanted}) is expected. "
            f"Export {wanted_quantity} instead."
        )
    return size / wanted_size


def _fill_gaps(signal: np.ndarray, source: str) -> np.ndarray:
    """Bridge short runs of missing samples with straight lines."""
    known = np.isfinite(signal)
    if known.all():
        return signal
    signal = signal.copy()
    for channel in np.flatnonzero(~known.all(0)):
        places = np.flatnonzero(known[:, channel])
        longest = longest_run(~known[:, channel])
        if longest > MAX_GAP or len(places) < _LEAST_KNOWN * len(signal):
            raise BdxError(
                f"{source}: channel {channel + 1} lacks {len(signal) - len(places)} values, up to "
                f"{longest} in a row. bdx bridges at most {MAX_GAP} in a row, and "
                f"{1 - _LEAST_KNOWN:.0%} in all. Cut the gaps out, or leave the channel out with "
                "--channels."
            )
        signal[:, channel] = np.interp(np.arange(len(signal)), places, signal[places, channel])
    return signal
