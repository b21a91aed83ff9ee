"""The commands that need no network import no JAX."""

import json
import subprocess
import sys

import numpy as np
import pytest

import bdx
from bdx.datasets.simulate import Rig, simulate


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("start_up")
    rig = Rig(channels=1, noise=0.3)
    healthy = [simulate("healthy", 20_000, seed=seed, rig=rig) for seed in range(3)]
    bdx.train(healthy).save(folder / "model")
    np.save(folder / "run.npy", simulate("outer", 20_000, seed=9, rig=rig).signal)
    return folder


@pytest.mark.parametrize(
    ("command", "wanted"),
    [
        ("inspect run.npy", "20000"),
        ("screen run.npy --rpm=1800 --bearing=6205", "outer"),
        ("diagnose model run.npy", "abnormal"),
    ],
)
def test_a_command_without_a_network_loads_no_jax(folder, command, wanted):
    arguments = [*command.split(), "--sample_rate_hz=5120", "--json"]
    script = (
        f"import sys; from bdx.cli.main import main; main({arguments});"
        "sys.exit('jax' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=folder, text=True)
    assert json.loads(printed) and wanted in printed
