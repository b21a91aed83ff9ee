"""Files past the stated limits, each refused by a process that has little time and memory."""

import struct
import subprocess
import sys
import zipfile
import zlib

import h5py
import matio
import numpy as np
import openpyxl
import pyarrow.parquet
import pytest
import scipy.io
import soundfile

import bdx
from bdx.readers import limits


def sparse(path):
    with path.open("wb") as file:
        file.truncate(limits.MAX_BYTES + 1)


def archive(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("x.npy", bytes(2**27))


def element(kind, data):
    return struct.pack("<II", kind, len(data)) + data + bytes(-len(data) % 8)


def cell(rows, inner_size):
    start = element(6, struct.pack("<II", 1, 0)) + element(5, struct.pack("<ii", rows, 1))
    return struct.pack("<II", 14, 48 + inner_size) + start + element(1, b"x")


def mat(path, variable):
    packed = zlib.compress(variable)
    path.write_bytes(
        b"MATLAB 5.0".ljust(116)
        + bytes(8)
        + b"\0\1IM"
        + struct.pack("<II", 15, len(packed))
        + packed
    )


def nested(depth):
    return b"".join(cell(1, 56 * level + 8) for level in reversed(range(depth))) + element(14, b"")


def huge_hdf5(path):
    matio.save_to_mat(str(path), {"x": np.ones((9, 1))})
    with h5py.File(path, "a") as file:
        file.create_dataset("y", (1, 10**10), "f8", chunks=(1, 1000))


def huge_plain_hdf5(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("y", (10**10,), "f8", chunks=(1000,))


def far_cell(path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["ZZ100000"] = 1, 2
    book.save(path)


def understated(path):
    """The sheet says that it ends at B2."""
    far_cell(path)
    with zipfile.ZipFile(path) as packed:
        members = {name: packed.read(name) for name in packed.namelist()}
    with zipfile.ZipFile(path, "w") as packed:
        for name, content in members.items():
            packed.writestr(name, content.replace(b'ref="A1:ZZ100000"', b'ref="A1:B2"'))


def stray_in_ods(path):
    cell = '<table:table-cell office:value-type="float" office:value="1"/>'
    rows = f"<table:table-row>{cell}</table:table-row>"
    rows += '<table:table-row table:number-rows-repeated="990000"><table:table-cell/>'
    rows += (
        '</table:table-row><table:table-row><table:table-cell table:number-columns-repeated="94"/>'
    )
    ods(path, f"{rows}{cell}</table:table-row>")


def repeated_rows(path):
    row = '<table:table-row table:number-rows-repeated="1000000">'
    row += '<table:table-cell office:value-type="float" office:value="1" '
    ods(path, row + 'table:number-columns-repeated="1000"/></table:table-row>')


def ods(path, rows):
    spaces = " ".join(
        f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table")
    )
    body = (
        f'<office:spreadsheet><table:table table:name="a">{rows}</table:table></office:spreadsheet>'
    )
    body = f"<office:body>{body}</office:body>"
    with zipfile.ZipFile(path, "w") as packed:
        packed.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        packed.writestr("META-INF/manifest.xml", "<manifest:manifest></manifest:manifest>")
        packed.writestr(
            "content.xml",
            f"<office:document-content {spaces}>{body}</office:document-content>",
        )


NOISE = np.random.default_rng(0).normal(size=(600, 2000)).astype("f")
TOO_MUCH = {
    "large.csv": sparse,
    "line.csv": lambda p: p.write_text("1.5," * 10**7),
    "wide.csv": lambda p: np.savetxt(p, NOISE, "%.3f", ","),
    "channels.csv": lambda p: np.savetxt(p, NOISE[:, :257], "%.3f", ","),
    "channels.npy": lambda p: np.save(p, NOISE),
    "channels.wav": lambda p: soundfile.write(p, NOISE[:, :300], 1000),
    "packed.npz": archive,
    "packed.xlsx": archive,
    "far.xlsx": far_cell,
    "understated.xlsx": understated,
    "stray.ods": stray_in_ods,
    "takes.csv": lambda p: p.write_text("x\n1.5\n2.5\n0.5\n1.5\n" * (limits.MAX_TAKES + 1)),
    "repeated.ods": repeated_rows,
    "packed.parquet": lambda p: pyarrow.parquet.write_table(
        pyarrow.table({"x": np.zeros(2**25, "b")}), p
    ),
    "packed.mat": lambda p: mat(p, cell(1, 2**31)),
    "cells.mat": lambda p: mat(p, cell(10**9, 0)),
    "nested.mat": lambda p: mat(p, nested(100_000)),
    "hdf5.mat": huge_hdf5,
    "plain.h5": huge_plain_hdf5,
}


# 2 GB, and a bound on processor time against a hang
MODEST = ["sh", "-c", 'ulimit -v 2000000; ulimit -t 10; exec "$@"', "sh"]


@pytest.mark.parametrize("name", TOO_MUCH)
def test_past_a_limit(name, tmp_path):
    TOO_MUCH[name](tmp_path / name)
    command = [*MODEST, sys.executable, "-m", "bdx", "inspect", name]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert name in done.stderr and ("limit" in done.stderr or "at most" in done.stderr)


@pytest.mark.parametrize("filler", ["9", "(", " 1", "1.", "a_"])
def test_long_cells_do_not_stall_the_patterns(filler, tmp_path):
    lines = [f"{filler * 30_000}x{i}" for i in range(50)] + [f"{value}" for value in NOISE[:50, 0]]
    (tmp_path / "a.csv").write_text("\n".join(lines))
    done = subprocess.run([*MODEST, sys.executable, "-m", "bdx", "inspect", "a.csv"], cwd=tmp_path)
    assert done.returncode in (0, 2)


def test_at_the_limits(tmp_path):
    np.savetxt(tmp_path / "a.csv", NOISE[:, : limits.MAX_COLUMNS], "%.3f", ",")
    np.testing.assert_allclose(
        bdx.read(tmp_path / "a.csv", channels=["1024"]).signal[:, 0], NOISE[:, 1023], atol=1e-3
    )
    content = {"x": NOISE[:, : limits.MAX_CHANNELS]}
    for _ in range(limits.MAX_NESTING - 1):
        content = {"inner": content}
    scipy.io.savemat(tmp_path / "a.mat", content)
    assert bdx.read(tmp_path / "a.mat").signal.shape == (600, limits.MAX_CHANNELS)
