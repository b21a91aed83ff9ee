"""What `bdx inspect` prints and draws of a file's columns."""

import json

import numpy as np

from bdx.cli import inspect


def test_roles_and_reasons_reach_the_text_the_json_and_the_page(read_csv, tmp_path, capsys):
    values = np.random.default_rng(0).normal(size=500)
    header = "Date: 2024-05-17 14:30\nt,x,<b>rpm</b> (rpm)"
    path = read_csv(header, np.arange(500) / 1000, values, np.linspace(900, 1100, 500)).source
    inspect.run([path, "--signal_unit=mg", f"--report={tmp_path / 'a.html'}"], started=0)
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert {"Start: 2024-05-17T14:30:00", "Speed: 1000 rpm, from 900 to 1100"} <= set(lines)
    assert any(line.startswith("x signal mg ") for line in lines)
    assert "<b>rpm</b> speed rpm it is the shaft's speed" in lines
    page = (tmp_path / "a.html").read_text()
    assert "<td>&lt;b&gt;rpm&lt;/b&gt;</td><td>speed</td>" in page and '"title": "Speed"' in page
    inspect.run([path, "--json"], started=0)
    found = json.loads(capsys.readouterr().out)
    assert (found["channels"], found["units"], found["rpm"]) == (["x"], [None], 1000)
