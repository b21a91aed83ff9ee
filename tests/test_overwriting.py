"""bdx replaces and deletes only what it wrote itself."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from bdx import BdxError
from bdx.diagnosis import store
from bdx.tuning import workdir

RELEASED = Path(__file__).parent / "fixtures" / "format1" / "dscnn"


def content(value, report="<html></html>"):
    return store.Content({"value": value}, {"weights": np.full(3, value)}, report)


def snapshot(folder):
    paths = [path for path in folder.rglob("*") if path.is_file() and path.name != store.LOCK]
    return {path: path.read_bytes() for path in paths}


@pytest.mark.parametrize(
    "description",
    ['{"format": "layers-model"}', '{"format_version": 1}', '["format_version"]', "", "\0\1"],
)
def test_another_tools_model_is_left_alone(description, tmp_path):
    (tmp_path / "model.json").write_text(description)
    np.savez(tmp_path / "weights-best.npz", kernel=np.ones(3))
    before = snapshot(tmp_path)
    with pytest.raises(BdxError, match="no model of bdx"):
        store.save(tmp_path, content(1), overwrite=True)
    assert snapshot(tmp_path) == before


def test_overwriting_deletes_the_old_weights_and_no_other_file(tmp_path):
    folder = shutil.copytree(RELEASED, tmp_path / "model")
    [old_weights] = folder.glob("weights-*.npz")
    kept = ["weights-best.npz", "weights-0123456789abcdef.npz", "notes.txt", ".lock"]
    for name in kept:
        shutil.copy(old_weights, folder / name)
    original = old_weights.read_bytes()
    store.save(folder, content(2), overwrite=True)
    assert store.load(folder).description["value"] == 2
    assert not old_weights.exists()
    assert [(folder / name).read_bytes() for name in kept] == [original] * len(kept)


@pytest.mark.parametrize("saved_report", ["", "<html></html>"])
def test_a_users_own_report_is_not_replaced(saved_report, tmp_path):
    store.save(tmp_path, content(1, saved_report), overwrite=False)
    store.save(tmp_path, content(2, saved_report), overwrite=True)
    (tmp_path / "report.html").write_text("What I found")
    before = snapshot(tmp_path)
    with pytest.raises(BdxError, match=r"report\.html is not the page"):
        store.save(tmp_path, content(3), overwrite=True)
    assert snapshot(tmp_path) == before


def test_saving_into_the_working_folder_keeps_that_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = tmp_path.stat()
    store.save(Path(), content(1), overwrite=False)
    assert os.path.samestat(tmp_path.stat(), before)
    assert store.load(Path()).description["value"] == 1


def test_a_save_that_was_killed_does_not_block_the_next(tmp_path):
    store.save(tmp_path, content(1, report=""), overwrite=False)
    (tmp_path / "model.json").rename(tmp_path / ".model.json.0123abcd.partial")
    store.save(tmp_path, content(2), overwrite=False)
    assert store.load(tmp_path).description["value"] == 2
    assert not list(tmp_path.glob(".*.partial"))


@pytest.mark.parametrize("stored", [{"format_version": 1}, {"format_version": 1, "job": {}}, []])
def test_another_tools_workdir_is_left_alone(stored, tmp_path):
    (tmp_path / "workdir.json").write_text(json.dumps(stored))
    (tmp_path / ".lock").write_text("1234")
    before = snapshot(tmp_path)
    claim = workdir.claim(tmp_path, {"seed": 0, "data": "0"})
    with pytest.raises(BdxError, match="another program's"), claim:
        pass
    assert snapshot(tmp_path) == before
