"""What a calling program may rely on: its own settings, its own numbers and its own network."""

import json
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import flax.linen as nn
import matplotlib
import numpy as np
import pytest

import bdx
from bdx.cli import diagnose as diagnose_command
from bdx.cli.help import COMMANDS
from bdx.core.settings import flatten, override
from bdx.datasets.simulate import Rig, simulate
from bdx.tuning import config

STORED = Path(__file__).parent / "fixtures" / "format1"


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_is_a_function(command):
    assert command in bdx.__all__
    function = getattr(bdx, command)
    assert callable(function) and function.__name__.removeprefix("bdx.") == command


def test_diagnose_returns_what_the_command_prints(capsys):
    model, file = STORED / "dscnn", STORED / "inner.npy"
    arguments = [str(model), str(file), "--sample_rate_hz=5120", "--json"]
    assert diagnose_command.run(arguments, started=0) == 0
    [result] = bdx.diagnose(model, file, sample_rate_hz=5120)
    assert json.loads(capsys.readouterr().out) == [result]

    recording = bdx.read(file, sample_rate_hz=5120)
    assert result == bdx.load(model).diagnose(recording) and result.file == str(file)
    assert bdx.diagnose(bdx.load(model), [recording, file], sample_rate_hz=5120) == [result] * 2


def test_diagnose_raises_for_a_bad_file_unless_it_is_told_to_go_on(tmp_path):
    model, files = STORED / "dscnn", [tmp_path / "gone.npy", STORED / "inner.npy"]
    with pytest.raises(bdx.BdxError, match=r"gone\.npy"):
        bdx.diagnose(model, *files, sample_rate_hz=5120)
    errors, report = [], tmp_path / "verdicts.html"
    style = matplotlib.rcParams.copy()
    [result] = bdx.diagnose(
        model, *files, sample_rate_hz=5120, report=report, on_error=errors.append
    )
    assert result.file == str(files[1]) and len(errors) == 1
    assert "gone.npy" in report.read_text()
    assert matplotlib.rcParams.copy() == style


def test_inspect_and_screen_write_their_pages_and_replace_no_recording(tmp_path):
    file = tmp_path / "outer.npy"
    np.save(file, simulate("outer", 20_000, seed=0, rig=Rig(channels=1, noise=0.3)).signal)
    facts = {"sample_rate_hz": 5120, "rpm": 1800}
    for job, title in (
        (partial(bdx.inspect, **facts), "Statistics"),
        (partial(bdx.screen, bearing="6205", **facts), "Verdict: outer"),
    ):
        with pytest.raises(bdx.BdxError, match=r"ends in \.html"):
            job(file, report=file)
        job(file, report=tmp_path / "page.html")
        assert title in (tmp_path / "page.html").read_text()


def test_simulate_leaves_a_folder_with_files_alone(tmp_path):
    (tmp_path / "mine.csv").touch()
    with pytest.raises(bdx.BdxError, match="already holds"):
        bdx.simulate(tmp_path)


def test_numpy_numbers_become_plain_settings():
    settings = {
        "data.window": np.int64(512),
        "target_fitness": np.float32(0.5),
        "time_limit_s": np.uint8(9),
        "swarm.prune": np.False_,
        "space.stem_channels": np.array([4, 8]),
        "space.block_channels": [np.int32(5), np.array(12)],
    }
    found = flatten(override(config.preset("own"), settings))
    assert (
        json.dumps([found[name] for name in settings]) == "[512, 0.5, 9.0, false, [4, 8], [5, 12]]"
    )


def test_a_fraction_is_no_window_and_no_seed(manifest):
    with pytest.raises(bdx.BdxError, match=r"data\.window is 512\.5"):
        bdx.search(manifest, settings={"data.window": np.float64(512.5)})
    with pytest.raises(bdx.BdxError, match=r"seed is 1\.5"):
        bdx.search(manifest, seed=np.float64(1.5))


class Flat(nn.Module):
    classes: int
    width: int

    @nn.compact
    def __call__(self, windows, *, train):
        hidden = nn.Dense(self.width)(windows.reshape(len(windows), -1))
        return nn.Dense(self.classes)(nn.relu(hidden))


def test_tune_holds_a_users_network_to_none_of_dscnns_rules(manifest, small):
    settings = small | {"data.window": 25, "swarm.size": 1, "swarm.iterations": 1}
    with pytest.raises(bdx.BdxError, match="window"):
        bdx.search(manifest, settings=settings)
    widths = {"width": np.array([600, 600])}
    tuned = bdx.tune(Flat, widths, manifest, settings=settings, seed=np.int32(1))
    assert tuned.variables["params"]["Dense_0"]["kernel"].shape == (25 * 2, 600)
    assert json.dumps(tuned.best["width"]) == "600"
    dumped = json.loads(json.dumps(tuned))
    assert list(dumped) == [
        "best",
        "fitness",
        "test_accuracy",
        "test_interval",
        "split",
        "importance",
        "history",
    ]
    assert dumped["history"][0]["width"] == tuned["history"][0].settings["width"] == 600


def test_numpy_numbers_reach_json_as_plain_ones(tmp_path):
    facts = {"sample_rate_hz": np.int64(5120), "rpm": np.float32(1800)}
    # The shapes are those of the example of `bdx.train`, so that the two compile one program.
    runs = [simulate(fault, 20_000, seed=0) for fault in ("healthy", "inner")]
    recordings = [replace(run, **facts) for run in runs]
    settings = {"method.training.epochs": 1, "method.softmax": True, "data.windows_per_class": 20}
    model = bdx.train(
        recordings, method="gcnn", window=np.int64(512), seed=np.int64(1), settings=settings
    )
    model.save(tmp_path)
    assert bdx.load(tmp_path).summary["seed"] == 1
    figures = bdx.evaluate(model, recordings, snr_db=np.float32(3), seed=np.int64(2))
    assert json.loads(json.dumps(figures))["snr_db"] == 3
    assert json.loads(json.dumps(bdx.inspect(recordings[0])))["sample_rate_hz"] == 5120


@pytest.mark.slow
def test_a_program_keeps_its_jax_settings_and_its_environment(manifest, tmp_path):
    script = """
import os, sys, jax, sklearn  # Each library sets a few variables when it is imported.
before = dict(jax.config.values), dict(os.environ)
import bdx
settings = {"method.training.epochs": 1, "method.softmax": True, "data.windows_per_class": 20}
bdx.train(sys.argv[1], method="gcnn", window=512, settings=settings).save(sys.argv[2])
bdx.evaluate(bdx.load(sys.argv[2]), sys.argv[1])
assert (dict(jax.config.values), dict(os.environ)) == before
"""
    subprocess.run([sys.executable, "-c", script, manifest, tmp_path], check=True, timeout=240)
