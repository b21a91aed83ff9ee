"""onnxruntime beside bdx."""

import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import bdx
from bdx import methods
from bdx.cli.main import main
from bdx.datasets import manifest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
STORED = Path(__file__).parents[1] / "fixtures" / "format1"


def session(path):
    import onnxruntime

    return onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])


def gap(model, recordings, path):
    """Return the largest difference, over windows that bdx takes as recordings of their own."""
    bdx.export(model, path, overwrite=True)
    size, runner = model.preprocessing.window, session(path)
    pieces = [replace(r, signal=r.signal[i * size :][:size]) for r in recordings for i in range(5)]
    inputs = {"windows": [p.signal for p in pieces], "rpm": [p.rpm or 0 for p in pieces]}
    [found] = runner.run(
        None, {own.name: np.float32(inputs[own.name]) for own in runner.get_inputs()}
    )
    want = np.array([list(model.diagnose(piece).probabilities.values()) for piece in pieces])
    assert np.ptp(want, axis=0).max() > 0.01  # The answers must depend on the window.
    return np.abs(found - want).max()


@pytest.mark.parametrize("method", methods.NAMES)
def test_every_method_agrees(method, tmp_path):
    recordings = manifest.load(STORED / "manifest.csv")
    speeds = [replace(r, rpm=rpm) for r, rpm in zip(recordings, (1800, None, 1500), strict=True)]
    assert gap(bdx.load(STORED / method), speeds, tmp_path / "m.onnx") < 1e-4


@pytest.mark.parametrize(
    "change", [{"band": 0.85}, {"scaling": "window"}, {"band": 0.85, "scaling": "window"}]
)
def test_the_preprocessing_is_in_the_file(change, tmp_path):
    model = bdx.load(STORED / "ckam")
    model = replace(model, preprocessing=replace(model.preprocessing, **change))
    assert gap(model, manifest.load(STORED / "manifest.csv"), tmp_path / "m.onnx") < 1e-4


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("auto", {"method.steps": 300, "method.noisy_copies": 2}),
        ("gcnn", {"method.boosting.trials": 2}),
    ],
)
def test_agreement_on_three_real_channels(method, settings, real_data, tmp_path):
    recordings = manifest.load(real_data / "gearbox")
    model = bdx.train(
        recordings, method=method, settings=settings | {"data.windows_per_class": 100}
    )
    assert gap(model, recordings, tmp_path / "m.onnx") < 1e-4


def test_the_command_writes_the_metadata_and_replaces_nothing(tmp_path, capsys):
    main(["export", str(STORED / "auto"), f"--out={tmp_path / 'm.onnx'}", "--json"])
    stated = session(tmp_path / "m.onnx").get_modelmeta().custom_metadata_map
    stated = {name: json.loads(value) for name, value in stated.items()}
    assert stated.items() <= json.loads(capsys.readouterr().out).items()
    assert (stated["sample_rate_hz"], stated["window"]) == (5120, 576)
    assert (stated["labels"], stated["inputs"]) == (
        ["healthy", "inner", "outer"],
        ["windows", "rpm"],
    )
    for name, out, message in (
        ("auto", "m.onnx", "exists"),
        ("auto", "m.csv", "ends in"),
        ("one_label", "n.onnx", "one label"),
    ):
        with pytest.raises(bdx.BdxError, match=message):
            bdx.export(bdx.load(STORED / name), tmp_path / out)
