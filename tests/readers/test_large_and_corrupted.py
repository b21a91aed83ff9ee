"""Large arrays, which are read in pieces, and files whose inner bytes are wrong."""

import struct
import subprocess
import sys
import tracemalloc
from pathlib import Path

import h5py
import matio
import nptdms
import numpy as np
import pytest
import scipy.io

import bdx
from bdx.readers import mat, rows

LENGTH = 300_000
SIGNAL = np.random.default_rng(0).normal(size=(LENGTH, 3))
TIMED = np.c_[1.7e9 + np.arange(LENGTH) / 2000, SIGNAL]  # float32 cannot hold this time


def write_hdf5(path, array, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=array, **options)


def write_tdms(path, array):
    with nptdms.TdmsWriter(path) as writer:
        for part in np.split(array, 20):
            series = zip("txyz", part.T.copy(), strict=False)
            writer.write_segment([nptdms.ChannelObject("g", *named) for named in series])


WRITERS = {
    "tall.mat": lambda path, array: scipy.io.savemat(path, {"x": array}),
    "wide.mat": lambda path, array: scipy.io.savemat(path, {"x": array.T}),
    "packed.mat": lambda path, array: scipy.io.savemat(
        path, {"run": {"x": array, "by": "me"}}, do_compression=True
    ),
    "tall.npy": np.save,
    "by_column.npy": lambda path, array: np.save(path, np.asfortranarray(array)),
    "wide.npz": lambda path, array: np.savez(path, x=array.T.copy()),
    "tall.h5": write_hdf5,
    "chunks.h5": lambda path, array: write_hdf5(path, array.T, chunks=(1, 7000)),
    "a.tdms": write_tdms,
}


@pytest.mark.parametrize("name", WRITERS)
def test_signals_are_narrowed_and_time_is_not(tmp_path, name):
    WRITERS[name](tmp_path / name, TIMED)
    recording = bdx.read(tmp_path / name)
    np.testing.assert_array_equal(recording.signal, SIGNAL.astype(np.float32))
    assert recording.sample_rate_hz == pytest.approx(2000)


@pytest.mark.parametrize("name", ["tall.mat", "packed.mat", "by_column.npy"])
def test_float64_is_never_held_whole(tmp_path, name):
    WRITERS[name](tmp_path / name, SIGNAL)
    bdx.read(tmp_path / name)  # This loads the libraries.
    tracemalloc.start()
    bdx.read(tmp_path / name)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1.2 * SIGNAL.nbytes  # Whole, it takes 1.5 times with its float32 copy.


def test_a_long_time_column_of_text_waits_on_disk(read_csv, monkeypatch):
    monkeypatch.setattr(rows, "_MOST_IN_MEMORY", 100)
    recording = read_csv("time,x", np.arange(900) / 2000, SIGNAL[:900, 0])
    np.testing.assert_allclose(recording.signal[:, 0], SIGNAL[:900, 0], rtol=1e-6)
    assert recording.sample_rate_hz == 2000


@pytest.mark.filterwarnings("ignore")
def test_the_first_pass_changes_nothing_in_matlabs_own_files():
    paths = sorted(Path(scipy.io.__file__).parent.glob("matlab/tests/data/test*_[67].[14]_*.mat"))
    if not paths:
        pytest.skip("This SciPy comes without its test files.")
    for path in paths:
        if "func" not in path.name and "sparse" not in path.name:  # These print their addresses.
            assert repr(mat._load(path)[0]) == repr(matio.load_from_mat(str(path))), path.name


def changed(path, old, new):
    content = path.read_bytes()
    assert old in content
    path.write_bytes(content.replace(old, new, 1))


def real_marked_as_complex(path):
    """The next field would be taken for its imaginary part."""
    scipy.io.savemat(path, {"run": {"x": SIGNAL[:50], "fs": 2000.0}})
    changed(path, struct.pack("<III", 6, 8, 6), struct.pack("<III", 6, 8, 0x806))


def with_text_attribute(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=SIGNAL[:50]).attrs["unit"] = "volts"


def wrong_size_in_heap(path):
    with_text_attribute(path)
    changed(path, struct.pack("<Q", 5) + b"volts", struct.pack("<Q", 225) + b"volts")


def wrong_variable_length_type(path):
    with_text_attribute(path)
    changed(path, b"\x19\x01\x01\0", b"\x19\x08\x01\0")


def wrong_heap_of_a_struct(path):
    matio.save_to_mat(str(path), {"run": {"signal": SIGNAL[:50], "fs": np.array([[2000.0]])}})
    changed(path, struct.pack("<Q", 2) + b"fs", struct.pack("<Q", 200) + b"fs")


def test_corrupted_files_are_refused(tmp_path):
    spoilers = (
        real_marked_as_complex,
        wrong_size_in_heap,
        wrong_variable_length_type,
        wrong_heap_of_a_struct,
    )
    paths = [tmp_path / f"{spoil.__name__}.mat" for spoil in spoilers]
    for spoil, path in zip(spoilers, paths, strict=True):
        spoil(path)
    # Another process reads them, since a crash or a stall would end this one.
    program = (
        "import sys, bdx\n"
        "for path in sys.argv[1:]:\n"
        "    try: bdx.read(path)\n"
        "    except bdx.BdxError as error: print(error)"
    )
    command = [sys.executable, "-c", program, *paths]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True)
    assert done.stdout.count("it is damaged") == len(paths)
