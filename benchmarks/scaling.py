"""Every command and Python call, cold and warm, on usual input and on ten times as much.

    python -m benchmarks.scaling [readers] [memory] [calls] [training] [long]

All data is simulated. A cold command has an empty compilation cache, and a cold call has to trace
and to load its programs. Readers and warm calls are the best of three.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import h5py
import jax
import matio
import nptdms
import numpy as np
import openpyxl
import pandas as pd
import pyarrow.csv
import pyarrow.parquet
import python_calamine
import pyuff
import scipy.io
import soundfile

import bdx
from bdx import methods
from bdx.datasets.simulate import FAULTS, Rig, simulate
from benchmarks import common
from benchmarks.commands import timed

RATE = 12_000


def seconds(work, repeats=3):
    runs = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        runs.append(time.perf_counter() - started)
    return min(runs)


def run_of(fault, length_s, seed=0, channels=1):
    return simulate(fault, int(length_s * RATE), seed=seed, rig=Rig(RATE, channels=channels))


def _frame(x):
    return pd.DataFrame({"time": np.arange(len(x)) / RATE, **dict(zip("xyz", x.T, strict=False))})


def _stamped(path, x):
    frame = _frame(x)
    frame["time"] = pd.Timestamp("2025-03-01") + pd.to_timedelta(frame["time"], "s")
    frame.to_csv(path, index=False)


def _tdms(path, x):
    facts = {"wf_increment": 1 / RATE}
    with nptdms.TdmsWriter(path) as writer:
        channels = [
            nptdms.ChannelObject("g", str(number), values.copy(), facts)
            for number, values in enumerate(x.T)
        ]
        writer.write_segment(channels)


def _uff(path, x):
    facts = dict.fromkeys(("rsp_node", "rsp_dir", "ref_node", "ref_dir", "abscissa_spacing"), 1)
    facts |= {"type": 58, "binary": 0, "func_type": 1, "x": np.arange(len(x)) / RATE}
    facts |= {"abscissa_spec_data_type": 17, "ordinate_spec_data_type": 12}
    for values in x.T.astype(float):
        pyuff.UFF(str(path)).write_datasets(
            facts | {"data": values, "orddenom_spec_data_type": 0}, "add"
        )


def _sheet(path):
    return (
        python_calamine.CalamineWorkbook.from_path(path)
        .get_sheet_by_index(0, load_merged_cells=False)
        .to_python()
    )


def _mat(path):
    return matio.load_from_mat(str(path))


def _write_hdf5(path, x):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=x).attrs["fs"] = RATE


def _hdf5(path):
    with h5py.File(path) as file:
        return file["x"][()]


# The rows of a large file, how to write three channels, and the library's bare call.
FORMATS = {
    "a.csv": (3e6, lambda p, x: _frame(x).to_csv(p, index=False), pd.read_csv),
    "stamped.csv": (2e6, _stamped, pd.read_csv),
    "blanks.txt": (
        2e6,
        lambda p, x: np.savetxt(p, x, "%12.6f"),
        lambda p: pd.read_csv(p, sep=r"\s+"),
    ),
    "a.xlsx": (1e5, lambda p, x: _frame(x).to_excel(p, index=False), _sheet),
    "a.mat": (8e6, lambda p, x: scipy.io.savemat(p, {"x": x.astype(float)}), _mat),
    "packed.mat": (
        2e6,
        lambda p, x: scipy.io.savemat(p, {"x": x.astype(float)}, do_compression=True),
        _mat,
    ),
    "v73.mat": (2e6, lambda p, x: matio.save_to_mat(str(p), {"x": x.astype(float)}), _mat),
    "a.npy": (8e6, np.save, np.load),
    "a.npz": (8e6, lambda p, x: np.savez(p, x=x, fs=RATE), lambda p: dict(np.load(p))),
    "a.parquet": (4e6, lambda p, x: _frame(x).to_parquet(p), pyarrow.parquet.read_table),
    "a.wav": (
        8e6,
        lambda p, x: soundfile.write(p, x, RATE),
        lambda p: soundfile.read(p, dtype="float32"),
    ),
    "a.flac": (
        2e6,
        lambda p, x: soundfile.write(p, x, RATE),
        lambda p: soundfile.read(p, dtype="float32"),
    ),
    "a.h5": (8e6, _write_hdf5, _hdf5),
    "a.tdms": (8e6, _tdms, nptdms.TdmsFile.read),
    "a.uff": (3e5, _uff, lambda p: pyuff.UFF(str(p)).read_datasets()),
}


def _write_timed_csv(path, x):
    """Write what `a.csv` holds, many times faster than pandas does."""
    pyarrow.csv.write_csv(pyarrow.Table.from_pandas(_frame(x)), path)


MEMORY_WRITERS = {
    "timed.csv": _write_timed_csv,
    "doubles.npy": lambda path, x: np.save(path, x.astype(float)),
    "timed.npz": lambda path, x: np.savez(path, time=np.arange(len(x)) / RATE, x=x.astype(float)),
    "timed.mat": lambda path, x: scipy.io.savemat(
        path, {"time": np.arange(len(x)) / RATE, "x": x.astype(float)}
    ),
}


def readers(folder):
    for name, (rows, write, bare) in FORMATS.items():
        times, bares = [], []
        for count in (int(rows / 10), int(rows)):
            path = folder / f"{count}-{name}"
            write(path, np.random.default_rng(0).standard_normal((count, 3), "f") / 8)
            times.append(seconds(partial(bdx.read, path)))
            bares.append(seconds(partial(bare, path)))
        theirs, mb = bares[1], path.stat().st_size / 1e6
        yield common.say(
            file=name,
            mb=mb,
            seconds=times[1],
            bare=theirs,
            over_bare=times[1] / theirs,
            growth=times[1] / times[0],
            bare_growth=bares[1] / bares[0],
        )
        path.unlink()


_CAPPED = """
import resource, subprocess, sys, time
resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9,) * 2)
start = time.perf_counter()
status = subprocess.run([sys.executable, "-m", "bdx", "inspect", sys.argv[1]]).returncode
peak_mb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
print(status, time.perf_counter() - start, peak_mb)
"""


def _with_stray_cell(path):
    """Write a small table, and one cell a million rows below it."""
    if path.suffix == ".ods":
        _frame(np.ones((3000, 1))).to_excel(path, index=False, engine="odf")
        far = '<table:table-row table:number-rows-repeated="990000"><table:table-cell/>'
        far += "</table:table-row><table:table-row>"
        far += '<table:table-cell table:number-columns-repeated="94"/>'
        far += '<table:table-cell office:value-type="float" office:value="1"/></table:table-row>'
        old, new = "</table:table>", f"{far}</table:table>"
    else:
        book = openpyxl.Workbook()
        book.active["A1"], book.active["CQ1000000"] = 1, 1
        book.save(path)
        old, new = 'ref="A1:CQ1000000"', 'ref="A1:B3001"'  # It understates its range.
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content.replace(old.encode(), new.encode()))


def memory(folder):
    """The peak of `inspect` on 43 million values, and of refusing sheets with a stray far cell.

    The signal's memory is that of its float32 values. `idle_mb` is the peak on a tiny file.
    """
    noise = np.random.default_rng(0).standard_normal((3600 * RATE, 1), "f") / 8
    signal_mb = noise.nbytes / 2**20
    for name, channels in (
        ("a.wav", 1),
        ("a.wav", 3),
        ("a.npy", 3),
        ("a.h5", 3),
        ("a.tdms", 3),
        ("a.mat", 3),
        ("a.mat", 1),
        ("v73.mat", 3),
        ("a.parquet", 3),
        ("a.parquet", 1),
        ("doubles.npy", 3),
        ("timed.npz", 1),
        ("timed.mat", 1),
        ("blanks.txt", 3),
        ("timed.csv", 3),
        ("timed.csv", 1),
    ):
        path = folder / name
        write = MEMORY_WRITERS[name] if name in MEMORY_WRITERS else FORMATS[name][1]
        report = ["inspect", name, "--report=r.html"]
        write(path, noise[: channels * RATE].reshape(-1, channels))
        idle_mb = timed(name, report, folder, 1, quiet=True)["peak_mb"]
        write(path, noise.reshape(-1, channels))
        plain_mb = timed(name, report[:2], folder, 1, quiet=True)["peak_mb"]
        report_mb = timed(name, report, folder, 1, quiet=True)["peak_mb"]
        path.unlink()
        yield common.say(
            file=name,
            channels=channels,
            signal_mb=signal_mb,
            idle_mb=idle_mb,
            inspect_mb=plain_mb,
            report_mb=report_mb,
            report_over_signal=(report_mb - idle_mb) / signal_mb,
        )
    for name in ("stray.xlsx", "stray.ods"):
        _with_stray_cell(folder / name)
        command = [sys.executable, "-c", _CAPPED, folder / name]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        status, taken, peak_mb = map(float, done.stdout.split())
        yield common.say(file=name, status=int(status), seconds=taken, peak_mb=peak_mb)


def _write_runs(folder, length_s, seed=0):
    for fault in FAULTS[:4]:
        (folder / fault).mkdir(parents=True, exist_ok=True)
        for number in range(2):
            signal = run_of(fault, length_s, 2 * seed + number).signal
            soundfile.write(folder / fault / f"{number}.wav", signal, RATE, "FLOAT")


def _command(name, arguments, folder):
    """Return the cold and the warm seconds, and the peak memory."""
    shutil.rmtree(folder / "cache", ignore_errors=True)
    cold, warm = (timed(name, arguments, folder, 1, quiet=True) for _ in range(2))
    return {"cold": cold["seconds"], "warm": warm["seconds"], "peak_mb": warm["peak_mb"]}


def _call(work):
    jax.clear_caches()
    return {"cold": seconds(work, 1), "warm": seconds(work)}


def _row(name, interface, usual, tenfold):
    return common.say(
        job=name, interface=interface, **usual, tenfold=tenfold, growth=tenfold / usual["warm"]
    )


def training(folder):
    """Eight recordings of 5 s, and of 50 s. The models stay for `calls` and `long`."""
    for length_s in (5, 50):
        _write_runs(folder / f"runs{length_s}", length_s)
    for method in methods.NAMES:
        shutil.rmtree(folder / "cache", ignore_errors=True)
        arguments = [
            "train",
            "runs5",
            f"--method={method}",
            f"--out={method}",
            "--json",
            "--overwrite",
        ]
        cold = timed(method, arguments, folder, 1, quiet=True)
        arguments[1] = "runs50"
        tenfold = timed(method, arguments, folder, 1, quiet=True)
        python = seconds(partial(bdx.train, folder / "runs5", method=method), 1)
        yield common.say(
            job=f"train {method}",
            cold=cold["seconds"],
            python=python,
            tenfold=tenfold["seconds"],
            growth=tenfold["seconds"] / python,
            peak_mb=tenfold["peak_mb"],
        )


def _model(folder, method):
    if not (folder / method).exists():
        _write_runs(folder / "runs5", 5)
        bdx.train(folder / "runs5", method=method).save(folder / method)
    return bdx.load(folder / method)


def calls(folder):
    """One recording of 30 s, and of 300 s; eight of 5 s, and of 50 s."""
    for length_s in (30, 300):
        soundfile.write(
            folder / f"{length_s}.wav", run_of("outer", length_s, 9).signal, RATE, "FLOAT"
        )
        _write_runs(folder / f"later{length_s}", length_s / 6, 3)
    screen, report = ["screen", "{}.wav", "--rpm=1800", "--bearing=6205"], "--report=r.html"
    models = {method: _model(folder, method) for method in methods.NAMES}
    commands = {
        "inspect": ["inspect", "{}.wav"],
        "inspect, report": ["inspect", "{}.wav", report],
        "screen": screen,
        "screen, report": [*screen, report],
        **{f"diagnose {method}": ["diagnose", method, "{}.wav"] for method in models},
        "diagnose, report": ["diagnose", "auto", "{}.wav", report],
        "evaluate": ["evaluate", "auto", "later{}", "--json"],
        "evaluate, report": ["evaluate", "auto", "later{}", "--json", report],
    }
    for name, arguments in commands.items():
        usual, tenfold = ([word.format(length_s) for word in arguments] for length_s in (30, 300))
        usual_figures = _command(name, usual, folder)
        tenfold_s = timed(name, tenfold, folder, 1, quiet=True)["seconds"]
        yield _row(name, "command", usual_figures, tenfold_s)
    exported = _command("export", ["export", "auto", "--out=m.onnx", "--overwrite"], folder)
    yield common.say(job="export", interface="command", **exported)
    recordings = {n: replace(bdx.read(folder / f"{n}.wav"), rpm=1800) for n in (30, 300)}
    functions = {
        "inspect": lambda n: bdx.inspect(recordings[n]),
        "screen": lambda n: bdx.screen(recordings[n], bearing="6205"),
        **{
            f"diagnose {name}": lambda n, m=m: m.diagnose(recordings[n])
            for name, m in models.items()
        },
        "evaluate": lambda n: bdx.evaluate(models["auto"], folder / f"later{n}"),
    }
    for name, work in functions.items():
        yield _row(name, "Python", _call(partial(work, 30)), seconds(partial(work, 300)))
    yield common.say(job="load", interface="Python", **_call(lambda: bdx.load(folder / "auto")))


def long(folder):
    """An hour at 12 kHz, and 1,000 short files that all differ in length."""
    minute = run_of("inner", 60, 5).signal
    soundfile.write(folder / "hour.wav", np.tile(minute, (60, 1)), RATE, "FLOAT")
    soundfile.write(
        folder / "hour48k.wav", np.tile(minute, (240, 1)) / np.abs(minute).max(), 4 * RATE
    )
    frame = {"time (s)": np.arange(3600 * RATE) / RATE, "x": np.tile(minute[:, 0], 60)}
    frame = {name: values.round(6) for name, values in frame.items()}
    pyarrow.csv.write_csv(pyarrow.table(frame), folder / "hour.csv")
    del frame
    (folder / "short").mkdir()
    for number in range(1000):
        soundfile.write(
            folder / "short" / f"{number}.wav", minute[: RATE + 13 * number], RATE, "FLOAT"
        )
    jobs = [(method, "hour.wav") for method in methods.NAMES]
    for method, file in [
        *jobs,
        ("auto", "hour.csv"),
        ("auto", "hour48k.wav"),
        ("auto", "short"),
        ("gcnn", "short"),
    ]:
        _model(folder, method)
        figures = _command(file, ["diagnose", method, file], folder)
        programs = len(list((folder / "cache" / "compiled").glob("*-cache")))
        yield common.say(job=f"diagnose {method} {file}", **figures, programs=programs)


def main():
    parts = {part.__name__: part for part in (readers, memory, training, calls, long)}
    path = common.RESULTS / "scaling.json"
    figures = json.loads(path.read_text()) if path.exists() else {}
    figures.pop("machine", None)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["BDX_CACHE_DIR"] = f"{scratch}/cache"
        for name in sys.argv[1:] or parts:
            figures[name] = list(parts[name](Path(scratch)))
            common.save("scaling", figures)


if __name__ == "__main__":
    main()
