import re
from pathlib import Path

from benchmarks import tables

DOCS = Path(__file__).parents[1] / "docs"


def test_the_manuals_links_lead_somewhere():
    links = []
    for page in [*DOCS.rglob("*.md"), DOCS.parent / "README.md"]:
        for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            links.append((page, name, anchor))
    assert len(links) > 50
    for page, name, anchor in links:
        target = page.parent / name if name else page
        assert target.exists(), (page, name)
        if anchor:
            titles = re.findall(r"^#+ \[?([\w ,'-]+)", target.read_text(), re.M)
            assert anchor in [re.sub("[,']", "", t).lower().replace(" ", "-") for t in titles], (
                page,
                anchor,
            )


def test_the_page_of_results_shows_the_benchmarks_stored_figures():
    page = tables.PAGE.read_text()
    assert sorted(re.findall(r"<!-- (?!end)([\w ]+) -->", page)) == sorted(tables.BLOCKS)
    assert tables.filled(page) == page
