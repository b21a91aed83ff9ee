"""A reproduction's page and tables, which set its figures beside the published ones."""

from collections.abc import Mapping, Sequence
from typing import Any

from bdx.bench.report import Drawn, publish, write_splits
from bdx.bench.tasks import Fold
from bdx.papers import comparison
from bdx.papers.comparison import metric_name
from bdx.papers.paper import Findings
from bdx.papers.result import Details, Reproduction
from bdx.report import tables
from bdx.report.page import Picture, Table
from bdx.report.tables import Interval, Mean

OTHER_DATA = "The published figures are for other data than these, so the tables leave them out."


def write(
    result: Reproduction, findings: Findings, as_published: Findings | None, *, paper_title: str
) -> None:
    """Write report.html into the result's workdir, its tables as CSV and LaTeX, and splits.csv.

    Args:
        result: The figures.
        findings: The rows, tables and pictures of the configured method.
        as_published: Those of the paper's own variant, if it ran.
        paper_title: Heads the page, unless the method is an ablation.
    """
    sections = _sections(result, findings, as_published)
    is_ablation = result.title != result.paper
    heading = result.title if is_ablation else f"{result.paper}: {paper_title}"
    headlines = {metric_name(key): str(_cell(key, mean)) for key, mean in result.metrics.items()}
    headlines["parameters"] = f"{result.parameters:,}"
    settings = {"seed": result.seed, **result.config}
    publish(
        result.workdir,
        heading,
        headlines=headlines,
        notes=result.notes,
        sections=sections,
        settings=settings,
    )
    drawn = []
    for name, dataset in findings.datasets.items():
        fold = Fold(name=name, **vars(dataset.stretches))
        drawn.append(Drawn(result.protocol, result.seed, fold, dataset.pieces))
    write_splits(result.workdir, drawn)


def overview(result: Reproduction) -> Table:
    """Return the method's figures, beside the published ones if those are for the same data."""
    keys = list(result.metrics)
    name = "bdx" if result.title == result.paper else result.title
    caption = f"{_caption(result)} Runs: {result.runs}."
    columns: dict[str, list[Any]] = {"Metric": [metric_name(key) for key in keys]}
    columns |= _variant_columns(name, keys, result.metrics, result)
    details = result.as_published_details
    if result.as_published and details:
        columns |= _variant_columns(f"{name}, as published", keys, result.as_published, details)
        caption += f" Runs as published: {details.runs}."
    if result.on_paper_data and result.published:
        columns["Published"] = [_cell(key, result.published.get(key)) for key in keys]
    return tables.from_columns("Beside the paper", columns, caption)


def rivals_overview(result: Reproduction) -> Table:
    """Return the rivals' metrics, in few enough columns for a terminal."""
    assert result.baselines is not None and result.baseline_details is not None
    rows = []
    for name, means in result.baselines.items():
        details = result.baseline_details[name]
        cells = [_cell(key, means.get(key), details.spread.get(key)) for key in result.metrics]
        rows.append((details.title, *cells))
    return Table("", ("Model", *map(metric_name, result.metrics)), rows)


def _sections(
    result: Reproduction, findings: Findings, as_published: Findings | None
) -> list[Picture | Table]:
    caption = _caption(result)
    published = None
    if result.on_paper_data:
        caption = " ".join([caption, *comparison.notes(findings.rows)])
        published = result.published
    sections: list[Picture | Table] = [
        overview(result),
        comparison.table(findings.rows, published, caption),
        *_with_origin(findings.sections, result),
    ]
    choices = comparison.choices(findings.rows)
    if result.baselines and choices.rows:
        sections.append(choices)
    if as_published is not None:
        for section in _with_origin(as_published.sections, result):
            sections.append(section._replace(title=f"As published: {section.title}"))
    return sections


def _variant_columns(
    heading: str, keys: Sequence[str], means: Mapping[str, float], details: Details
) -> dict[str, list[Any]]:
    """Return one variant's column of means, and its column of intervals if it has any."""
    columns: dict[str, list[Any]] = {
        heading: [_cell(key, means.get(key), details.spread.get(key)) for key in keys]
    }
    if details.intervals:
        columns[f"95% interval: {heading}"] = [
            Interval(*details.intervals[key]) if key in details.intervals else "" for key in keys
        ]
    return columns


def _origin(result: Reproduction) -> str:
    """Say what a table's figures come from, since its export is read without the report."""
    origin = f"{result.title}, at the {result.scale} scale"
    if result.protocol == "paper":
        return f"From {origin} under the paper protocol, which leaks."
    return f"From {origin} under the {result.protocol} protocol."


def _caption(result: Reproduction) -> str:
    caption = f"{_origin(result)} The figures are {result.average}."
    return caption if result.on_paper_data else f"{caption} {OTHER_DATA}"


def _with_origin(
    sections: Sequence[Picture | Table], result: Reproduction
) -> list[Picture | Table]:
    """Return the sections, with the figures' origin at the start of each table's caption."""
    captioned = []
    for section in sections:
        if isinstance(section, Table):
            section = section._replace(caption=f"{_origin(result)} {section.caption}".strip())
        captioned.append(section)
    return captioned


def _cell(metric: str, mean: float | None, spread: float | None = None) -> Mean | str:
    if mean is None:
        return ""
    return Mean(mean, spread, percent=metric != "kappa")
