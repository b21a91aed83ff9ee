"""A stored benchmark keeps its runs and its folds, and takes a further row.

The fixture is what this command left in workdir.json, journal/, splits.csv and result.json:

    bdx benchmark --data=tests/fixtures/format2_fit/manifest.csv --methods=gcnn --seeds=2
        --window=512 --config.windows_per_class=20 --config.gcnn.training.epochs=2
"""

import csv
import json
import shutil
from pathlib import Path

from sklearn.dummy import DummyClassifier

import bdx

FIXTURES = Path(__file__).parents[1] / "fixtures"
STORED = FIXTURES / "format2_benchmark"


def stretches(folder):
    with (folder / "splits.csv").open(encoding="utf-8-sig") as file:
        return [row | {"source": Path(row["source"]).name} for row in csv.DictReader(file)]


def test_a_row_joins_a_stored_benchmark_on_its_folds(tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "work")
    before = json.loads((folder / "result.json").read_text())
    result = bdx.benchmark(
        FIXTURES / "format2_fit" / "manifest.csv",
        methods=[DummyClassifier()],
        seeds=2,
        window=512,
        settings={"windows_per_class": 20},
        workdir=folder,
    )
    assert [run for run in result.runs if run.method == "gcnn"] == before["runs"]
    assert len(result.table) == 2 * len(before["table"])
    assert stretches(folder) == stretches(STORED)
