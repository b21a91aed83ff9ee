"""Users' text in tables and plots."""

import base64
import csv
import io
import re
from xml.etree import ElementTree

import numpy as np

from bdx.cli import output
from bdx.report import page, plots, tables
from bdx.report.page import Picture, Table
from bdx.report.tables import Interval, Mean

LABELS = [
    "<script>x()</script>",
    "=1+1",
    ' @a "b", c',
    r"$\frac{a}$ & 5%_#",
    "[b]*",
    "_内圈",
    "\x1b[2J",
]
TABLE = Table("A table: 1", ("Label", "Accuracy"), [(label, Mean(0.5, 0.01)) for label in LABELS])


def test_a_csv_has_numbers_and_no_formula():
    header, *rows = csv.reader(io.StringIO(tables.as_csv(TABLE)))
    assert header == ["Label", "Accuracy", "Accuracy: deviation"] and rows[0][1:] == ["0.5", "0.01"]
    assert [row[0] for row in rows] == [LABELS[0], "'=1+1", f"'{LABELS[2]}", *LABELS[3:]]
    assert tables.file_name(TABLE) == "a_table_1"


def test_an_interval_is_two_numbers_in_a_csv():
    table = Table("", ("Model", "Range"), [("a", Interval(0.25, 0.5)), ("b", "")])
    assert tables.as_csv(table).splitlines() == [
        "Model,Range: low,Range: high",
        "a,0.25,0.5",
        "b,,",
    ]
    assert r"a & 25.00\% to 50.00\% \\" in tables.as_latex(table)


def test_latex_has_no_command_of_the_users():
    lines = tables.as_latex(TABLE).splitlines()
    assert r"\$\textbackslash{}frac\{a\}\$ \& 5\%\_\# & 50.00\% $\pm$ 1.00 \\" in lines
    assert lines[11].startswith("{[}b]{*} &") and lines[13].startswith(" {[}2J &")


def test_a_page_and_its_plots_show_labels_as_they_are():
    lines = {label: ([0, 1], [0, 1]) for label in LABELS}
    figures = (
        plots.confusion_matrix(np.eye(len(LABELS), dtype=int), LABELS),
        plots.curves(lines, "", ""),
    )
    html = page.render(
        LABELS[0], {}, LABELS, [TABLE, *(Picture(LABELS[0], "", f) for f in figures)]
    )
    assert "<script>" not in html and "&lt;script&gt;" in html
    images = re.findall('base64,(.*?)"', html)
    for image in images:
        shown = {
            text.strip() for text in ElementTree.fromstring(base64.b64decode(image)).itertext()
        }
        assert {label.strip() for label in LABELS[:-1]} <= shown
    assert len(images) == 2


def test_the_terminal_gets_no_control_character_and_aligned_columns(capsys):
    output.show_table(("label", "n"), [("内圈", 1), ("\x1b[2J\u202e", 2)])
    assert capsys.readouterr().out.splitlines() == ["label  n", "内圈   1", " [2J   2"]
