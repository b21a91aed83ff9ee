import numpy as np
import pytest
import scipy.io

import bdx


@pytest.fixture
def read_csv(tmp_path):
    """Return a function that writes lines of text and columns of cells, and reads them back."""

    def read_csv(header, *columns, separator=",", footer="", **options):
        rows = [separator.join(map(_printed, row)) for row in zip(*columns, strict=True)]
        lines = [header] if header else []
        (tmp_path / "a.csv").write_text("\n".join([*lines, *rows, footer]), "utf-8")
        return bdx.read(tmp_path / "a.csv", **options)

    return read_csv


@pytest.fixture
def read_mat(tmp_path):
    """Return a function that saves variables as a MAT file, and reads them back."""

    def read_mat(variables, **options):
        scipy.io.savemat(tmp_path / "a.mat", variables)
        return bdx.read(tmp_path / "a.mat", **options)

    return read_mat


def _printed(cell):
    return f"{cell:.12g}" if isinstance(cell, float | np.floating) else str(cell)
