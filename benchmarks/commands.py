"""The commands for a user's own recordings, each timed as a whole process.

    python -m benchmarks.commands DATA

DATA holds hit/, mfpt/ and gearbox/ with their manifests, and exports/ with files of about 1 MB.
"Cold" is with an empty compilation cache. Other times are the best of three.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile

from bdx.datasets.simulate import Rig, simulate
from benchmarks import common

EXPORTS = (
    "fan_blank_cell.csv",
    "mfpt_no_header.csv",
    "mfpt_struct.mat",
    "uff58_ascii.uff",
    "machinery_16bit.wav",
    "lab_datetime.xlsx",
)
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
peak_mb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
print(time.perf_counter() - start, peak_mb, file=sys.stderr)
"""


def timed(name, arguments, folder, repeats=3, quiet=False, **facts):
    command, runs = [Path(sys.executable).with_name("bdx"), *map(str, arguments)], []
    environment = os.environ | {"BDX_CACHE_DIR": str(folder / "cache")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    for _ in range(repeats):
        # A small process starts it, since a child's peak memory begins at its parent's.
        done = subprocess.run(
            [sys.executable, "-c", _MEASURE, *command],
            cwd=folder,
            env=environment,
            capture_output=True,
            text=True,
            check=True,
        )
        runs.append(tuple(map(float, done.stderr.split()[-2:])))
        if arguments[0] in ("train", "evaluate"):
            result = json.loads(done.stdout)
            facts |= {key: result[key] for key in ("accuracy", "split") if key in result}
    figures = {"command": name, "seconds": min(runs)[0], "peak_mb": min(runs)[1], **facts}
    return figures if quiet else common.say(**figures)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data.absolute()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        rows = [timed("--help", ["--help"], folder)]
        for name in EXPORTS:
            path = data / "exports" / name
            rows.append(
                timed(f"inspect {name}", ["inspect", path], folder, mb=path.stat().st_size / 1e6)
            )
        for rig in ("gearbox", "hit", "mfpt"):
            train = ["train", data / rig, f"--out={rig}", "--json"]
            rows.append(timed(f"train {rig}, cold", train, folder, 1))
            rows.append(
                timed(f"evaluate {rig}", ["evaluate", rig, data / rig, "--json"], folder, 1)
            )
            rows.append(timed(f"diagnose {rig}", ["diagnose", rig, data / rig], folder, 1))

        timed("simulate", ["simulate", "runs"], folder, 1)
        rows.append(
            timed("train simulated, cold", ["train", "runs", "--out=m", "--json"], folder, 1)
        )
        faster = simulate("inner", 200_000, seed=0, rig=Rig(20_000)).signal
        soundfile.write(folder / "faster.wav", faster, 20_000, "FLOAT")
        hour = np.tile(simulate("inner", 5120 * 60, seed=0).signal, (60, 1))
        soundfile.write(folder / "hour.wav", hour, 5120, "FLOAT")
        del hour
        for name, arguments in {
            "diagnose 10 s, CSV": ["diagnose", "m", "runs/inner/run1.csv"],
            "diagnose 10 s, WAV to resample": ["diagnose", "m", "faster.wav"],
            "diagnose an hour, WAV": ["diagnose", "m", "hour.wav"],
            "screen 10 s, CSV": ["screen", "runs/inner/run1.csv", "--bearing=6205"],
        }.items():
            rows.append(timed(name, arguments, folder))
    common.save("commands", {"commands": rows})


if __name__ == "__main__":
    main()
