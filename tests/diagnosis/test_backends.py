"""What makes a diagnosis the same on every backend, and a good neighbour on a GPU."""

import os
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import flax.linen as nn
import jax
import numpy as np
import pytest

import bdx
from bdx.kernels import backend
from bdx.pipeline.front_ends import Spectrogram
from bdx.training import inference

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format2"
RESERVING = "XLA_PYTHON_CLIENT_PREALLOCATE"


def assert_full_precision(function, windows):
    """Lower `function` as an accelerator would, for a user who has asked JAX for speed."""
    with backend.forms(accelerator=True), jax.default_matmul_precision("bfloat16"):
        text = jax.jit(function).lower(windows).as_text()
    products = re.findall(r"stablehlo\.(?:dot_general|convolution).*", text)
    assert products
    assert [product for product in products if product.count("HIGHEST") != 2] == []
    assert "bf16" not in text


@pytest.mark.parametrize("method", ["auto", "ckam", "dscnn", "gcnn", "mlzsl", "sadbn"])
def test_a_stored_model_is_applied_in_full_precision(method):
    model = bdx.load(FIXTURES / method)
    network, variables = model.classifier.network, model.classifier.variables
    apply = partial(inference.apply, network, variables, front_end=model.classifier.front_end)
    shape = 2, model.preprocessing.window, len(model.preprocessing.channels)
    assert_full_precision(apply, np.zeros(shape, np.float32))


def test_a_users_module_and_a_front_end_alone_are_applied_in_full_precision():
    class Own(nn.Module):
        @nn.compact
        def __call__(self, windows, *, train):
            return nn.Dense(2)(nn.Conv(4, (3,))(windows).mean(1))

    windows = np.zeros((2, 256, 1), np.float32)
    shapes = jax.eval_shape(partial(Own().init, train=False), jax.random.key(0), windows)
    variables = jax.tree.map(lambda like: np.ones(like.shape, like.dtype), shapes)
    assert_full_precision(partial(inference.apply, Own(), variables), windows)
    assert_full_precision(partial(inference.apply_front_end, Spectrogram()), windows)


def test_an_export_takes_the_cpus_forms_on_any_backend(tmp_path):
    model = bdx.load(FIXTURES / "gcnn")
    bdx.export(model, tmp_path / "cpu.onnx")
    with backend.forms(accelerator=True):
        bdx.export(model, tmp_path / "accelerator.onnx")
    assert (tmp_path / "accelerator.onnx").read_bytes() == (tmp_path / "cpu.onnx").read_bytes()


def test_diagnose_starts_jax_without_reserving_memory(tmp_path):
    # JAX's plugin for CUDA reads the variable where this one does.
    (tmp_path / "jax_plugins").mkdir()
    (tmp_path / "jax_plugins" / "witness.py").write_text(
        f"import os\ndef initialize(): print('reserves:', os.environ.get({RESERVING!r}))"
    )
    arguments = ["diagnose", f"{FIXTURES}/sadbn", f"{FIXTURES}/outer.npy", "--sample_rate_hz=5120"]
    script = (
        f"import os; from bdx.cli.main import main; main({arguments});"
        f"print('afterwards:', os.environ.get({RESERVING!r}))"
    )
    environment = {name: value for name, value in os.environ.items() if name != RESERVING}
    printed = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True
    )
    assert "reserves: false" in printed
    assert "afterwards: None" in printed


def test_a_users_choice_to_reserve_memory_stands(monkeypatch):
    monkeypatch.setenv(RESERVING, "true")
    backend.start_without_reserving()
    assert os.environ[RESERVING] == "true"
