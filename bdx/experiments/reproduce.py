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
from bdx.errors import BdxError, require_choice
from bdx.experiments import notes, workdir
from bdx.experiments.papers import paper as shared
from bdx.experiments.papers.paper import Findings, Paper, PaperConfig, Setting
from bdx.experiments.settings import flatten, override
from bdx.report import page
from bdx.report.page import Table
from bdx.training import runtime
from bdx.training.journal import Journal

_NAMES = {
    "cross_load_mean": "across loads, mean",
    "cross_load_worst": "across loads, worst pair",
    "unseen_accuracy": "unseen classes, among themselves",
    "generalized_accuracy": "unseen classes, among all",
}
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
) -> tuple[dict[str, Any], Path]:
    """Run or resume the experiment. Return what result.json holds, and its folder."""
    started, paper = started or time.monotonic(), _paper(name)
    methods.get(name).check_window(config.data.window)
    if inputs.data is not None and inputs.data_dir:
        raise BdxError(
            "Give --data_dir for the paper's data set, or --data for your own; not both."
        )
    recordings = paper.recordings(config, inputs)
    data = [(digest(r), r.sample_rate_hz, r.label, r.condition, r.attributes) for r in recordings]
    identity = {"paper": name, **flatten(config), "seed": seed, "data": workdir.digest({"": data})}
    del identity["as_published"]  # A later run may add that variant.
    folder = folder or Path("runs", f"{name}-{config.scale}-{workdir.digest(identity)[:8]}")
    minutes = paper.minutes[config.scale]
    length = f"{minutes / 60:.0f} hours" if minutes > 120 else f"{minutes:g} min"
    _log.info(
        "With its own settings and data, the %s scale takes about %s on two cores.",
        config.scale,
        length,
    )
    runtime.cache_compilations()

    with workdir.claim(folder, identity):
        journal, literal = Journal(folder / "journal", on_progress), override(config, paper.undo)
        if (folder / "journal").exists():
            _log.info("Resuming %s.", folder)
        ours = paper.run(Setting(config, recordings, seed, journal))
        summary = {
            "paper": name,
            "metrics": ours.metrics,
            "spread": ours.spread,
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
        sections = list(ours.sections)
        if config.as_published and literal != config:
            theirs = paper.run(Setting(literal, recordings, seed, journal.within("as published")))
            details = {"spread": theirs.spread, **_facts(theirs)}
            summary |= {"as_published": theirs.metrics, "as_published_details": details}
            sections += [s._replace(title=f"As published: {s.title}") for s in theirs.sections]
        headlines = {_name(key): _cell(key, value) for key, value in ours.metrics.items()}
        headlines["parameters"] = f"{ours.parameters:,}"
        settings, sections = {"seed": seed, **flatten(config)}, [overview(summary), *sections]
        report = page.render(
            f"{name}: {paper.title}", headlines, summary["notes"], sections, settings
        )
        files.write_atomically(folder / "report.html", report)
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
        (_name(key), *(_cell(key, means.get(key), own.get(key)) for means, own in columns.values()))
        for key in summary["metrics"]
    ]
    caption = (
        f"The {summary['scale']} scale under the {summary['protocol']} protocol: the mean and the "
        f"standard deviation of {summary['runs']} runs."
    )
    return Table("Beside the paper", ("Metric", *columns), rows, caption)


def _facts(findings: Findings) -> dict[str, Any]:
    by_run = {name: list(map(float, runs)) for name, runs in findings.scores.items()}
    test = findings.dataset.test
    windows = {
        "test_windows": len(test.labels),
        "test_windows_without_overlap": test.without_overlap,
    }
    return {"parameters": findings.parameters, "by_run": by_run, **windows, **findings.facts}


def _name(metric: str) -> str:
    return _NAMES.get(metric, metric.replace("_", " "))


def _cell(metric: str, mean: float | None, spread: float | None = None) -> str:
    if mean is None:
        return "-"
    if metric == "kappa":
        return f"{mean:.4f}" + ("" if spread is None else f" ± {spread:.4f}")
    return shared.percent(mean, spread)
