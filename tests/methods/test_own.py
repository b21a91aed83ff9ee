"""A user's Flax module as a model. Its folder runs no code, so loading needs the class."""

import json
import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import bdx
from bdx.diagnosis.onnx import graph, tracing

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
STORED = Path(__file__).parents[1] / "fixtures" / "format2_own"
QUICK = {"method.training.epochs": 10, "data.windows_per_class": 50, "data.window": 256}


class Filters(nn.Module):
    """The module of the stored model, which lacked the last field."""

    classes: int
    widths: tuple[int, ...] = (4,)
    activation: Callable = nn.relu

    @nn.compact
    def __call__(self, windows, *, train):
        for width in self.widths:
            windows = nn.Conv(width, (8,))(windows)
            norm = nn.BatchNorm(use_running_average=not train, momentum=0.9)
            windows = self.activation(norm(windows))
        return nn.Dense(self.classes)(windows.mean(1))


def run_onnx(content, **inputs):
    import onnxruntime

    return onnxruntime.InferenceSession(content).run(None, inputs)


def test_the_stored_model_gives_its_old_answers():
    model = bdx.load(STORED / "own", network=Filters)
    assert model.method == "own" and model.classifier.network == Filters(3, widths=(6, 3))
    expected = json.loads((STORED / "expected.json").read_text())["own"]
    for found, want in zip(bdx.diagnose(model, STORED / "manifest.csv"), expected, strict=True):
        assert found.probabilities == pytest.approx(want["probabilities"], abs=1e-3)
        assert found.verdict == want["verdict"]


def test_a_module_trains_saves_evaluates_and_exports(manifest, tmp_path):
    make = partial(Filters, widths=(5,), activation=nn.gelu)
    trained = bdx.train(manifest, method=make, settings=QUICK, out=tmp_path / "model")
    with pytest.raises(bdx.BdxError, match=r"answers otherwise.*partial\(Filters, field="):
        bdx.load(tmp_path / "model", network=Filters)
    model = bdx.load(tmp_path / "model", network=partial(Filters, activation=nn.gelu))
    assert bdx.evaluate(model, manifest).confusion == bdx.evaluate(trained, manifest).confusion

    recording = bdx.read(manifest.parent / "inner.npy")
    recording = replace(recording, signal=recording.signal[: 256 * 40], sample_rate_hz=5120)
    want = trained.diagnose(recording)
    bdx.export(model, tmp_path / "model.onnx")
    windows = recording.signal.reshape(40, 256, 2)
    probabilities, verdict, *_ = run_onnx(tmp_path / "model.onnx", windows=windows)
    np.testing.assert_allclose(probabilities, want.timeline, atol=1e-4)
    assert verdict.item() == want.verdict


@pytest.mark.parametrize("command", ["diagnose", "evaluate", "export"])
def test_a_command_names_the_class_and_the_cure(command, tmp_path):
    rest = f"--out={tmp_path / 'm.onnx'}" if command == "export" else str(STORED / "manifest.csv")
    with pytest.raises(bdx.BdxError, match=r"bdx.load\(folder, network=Filters\)"):
        import_module(f"bdx.cli.{command}").run([str(STORED / "own"), rest], started=0)


def test_a_class_that_does_not_belong_is_refused():
    with pytest.raises(bdx.BdxError, match=r"Dense does not fit it .* the class Filters"):
        bdx.load(STORED / "own", network=nn.Dense)
    with pytest.raises(bdx.BdxError, match="holds no Flax module of your own"):
        bdx.load(STORED / "adapted", network=Filters)


class Unpooled(nn.Module):
    classes: int

    @nn.compact
    def __call__(self, windows, *, train):
        return nn.Dense(self.classes)(windows)


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (Filters(3), "Give the class Filters, and not one of its modules"),
        (nn.Dense, "Dense cannot be trained: .*'train'"),
        (Unpooled, r"returns the shape \(1, 256, 3\)"),
    ],
)
def test_a_module_that_breaks_the_contract_is_told_so(method, message, manifest):
    with pytest.raises(bdx.BdxError, match=message):
        bdx.train(manifest, method=method, settings=QUICK)


LAYERS = {
    "max pooling": lambda x: nn.max_pool(x, (3,), strides=(2,), padding="SAME"),
    "image pooling": lambda x: nn.avg_pool(x.reshape(1, 4, 4, 4), (2, 3), (2, 1), padding="SAME"),
    "activations": lambda x: (
        jnp.stack(
            [f(x) for f in (nn.elu, nn.silu, nn.softplus, nn.hard_tanh, nn.leaky_relu, jnp.sin)]
        )
        + nn.gelu(x, approximate=False)
    ),
    "norms": lambda x: nn.GroupNorm(2)(nn.LayerNorm()(x)),
    "attention": lambda x: nn.MultiHeadDotProductAttention(num_heads=2)(x),
    "recurrence": lambda x: nn.Bidirectional(nn.RNN(nn.LSTMCell(3)), nn.RNN(nn.GRUCell(2)))(x),
    "backward scan": lambda x: jax.lax.scan(
        lambda total, row: (total / 2 + row, total), x[0, 0], x[0], reverse=True
    )[1],
    "recomputation": lambda x: nn.remat(nn.Dense)(3)(x),
}


def exported(layer, inputs):
    """Return a layer's own output, and its ONNX file's content."""
    import onnx

    class Wrapped(nn.Module):
        @nn.compact
        def __call__(self, x):
            return layer(x)

    want, variables = jax.jit(Wrapped().init_with_output)(jax.random.key(0), inputs)
    nodes, given = graph.Graph("test"), graph.Tensor("x", inputs.shape)
    body = nodes.finish(
        [given], {"y": tracing.inline(nodes, partial(Wrapped().apply, variables), given)}
    )
    opsets = [onnx.helper.make_opsetid("", graph.OPSET)]
    whole = onnx.helper.make_model(body, opset_imports=opsets, ir_version=graph.IR_VERSION)
    return want, whole.SerializeToString()


@pytest.mark.parametrize("name", LAYERS)
def test_flaxs_usual_layers_export(name):
    inputs = np.random.default_rng(0).normal(size=(1, 16, 4)).astype(np.float32)
    want, content = exported(LAYERS[name], inputs)
    np.testing.assert_allclose(run_onnx(content, x=inputs)[0], want, atol=1e-5)


def test_a_layer_without_a_rule_is_named():
    with pytest.raises(bdx.BdxError, match="a form of 'conv_general_dilated'"):
        exported(lambda x: nn.ConvTranspose(2, (3,), strides=(2,))(x), np.ones((1, 4, 2), "f"))
