"""Running a paper's experiment in a workdir, from the settings to the result."""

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
from bdx.core.recording import Recording
from bdx.core.settings import flatten, override
from bdx.diagnosis.notes import on_split
from bdx.papers import comparison, report
from bdx.papers.paper import Experiment, Findings, Paper, PaperConfig, loads_of
from bdx.papers.result import Details, Headline, Reproduction
from bdx.papers.rivals.contest import Network
from bdx.pipeline.pieces import digest
from bdx.readers.manifest import Inputs
from bdx.training.journal import Journal
from bdx.training.progress import Observer
from bdx.tuning import workdir as workdirs

_log = logging.getLogger(__name__)


def preset(name: str, scale: str = "quick") -> PaperConfig:
    """Return the settings of the paper `name`, at the scale "quick" or "paper".

    Example:
        >>> preset("ckam").runs, preset("ckam", "paper").runs
        (4, 20)
    """
    presets = _paper(name).presets
    require_choice("--config.scale", scale, presets)
    return presets[scale]


def run(
    name: str,
    config: PaperConfig,
    inputs: Inputs,
    folder: Path | None = None,
    *,
    seed: int = 0,
    networks: Mapping[str, Network] = {},
    observer: Observer = Observer(),
    started: float | None = None,
) -> Reproduction:
    """Run or resume the experiment of the paper `name` in `folder`, from a whole config.

    `bdx.reproduce` describes the keywords.
    """
    started = started or time.monotonic()
    paper = _paper(name)
    seed = require_seed(seed)
    rivals = paper.rivals(config, networks)
    needed = [module for rival in rivals.values() for module in rival.needs]
    require_extra("--config.baselines", "baselines", *needed)
    methods.get(name).check_window(config.data.window)
    if inputs.data is not None and inputs.data_dir:
        raise BdxError(
            "Give --data_dir for the paper's data set, or --data for your own; not both."
        )
    recordings = paper.recordings(config, inputs)

    # A workdir of format 1 goes on as it began: with its order of files, its runs and no vetting.
    first_format = workdirs.first_format_job(folder)
    if first_format:
        recordings = workdirs.in_first_format_order(recordings, inputs)
        if config.runs == preset(name, config.scale).runs:
            config = override(config, {"runs": first_format.get("runs", config.runs)})

    identity = _identity(name, config, recordings, seed)
    folder = folder or Path("runs", f"{name}-{config.scale}-{workdirs.digest(identity)[:8]}")
    title, published = _title_and_published(name, paper, config)
    experiment = Experiment(
        config=config,
        recordings=recordings,
        seed=seed,
        journal=Journal(folder / "journal", observer),
        rivals=rivals,
        title=title,
        on_paper_data=paper.uses_its_data(config, inputs),
        vet=inputs.data is not None and first_format is None,
    )
    _announce_duration(paper, config)

    with workdirs.claim(folder, identity, config.placement) as placement:
        experiment = experiment._replace(config=replace(config, placement=placement))
        if (folder / "journal").exists():
            _log.info("Resuming %s.", folder)
        findings = paper.run(experiment)
        result = Reproduction(
            **_headline(name, paper, experiment, findings, published),
            **_details(findings),
            notes=_notes(paper, experiment, findings),
            seed=seed,
            config=flatten(config),
            workdir=folder,
        )
        if rivals:
            result = replace(
                result,
                baselines={key: findings.rows[key].metrics for key in rivals},
                baseline_details={key: findings.rows[key].details() for key in rivals},
            )
        as_published = _run_as_published(paper, experiment)
        if as_published is not None:
            result = replace(
                result,
                as_published=as_published.method.metrics,
                as_published_details=_details(as_published),
            )
        report.write(result, findings, as_published, paper_title=paper.title)
        result = replace(result, seconds=round(time.monotonic() - started, 2))
        files.write_atomically(folder / "result.json", json.dumps(result, indent=1))
    return result


def _paper(name: str) -> Paper:
    require_choice("--config", name, methods.PUBLISHED)
    return import_module(f"bdx.papers.{name}").PAPER


def _identity(
    name: str, config: PaperConfig, recordings: Sequence[Recording], seed: int
) -> dict[str, Any]:
    """Return all that must stay the same for a workdir to be resumed."""
    data = []
    for recording in recordings:
        facts = recording.sample_rate_hz, recording.label, recording.condition, recording.attributes
        data.append((digest(recording), *facts))
    identity = {"paper": name, **flatten(config), "seed": seed, "data": workdirs.digest({"": data})}
    del identity["as_published"], identity["baselines"]  # A later run may add those.
    del identity["placement.compute_type"]  # The workdir settles it.
    return identity


def _title_and_published(
    name: str, paper: Paper, config: PaperConfig
) -> tuple[str, Mapping[str, float]]:
    """Return what to call the method, and its published figures. An ablation has its own."""
    ablations = paper.ablations(config.method)
    if not ablations:
        return name, paper.published
    title = f"{name}, ablated: {' and '.join(ablation.title for ablation in ablations)}"
    if len(ablations) > 1:  # No paper combines them.
        return title, {}
    return title, ablations[0].published


def _announce_duration(paper: Paper, config: PaperConfig) -> None:
    duration = paper.minutes[config.scale]
    minutes = duration.with_rivals if config.baselines else duration.alone
    length = f"{minutes / 60:.0f} hours" if minutes > 120 else f"{minutes:g} min"
    _log.info(
        "With its own settings and data, the %s scale takes about %s on two cores.",
        config.scale,
        length,
    )


def _run_as_published(paper: Paper, experiment: Experiment) -> Findings | None:
    """Run the paper's own variant, if the config departs from it and asks for it."""
    config = experiment.config
    if not (config.as_published and paper.departs(config)):
        return None
    variant = override(config, paper.published_settings)
    variant = replace(variant, runs=min(config.runs, paper.published_runs))
    journal = experiment.journal.apart("as published")
    return paper.run(experiment._replace(config=variant, journal=journal, rivals={}))


def _headline(
    name: str,
    paper: Paper,
    experiment: Experiment,
    findings: Findings,
    published: Mapping[str, float],
) -> Headline:
    return Headline(
        paper=name,
        title=experiment.title,
        metrics=findings.method.metrics,
        average=paper.average,
        published=dict(published),
        on_paper_data=experiment.on_paper_data,
        protocol=experiment.config.protocol,
        scale=experiment.config.scale,
        loads=[int(load) if load.isdecimal() else load for load in loads_of(experiment.recordings)],
        classes=len({recording.label for recording in experiment.recordings}),
        epochs=findings.epochs,
    )


def _details(findings: Findings) -> Details:
    method = findings.method
    test = findings.first_dataset.test
    by_run = {name: list(map(float, values)) for name, values in findings.by_run.items()}
    return Details(
        runs=len(by_run["accuracy"]),
        spread=method.spread,
        intervals=method.interval_ends,
        parameters=method.costs.parameters,
        costs=method.costs,
        by_run=by_run,
        test_windows=len(test.labels),
        test_windows_without_overlap=test.without_overlap,
        **findings.facts,
    )


def _notes(paper: Paper, experiment: Experiment, findings: Findings) -> list[str]:
    notes = on_split(findings.first_dataset)
    notes.append(f"The figures are {paper.average}.")
    if paper.departs(experiment.config):
        notes.append(paper.departure)
    notes += comparison.notes(findings.rows)
    if not experiment.on_paper_data:
        notes.append(report.OTHER_DATA)
    elif not paper.ablations(experiment.config.method):
        notes += comparison.upsets(findings.rows, paper.published)
    return notes
