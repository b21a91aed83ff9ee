"""Each mesh of a gearbox, and the sidebands by which a damaged or eccentric gear shows."""

from collections.abc import Sequence

import numpy as np

from bdx.condition.evidence import Evidence
from bdx.condition.findings import Mesh, Sidebands
from bdx.condition.machine import Machine
from bdx.signal.peaks import Peaks

MESH_HARMONICS = np.array([1, 2, 3])
SIDEBANDS = np.array([-3, -2, -1, 1, 2, 3])
_SHOWS = 1.0  # nats above what is usual for noise
_MESH_TOLERANCE = 0.002  # of the speed that was found
_SIDEBAND_LINES = 1.0  # A sideband lies within this many lines of where the mesh puts it.


def meshes_of(
    evidence: Evidence, machine: Machine, *, speed: float, channels: Sequence[str]
) -> list[Mesh]:
    """Describe each stage of the machine.

    Args:
        evidence: The spectra.
        machine: Its tooth counts.
        speed: That of its first shaft, as a multiple of the evidence's nominal one.
        channels: The name of each row of the spectra.
    """
    gears = [
        (int(teeth), speed * machine.shafts[(place + 1) // 2])
        for place, teeth in enumerate(machine.teeth)
    ]
    stages = [gears[first : first + 2] for first in range(0, len(gears), 2)]
    return [_mesh(evidence, stage, channels) for stage in stages]


def _mesh(evidence: Evidence, gears: list[tuple[int, float]], channels: Sequence[str]) -> Mesh:
    """Describe the mesh of one or two gears, each given by its teeth and its speed."""
    teeth, speed = gears[0]
    order = teeth * speed
    hz = order * evidence.shaft_hz
    support = evidence.tones.support(np.array(order), error=_MESH_TOLERANCE * order)
    if not np.any(support > _SHOWS):
        is_within = order < evidence.spectra.step * evidence.spectra.power.shape[1]
        why = "does not show" if is_within else "lies above half the sample rate"
        return Mesh(
            frequency_hz=hz,
            channel=None,
            amplitudes=[None] * len(MESH_HARMONICS),
            sidebands=[
                Sidebands(teeth=teeth, spacing_hz=speed * evidence.shaft_hz, count=0, level_db=None)
                for teeth, speed in gears
            ],
            evidence=f"The mesh at {hz:.1f} Hz {why}.",
        )
    best = int(support.argmax())
    row = int(evidence.tones.row[best])
    tones = evidence.tones.take(evidence.tones.row == row)
    centre = float(evidence.tones.order[best])
    reach = _SIDEBAND_LINES * evidence.resolution
    powers = [_power(tones, number * centre, reach=number * reach) for number in MESH_HARMONICS]

    fastest = max(speed for _, speed in gears)
    sidebands = []
    sentences = [
        f"The mesh at {hz:.1f} Hz has an amplitude of {powers[0] ** 0.5:.3g} on {channels[row]}."
    ]
    for teeth, speed in gears:
        is_parted = speed > 2 * reach
        # Where both gears would make a line, it counts for the faster one, as its lower sideband.
        offsets = speed * SIDEBANDS
        is_shared = np.abs(offsets - np.rint(offsets / fastest) * fastest) <= reach
        offsets = offsets[is_parted & ~(is_shared & (speed < fastest))]
        sides = [_power(tones, centre + offset, reach=reach) for offset in offsets]
        found = Sidebands(
            teeth=teeth,
            spacing_hz=speed * evidence.shaft_hz,
            count=int(np.count_nonzero(sides)),
            level_db=float(10 * np.log10(sum(sides) / powers[0])) if any(sides) else None,
        )
        sidebands.append(found)
        sentences.append(_sentence(found, is_parted=is_parted))
    return Mesh(
        frequency_hz=hz,
        channel=channels[row],
        amplitudes=[power**0.5 or None for power in powers],
        sidebands=sidebands,
        evidence=" ".join(sentences),
    )


def _power(tones: Peaks, order: float, *, reach: float) -> float:
    """Return the power of the highest tone within `reach` of an order, or 0."""
    is_near = (np.abs(tones.order - order) <= reach) & (tones.weight > _SHOWS)
    return float(tones.power[is_near].max(initial=0))


def _sentence(sidebands: Sidebands, *, is_parted: bool) -> str:
    gear = f"The gear of {sidebands.teeth} teeth ({sidebands.spacing_hz:.2f} Hz)"
    if not is_parted:
        return f"{gear} turns too slowly for its sidebands to be resolved."
    if sidebands.level_db is None:
        return f"{gear} makes no sidebands."
    return (
        f"{gear} makes {sidebands.count} of 6 sidebands, together at {sidebands.level_db:+.0f} dB."
    )
