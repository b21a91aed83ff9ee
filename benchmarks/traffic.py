"""The kernels of a compiled loop and the bytes that they move, read from the text of its HLO.

A kernel counts with the whole of each operand and result, once. That overstates what a cache would
serve and what a kernel reads only in part, and understates what it reads several times.
"""

import math
import re
from typing import NamedTuple

_ARRAY = re.compile(r"\b(pred|[a-z]+(\d+)\w*)\[([\d,]*)\]")
_INSTRUCTION = re.compile(r"\s+(?:ROOT )?%(\S+) = (\(.*?\)|\S+) ([\w-]+)\((.*?)\)(.*)")
_NAME = re.compile(r"%([\w.-]+)")
_CALLED = re.compile(r"(?:body|condition|calls|to_apply|\w+_computations?)=(\{.*?\}|%[\w.-]+)")
# These only name a buffer, or part of one.
_FREE = ("parameter", "constant", "tuple", "get-tuple-element", "bitcast", "opt-barrier")
_CONTROL = ("while", "conditional", "call")
_TO_HOST = ("infeed", "outfeed", "send", "recv")
_HOST_MEMORY = "S(5)"


class Instruction(NamedTuple):
    name: str
    shape: str
    opcode: str
    operands: list[str]
    attributes: str

    @property
    def called(self):
        """The names of the computations that it runs."""
        return _NAME.findall(" ".join(_CALLED.findall(self.attributes)))


class Kernel(NamedTuple):
    instruction: Instruction
    bytes: int


def parse(text):
    """Return each computation's instructions by its name. The program's own is called "entry"."""
    computations = {}
    for line in text.splitlines():
        if line.startswith("ENTRY"):
            instructions = computations["entry"] = []
        elif line.startswith("%"):
            instructions = computations[_NAME.match(line)[1]] = []
        elif found := _INSTRUCTION.match(line):
            name, shape, opcode, operands, attributes = found.groups()
            operands = _NAME.findall(operands)
            instructions.append(Instruction(name, shape, opcode, operands, attributes))
    return computations


def size(shape):
    """Return the bytes of an array or a tuple, such as 48 for "bf16[4,6]{1,0}"."""
    total = 0
    for _, bits, sides in _ARRAY.findall(shape):
        values = math.prod(int(side) for side in sides.split(",") if side)
        total += values * int(bits or 8) // 8
    return total


def loop(computations):
    """Return the program's one outer loop."""
    [found] = [one for one in computations["entry"] if one.opcode == "while"]
    return found


def kernels(computations, control):
    """Return the kernels of one round of the loop `control`."""
    rounds = re.search(r'"known_trip_count":\{"n":"(\d+)"', control.attributes)
    found = []
    for name in control.called:
        shapes = {one.name: one.shape for one in computations[name]}
        for one in computations[name]:
            if one.opcode in _CONTROL:
                found += kernels(computations, one)
            elif one.opcode not in _FREE:
                read = sum(size(shapes[operand]) for operand in set(one.operands))
                found.append(Kernel(one, read + size(_without_scratch(one))))
    return found * (int(rounds[1]) if rounds else 1)


def _without_scratch(instruction):
    """Return the shape of a result, without the workspace that cuBLAS and cuDNN may not touch."""
    if instruction.opcode == "custom-call":
        return re.sub(r"[su]8\[\d+\]", "", instruction.shape)
    return instruction.shape


def host_copies(computations, control):
    """Return the instructions under `control` that pass data to or from the host."""
    found = []
    for name in control.called:
        for one in computations[name]:
            is_callback = re.search(r'custom_call_target="[^"]*(callback|Host)', one.attributes)
            if one.opcode in _TO_HOST or _HOST_MEMORY in one.shape or is_callback:
                found.append(one)
            found += host_copies(computations, one)
    return found
