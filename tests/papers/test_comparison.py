"""Each paper's comparison, shortened, on simulated recordings."""

import csv
import importlib.util
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import bdx
from bdx.bench import statistics
from bdx.datasets.simulate import Rig, simulate
from bdx.nets import extractors
from bdx.papers import comparison
from bdx.papers.rivals.contest import Rival
from bdx.report.tables import Mean
from bdx.training.journal import Journal

FAULTS = ("healthy", "inner", "outer")
ALL = {
    "baselines": True,
    "as_published": False,
    "runs": 2,
    "rivals.runs": 2,
    "rivals.rates": 2,
    "rivals.svm_rounds": 2,
    "data.window": 512,
    "data.windows_per_class": 60,
}
SHORT = {
    "gcnn": {"method.boosting.trials": 2, "method.training.batch_size": 16},
    "ckam": {
        "method.training.batch_size": 16,
        "method.training.epochs": 8,
        "data.window": 384,
    },
    "sadbn": {"method.structure": "10-10"},
    "dscnn": {
        "method.swarm.size": 1,
        "method.swarm.iterations": 1,
        "method.train.steps": 10,
        "method.space.stem_channels": (8, 8),
        "method.space.block_channels": (8, 8),
        "method.train.final_steps": 150,
        "rivals.rates": 3,  # The belief network learns at neither end of the range.
        "data.window": 256,
    },
}
ROWS = {
    "gcnn": {"wdcnn", "cnn_lstm", "cnn_svm", "dense", "softmax", "raw"},
    "ckam": {
        "statistics_mlp",
        "emd_svm",
        "mlp",
        "lstm",
        "cnn",
        "resnet",
        "ablation_a",
        "ablation_b",
    },
    "sadbn": {"fixed", "features_svm"},
    "dscnn": {"dense", "dbn", "lstm", "vmd_svm"},
}


def tone(cycles, label, **facts):
    """Tones in faint noise. Every class has the same offset and amplitude."""
    rng = np.random.default_rng(int(1000 * sum(cycles)))
    signal = np.sin(2 * np.pi * np.outer(np.arange(9000), cycles)).sum(1) + rng.normal(0, 0.1, 9000)
    signal = (signal - signal.mean()) / signal.std()
    return bdx.Recording(signal[:, None], 1000, ("x",), label, **facts)


def assert_no_published_figure(workdir):
    for path in [workdir / "report.html", *(workdir / "tables").iterdir()]:
        assert not re.search("Published|paper (finds|chose)|published order", path.read_text())


@pytest.mark.parametrize("name", ROWS)
@pytest.mark.slow
def test_every_row_learns_and_is_in_every_table(name, tmp_path):
    data = [tone(cycles, str(cycles)) for cycles in ([0.021], [0.13, 0.21], [0.27, 0.05, 0.43])]
    result = bdx.reproduce(name, data, settings=ALL | SHORT[name], workdir=tmp_path)
    assert set(result["baselines"]) == ROWS[name]
    assert {row: means for row, means in result.baselines.items() if means["accuracy"] < 0.6} == {}
    table = list(csv.DictReader((tmp_path / "tables/comparison.csv").open(encoding="utf-8-sig")))
    pages = [(tmp_path / file).read_text() for file in ("report.html", "tables/comparison.tex")]
    for row, (key, details) in zip(table[1:], result["baseline_details"].items(), strict=True):
        assert float(row["Accuracy"]) == result["baselines"][key]["accuracy"]
        assert float(row["Accuracy: deviation"]) == details["spread"]["accuracy"]
        assert int(row["Parameters"]) or int(row["Numbers in the head"])
        assert float(row["Training (s)"]) > 0 < float(row["Diagnosis (ms)"])
        assert all(details["title"] in page for page in pages)
    assert_no_published_figure(tmp_path)
    if name == "ckam":
        assert pages[0].count("<h2>t-SNE") == 9


@pytest.mark.slow
def test_the_zero_shot_rivals_name_unseen_pairs_of_tones(tmp_path, monkeypatch):
    for huge in ("ResNet50", "VGG16"):  # Their steps take minutes to compile; tests/nets has them.
        monkeypatch.setattr(f"bdx.papers.mlzsl_rivals.{huge}", extractors.FiveLayers)
    data = [
        tone([low, high], f"{low} {high}", attributes={"low": str(low), "high": str(high)})
        for low in (0.05, 0.11, 0.17)
        for high in (0.29, 0.35, 0.41)
    ]
    short = {
        "runs": 2,
        "method.stft_window": 120,
        "method.training.batch_size": 16,
        "method.training.epochs": 5,
    }
    result = bdx.reproduce("mlzsl", data, settings=ALL | short, workdir=tmp_path)
    rows, details = result["baselines"], result["baseline_details"]
    assert min(rows[row]["accuracy"] for row in ("sae", "dap", "iap", "cnn")) > 0.9
    assert min(rows[row]["unseen_accuracy"] for row in ("sae", "dap")) > 0.6
    draws = result["by_run"]["generalized_accuracy"]
    interval = statistics.with_interval(draws).interval
    assert result["intervals"]["generalized_accuracy"] == list(interval)
    assert f"{interval.low},{interval.high}" in (tmp_path / "tables/comparison.csv").read_text()
    assert rows["vgg16"] == {} and details["vgg16"]["parameters"] == details["cnn"]["parameters"]
    assert details["resnet50"]["step_ms"] > 0 and 0 < details["cnn"]["settled_epoch"] <= 5
    assert (tmp_path / "report.html").read_text().count("<h2>SAE: confusion") == 2
    assert_no_published_figure(tmp_path)


def test_a_missing_extra_is_named_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name: None if name == "pysdkit" else name
    )
    with pytest.raises(bdx.BdxError, match=r"needs pysdkit.*\[baselines\]"):
        bdx.reproduce("ckam", "nowhere", settings={"baselines": True}, workdir=tmp_path / "work")
    assert not (tmp_path / "work").exists()


def test_only_a_reversal_of_the_published_order_is_pointed_out():
    def row(title, ours, **published):
        return comparison.Row(Rival(title, None, **published), {"accuracy": Mean(ours)}, {})

    rows = {
        "a": row("A", 0.9),
        "b": row("B", 0.95, published={"accuracy": 0.5}),
        "c": row("C", 0.92, ranked_below=["a", "b"]),
        "d": row("D", 0.99),
    }
    assert comparison.upsets(rows, {"accuracy": 0.8}) == [
        f"Against the published order, {title} is ahead of A (accuracy)." for title in "BC"
    ]


def test_a_resumed_journal_charges_the_time_that_the_work_first_took(tmp_path, monkeypatch):
    now = [0.0]
    monkeypatch.setattr("bdx.training.journal.time.monotonic", lambda: now[0])

    def run():
        rival = Journal(tmp_path).apart("rival")
        for journal, name, seconds in ((rival.for_tuning(), "rates", 5), (rival, "fine-tuning", 7)):
            journal.once(name, lambda seconds=seconds: now.append(now.pop() + seconds) or {})
        return rival.seconds(), rival.apart("other").seconds()

    assert run() == run() == ((5, 7), (0, 0)) and now == [12]


@pytest.mark.slow
def test_the_example_puts_its_own_network_into_a_protocol_and_under_the_swarm(
    tmp_path, monkeypatch
):
    rows = ["path,label,sample_rate_hz,condition"]
    for fault in FAULTS:
        for day in (1, 2):
            recording = simulate(fault, 100_000, seed=day, rig=Rig(channels=1, noise=0.1))
            np.save(tmp_path / f"{fault}{day}", recording.signal)
            rows.append(f"{fault}{day}.npy,{fault},5120,day {day}")
    (tmp_path / "manifest.csv").write_text("\n".join(rows))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["own_network.py", "manifest.csv"])
    names = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "own_network.py"))
    spectral = names["result"]["baselines"]["spectral"]
    tuned = names["tuned"]
    assert spectral["accuracy"] > 0.9 and "cross_load_worst" in spectral
    assert names["result"]["loads"] == ["day 1", "day 2"]
    assert tuned.variables["params"]["Dense_0"]["bias"].shape == (tuned.best["width"],)
    assert tuned.test_accuracy > 0.8 and 8 <= tuned.best["width"] <= 64
