"""Choosing the speed and the faults that best explain the lines of a recording.

The innocent lines are explained first. At each speed that the shaft's own lines allow, the family
that explains most of the rest is a fault, if it explains enough. It then claims its harmonics and
sidebands, and a further fault must rest on the lines that are left.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bdx.condition import families, innocent
from bdx.condition.evidence import HIGHEST_UNKNOWN_ORDER, RACES, Evidence, turns_to_part
from bdx.condition.families import Constants, Families
from bdx.condition.machine import Machine

FAULTS = ("inner", "outer", "cage", "ball")
UNPLACED = "bearing"
DRIVE = "drive"
# An induction motor runs up to 5% below its synchronous speed, and unloaded above its nameplate's.
SPEED_RANGE = (0.95, 1.02)
SLIP = 0.02  # the share by which a bearing's lines may miss its geometry's
_USUAL_SLIP = 0.01  # its standard deviation
_SPEED_STEP = 0.0002
_SPEED_MARGIN = 0.003  # so that a speed at the end of the range is still a peak
_MOST_SPEEDS = 3
# Any line may have sidebands at the shaft's rate, but only a bearing's has them at the cage's.
_SIDEBAND_SHARES = {"inner": 0.25, "ball": 0.5}
_CAGE_SHARE = 0.5  # Other faults and looseness raise the cage's lines too.
_BEHIND = 0.9  # the most that a family scores, if it may only accompany a stronger one
_LEAD = np.log(2)  # nats by which one family's lines must be higher, to overshadow another's
_OVERSHADOWED_SHARE = 0.3  # of the stronger fault's score, which such a family needs to be a fault
_MOST_OTHERS = 2
_LOWEST_UNKNOWN_ORDER = 1.7  # the outer race of a bearing with five balls
_UNKNOWN_COST = 1.0  # nats. A family that may lie anywhere is met by chance more often.
# An inner race has 0.6 orders a ball, and few bearings have under 7. Between these two orders, the
# outer race of a bearing with 10 balls is as likely.
_LOWEST_INNER_ORDER = 3.75
_LIKELY_INNER_ORDER = 4.2
_CAGE_ORDERS = np.arange(0.34, 0.47, 0.001)
_BALLS_TOLERANCE = 0.1
_CLEAR_SIDEBANDS = 0.4  # of the first line's weight
_NO_SIDEBANDS = 0.25
_CAGE_SIDEBANDS = 3  # on either side, which a fault claims. An inner race has only weak ones.
_TRIES = 12  # candidates that are held against finer combs


@dataclass(frozen=True)
class Family:
    """The lines that speak for one fault.

    Attributes:
        fault: One of `FAULTS`, or "bearing" if it cannot be placed, or "drive".
        score: 1 is enough.
        view: The row of `Evidence.envelopes` in which it shows best.
        order: That of its first line, as a multiple of the nominal speed.
        error: The standard deviation of `order`.
        harmonics: The nats by which each stands above noise, clutter and innocent lines.
        sidebands: The same for the stronger pair of sidebands.
        spacing: The orders between the sidebands, if they were looked for.
        depth: The first line's amplitude, as a share of the mean squared envelope.
    """

    fault: str
    score: float
    view: int
    order: float
    error: float
    harmonics: tuple[float, ...]
    sidebands: float
    spacing: float | None
    depth: float


@dataclass(frozen=True)
class Explanation:
    """What accounts for a recording's lines.

    Attributes:
        speed: The shaft's, as a multiple of the nominal one.
        is_shaft_seen: Whether the shaft's own lines tell that speed.
        faults: The families that score 1 or more, the strongest first.
        best: Each fault's best family, however weak, among the lines that stronger ones leave.
        others: Strong families of a drive, or that fit no fault of the given bearing.
    """

    speed: float
    is_shaft_seen: bool
    faults: tuple[Family, ...]
    best: Mapping[str, Family]
    others: tuple[Family, ...]

    @property
    def scores(self) -> dict[str, float]:
        """The score of each of `FAULTS`, and of "bearing" if there is such a family."""
        found = {fault: family.score for fault, family in self.best.items()}
        return dict.fromkeys(FAULTS, 0.0) | found


class _Scene(NamedTuple):
    """What the families are judged against, at one speed."""

    evidence: Evidence
    candidates: Families
    orders: Mapping[str, float] | None
    constants: Constants
    speed: float
    speed_range: tuple[float, float]  # in which a fault's line may put the speed
    shaft: np.ndarray  # [line], the nats that the shaft's comb explains
    gears: np.ndarray  # [line], those that other shafts explain
    mains: np.ndarray  # [line], those that the mains explain
    taken: np.ndarray  # [line], whether it is a harmonic or first sideband of a stronger family
    claimed: np.ndarray  # [line], whether it is any of its sidebands, and so starts no family

    @property
    def innocent(self) -> np.ndarray:
        """The nats `[line]` that a sound machine explains."""
        return np.max([self.shaft, self.gears, self.mains], axis=0)


def explain(
    evidence: Evidence,
    machine: Machine,
    *,
    speed_range: tuple[float, float] = SPEED_RANGE,
    is_swept: bool = False,
    constants: Constants = Constants(),
) -> Explanation:
    """Return the speed and the faults that explain most of the lines.

    Args:
        evidence: The spectra and their lines.
        machine: What is known of its bearing and its gears.
        speed_range: Where to look for the speed, as multiples of the nominal one.
        is_swept: Whether resampling in angle has blurred the lines of the mains.
        constants: The fitted ones.

    Example:
        >>> from bdx.condition.evidence import measure
        >>> strikes = np.arange(40_000) * 71 / 8000 % 1 < 0.1  # 3.55 a turn
        >>> signal = (strikes * np.random.default_rng(0).normal(size=40_000))[:, None]
        >>> evidence = measure(signal, rate_hz=8000, shaft_hz=20, orders=None)
        >>> [(found.fault, round(found.order, 2)) for found in explain(evidence, Machine()).faults]
        [('outer', 3.55)]
    """
    lines = evidence.lines
    speeds = _speeds(evidence, machine, speed_range)
    best_speed = speeds[0][0] if speeds else 1.0
    if not len(lines.order):
        return Explanation(best_speed, bool(speeds), faults=(), best={}, others=())
    orders = machine.orders
    highest_order = max([HIGHEST_UNKNOWN_ORDER, *(orders or {}).values()]) * speed_range[1]
    lowest_order = 0.9 * orders["cage"] * speed_range[0] if orders else _LOWEST_UNKNOWN_ORDER
    candidates = families.gather(
        lines, lowest_order=lowest_order, highest_order=1.03 * highest_order
    )
    mains = innocent.mains_lines(evidence)
    if is_swept:
        mains *= ~innocent.is_broadband(evidence, views=lines.row, orders=lines.order)

    def explain_at(speed: float) -> Explanation:
        # A line on the likeliest comb stays innocent, or a fault could be made of it.
        shaft = np.maximum(lines.comb_support(speed), lines.comb_support(best_speed))
        tolerance = 0.0 if speeds else (speed_range[1] - speed_range[0]) / 20
        gears = [
            lines.comb_support(speed * ratio, tolerance=tolerance) for ratio in machine.shafts[1:]
        ]
        scene = _Scene(
            evidence=evidence,
            candidates=candidates,
            orders=orders,
            constants=constants,
            speed=speed,
            speed_range=(speed, speed) if speeds else speed_range,
            shaft=shaft * bool(speeds),
            gears=np.max([np.zeros(len(mains)), *gears], axis=0),
            mains=mains,
            taken=np.zeros(len(mains), bool),
            claimed=np.zeros(len(mains), bool),
        )
        return _explain(scene, is_shaft_seen=bool(speeds))

    if not speeds:
        return _with_speed_of_fault(explain_at(1.0), orders, speed_range)
    explanations = [explain_at(speed) for speed, _ in speeds]
    totals = []
    for (_, support), explanation in zip(speeds, explanations, strict=True):
        strongest = max((family.score for family in explanation.faults), default=0)
        totals.append(support + constants.enough * max(strongest - 1, 0))
    return explanations[int(np.argmax(totals))]


def _speeds(
    evidence: Evidence, machine: Machine, speed_range: tuple[float, float]
) -> list[tuple[float, float]]:
    """Return the speeds that the shaft's lines allow, each with its support, the best first."""
    lowest, highest = speed_range
    if lowest == highest:
        return [(lowest, 0.0)]
    speeds = np.arange(lowest - _SPEED_MARGIN, highest + _SPEED_MARGIN, _SPEED_STEP)
    # A motor can run in step with the mains, so their lines count for the shaft in part.
    support = innocent.shaft_support(evidence, speeds, mains_share=0.5, meshes=machine.meshes)
    if support.max() < innocent.SEEN:
        return []
    padded = np.pad(support, 1)
    is_peak = (support > padded[:-2]) & (support >= padded[2:]) & (support > support.max() / 2)
    peaks = np.flatnonzero(is_peak)
    peaks = peaks[np.argsort(-support[peaks])][:_MOST_SPEEDS]
    return [(float(speeds[peak]), float(support[peak])) for peak in peaks]


def _with_speed_of_fault(
    explanation: Explanation, orders: Mapping[str, float] | None, speed_range: tuple[float, float]
) -> Explanation:
    """Where the shaft does not show, a fault that misses by more than slip tells the speed."""
    if not orders or not explanation.faults:
        return explanation
    strongest = explanation.faults[0]
    speed = strongest.order / orders[strongest.fault]
    if abs(speed - 1) <= SLIP:
        return explanation
    return replace(explanation, speed=float(np.clip(speed, *speed_range)))


def _explain(scene: _Scene, *, is_shaft_seen: bool) -> Explanation:
    """Take the best family out of the lines, again and again, until none is strong enough."""
    faults: dict[str, Family] = {}
    others: list[Family] = []
    while True:
        unnamed = _unnamed(scene) if not (scene.orders and faults) else None
        if scene.orders:
            weaker = _named(scene, skip=tuple(faults))
        elif unnamed and _is_news(unnamed, faults):
            weaker = {unnamed.fault: unnamed}
        else:
            weaker = {}
        for fault, family in weaker.items():
            if any(_accompanies(scene, family, stronger) for stronger in faults.values()):
                weaker[fault] = replace(family, score=min(family.score, _BEHIND))
        rivals = [family for family in weaker.values() if family.fault != "cage"]
        leader = max(rivals, key=lambda family: family.score, default=None)

        if unnamed and len(others) < _MOST_OTHERS and _comes_first(scene, unnamed, leader):
            others.append(unnamed)
            scene = _claim(scene, unnamed)
            continue
        if leader is None or leader.score < 1:
            break
        faults[leader.fault] = leader
        scene = _claim(scene, leader)
        if not is_shaft_seen and scene.orders:  # A second fault is on the same shaft.
            speed = leader.order / scene.orders[leader.fault]
            scene = scene._replace(speed_range=(speed, speed))

    # The cage's lines must not outvote a fault that they accompany.
    if cage := weaker.get("cage"):
        if faults or others:
            weaker["cage"] = replace(cage, score=min(cage.score, _BEHIND))
        elif cage.score >= 1:
            faults["cage"] = cage
    ranked = tuple(sorted(faults.values(), key=lambda family: -family.score))
    return Explanation(scene.speed, is_shaft_seen, ranked, weaker | faults, tuple(others))


def _is_news(unnamed: Family, faults: Mapping[str, Family]) -> bool:
    """Tell whether a family may be a further fault. Without a geometry, only a race's may be."""
    if not faults:
        return unnamed.fault != DRIVE
    is_apart = all(abs(unnamed.order / found.order - 1) > 2 * SLIP for found in faults.values())
    return is_apart and unnamed.fault in RACES and unnamed.fault not in faults


def _overshadows(scene: _Scene, family: Family, other: Family, *, view: int) -> bool:
    own_level = families.level_of(scene.evidence, view=view, order=family.order)
    return own_level > families.level_of(scene.evidence, view=view, order=other.order) + _LEAD


def _accompanies(scene: _Scene, family: Family, stronger: Family) -> bool:
    """Tell whether a family may be only a stronger fault's countless minor sidebands."""
    is_minor = family.score < _OVERSHADOWED_SHARE * stronger.score
    return is_minor and _overshadows(scene, stronger, family, view=family.view)


def _comes_first(scene: _Scene, unnamed: Family, leader: Family | None) -> bool:
    """Tell whether a family that is no fault of this bearing takes its lines before the leader.

    Otherwise a sideband of a neighbouring bearing's fault could be named as this bearing's.
    """
    if unnamed.score < 1 or (unnamed.fault != DRIVE and not scene.orders):
        return False
    if leader is None:
        return True
    return unnamed.score > leader.score and _overshadows(scene, unnamed, leader, view=unnamed.view)


def _named(scene: _Scene, *, skip: tuple[str, ...]) -> dict[str, Family]:
    """Return the best family within slip of each of the bearing's fault orders."""
    orders = scene.orders or {}
    lowest, highest = scene.speed_range
    spacings = {"inner": scene.speed, "ball": scene.speed * orders["cage"]}
    found = {}
    for fault in FAULTS:
        speeds = scene.candidates.order / orders[fault]
        is_near = (speeds > lowest * (1 - SLIP)) & (speeds < highest * (1 + SLIP))
        is_near &= ~scene.claimed[scene.candidates.line[:, 0]]
        if fault in skip or not is_near.any():
            continue
        judged = scene
        if turns_to_part(orders[fault]) * scene.evidence.resolution > 1:
            judged = scene._replace(shaft=_smooth_comb(scene))
        slips = (speeds / np.clip(speeds, lowest, highest) - 1)[is_near]
        family = _best(
            judged,
            scene.candidates.take(is_near),
            fault=fault,
            spacing=spacings.get(fault),
            costs=(slips / _USUAL_SLIP) ** 2 / 2,
        )
        if family is None or _is_drive(scene, family, needs_supply=True):
            continue
        share = _CAGE_SHARE if fault == "cage" else 1
        found[fault] = replace(family, score=share * family.score)

    # A ball is the rarest cause of a line that a race or the shaft has too, so the cage must show.
    ball = found.get("ball")
    if ball and ball.sidebands < _NO_SIDEBANDS * ball.harmonics[0]:
        rivals = [found[race].order for race in RACES if race in found]
        is_shared = any(abs(order / ball.order - 1) < _USUAL_SLIP for order in rivals)
        order = ball.order / scene.speed
        if is_shared or abs(order - round(order)) < scene.evidence.resolution / 2:
            del found["ball"]
    return found


def _smooth_comb(scene: _Scene) -> np.ndarray:
    """Return the shaft's nats `[line]`, where a bearing's line cannot be parted from its comb.

    The comb then explains a line only up to the height of the harmonics on either side.
    """
    lines = scene.evidence.lines
    rows = lines.row[:, None]
    index = lines.nearest(rows, lines.order[:, None] + scene.speed * np.array([-1, 1]))
    neighbours = scene.shaft[index] * (lines.row[index] == rows)
    neighbours *= index != np.arange(len(index))[:, None]
    return np.minimum(scene.shaft, neighbours.mean(1))


def _unnamed(scene: _Scene) -> Family | None:
    """Return the best family at any order that a bearing can have, placed by its own pattern."""
    order = scene.candidates.order / scene.speed
    is_possible = (order > _LOWEST_UNKNOWN_ORDER) & ~scene.claimed[scene.candidates.line[:, 0]]
    is_possible &= np.abs(order - np.rint(order)) > scene.evidence.resolution / 2
    # Lines that can never make a verdict are most of all lines, and are not worth weighing.
    is_possible &= scene.candidates.support.sum(1) > scene.constants.enough / 2
    explained = scene.innocent
    candidates = scene.candidates.take(is_possible)
    candidates = candidates.take(~families.is_overtone(scene.evidence.lines, candidates, explained))
    family = _best(scene, candidates, fault="outer", spacing=None, costs=_UNKNOWN_COST)
    candidates = candidates.take(candidates.order > _LOWEST_INNER_ORDER * scene.speed)
    modulated = _best(scene, candidates, fault="inner", spacing=scene.speed, costs=_UNKNOWN_COST)
    # Sidebands raise a score, but must not make a family of another's own sideband.
    if modulated and (family is None or _is_carrier(scene, modulated, family)):
        family = modulated
    if family is None:
        return None
    if not scene.orders:
        family = _placed(scene, family)
    if _is_drive(scene, family, needs_supply=False):
        return replace(family, fault=DRIVE)
    return replace(family, fault=UNPLACED) if scene.orders else family


def _is_carrier(scene: _Scene, modulated: Family, plain: Family) -> bool:
    own_level = families.level_of(scene.evidence, view=modulated.view, order=modulated.order)
    plain_level = families.level_of(scene.evidence, view=modulated.view, order=plain.order)
    is_same = abs(modulated.order / plain.order - 1) < SLIP
    return modulated.score > plain.score and (is_same or own_level > plain_level)


def _best(
    scene: _Scene,
    candidates: Families,
    *,
    fault: str,
    spacing: float | None,
    costs: np.ndarray | float = 0.0,
) -> Family | None:
    """Return the candidate with the highest score that is no part of a finer comb.

    `costs` are the nats by which each is unlikely to be this fault, whatever its lines.
    """
    if not len(candidates.order):
        return None
    lines = scene.evidence.lines
    weighed = families.weigh(
        scene.evidence,
        candidates,
        np.where(scene.taken, lines.weight, np.maximum(scene.shaft, scene.gears)),
        mains=scene.mains,
        claimed=scene.claimed,
        spacing=spacing,
        sideband_share=_SIDEBAND_SHARES.get(fault, 0),
        constants=scene.constants,
    )
    scores = np.maximum(weighed.nats - costs, 0) / scene.constants.enough
    for index in np.argsort(-scores)[:_TRIES]:
        view, order = int(candidates.view[index]), float(candidates.order[index])
        if not scores[index]:
            break
        if families.finer_comb(scene.evidence, view=view, order=order, spacing=spacing):
            continue
        return Family(
            fault=fault,
            score=float(scores[index]),
            view=view,
            order=order,
            error=float(candidates.error[index]),
            harmonics=tuple(weighed.harmonics[index].tolist()),
            sidebands=float(weighed.sidebands[index]),
            spacing=spacing,
            depth=float(np.sqrt(lines.power[candidates.line[index, 0]])),
        )
    return None


def _placed(scene: _Scene, family: Family) -> Family:
    """Tell the part from a family's order and sidebands, where no geometry does.

    The shaft carries an inner defect through the load zone, and the cage a ball's. An outer
    defect stands still, though the cage's harmonics, of which it is one, may lie beside it.
    """
    candidates = scene.candidates
    is_own = (candidates.view == family.view) & (candidates.order == family.order)
    own = candidates.take(np.flatnonzero(is_own)[:1])
    explained = np.where(scene.claimed, scene.evidence.lines.weight, scene.innocent)

    def sidebands(spacings: np.ndarray) -> np.ndarray:
        lines = scene.evidence.lines
        sides = families.sidebands_of(lines, own, explained, spacing=spacings[:, None, None])
        return sides.mean(-1).max(-1) / own.support[0, 0]

    order = family.order / scene.speed
    lowest, highest = scene.speed_range
    by_shaft = sidebands(np.arange(lowest, highest + 0.001, 0.002)).max()
    cages = scene.speed * _CAGE_ORDERS
    by_cage = sidebands(cages)
    balls = family.order / cages[by_cage.argmax()]
    is_cage_harmonic = abs(balls - round(balls)) < _BALLS_TOLERANCE
    if by_cage.max() > max(_CLEAR_SIDEBANDS, by_shaft) and not is_cage_harmonic:
        return replace(family, fault="ball", spacing=float(cages[by_cage.argmax()]))
    if order < _LOWEST_INNER_ORDER or max(by_shaft, by_cage.max()) < _NO_SIDEBANDS:
        return replace(family, fault="outer", sidebands=0.0, spacing=None)
    if order > _LIKELY_INNER_ORDER and by_shaft > max(_CLEAR_SIDEBANDS, by_cage.max()):
        return replace(family, fault="inner", spacing=scene.speed)
    return replace(family, fault=UNPLACED)


def _is_drive(scene: _Scene, family: Family, *, needs_supply: bool) -> bool:
    """Tell whether a family is a drive's. One that fits the geometry needs more proof of that."""
    evidence = scene.evidence
    if not innocent.may_be_drive(family.order / scene.speed):
        return False
    if innocent.is_broadband(evidence, views=np.array(family.view), orders=np.array(family.order)):
        return False
    return not needs_supply or innocent.has_supply_tone(
        evidence, order=family.order, speed=scene.speed
    )


def _claim(scene: _Scene, family: Family) -> _Scene:
    """Give a family its harmonics in every view, and their sidebands of the shaft and the cage."""
    lines = scene.evidence.lines
    if family.fault == "outer" and scene.orders:
        cage = family.order / round(scene.orders["outer"] / scene.orders["cage"])
    elif scene.orders:
        cage = scene.speed * scene.orders["cage"]
    else:
        cage = family.spacing or 0

    def has(offsets: np.ndarray) -> np.ndarray:
        shifted = lines._replace(order=lines.order + offsets[:, None])
        members = families.is_member(shifted, family.order, family.error, spacing=None)
        return np.logical_or.reduce(members)

    reach = 1 if family.fault == "inner" else _CAGE_SIDEBANDS
    claimed = has(cage * np.arange(-reach, reach + 1))
    claimed |= families.is_member(lines, family.order, family.error, spacing=scene.speed)
    taken = has((family.spacing or 0) * np.arange(-1, 2))
    return scene._replace(taken=scene.taken | taken, claimed=scene.claimed | claimed | taken)
