"""A new data set is one file and one line of the registry."""

import re
from pathlib import Path

import numpy as np
import pytest

from bdx import BdxError, datasets
from bdx.pipeline import sources
from bdx.readers.manifest import Inputs

MANUAL = Path(__file__).parents[2] / "docs"


def example_from_the_manual():
    _, section = (MANUAL / "extending.md").read_text().split("\n## A data set\n")
    return re.search(r"```python\n(.*?)```", section, re.DOTALL)[1]


def test_a_registered_set_is_a_source(tmp_path, monkeypatch):
    with pytest.raises(BdxError, match="must be one of own, simulated, seu, cwru"):
        sources.DataConfig("pump")
    (tmp_path / "pump.py").write_text(example_from_the_manual())
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(datasets.PUBLIC, "pump", "pump")
    rng = np.random.default_rng(0)
    for label in ("good", "worn"):
        np.savetxt(tmp_path / f"{label}.txt", rng.normal(size=(2000, 2)))

    config = sources.DataConfig("pump", window=64, windows_per_class=20)
    inputs = Inputs(data_dir=tmp_path)
    dataset = sources.load(config, inputs)
    assert dataset.classes == ("good", "worn")
    assert dataset.train.windows.shape == (24, 64, 2)
    [worn] = sources.recordings(config, inputs, labels=["worn"])
    np.testing.assert_allclose(worn.signal, np.loadtxt(tmp_path / "worn.txt"), rtol=1e-6)
    assert datasets.found_in(tmp_path) == ["pump"]


def test_only_the_wanted_classes_of_cwru_are_looked_for(tmp_path):
    config = sources.DataConfig("cwru", cwru_loads=(0,))
    with pytest.raises(BdxError, match=r"lacks 130\.mat, 97\.mat\. Put"):
        sources.recordings(config, Inputs(data_dir=tmp_path), labels=["outer_7", "healthy"])
