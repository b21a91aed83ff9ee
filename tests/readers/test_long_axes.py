"""Long binary files, which are read in pieces and keep their time axis on disk."""

import mmap

import matio
import numpy as np
import pandas as pd
import pytest

import bdx
from bdx.readers import mat, narrow, parquet

N = 70_000
X, Y = np.random.default_rng(6).normal(size=(2, N))
TIME = 1.7e9 + np.arange(N) / 2000  # float32 would lose every step


def write_mat(path):
    run = {"time": TIME, "x": X, "y": Y}
    matio.save_to_mat(str(path), {"run": run}, version="v7.3", do_compression=False)


def write_parquet(path):
    table = pd.DataFrame({"time": TIME, "x": X, "note": "ok", "y": Y})
    table.to_parquet(path, row_group_size=30_000)


@pytest.mark.parametrize(
    ("name", "write", "reader"), [("a.mat", write_mat, mat), ("a.parquet", write_parquet, parquet)]
)
def test_signals_are_narrowed_and_the_axis_stays_exact(tmp_path, monkeypatch, name, write, reader):
    monkeypatch.setattr(narrow, "_MOST_IN_MEMORY", 1000)
    write(tmp_path / name)
    columns = {column.name: column.values for column in reader.read(tmp_path / name).columns}
    assert columns["x"].dtype == np.float32
    np.testing.assert_array_equal(columns["time"], TIME)
    holder = columns["time"]
    while isinstance(holder, np.ndarray):
        holder = holder.base
    assert isinstance(holder, mmap.mmap)
    recording = bdx.read(tmp_path / name)
    assert recording.sample_rate_hz == pytest.approx(2000)
    np.testing.assert_array_equal(recording.signal, np.c_[X, Y].astype(np.float32))


def test_a_null_in_a_long_parquet_table_is_a_missing_sample(tmp_path):
    values = pd.array(X, "Float64")
    values[5] = pd.NA
    pd.DataFrame({"x": values}).to_parquet(tmp_path / "a.parquet")
    signal = bdx.read(tmp_path / "a.parquet").signal
    assert np.flatnonzero(np.isnan(signal)).tolist() == [5]
