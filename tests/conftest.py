import gc
import os
import subprocess
import sys
import threading
from pathlib import Path

import jax
import numpy as np
import pytest
from hypothesis import settings

from bdx.datasets.simulate import Rig, simulate

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
jax.config.update("jax_num_cpu_devices", 2)  # so that `vmap` placement shards its members


def pytest_collection_modifyitems(items):
    """Begin with the files that have slow tests, so that no worker ends long after the other."""
    slow_files = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: item.path not in slow_files)


def pytest_collection_finish():
    """Make the garbage collector's full passes rare, and spare them the imported modules."""
    gc.freeze()
    gc.set_threshold(700, 10, 300)  # Python 3.11 has 700, 10 and 10.


@pytest.fixture(scope="module", autouse=True)
def room_for_programs():
    """Each compiled program holds memory maps, of which Linux allows a process 65,530."""
    maps = Path("/proc/self/maps")
    if maps.exists() and maps.read_bytes().count(b"\n") > 30_000:
        jax.clear_caches()
        gc.collect()


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("BDX_TEST_DATA"):
        pytest.skip("BDX_TEST_DATA does not name a folder of real recordings")
    return Path(os.environ["BDX_TEST_DATA"])


@pytest.fixture(scope="session")
def manifest(tmp_path_factory):
    """Three simulated two-channel recordings that a small network can just tell apart."""
    folder = tmp_path_factory.mktemp("recordings")
    rows = ["path,label,sample_rate_hz"]
    for fault in ("healthy", "inner", "worn_gear"):
        np.save(folder / fault, simulate(fault, 20_000, seed=0, rig=Rig(channels=2)).signal)
        rows.append(f"{fault}.npy,{fault},5120")
    (folder / "manifest.csv").write_text("\n".join(rows))
    return folder / "manifest.csv"


@pytest.fixture(scope="session")
def small():
    """Settings for a search of a few seconds, in one width bucket."""
    return {
        "data.window": 256,
        "data.windows_per_class": 100,
        "space.stem_channels": (4, 8),
        "space.block_channels": (5, 12),
        "space.learning_rate": (1e-4, 3e-2),
        "swarm.size": 3,
        "swarm.iterations": 5,
        "train.steps": 40,
        "train.checkpoints": 5,
        "train.final_steps": 150,
    }


@pytest.fixture(scope="session")
def start(manifest, small):
    """Start the command on the small search. No process outlives the tests."""
    processes = []

    def start(workdir, *flags):
        command = [sys.executable, "-m", "launch.pso_search", "--json", "--config=own"]
        command += [f"--data={manifest}", f"--workdir={workdir}"]
        # With the stored workdirs' shapes and type, it shares its programs with test_faults.py.
        command += ["--channels=1", "--config.placement.compute_type=float32"]
        for name, value in (small | {"data.windows_per_class": 60}).items():
            text = ",".join(map(str, value)) if isinstance(value, tuple) else value
            command.append(f"--config.{name}={text}")
        process = subprocess.Popen(
            [*command, *flags], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
        processes.append(process)
        watchdog = threading.Timer(150, process.kill)  # a hang must fail, not wait
        watchdog.daemon = True
        watchdog.start()
        return process

    yield start
    for process in processes:
        process.kill()
