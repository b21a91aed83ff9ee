"""The results of inspect and screen have typed fields, and are the dicts of `--json`."""

import json

import bdx
from bdx.datasets.simulate import Rig, simulate

RECORDING = simulate("inner", 10_000, seed=0, rig=Rig(channels=1))


def test_an_inspection_is_also_a_dict():
    found = bdx.inspect(RECORDING)
    assert (found.samples, found["samples"], found.get("rpm", 0)) == (10_000, 10_000, None)
    assert found.columns[0].name == found["columns"][0]["name"] == "sensor1"
    assert json.loads(json.dumps(found)) == found == {**found}


def test_a_screening_keeps_its_spectra_out_of_its_json():
    found = bdx.screen(RECORDING, rpm=1800, bearing="6205")
    keys = list(json.loads(json.dumps(found, allow_nan=False)))
    assert keys[:4] == ["verdict", "scores", "frequencies_hz", "rpm"]
    assert "spectra" not in keys and found.spectra[0].channel == "sensor1"
