"""Spectral masks, which find a change in a few lines that a broad view averages away.

Each training recording is a reference. Its mask spans what it and its peers show in each band,
where peers are the recordings of its label under a like condition. A new recording is held against
the mask of the nearest reference. All levels are in dB.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bdx.core.recording import Recording
from bdx.diagnosis import views
from bdx.diagnosis.result import Change
from bdx.diagnosis.views import Seen
from bdx.signal import stretches
from bdx.signal.stretches import Array

LIKE_DB = 3.0  # Nearer than this to a training recording is under the same condition.
_UNLIKE_DB = 6.0  # Further than this, all lines have moved, and no single one tells anything.
_DB = 10 / np.log(10)
_DEPTH = 1e-7  # of a channel's mean power; below it lies only rounding
_SLIP = 0.025  # the share by which a line may move, as with a motor's slip
_PEER_SPEED = 1.05  # the largest ratio between two peers' speeds
_PEER_DB = 5.0  # the largest distance between two peers whose speeds are not known
_MOST_PEERS = 16
_MOST_REFERENCES = 128  # of one label
_LEAST_MARGIN_DB = 2.0
# A reference without peers cannot show how much lines vary, and least of all a short one.
_LONE_MARGIN_DB = 4.0
_LONE_STRETCH_DB = 20.0  # is divided by its stretches, and added
_MOST_MARGIN_DB = 8.5  # well under the 12 dB of a line at four times its height
_BROAD_MARGIN = 2.5  # where the whole spectrum has moved, single lines move this much further
_MOST_BROAD_DB = 7.0
_DEVIATIONS = 4.0  # of the estimates' own noise
_FALL = 2.0  # A line may fall this much further than it may rise.
_LINE_DB = 5.0  # A line stands this high above the bands beside it.
_KNOCK = 20.0  # the most that one stretch counts for, over the typical power
# A sensor's offset wanders, which fills the lowest bands unless the shaft is that slow.
_DRIFT_HZ = 9.5  # just under the line of a shaft at 600 rpm
_DRIFT_MARGIN_DB = 30.0
_MOST_CHANGES = 5


class Spectrum(NamedTuple):
    """A recording's mean spectrum, and the variance that chance gives each band, in dB²."""

    levels: Array  # [channel, band]
    noise: Array  # [band]


class Comparison(NamedTuple):
    """A spectrum beside the references. All but the first two fields are about the nearest one."""

    levels: Array  # [channel, band], the spectrum's
    distances: Array  # [reference], the RMS difference that chance does not explain
    reference: Array  # [channel, band], its levels
    distance: Array  # [], its entry in `distances`
    broad_distance: Array  # [], the same, but such that a few lines hardly count
    beyond: Array  # [channel, band], how far the spectrum lies outside its mask
    margins: Array  # [band]
    noise: Array  # [band], the variance that chance gives the difference, in dB²

    def excess(self, *, strict: bool) -> Array:
        """Return how far `[channel, band]` lies beyond the mask, where 1 is the margin.

        A new speed or load moves many lines. Unless `strict`, the margin widens to let that pass,
        and the excess is at least the whole spectrum's `_unlikeness`, which stays below the limit.
        """
        xp = self.levels.__array_namespace__()
        broad = _BROAD_MARGIN * self.broad_distance * xp.maximum(1, self.broad_distance / LIKE_DB)
        if strict:
            broad = xp.minimum(broad, _MOST_BROAD_DB)
        else:
            broad = xp.where(self.distance > _UNLIKE_DB, np.inf, broad)
        margin = xp.maximum(self.margins, broad)
        excess = self.beyond / xp.sqrt(margin**2 + _DEVIATIONS**2 * self.noise)
        if strict:
            return excess
        # Else the wide margin would rank an unlike spectrum as more familiar than a like one.
        return xp.maximum(excess, _unlikeness(self.distances.min()))


class Masks(NamedTuple):
    """The references of a model."""

    stretch: np.ndarray  # [], samples
    classes: np.ndarray  # [reference]
    levels: np.ndarray  # [reference, channel, band]
    highs: np.ndarray  # as `levels`
    lows: np.ndarray  # as `levels`
    noise: np.ndarray  # [reference, band]
    margins: np.ndarray  # [reference, band]
    peers: np.ndarray  # [reference], how many it has

    def compare(self, spectrum: Spectrum) -> Comparison:
        """Hold a spectrum against the nearest reference."""
        xp = spectrum.levels.__array_namespace__()
        noise = spectrum.noise + self.noise
        squares = xp.square(spectrum.levels - self.levels).mean((1, 2))
        distances = xp.sqrt(xp.maximum(squares - noise.mean(1), 0))
        nearest = xp.argmin(squares)
        reference = xp.asarray(self.levels)[nearest]
        highs = xp.asarray(self.highs)[nearest]
        lows = xp.asarray(self.lows)[nearest]
        # Unlike the RMS, the mean size of the differences hardly feels a few lines.
        mean_size = xp.abs(spectrum.levels - reference).mean()
        broad_square = np.pi / 2 * mean_size**2 - noise[nearest].mean()
        return Comparison(
            levels=spectrum.levels,
            distances=distances,
            reference=reference,
            distance=distances[nearest],
            broad_distance=xp.sqrt(xp.maximum(broad_square, 0)),
            beyond=_beyond(spectrum.levels, highs, lows),
            margins=xp.asarray(self.margins)[nearest],
            noise=noise[nearest],
        )

    def surges(self, seen: Seen, label: Array) -> Array:
        """Return how far any line rises in each stretch, `[stretch]`.

        The rise is over both the rest of the recording and every mask of the class `label`.
        """
        xp = seen.features.__array_namespace__()
        levels = _levels(seen.features, int(self.stretch))
        weights = seen.alive.astype(np.float32)
        usual = (levels * weights[:, None, None]).sum(0) / xp.maximum(weights.sum(), 1)
        known = xp.where((self.classes == label)[:, None, None], self.highs, -np.inf).max(0)
        # A line that wanders with the speed is not new in the band that it moves to.
        usual = xp.stack([_shifted(usual, step) for step in range(-2, 3)]).max(0)
        rises = levels - xp.maximum(usual, known)
        # A knock, or a step in the offset, lifts whole ranges and no line.
        below, above = _shifted(levels, -3), _shifted(levels, 3)
        is_line = levels > xp.maximum(below, above) + _LINE_DB
        return xp.where(is_line, rises, 0).max((1, 2)) * weights

    def changes(
        self, comparison: Comparison, channels: Sequence[str], sample_rate_hz: float
    ) -> list[Change]:
        """Return the places that lie furthest beyond the mask, the furthest first."""
        excess = comparison.excess(strict=True)
        centres = _centres(int(self.stretch))
        least = min(1.0, 0.7 * excess.max())
        found: list[Change] = []
        while len(found) < _MOST_CHANGES and excess.max() > max(least, 0):
            channel, band = np.unravel_index(excess.argmax(), excess.shape)
            near = np.abs(centres - centres[band]) <= max(2, _SLIP * centres[band])
            # A line's skirts rise as far as its top, and only the top tells its frequency.
            moved = np.flatnonzero(near & (excess[channel] > excess[channel, band] / 2))
            louder = np.maximum(comparison.levels, comparison.reference)[channel]
            top = moved[louder[moved].argmax()]
            frequency_hz = centres[top] * sample_rate_hz / int(self.stretch)
            change_db = comparison.levels[channel, top] - comparison.reference[channel, top]
            change = Change(
                channel=channels[channel],
                frequency_hz=float(f"{frequency_hz:.4g}"),
                change_db=round(float(change_db), 1),
            )
            found.append(change)
            excess[channel, np.abs(centres - centres[top]) <= max(4, _SLIP * centres[top])] = 0
            excess[channel, band] = 0
        return found


def spectrum_of(seen: Seen, full: int) -> Spectrum:
    """Average the stretches of the view `lines`."""
    xp = seen.features.__array_namespace__()
    weights = seen.alive.astype(np.float32)
    count = xp.maximum(weights.sum(), 1)
    shares = (weights / count)[:, None, None]
    # A knock in one stretch must not lift the mean of all.
    typical = xp.exp((xp.log(seen.features + 1e-37) * shares).sum(0))
    power = (xp.minimum(seen.features, _KNOCK * typical) * shares).sum(0)
    widths = np.diff(stretches.band_edges(full)).astype(np.float32)
    independent_lines = 0.4 + 1.3 * widths  # within one smoothed band, under a Hann window
    return Spectrum(_levels(power, full), np.float32(_DB**2) / (count * independent_lines))


def _unlikeness(distance_db: Array) -> Array:
    """Map a distance to an excess from 0 to 1, whose square is one half at `LIKE_DB`."""
    return distance_db / distance_db.__array_namespace__().sqrt(distance_db**2 + LIKE_DB**2)


def _levels(power: Array, full: int) -> Array:
    """Map the power `[..., band]` to dB."""
    xp = power.__array_namespace__()
    widths = np.diff(stretches.band_edges(full)).astype(np.float32)
    floor = _DEPTH * (power * widths).sum(-1, keepdims=True) / widths.sum() + 1e-37
    # Bands overlap, so that a line on a band's edge is as high as one in its middle.
    padded = xp.concat([power[..., :1], power, power[..., -1:]], axis=-1)
    smooth = (padded[..., :-2] + 2 * padded[..., 1:-1] + padded[..., 2:]) / 4
    return np.float32(_DB) * xp.log(smooth + floor)


def fit(recordings: Sequence[Recording], classes: np.ndarray, groups: np.ndarray) -> Masks:
    """Learn aligned recordings. Those of one group, such as one file's pieces, count as one."""
    full = views.stretch_for("lines", recordings)
    return _joined(_fit_labels(recordings, classes, groups, full))


def extended(masks: Masks, alike: Sequence[Sequence[Recording]], classes: Sequence[int]) -> Masks:
    """Return the masks, and those of some sets of like recordings, each of one of the `classes`."""
    parts = [masks]
    for recordings, label in zip(alike, classes, strict=True):
        count = len(recordings)
        parts += _fit_labels(
            recordings, np.full(count, label), np.arange(count), int(masks.stretch)
        )
    return _joined(parts)


def _fit_labels(
    recordings: Sequence[Recording], classes: np.ndarray, groups: np.ndarray, full: int
) -> list[Masks]:
    parts = []
    long_enough = np.array([len(recording.signal) >= full for recording in recordings])
    for label in np.unique(classes[long_enough]):
        rows = np.flatnonzero((classes == label) & long_enough)
        rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), _MOST_REFERENCES)).astype(int)]
        references = [recordings[row] for row in rows.tolist()]
        parts.append(_fit_label(references, groups[rows], label, full))
    return parts


def _joined(parts: Sequence[Masks]) -> Masks:
    # Every field but the first, `stretch`, has a row for each reference.
    by_field = zip(*(part[1:] for part in parts), strict=True)
    return Masks(parts[0].stretch, *map(np.concatenate, by_field))


def _fit_label(recordings: Sequence[Recording], groups: np.ndarray, label: int, full: int) -> Masks:
    spectra, counts = [], []
    for recording in recordings:
        seen = views.look("lines", recording.signal, full)
        spectra.append(spectrum_of(seen, full))
        counts.append(seen.count)
    levels = np.array([spectrum.levels for spectrum in spectra])
    noise = np.array([spectrum.noise for spectrum in spectra])
    highest = _highest_near(levels, full, reach=1 + _SLIP)
    lowest = -_highest_near(-levels, full, reach=1 + _SLIP)
    peers = _peers(recordings, levels, groups)

    def mask(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        spare = _spare(rows)
        return np.sort(highest[rows], axis=0)[-1 - spare], np.sort(lowest[rows], axis=0)[spare]

    # The margin that each recording would need in each band, had it been held out.
    needs = np.zeros_like(noise)
    highs, lows = highest.copy(), lowest.copy()
    for index, rows in enumerate(peers):
        if len(rows):
            high, low = mask(rows)
            beyond = np.maximum(_beyond(levels[index], high, low), 0).max(0)
            by_chance = _DEVIATIONS**2 * (noise[index] + noise[rows[0]])
            needs[index] = np.sqrt(np.maximum(beyond**2 - by_chance, 0))
            highs[index] = np.maximum(high, highest[index])
            lows[index] = np.minimum(low, lowest[index])
    # Lines vary alike within an octave or so, and often far more among the resonances than below.
    needs = _highest_near(needs, full, reach=2)
    margins = np.empty_like(noise)
    for index, rows in enumerate(peers):
        if len(rows):
            need = np.sort(needs[[index, *rows]], axis=0)[-1 - _spare(rows)]
            margins[index] = _LEAST_MARGIN_DB * (1 + 1 / len(rows)) + 1.5 * need
            # A line that differs from run to run, as where two sources meet, may differ more still.
            heights = np.sort(highest[[index, *rows]], axis=0)
            spread = (heights[-1 - _spare(rows)] - heights[_spare(rows)]).max(0)
            margins[index] += np.maximum(spread - 3 * np.sqrt(noise[index]), 0)
        else:
            margins[index] = _LONE_MARGIN_DB + _LONE_STRETCH_DB / counts[index]
    margins = np.minimum(margins, _MOST_MARGIN_DB)
    for index, recording in enumerate(recordings):
        frequencies_hz = _centres(full) * (recording.sample_rate_hz or 0) / full
        below_shaft_hz = 0.7 * (recording.rpm or np.inf) / 60
        margins[index, frequencies_hz < min(_DRIFT_HZ, below_shaft_hz)] = _DRIFT_MARGIN_DB
    return Masks(
        stretch=np.array(full),
        classes=np.full(len(recordings), label),
        levels=levels,
        highs=highs,
        lows=lows,
        noise=noise,
        margins=margins,
        peers=np.array(list(map(len, peers))),
    )


def _spare(peers: np.ndarray) -> int:
    """Among enough peers the outermost is ignored, so that one odd file widens no other's mask."""
    return int(len(peers) >= 4)


def _peers(
    recordings: Sequence[Recording], levels: np.ndarray, groups: np.ndarray
) -> list[np.ndarray]:
    """Return the indices of each recording's peers, the nearest first."""
    flat = levels.reshape(len(levels), -1).astype(float)
    products = flat @ flat.T / flat.shape[1]
    squares = products.diagonal()[:, None] + products.diagonal() - 2 * products
    speeds = np.log([recording.rpm or np.nan for recording in recordings])
    apart = np.abs(speeds[:, None] - speeds)
    alike = np.where(np.isnan(apart), squares < _PEER_DB**2, apart < np.log(_PEER_SPEED))
    alike &= groups[:, None] != groups
    return [
        order[row[order]][:_MOST_PEERS]
        for row, order in zip(alike, squares.argsort(1), strict=True)
    ]


def _highest_near(levels: np.ndarray, full: int, *, reach: float) -> np.ndarray:
    """Return the highest of `levels [..., band]` within one line or this ratio of each band."""
    centres = _centres(full)
    firsts = np.searchsorted(centres, np.minimum(centres / reach, centres - 1))
    lasts = np.searchsorted(centres, np.maximum(centres * reach, centres + 1), side="right")
    by_band = [levels[..., first:last].max(-1) for first, last in zip(firsts, lasts, strict=True)]
    return np.stack(by_band, axis=-1)


def _shifted(levels: Array, step: int) -> Array:
    """Return `[..., band]` with each band replaced by the one `step` higher, or by the last."""
    bands = np.arange(levels.shape[-1])
    return levels[..., (bands + step).clip(0, bands[-1])]


def _beyond(levels: Array, highs: Array, lows: Array) -> Array:
    return levels.__array_namespace__().maximum(levels - highs, (lows - levels) / _FALL)


def _centres(full: int) -> np.ndarray:
    """Return the middle of each band, in lines."""
    edges = stretches.band_edges(full)
    return (edges[:-1] + edges[1:] - 1) / 2
