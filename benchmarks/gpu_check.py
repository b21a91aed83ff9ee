"""The stages of `benchmarks.gpu` that compare an accelerator's answers with the CPU's."""

import math
import traceback
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import nullcontext
from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np
from scipy.spatial import distance

from bdx.core import archives, threads
from bdx.kernels import backend, precision
from bdx.training import inference, padding
from bdx.training.placement import PlacementConfig, Population
from bdx.training.schedule import Schedule
from bdx.training.trainer import Task
from benchmarks import workloads


class Tolerance(NamedTuple):
    """How far a training may stray from the CPU's in float32.

    Attributes:
        loss_gap: The difference of the losses, as a share of the largest.
        cosine: The least between the two changes of any one kernel. A wrong gradient gives about
            0, even where so few steps hardly move the loss.
    """

    loss_gap: float
    cosine: float


TOLERANCES = {
    precision.FLOAT32: Tolerance(loss_gap=0.01, cosine=0.9),
    precision.BFLOAT16: Tolerance(loss_gap=0.05, cosine=0.5),
}
PROBABILITY_TOLERANCE = 2e-4


class Size(NamedTuple):
    """How long each network trains, and how many windows it then diagnoses."""

    schedule: Schedule
    diagnosed: int


FULL = Size(Schedule(steps=6, checkpoints=3, batch_size=32), diagnosed=workloads.EXAMPLES)
# One batch is diagnosed in the calling thread, the only one that `backend.forms` reaches.
TINY = Size(Schedule(steps=3, checkpoints=1, batch_size=4), diagnosed=32)


def run(arguments):
    """Yield a row for each network. Threads share the work, most of which is compiling."""
    everything = workloads.of_methods() | workloads.of_default_search()
    if unknown := set(arguments.only or ()) - set(everything):
        raise SystemExit(f"--only: {sorted(unknown)} are not among {list(everything)}.")
    is_reference = arguments.stage == "reference"
    if not is_reference and not arguments.tiny and jax.default_backend() == "cpu":
        raise SystemExit("JAX sees no accelerator. --tiny tries the command out on a CPU.")
    size = TINY if arguments.tiny else FULL
    job = write_reference if is_reference else compare

    def row_of(name):
        try:
            figures = job(everything[name], size, arguments.folder / f"{name}.npz")
        except Exception as error:  # One network's fault must not cost the others their check.
            traceback.print_exc()
            figures = {"agrees": False, "cause": type(error).__name__}
        return {"name": name, **figures}

    with ThreadPoolExecutor(threads.cores()) as pool:
        rows = [pool.submit(row_of, name) for name in arguments.only or everything]
        for row in as_completed(rows):
            yield row.result()


def write_reference(workload, size, path):
    """Train and diagnose on the CPU, and keep the answers."""
    placement = PlacementConfig("cores", compute_type=precision.FLOAT32)
    outcomes = train(workload, members_of(workload), size.schedule, placement)
    variables = outcomes[0].variables
    answers = {"losses": np.array([outcome.losses for outcome in outcomes]), "variables": variables}
    if workload.classifies:
        answers["probabilities"] = diagnose(workload, variables, count=size.diagnosed)
    path.write_bytes(archives.as_npz(answers))
    return {"loss": outcomes[0].losses[-1]}


def compare(workload, size, path):
    """Do the same with the accelerator's kernels, and return how far the answers lie apart."""
    reference = archives.read_arrays(path)
    figures = {}
    agrees = True
    with backend.forms(accelerator=True):
        for compute_type, tolerance in TOLERANCES.items():
            outcomes = train_together(workload, size.schedule, compute_type=compute_type)
            gap = max(map(loss_gap, (one.losses for one in outcomes), reference["losses"]))
            cosine = least_cosine(workload, outcomes[0].variables, reference["variables"])
            figures |= {f"{compute_type}_loss_gap": gap, f"{compute_type}_cosine": cosine}
            agrees &= gap <= tolerance.loss_gap and cosine >= tolerance.cosine
        if workload.classifies:
            found = diagnose(workload, reference["variables"], count=size.diagnosed)
            wanted = reference["probabilities"]
            figures["probability_gap"] = float(np.abs(found - wanted).max())
            # Within that tolerance, only a label that is all but tied can change.
            figures["changed_labels"] = int((found.argmax(1) != wanted.argmax(1)).sum())
            agrees &= figures["probability_gap"] <= PROBABILITY_TOLERANCE
    return {"agrees": agrees, **figures}


def train_together(workload, schedule, *, compute_type):
    """Return the members' outcomes under `vmap`. Float32 is taken at the highest precision."""
    widest, narrower = members_of(workload)
    # A further member diverges, and its NaNs must not reach the others in a grouped convolution.
    diverging = replace(widest, learning_rate=math.inf)
    # With a fourth the stack cannot close up, which would compile every program once more.
    members = [widest, narrower, diverging, widest]
    # A given width saves compiling a further program, to measure its memory.
    placement = PlacementConfig("vmap", width=64, compute_type=compute_type)
    is_exact = compute_type == precision.FLOAT32
    with jax.default_matmul_precision("highest") if is_exact else nullcontext():
        return train(workload, members, schedule, placement)[:2]


def loss_gap(found, wanted):
    """Return the largest difference of two curves, as a share; infinity if one has diverged."""
    if len(found) != len(wanted) or not np.isfinite([found, wanted]).all():
        return math.inf
    return float(np.abs(found - wanted).max() / max(np.abs(wanted).max(), 1))


def least_cosine(workload, found, wanted):
    """Return how alike two trainings of the widest member changed the kernel that differs most."""
    inputs = jax.eval_shape(workload.described_by, workloads.tones(workload.window).inputs)
    start = padding.initial_variables(workload.family, members_of(workload)[0], inputs.shape[1:])
    cosines = []
    leaves = (jax.tree.leaves(variables["params"]) for variables in (start, found, wanted))
    for before, one, other in zip(*leaves, strict=True):
        if before.ndim > 1:
            cosines.append(1 - distance.cosine((one - before).ravel(), (other - before).ravel()))
    return float(np.min(cosines))


def members_of(workload):
    """Return the widest member, and one with three quarters of its widths and another seed."""
    family = workload.family
    sized = family.widest if family.inner is None else vars(family.widest)[family.inner]
    widest = {name: vars(sized)[name] for name in workload.member.widths}
    narrower = {name: width * 3 // 4 for name, width in widest.items()}
    return [
        replace(workload.member, widths=widest),
        replace(workload.member, widths=narrower, seed=1),
    ]


def train(workload, members, schedule, placement):
    """Return the members' outcomes, in their order."""
    windows, labels = workloads.tones(workload.window)
    examples = workload.batch(inference.apply_front_end(workload.described_by, windows), labels)
    held_out = jax.tree.map(lambda array: array[: workloads.HELD_OUT], examples)
    # One bucket for all members spares the CPU a program.
    steps = dict.fromkeys(workload.family.width_steps, 2**16)
    family = replace(workload.family, width_steps=steps)
    population = Population(family, [Task(examples, held_out)], placement)
    outcomes = dict(population.run(members, schedule))
    return [outcomes[index] for index in range(len(members))]


def diagnose(workload, variables, *, count):
    """Return the probabilities `[window, class]` that a diagnosis would start from."""
    family = workload.family
    windows = workloads.tones(workload.window).inputs[:count]
    inputs = inference.apply_front_end(workload.described_by, windows)
    outputs = inference.apply(family.widest, variables, inputs, front_end=family.front_end)
    return outputs.probabilities
