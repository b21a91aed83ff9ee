"""The store of traced programs: it serves what is the same, and never anything else."""

import functools
import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import flax.linen as nn
import jax
import numpy as np
import optax
import pytest

import bdx
from bdx.kernels import backend, precision
from bdx.nets.adapter import Adapter
from bdx.nets.dscnn import DualScaleCNN
from bdx.nets.perceptron import Perceptron
from bdx.pipeline.front_ends import Spectrogram, Unchanged, VisibleUnits
from bdx.training import fingerprints, inference, objectives, runtime, traces
from bdx.training.padding import Setup
from bdx.training.programs import Program

PACKAGE = Path(bdx.__file__).parent
WINDOWS = np.random.default_rng(0).normal(size=(2, 8, 1)).astype(np.float32)


@pytest.fixture
def store(tmp_path, monkeypatch):
    """The folder of an open store, in a process that pretends to have only just begun."""
    monkeypatch.setattr(runtime, "trace_store", runtime.TraceStore(tmp_path, time.time() + 5))
    monkeypatch.setattr(jax, "local_device_count", lambda: 1)
    return tmp_path


@pytest.fixture
def exports(monkeypatch):
    """A list that gains an item whenever a program is traced for the store."""
    calls = []
    export = jax.export.export
    monkeypatch.setattr(jax.export, "export", lambda jitted: calls.append(1) or export(jitted))
    return calls


def run_anew(front_end=VisibleUnits(), windows=WINDOWS):
    """Run a program of which this process remembers nothing."""
    program = Program(inference._front_end_only)
    return np.asarray(program(front_end, (), windows, np.float32(0)))


def test_a_second_run_traces_nothing_and_gives_the_plain_result(store, exports):
    first, second = run_anew(), run_anew()
    assert len(exports) == 1 and np.array_equal(first, second)
    np.testing.assert_allclose(second, VisibleUnits()(WINDOWS), atol=1e-6)


def test_a_result_keeps_its_structure(store, exports):
    network = Perceptron(classes=2, is_linear=True)
    variables = {"params": {"head": {"kernel": np.eye(2, dtype="f"), "bias": np.zeros(2, "f")}}}
    arguments = (Unchanged(), network, "features"), variables, np.eye(2, dtype="f"), 0.0
    for _ in range(2):
        outputs = Program(inference._forward)(*arguments)
    assert len(exports) == 1 and type(outputs) is inference.Outputs
    assert [array.tolist() for array in outputs.sown] == [[[1, 0], [0, 1]]]


def test_other_arguments_get_a_program_of_their_own(store, exports):
    run_anew()
    for front_end, windows in [
        (VisibleUnits(spectrum=False), WINDOWS),
        (VisibleUnits(), WINDOWS[:, :6]),
        (VisibleUnits(), (9 * WINDOWS).astype(np.int32)),
    ]:
        np.testing.assert_allclose(run_anew(front_end, windows), front_end(windows), atol=1e-6)
    assert len(exports) == 4


def test_other_circumstances_get_a_program_of_their_own(store, exports, monkeypatch):
    run_anew()
    for context in (
        precision.computing_in(precision.BFLOAT16),
        backend.forms(accelerator=True),
        jax.default_matmul_precision("highest"),
    ):
        with context:
            run_anew()
    for library in ("jax", "jaxlib", "flax", "optax", "numpy"):
        monkeypatch.setattr(sys.modules[library], "__version__", "99.0.0")
        run_anew()
    assert len(exports) == 1 + 3 + 5


def test_the_store_knows_every_context_that_changes_a_trace():
    counts = {path: path.read_text().count("make_user_context(") for path in PACKAGE.rglob("*.py")}
    found = {path.stem: count for path, count in counts.items() if count}
    assert found == {"precision": 1, "backend": 1}, "Add the new one to traces._circumstances."


@pytest.mark.parametrize("damage", ["cut", "flipped", "swapped"])
def test_a_damaged_entry_heals(store, exports, damage):
    run_anew(VisibleUnits(spectrum=False))
    [other] = store.iterdir()
    wanted = run_anew()
    [entry] = set(store.iterdir()) - {other}
    content = bytearray(entry.read_bytes())
    content[-100] ^= 1
    damaged = {"cut": content[:50], "flipped": content, "swapped": other.read_bytes()}
    entry.write_bytes(damaged[damage])
    assert np.array_equal(run_anew(), wanted) and np.array_equal(run_anew(), wanted)
    assert len(exports) == 3


def test_a_store_that_cannot_be_written_only_costs_time(store, monkeypatch):
    (store / "file").touch()
    monkeypatch.setattr(runtime, "trace_store", runtime.trace_store._replace(folder=store / "file"))
    np.testing.assert_allclose(run_anew(), VisibleUnits()(WINDOWS), atol=1e-6)


def test_a_users_function_is_traced_each_time(store):
    for factor in (2, 3):
        found = run_anew(lambda windows, speeds, factor=factor: factor * windows)
        assert np.array_equal(found, factor * WINDOWS)
    assert not list(store.iterdir())


def test_shapes_are_stored(store, monkeypatch):
    def shapes():
        return traces.shapes(functools.partial(optax.tree.ones_like), {"a": 1.0, "b": None})

    wanted = shapes()
    monkeypatch.setattr(jax, "eval_shape", None)
    assert shapes() == wanted and wanted["a"].shape == ()


class OwnNetwork(nn.Module):
    pass


class OwnPair(NamedTuple):
    first: int


@functools.wraps(objectives.mistakes)
def disguised(logits, batch):
    return logits


@pytest.mark.parametrize(
    "value",
    [
        Setup(OwnNetwork()),
        Adapter(OwnNetwork()),
        type("Perceptron", (Perceptron,), {"__module__": Perceptron.__module__})(2),
        Setup(Perceptron(2), optimizer=optax.adam(lambda step: 0.1)),
        disguised,
        OwnPair(1),
        np.zeros(3),
        object(),
    ],
)
def test_what_bdx_did_not_write_has_no_fingerprint(value):
    with pytest.raises(fingerprints.UnknownError):
        fingerprints.of(value)


def test_each_part_of_a_setup_changes_its_fingerprint():
    def usual():
        return Setup(DualScaleCNN(3), optimizer=optax.adam(1.0))

    changes = [
        {},
        {"network": DualScaleCNN(3, stem_channels=8)},
        {"network": Adapter(DualScaleCNN(3))},
        {"front_end": Spectrogram()},
        {"optimizer": optax.adam(1.0, b1=0.8)},
        {"optimizer": optax.adam(0.5)},
        {"optimizer": optax.sgd(1.0)},
        {"objective": replace(usual().objective, errors=objectives.cross_entropy)},
        {"compute_type": precision.BFLOAT16},
    ]
    found = [fingerprints.of(replace(usual(), **change)) for change in changes]
    assert len(set(found)) == len(changes) and fingerprints.of(usual()) == found[0]
    assert len({fingerprints.of(value) for value in (1, 1.0, True, "1", np.int32(1), (1,))}) == 6


SCRIPT = """
import sys, pathlib, numpy as np
from bdx.training import runtime
runtime.cache_compilations()
from bdx.training import objectives
from bdx.training.programs import Program
path = pathlib.Path(objectives.__file__)
if sys.argv[1:]:
    path.write_text(path.read_text().replace("return array + 2", "return array + 3"))
print(Program(objectives.added)(None, np.int32(0)))
"""


def test_an_edit_of_bdx_is_never_served_the_old_program(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "bdx", ignore=shutil.ignore_patterns("__pycache__"))
    source = tmp_path / "bdx" / "training" / "objectives.py"
    original = source.read_text()

    def run(*arguments):
        for path in tmp_path.rglob("*.py"):  # as if it was installed long ago
            os.utime(path, (1e9, 1e9))
        variables = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
        command = [sys.executable, "-c", SCRIPT, *arguments]
        printed = subprocess.check_output(command, cwd=tmp_path, env=os.environ | variables)
        return int(printed), len(list(tmp_path.glob("bdx_traced/*")))

    source.write_text(original + "def added(_, array): return array + 1\n")
    assert run() == (1, 1)
    source.write_text(original + "def added(_, array): return array + 2\n")
    assert run("edit while running") == (2, 1)  # The old code must not pass for the new.
    assert run() == (3, 2)
