"""Running a paper's experiment, and setting its figures beside the published ones."""

import json
import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from bdx import methods
from bdx.core import files
from bdx.core.errors import BdxError, require_choice, require_extra, require_seed
from bdx.core.settings import flatten, override
from bdx.diagnosis import notes
from bdx.papers import comparison
from bdx.papers import paper as shared
from bdx.papers.comparison import Row, metric_name
from bdx.papers.paper import Findings, Paper, PaperConfig, Setting
from bdx.papers.rivals.contest import Network
from bdx.pipeline.pieces import digest
from bdx.readers.manifest import Inputs
from bdx.report import page, tables
from bdx.report.page import Picture, Table
from bdx.report.tables import Interval, Mean
from bdx.training.journal import Journal
from bdx.training.progress import Observer
from bdx.tuning import workdir

_OTHER_DATA = "The published figures are for other data than these, so the tables leave them out."
_log = logging.getLogger(__name__)


def _paper(name: str) -> Paper:
    require_choice("--config", name, methods.PUBLISHED)
    return import_module(f"bdx.papers.{name}").PAPER


def preset(name: str, scale: str = "quick") -> PaperConfig:
    """Return a paper's settings at one scale."""
    require_choice("--config.scale", scale, _paper(name).presets)
    return _paper(name).presets[scale]


def run(
    name: str,
    config: PaperConfig,
    inputs: Inputs,
    folder: Path | None = None,
    seed: int = 0,
    observer: Observer = Observer(),
    started: float | None = None,
    networks: Mapping[str, Network] = {},
) -> tuple[dict[str, Any], Path]:
    """Run or resume the experiment. Return what result.json holds, and its folder."""
    started, paper = started or time.monotonic(), _paper(name)
    seed = require_seed(seed)
    rivals = paper.rivals(config, networks)
    require_extra("--config.baselines", "baselines", *(m for r in rivals.values() for m in r.needs))
    methods.get(name).check_window(config.data.window)
    if inputs.data is not None and inputs.data_dir:
        raise BdxError(
            "Give --data_dir for the paper's data set, or --data for your own; not both."
        )
    recordings = paper.recordings(config, inputs)
    if begun := workdir.first_format_job(folder):
        recordings = workdir.in_first_format_order(recordings, inputs)
        if config.runs == preset(name, config.scale).runs:  # A preset's runs have since grown.
            config = override(config, {"runs": begun.get("runs", config.runs)})
    data = [(digest(r), r.sample_rate_hz, r.label, r.condition, r.attributes) for r in recordings]
    identity = {"paper": name, **flatten(config), "seed": seed, "data": workdir.digest({"": data})}
    del identity["as_published"], identity["baselines"]  # A later run may add those.
    folder = folder or Path("runs", f"{name}-{config.scale}-{workdir.digest(identity)[:8]}")
    vet = inputs.data is not None and workdir.first_format_job(folder) is None
    minutes = paper.minutes[config.scale][config.baselines]
    length = f"{minutes / 60:.0f} hours" if minutes > 120 else f"{minutes:g} min"
    _log.info(
        "With its own settings and data, the %s scale takes about %s on two cores.",
        config.scale,
        length,
    )

    ablations = paper.ablations(config.method)
    title, published = name, paper.published
    if ablations:
        title = f"{name}, ablated: {' and '.join(row.title for row in ablations)}"
        published = ablations[0].published if len(ablations) == 1 else {}
    on_paper_data = paper.is_its_data(config, inputs)
    variant = override(config, paper.undo)
    departs = variant != config

    with workdir.claim(folder, identity):
        journal = Journal(folder / "journal", observer)
        if (folder / "journal").exists():
            _log.info("Resuming %s.", folder)
        setting = Setting(config, recordings, seed, journal, rivals, title, on_paper_data, vet)
        ours = paper.run(setting)
        summary = {
            "paper": name,
            "title": title,
            "metrics": _values(ours.method),
            "average": paper.average,
            "published": dict(published),
            "on_paper_data": on_paper_data,
            "protocol": config.protocol,
            "scale": config.scale,
            "loads": [int(load) if load.isdecimal() else load for load in shared.loads(recordings)],
            "classes": len({recording.label for recording in recordings}),
            "epochs": flatten(config).get("method.training.epochs"),
            **_facts(ours),
            "notes": _notes(paper, setting, ours, departs=departs),
            "seed": seed,
            "config": flatten(config),
        }
        caption, shown = _caption(summary), None
        if on_paper_data:
            caption = " ".join([caption, *(rival.note for rival in rivals.values() if rival.note)])
            shown = published
        sections: list[Picture | Table] = [comparison.table(ours.rows, shown, caption)]
        sections += _captioned(ours.sections, summary)
        if rivals:
            summary["baselines"] = {key: _values(ours.rows[key]) for key in rivals}
            summary["baseline_details"] = {key: ours.rows[key].details() for key in rivals}
            chosen = comparison.choices(ours.rows)
            if chosen.rows:
                sections.append(chosen)
        if config.as_published and departs:
            variant = replace(variant, runs=min(config.runs, paper.variant_runs))
            theirs = paper.run(
                setting._replace(config=variant, journal=journal.apart("as published"), rivals={})
            )
            summary["as_published"] = _values(theirs.method)
            summary["as_published_details"] = _facts(theirs)
            for section in _captioned(theirs.sections, summary):
                sections.append(section._replace(title=f"As published: {section.title}"))
        heading = title if ablations else f"{name}: {paper.title}"
        _write_report(folder, heading, summary, [overview(summary), *sections])
        summary["seconds"] = round(time.monotonic() - started, 2)
        files.write_atomically(folder / "result.json", json.dumps(summary, indent=1))
    return summary, folder


def _notes(paper: Paper, setting: Setting, findings: Findings, *, departs: bool) -> list[str]:
    found = notes.on_split(findings.dataset)
    found.append(f"The figures are {paper.average}.")
    if departs:
        found.append(paper.departure)
    found += [rival.note for rival in setting.rivals.values() if rival.note]
    if not setting.on_paper_data:
        found.append(_OTHER_DATA)
    elif not paper.ablations(setting.config.method):
        found += comparison.upsets(findings.rows, paper.published)
    return found


def _origin(summary: Mapping[str, Any]) -> str:
    """Say what a table's figures come from, since its export is read without the report."""
    origin = f"{summary['title']}, at the {summary['scale']} scale"
    if summary["protocol"] == "paper":
        return f"From {origin} under the paper protocol, which leaks."
    return f"From {origin} under the {summary['protocol']} protocol."


def _caption(summary: Mapping[str, Any]) -> str:
    caption = f"{_origin(summary)} The figures are {summary['average']}."
    return caption if summary["on_paper_data"] else f"{caption} {_OTHER_DATA}"


def _captioned(
    sections: Sequence[Picture | Table], summary: Mapping[str, Any]
) -> list[Picture | Table]:
    """Add their origin to the tables' captions."""
    return [
        section._replace(caption=f"{_origin(summary)} {section.caption}".strip())
        if isinstance(section, Table)
        else section
        for section in sections
    ]


def _write_report(
    folder: Path, heading: str, summary: Mapping[str, Any], sections: Sequence[Picture | Table]
) -> None:
    """Write the page, and each of its tables as CSV and LaTeX."""
    headlines = {
        metric_name(key): str(_cell(key, value)) for key, value in summary["metrics"].items()
    }
    headlines["parameters"] = f"{summary['parameters']:,}"
    settings = {"seed": summary["seed"], **summary["config"]}
    report = page.render(heading, headlines, summary["notes"], sections, settings)
    files.write_atomically(folder / "report.html", report)
    for table in sections:
        if isinstance(table, Table):
            path = folder / "tables" / tables.file_name(table)
            # Excel needs the byte order mark to read UTF-8.
            spreadsheet = tables.as_csv(table).encode("utf-8-sig", "replace")
            files.write_atomically(path.with_suffix(".csv"), spreadsheet)
            files.write_atomically(path.with_suffix(".tex"), tables.as_latex(table))


def overview(summary: Mapping[str, Any]) -> Table:
    """Return our figures, beside the published ones if those are for the same data."""
    keys = list(summary["metrics"])
    name = "bdx" if summary["title"] == summary["paper"] else summary["title"]
    columns: dict[str, list[Any]] = {"Metric": [metric_name(key) for key in keys]}
    caption = f"{_caption(summary)} Runs: {summary['runs']}."
    variants = {name: (summary["metrics"], summary)}
    if "as_published" in summary:
        details = summary["as_published_details"]
        variants[f"{name}, as published"] = summary["as_published"], details
        caption += f" Runs as published: {details['runs']}."
    for heading, (means, facts) in variants.items():
        columns[heading] = [_cell(key, means.get(key), facts["spread"].get(key)) for key in keys]
        if intervals := facts["intervals"]:
            columns[f"95% interval: {heading}"] = [
                Interval(*intervals[key]) if key in intervals else "" for key in keys
            ]
    if summary["on_paper_data"] and summary["published"]:
        columns["Published"] = [_cell(key, summary["published"].get(key)) for key in keys]
    rows = list(zip(*columns.values(), strict=True))
    return Table("Beside the paper", list(columns), rows, caption)


def rivals(summary: Mapping[str, Any]) -> Table:
    """Return the comparison models' metrics, in few enough columns for a terminal."""
    keys, details = list(summary["metrics"]), summary["baseline_details"]
    rows = [
        (
            details[name]["title"],
            *(_cell(k, own.get(k), details[name]["spread"].get(k)) for k in keys),
        )
        for name, own in summary["baselines"].items()
    ]
    return Table("", ("Model", *map(metric_name, keys)), rows)


def _facts(findings: Findings) -> dict[str, Any]:
    by_run = {name: list(map(float, runs)) for name, runs in findings.scores.items()}
    method, test = findings.method, findings.dataset.test
    return {
        "runs": len(by_run["accuracy"]),
        "spread": method.spread,
        "intervals": {name: list(ends) for name, ends in method.intervals.items()},
        "parameters": method.costs["parameters"],
        "costs": dict(method.costs),
        "by_run": by_run,
        "test_windows": len(test.labels),
        "test_windows_without_overlap": test.without_overlap,
        **findings.facts,
    }


def _values(row: Row) -> dict[str, float]:
    return {name: score.value for name, score in row.scores.items()}


def _cell(metric: str, mean: float | None, spread: float | None = None) -> Mean | str:
    return "" if mean is None else Mean(mean, spread, percent=metric != "kappa")
