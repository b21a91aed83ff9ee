"""Running a paper's experiment, and setting its figures beside the published ones."""

import json
import logging
import time
from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from bdx import files, methods
from bdx.datasets.manifest import Inputs
from bdx.datasets.windows import digest
from bdx.errors import BdxError, require_choice, require_extra, require_seed
from bdx.experiments import notes, workdir
from bdx.experiments.papers import comparison
from bdx.experiments.papers import paper as shared
from bdx.experiments.papers.comparison import Row, metric_name
from bdx.experiments.papers.paper import Findings, Paper, PaperConfig, Setting
from bdx.experiments.settings import flatten, override
from bdx.report import page, tables
from bdx.report.page import Table
from bdx.report.tables import Mean
from bdx.rivals.contest import Network
from bdx.training.journal import Journal

_log = logging.getLogger(__name__)


def _paper(name: str) -> Paper:
    require_choice("--config", name, methods.PUBLISHED)
    return import_module(f"bdx.experiments.papers.{name}").PAPER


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
    on_progress: Callable[[str, float], None] = lambda stage, share: None,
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
    data = [(digest(r), r.sample_rate_hz, r.label, r.condition, r.attributes) for r in recordings]
    identity = {"paper": name, **flatten(config), "seed": seed, "data": workdir.digest({"": data})}
    del identity["as_published"], identity["baselines"]  # A later run may add those.
    folder = folder or Path("runs", f"{name}-{config.scale}-{workdir.digest(identity)[:8]}")
    minutes = paper.minutes[config.scale][config.baselines]
    length = f"{minutes / 60:.0f} hours" if minutes > 120 else f"{minutes:g} min"
    _log.info(
        "With its own settings and data, the %s scale takes about %s on two cores.",
        config.scale,
        length,
    )

    with workdir.claim(folder, identity):
        journal, literal = Journal(folder / "journal", on_progress), override(config, paper.undo)
        if (folder / "journal").exists():
            _log.info("Resuming %s.", folder)
        ours = paper.run(Setting(config, recordings, seed, journal, rivals))
        summary = {
            "paper": name,
            "metrics": _values(ours.method),
            "published": dict(paper.published),
            "protocol": config.protocol,
            "scale": config.scale,
            "loads": [int(load) if load.isdecimal() else load for load in shared.loads(recordings)],
            "classes": len({recording.label for recording in recordings}),
            "runs": config.runs,
            "epochs": flatten(config).get("method.training.epochs"),
            **_facts(ours),
            "notes": notes.on_split(ours.dataset) + [paper.departure] * (literal != config),
            "seed": seed,
            "config": flatten(config),
        }
        if inputs.data is not None:
            summary["notes"].append("The published figures are for other data than these.")
        summary["notes"] += [rival.note for rival in rivals.values() if rival.note]
        summary["notes"] += comparison.upsets(ours.rows, paper.published)
        if rivals:
            summary["baselines"] = {key: _values(ours.rows[key]) for key in rivals}
            summary["baseline_details"] = {key: ours.rows[key].details() for key in rivals}
        sections = [comparison.table(ours.rows, paper.published), *ours.sections]
        sections += [chosen for chosen in [comparison.choices(ours.rows)] if rivals and chosen.rows]
        if config.as_published and literal != config:
            theirs = paper.run(Setting(literal, recordings, seed, journal.apart("as published")))
            summary |= {
                "as_published": _values(theirs.method),
                "as_published_details": _facts(theirs),
            }
            sections += [s._replace(title=f"As published: {s.title}") for s in theirs.sections]
        headlines = {
            metric_name(key): str(_cell(key, value)) for key, value in summary["metrics"].items()
        }
        headlines["parameters"] = f"{ours.parameters:,}"
        settings, sections = {"seed": seed, **flatten(config)}, [overview(summary), *sections]
        report = page.render(
            f"{name}: {paper.title}", headlines, summary["notes"], sections, settings
        )
        files.write_atomically(folder / "report.html", report)
        for table in (section for section in sections if isinstance(section, Table)):
            path = folder / "tables" / tables.file_name(table)
            # Excel needs the byte order mark to read UTF-8.
            files.write_atomically(
                path.with_suffix(".csv"), tables.as_csv(table).encode("utf-8-sig", "replace")
            )
            files.write_atomically(path.with_suffix(".tex"), tables.as_latex(table))
        summary["seconds"] = round(time.monotonic() - started, 2)
        files.write_atomically(folder / "result.json", json.dumps(summary, indent=1))
    return summary, folder


def overview(summary: Mapping[str, Any]) -> Table:
    """Return our figures beside the published ones."""
    columns = {"bdx": (summary["metrics"], summary["spread"])}
    if "as_published" in summary:
        spread = summary["as_published_details"]["spread"]
        columns["bdx, as published"] = summary["as_published"], spread
    columns["Published"] = summary["published"], {}
    rows = [
        (
            metric_name(key),
            *(_cell(key, means.get(key), own.get(key)) for means, own in columns.values()),
        )
        for key in summary["metrics"]
    ]
    caption = (
        f"The {summary['scale']} scale under the {summary['protocol']} protocol: the mean and the "
        f"standard deviation of {summary['runs']} runs."
    )
    return Table("Beside the paper", ("Metric", *columns), rows, caption)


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
    test = findings.dataset.test
    windows = {
        "test_windows": len(test.labels),
        "test_windows_without_overlap": test.without_overlap,
    }
    own = {
        "spread": findings.method.spread,
        "parameters": findings.parameters,
        "costs": dict(findings.method.costs),
    }
    return {**own, "by_run": by_run, **windows, **findings.facts}


def _values(row: Row) -> dict[str, float]:
    return {name: score.value for name, score in row.scores.items()}


def _cell(metric: str, mean: float | None, spread: float | None = None) -> Mean | str:
    return "" if mean is None else Mean(mean, spread, percent=metric != "kappa")
