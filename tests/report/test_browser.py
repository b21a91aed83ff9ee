"""The interactive pages, operated in Chromium with a mouse and a keyboard."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import bdx
from bdx.cli import inspect
from bdx.datasets.simulate import Rig, simulate
from bdx.report import page
from bdx.report.viewer import FREQUENCY, Axis, Chart, Image, Mark, Trace, View, Viewer

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
MARKUP = "</script><img src=x onerror=alert(1)><b>'&amp;\""
PATIENCE_MS = 30_000

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not CHROMIUM, reason="There is no chromium on PATH."),
]


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])


@pytest.fixture
def tab(browser):
    """A tab that fails its test on any error, dialog or request beyond the page itself."""
    tab = browser.new_page(viewport={"width": 1100, "height": 1300}, offline=True)
    complaints = []
    requests = []
    tab.on("console", lambda message: message.type == "error" and complaints.append(message.text))
    tab.on("pageerror", lambda error: complaints.append(error.stack))
    tab.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
    tab.on("request", lambda request: requests.append(request.url))
    yield tab
    tab.close()
    assert complaints == []
    assert len([url for url in requests if not url.startswith(("data:", "blob:"))]) == 1


class ChartOnPage:
    """Reads what Plotly has drawn, and finds the pixel of a value."""

    def __init__(self, tab, title):
        self.mouse = tab.mouse
        heading = tab.get_by_role("heading", name=re.compile(f"^{title}"))
        self.box = tab.locator(".chart:visible", has=heading)
        self.plot = self.box.locator(".plot")
        expect(self.box.locator(".nsewdrag")).to_be_attached()

    def range(self, axis="x"):
        return self.plot.evaluate(f"plot => plot.layout.{axis}axis.range")

    def drawn(self, meta, field="x"):
        script = "(plot, [meta, field]) => plot.data.find(t => t.meta === meta)?.[field] ?? []"
        return self.plot.evaluate(script, [meta, field])

    def lines(self, name):
        return self.drawn(f"comb {name}")[::3]

    def pixel(self, x):
        area = self.box.locator(".nsewdrag").bounding_box()
        lowest, highest = self.range()
        return area["x"] + area["width"] * (x - lowest) / (highest - lowest), area["y"] + 60

    def drag(self, start, end):
        self.mouse.move(*self.pixel(start))
        self.mouse.down()
        self.mouse.move(*self.pixel(end), steps=2)
        self.mouse.up()
        self.plot.evaluate("() => new Promise(done => setTimeout(done, 100))")

    def reading_at(self, x):
        self.mouse.move(*self.pixel(x))
        return self.box.locator(".reading").text_content()


def numbers(text):
    return [float(number) for number in re.findall(r"-?[\d.]+", text.replace("\u2212", "-"))]


def test_an_analyst_zooms_measures_and_switches_in_an_inspection(tab, tmp_path):
    # The first tone lies halfway between two lines, and the second where the page thins them.
    seconds = np.arange(400_000) / 8192
    tones = 2 * np.sin(2 * np.pi * 75.125 * seconds) + np.sin(2 * np.pi * 3000 * seconds) / 2
    signal = tones + np.random.default_rng(0).normal(size=len(tones)) / 10
    signal[350_001] = 9
    np.save(tmp_path / "a.npy", np.stack([signal, 0 * signal], axis=1))
    flags = ["--sample_rate_hz=8192", "--rpm=1500", "--signal_unit=g", "--geometry=8,10,40"]
    report = tmp_path / "a.html"
    inspect.run([str(tmp_path / "a.npy"), *flags, "--teeth=20,40", f"--report={report}"], started=0)
    tab.goto(report.as_uri())

    waveform = ChartOnPage(tab, "Waveform")
    waveform.drag(41, 44)
    highest = np.argmax(waveform.drawn("trace", "y"))
    assert waveform.drawn("trace")[highest] == 350_001 / 8192

    spectrum = ChartOnPage(tab, "Spectrum")
    assert numbers(" ".join(spectrum.drawn("peaks", "text"))) == pytest.approx([75.13, 3000], 2e-4)
    assert numbers(spectrum.reading_at(3010)) == pytest.approx([3000, 120, 0.5], rel=0.01)
    spectrum.drag(20, 520)
    assert spectrum.range() == pytest.approx([20, 520], abs=5)
    hz, order, amplitude = numbers(spectrum.reading_at(76))
    assert (hz, order) == pytest.approx((75.125, 3.005), abs=0.003)
    assert amplitude == pytest.approx(2, rel=0.01)
    tab.mouse.click(*spectrum.pixel(76))
    assert spectrum.lines("cursor") == pytest.approx(75.125 * np.arange(1, 7), abs=0.02)
    tab.keyboard.press("ArrowLeft")
    assert spectrum.lines("cursor")[0] in (74.75, 75)

    assert spectrum.lines("inner") == [125, 250, 375, 500]
    tab.get_by_label("inner", exact=True).uncheck()
    tab.get_by_label("mesh", exact=True).check()
    tab.get_by_label("60 Hz mains").check()
    tab.get_by_label("with sidebands").check()
    assert (spectrum.lines("inner"), spectrum.lines("mesh")) == ([], [500])
    assert spectrum.drawn("sidebands mesh")[::3] == [450, 475]

    tab.get_by_label("Orders").check()
    tab.get_by_label("dB", exact=True).check()
    assert spectrum.range() == pytest.approx([0.8, 20.8], abs=0.2)
    assert spectrum.lines("outer")[:2] == [3, 6]
    assert numbers(spectrum.reading_at(3))[2] == pytest.approx(6, abs=0.1)
    tab.get_by_label("Speed").fill("1200")  # The faults follow the speed, and the mains do not.
    tab.keyboard.press("Enter")
    assert spectrum.lines("outer")[0] == spectrum.lines("60 Hz mains")[0] == 3
    cursor = spectrum.lines("cursor")[0]
    tab.mouse.dblclick(*spectrum.pixel(12))
    assert spectrum.range() == [0, 4096 / 20] and spectrum.lines("cursor")[0] == cursor

    tab.get_by_role("button", name="Start over").click()
    expect(tab.get_by_label("inner", exact=True)).to_be_checked()
    expect(spectrum.box.locator(".xtitle")).to_have_text("Hz")
    tab.mouse.click(*spectrum.pixel(75))
    spectrum.box.get_by_role("button", name="Zoom in").click()
    assert spectrum.range() == pytest.approx([75.125 / 2, (4096 + 75.125) / 2], abs=0.01)
    spectrum.box.get_by_role("button", name="This is the shaft").click()
    assert float(tab.get_by_label("Speed").input_value()) == pytest.approx(60 * 75.125, abs=0.1)

    tab.set_viewport_size({"width": 360, "height": 700})
    expect(spectrum.box.locator("svg").first).to_have_attribute("width", "328")
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    tab.get_by_role("combobox").select_option("2")  # It is dead, and has no spectra.
    expect(tab.locator(".chart h3")).to_have_text(["Waveform, channel 2"])


def test_a_finding_shows_its_evidence_and_names_stay_text(tab, tmp_path):
    rig = Rig(channels=1, noise=0.3)
    recordings = []
    for label in ("healthy", "outer"):
        recording = simulate(label, 20_000, seed=0, rig=rig)
        recordings.append(replace(recording, source=label + MARKUP, channels=(MARKUP,)))
    report = tmp_path / "a.html"
    _, outer = bdx.screen(recordings, rpm=1800, bearing="6205", report=report)
    [finding] = outer.findings
    tab.goto(report.as_uri())
    envelope = ChartOnPage(tab, "Envelope")
    expect(tab.get_by_role("link")).to_have_text([f"outer{MARKUP}", f"healthy{MARKUP}"])
    expect(envelope.box.locator("h3")).to_have_text(f"Envelope spectrum, channel {MARKUP}")

    tab.get_by_text(finding.evidence).click()
    expect(envelope.box.locator(".pinned")).to_contain_text("outer")
    assert envelope.range() == pytest.approx([0, 4.5 * finding.frequency_hz])
    assert envelope.lines("cursor")[0] == pytest.approx(finding.frequency_hz)
    assert envelope.lines("outer")[0] == pytest.approx(outer.frequencies_hz["outer"], rel=1e-5)
    assert any(label.startswith("outer<br>") for label in envelope.drawn("peaks", "text"))

    tab.get_by_role("radio", name="Orders").check()
    tab.get_by_role("cell", name="none", exact=True).click()
    expect(tab.locator(".statement:visible")).to_contain_text(["Verdict: none"])
    assert ChartOnPage(tab, "Envelope").lines("cursor") == []
    expect(tab.get_by_role("radio", name="Orders")).to_be_checked()
    assert tab.locator("img").count() == 0


def test_a_trend_a_baseline_and_a_waterfall(tab, tmp_path):
    days = 86_400.0 * np.arange(10)
    date = Axis("", "date")
    level = Trace(np.arange(10.0), x=days)
    trend = Chart("Trend", x=date, y=Axis(MARKUP), traces=[level], limits=[Mark(20, "alarm")])
    now = Trace(np.array([1, 1, 8, 1]), step=10, name=MARKUP)
    before = Trace(np.ones(4), step=10, name="baseline", is_reference=True)
    spectrum = Chart("Spectrum", x=FREQUENCY, y=Axis("g", "amplitude"), traces=[now, before])
    cells = np.arange(40).reshape(10, 4)
    image = Image(cells, x=10 * np.arange(4), y=days, label="dB", colour_range=(0, 254))
    waterfall = Chart("Waterfall", x=FREQUENCY, y=date, image=image)
    viewer = Viewer([View("", [trend, spectrum, waterfall])])
    report = tmp_path / "a.html"
    report.write_text(page.render("A pump", {}, notes=[], sections=[viewer]), encoding="utf-8")
    tab.goto(report.as_uri())

    chart = ChartOnPage(tab, "Trend")
    assert chart.range("y")[1] > 20
    expect(chart.box.locator(".ytitle")).to_have_text(MARKUP)
    area = chart.box.locator(".nsewdrag").bounding_box()
    tab.mouse.move(area["x"] + area["width"] * 2.5 / 9, area["y"] + 50)
    tab.mouse.down()
    tab.mouse.move(area["x"] + area["width"] * 4.5 / 9, area["y"] + 50, steps=2)
    tab.mouse.up()
    expect(chart.box.locator(".point")).to_have_count(4)  # Two lie just outside.
    tab.mouse.move(area["x"] + area["width"] * 0.7, area["y"] + 50)
    expect(chart.box.locator(".reading")).to_contain_text("1970-01-05 00:00:00 · 4 ")
    expect(tab.locator(".legendtext")).to_have_text([MARKUP, "baseline"])
    assert ChartOnPage(tab, "Waterfall").reading_at(20) == "20 Hz · 1970-01-06 00:00:00 · 22 dB"
    expect(tab.get_by_label("Orders")).to_be_disabled()


def test_a_click_on_a_machine_opens_its_trends_and_the_table_can_be_saved(
    tab, tmp_path, monkeypatch
):
    monkeypatch.setenv("BDX_CACHE_DIR", str(tmp_path / "cache"))
    rig = Rig(channels=1, noise=0.3)
    rows = ["path,machine,time"]
    for day in range(1, 7):
        for machine, fault in (("fan", "healthy"), (MARKUP.replace('"', ""), "outer")):
            np.save(tmp_path / f"{fault}{day}.npy", simulate(fault, 5120, seed=day, rig=rig).signal)
            rows.append(f"{fault}{day}.npy,{machine},2025-03-0{day} 08:00")
    (tmp_path / "plant.csv").write_text("\n".join(rows))
    outputs = {"report": tmp_path / "page.html", "csv": tmp_path / "table.csv"}
    bdx.monitor(tmp_path / "plant.csv", sample_rate_hz=5120, rpm=1800, bearing="6205", **outputs)
    tab.goto(outputs["report"].as_uri())
    expect(tab.locator(".part:visible")).to_contain_text("Outer race, at sensor 1")

    tab.get_by_role("link", name="fan").click()
    expect(tab.locator(".part:visible > h2")).to_have_text("fan")
    days = [time[:16] for time in ChartOnPage(tab, "Overall level").drawn("trace")]
    assert days == [f"2025-03-0{day}T08:00" for day in range(1, 7)]
    assert ChartOnPage(tab, "Waterfall").range("y")[1].startswith("2025-03-06")
    with tab.expect_download() as saved:
        tab.get_by_role("link", name="Save this table").click()
    assert saved.value.path().read_bytes() == outputs["csv"].read_bytes()
