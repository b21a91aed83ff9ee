"""What the page of a screening says, and in which order."""

import re
from dataclasses import replace

import pytest

import bdx
from bdx.datasets.simulate import Rig, simulate
from bdx.report import screening


@pytest.fixture(scope="module")
def results():
    rig = Rig(channels=1, noise=0.3)
    recordings = [simulate(label, 20_000, seed=0, rig=rig) for label in ("healthy", "outer")]
    return bdx.screen(recordings, rpm=1800, bearing="6205")


def test_the_worst_files_come_first_and_only_they_get_charts(results, monkeypatch):
    healthy, outer = results
    shaking = replace(healthy, zone="D", velocity_mm_s=9.0, velocities_mm_s={"x": 9.0})
    stopped = replace(shaking, stopped=True, rpm=0.0, zone="A")
    named = {"stopped": stopped, "healthy": healthy, "outer": outer, "shaking": shaking}
    monkeypatch.setattr(screening, "_MOST_VIEWS", 2)
    page = screening.render([replace(found, file=f"plant/{name}") for name, found in named.items()])
    links = re.findall(r'<a href="#file-\d">(\w+)</a>', page)
    assert links == ["shaking", "outer", "healthy", "stopped"]
    assert page.count('class="wide viewer"') == page.count("no room for this file") == 2
    assert page.count("Severity") == 1 and "4 files in plant/" in page
    assert "Severity: zone D.</b> The velocity is 9 mm/s RMS on channel x" in page


def test_a_verdict_of_none_promises_no_health(results):
    page = screening.render(results[:1])
    assert re.search(r"Verdict: none\.</b>[^<]*no clean bill of health", page)
    assert "Severity" not in page  # The unit is not known.
