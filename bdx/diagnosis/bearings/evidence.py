"""What `screen` finds in each stretch of a recording, in a form that is the same on every rig."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bdx.condition import assessment
from bdx.condition.explanation import UNPLACED
from bdx.condition.families import Constants
from bdx.condition.findings import Screening
from bdx.condition.shaft import shaft_of
from bdx.core.errors import BdxError
from bdx.core.recording import Recording
from bdx.diagnosis import speed
from bdx.pipeline.align import flat_channels
from bdx.signal.bearing import orders_in

# Stored models depend on these three, and on `features_of`.
FAULTS = ("inner", "outer", "ball", "cage")
_STRETCH_TURNS = 250  # at least, unless the recording is shorter. Weak lines need many turns.
# The scores that give half a feature. A regression's boundary lies below a half, and so near a
# score of 1. A family that fits no fault may lie anywhere, so it needs more.
_HALF_SCORES = np.array([1.1, 1.1, 1.1, 1.1, 1.5])
FEATURES = len(_HALF_SCORES)


class Evidence(NamedTuple):
    """The scores of a recording's equal stretches."""

    scores: np.ndarray  # [stretch, 5]: `FAULTS`, then a family that fits none of them
    is_running: np.ndarray  # [stretch]; the scores are 0 where it is flat or stopped


class Setup(NamedTuple):
    """How a recording was made, as far as its facts tell one rig from another."""

    orders: tuple[float, ...]  # of `FAULTS`
    channels: tuple[str, ...]
    sample_rate_hz: float

    def has_bearing_of(self, other: "Setup") -> bool:
        """Tell whether both have one geometry, up to the rounding of a data sheet."""
        return bool(np.allclose(self.orders, other.orders, rtol=0.01))


def setup_of(recording: Recording) -> Setup:
    """Return a recording's setup. Refuse one that lacks its bearing or its speed."""
    orders = orders_in(recording)
    if orders is None:
        raise BdxError(
            f"{recording.source}: its bearing is not known, and the model needs it to find the "
            "lines of a fault. Give it with --bearing, --geometry or --orders, or in the "
            "manifest's column of that name."
        )
    if not speed.has_speed(recording):
        raise BdxError(
            f"{recording.source}: its shaft speed is not known, and the model needs it to find "
            "the lines of a fault. Give it with --rpm or in the manifest's rpm column."
        )
    return Setup(
        orders=tuple(orders[fault] for fault in FAULTS),
        channels=tuple(sorted(name.casefold() for name in recording.channels)),
        sample_rate_hz=float(recording.sample_rate_hz or 0),
    )


def measure(
    recording: Recording, constants: Constants, *, fewest: int = 1, most: int | None = None
) -> Evidence:
    """Cut a recording into equal stretches, and screen each at its own rate, on all its channels.

    Args:
        recording: It must have its bearing and its speed.
        constants: Those of `screen`, as they were when the model was trained.
        fewest: The fewest stretches to cut it into.
        most: Screen only so many, spread evenly. By default all.

    Example:
        >>> from dataclasses import replace
        >>> from bdx.datasets.simulate import Rig, simulate
        >>> run = simulate("outer", 20_000, seed=0, rig=Rig(channels=1, noise=0.3))
        >>> found = measure(replace(run, rpm=1800, bearing="6205"), Constants())
        >>> (found.scores > 1).tolist()
        [[False, True, False, False, False]]
    """
    recording = assessment.usable(recording)
    shaft = shaft_of(recording)
    samples = len(recording.signal)
    turns = samples / (recording.sample_rate_hz or np.nan) * shaft.hz
    count = max(fewest, int(turns // _STRETCH_TURNS))
    spans = list(pairwise(samples * number // count for number in range(count + 1)))
    if most and count > most:
        spans = [spans[number * count // most] for number in range(most)]

    scores = np.zeros((len(spans), FEATURES))
    is_running = np.zeros(len(spans), bool)
    for index, (start, stop) in enumerate(spans):
        stretch = recording
        if count > 1:
            stretch = speed.part_of(recording, shaft, start=start, stop=stop)
        if count > fewest and _is_idle(stretch):
            continue
        screening = assessment.assess(stretch, constants=constants)
        if not screening.stopped:
            scores[index], is_running[index] = _scores(screening), True
    return Evidence(scores, is_running)


def _is_idle(stretch: Recording) -> bool:
    """Tell whether a stretch of a long recording is a dropout, or its shaft hardly turns."""
    turns = len(stretch.signal) / (stretch.sample_rate_hz or np.nan) * (stretch.rpm or 0) / 60
    return turns < assessment.FEWEST_TURNS or bool(flat_channels(stretch.signal).all())


def _scores(screening: Screening) -> list[float]:
    explanation = screening.explanation
    strays = [family.score for family in explanation.others if family.fault == UNPLACED]
    # Beside a fault that was found, further lines are most likely its own.
    stray = 0.0 if explanation.faults else max(strays, default=0.0)
    return [*(screening.scores[fault] for fault in FAULTS), stray]


def features_of(scores: np.ndarray) -> np.ndarray:
    """Map `scores [stretch, 5]` to how surely each family is there, from 0 to 1.

    Clear lines all come near 1, since their height tells more about the rig than about the fault.
    A ball's defect often shows at the cage's rate alone, so the cage's lines count for it too.

    Example:
        >>> features_of(np.array([[1.1, 3, 0, 0.8, 0]])).round(2).tolist()
        [[0.5, 1.0, 0.13, 0.13, 0.0]]
    """
    inner, outer, ball, cage, stray = scores.T
    by_feature = np.stack([inner, outer, np.maximum(ball, cage), cage, stray], axis=1)
    powers = (by_feature / _HALF_SCORES) ** 6
    return powers / (1 + powers)
