"""The lines at which a machine's parts show in a spectrum."""

from collections.abc import Collection, Mapping, Sequence

from bdx.report.viewer import Comb

SHAFT = "shaft"
_FAULT_COLOURS = {
    "inner": "#1f77d0",
    "outer": "#d62728",
    "ball": "#1e8a44",
    "cage": "#8e44ad",
    "bearing": "#a0522d",
}
_SHAFT_COLOUR = "#b86200"
_GEAR_COLOUR = "#00838f"
_MAINS_COLOUR = "#6b6b00"
_MAINS_HZ = (50, 60)


def machine_combs(
    faults: Mapping[str, float],
    *,
    shafts: Sequence[float] = (1.0,),
    meshes: Sequence[float] = (),
    switched_on: Collection[str] = (),
) -> list[Comb]:
    """Return the combs of a bearing's faults, the shafts, the gears' meshes and the mains.

    Args:
        faults: The order of each fault that is known.
        shafts: The order of each shaft. The first is 1.
        meshes: The order of each stage's mesh. The stage's first shaft spaces its sidebands.
        switched_on: The names of those that the page opens with.

    Example:
        >>> [comb.name for comb in machine_combs({"outer": 3.6}, shafts=(1, 0.5), meshes=[20])]
        ['outer', 'shaft', 'shaft 2', 'mesh', '50 Hz mains', '60 Hz mains']
    """
    # A defect on a turning part passes through the load zone, which modulates its impacts.
    sidebands = {"inner": 1.0, "ball": faults.get("cage")}
    combs = [
        Comb(fault, order=faults[fault], sidebands=sidebands.get(fault), colour=colour)
        for fault, colour in _FAULT_COLOURS.items()
        if fault in faults
    ]
    combs.append(Comb(SHAFT, order=1.0, colour=_SHAFT_COLOUR))
    for number, order in enumerate(shafts[1:], start=2):
        combs.append(Comb(f"{SHAFT} {number}", order=order))
    for stage, order in enumerate(meshes):
        name = mesh_name(stage, stages=len(meshes))
        combs.append(Comb(name, order=order, sidebands=shafts[stage], colour=_GEAR_COLOUR))
    combs += [Comb(f"{hz} Hz mains", hz=hz, colour=_MAINS_COLOUR) for hz in _MAINS_HZ]
    return [comb._replace(is_on=comb.name in switched_on) for comb in combs]


def mesh_name(stage: int, *, stages: int) -> str:
    """Return what the comb of a stage is called. The first stage is 0."""
    return f"mesh {stage + 1}" if stages > 1 else "mesh"
