"""What a benchmark returns, which is also what its result.json holds. Figures are fractions."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bdx.core.results import Result, attribute_only


@dataclass(frozen=True, kw_only=True)
class Figures(Result):
    """What is measured of each run, and averaged over a row's runs.

    Attributes:
        accuracy: The share of the test windows that is right.
        macro_f1: The mean F1 of the classes that occur or are predicted.
        auroc: Each tested class against the rest, averaged. None if only one class is tested.
        recording_accuracy: The share of the tested recordings whose mean probabilities are right.
            It depends far less on the length of a row's windows.
        recording_auroc: The same for `auroc`.
        false_alarm_rate: The share of the healthy windows that are called a fault.
        miss_rate: The share of the faulty windows that are called healthy. Either rate is None
            without a healthy class, or without such windows.
    """

    accuracy: float
    macro_f1: float
    auroc: float | None
    recording_accuracy: float
    recording_auroc: float | None
    false_alarm_rate: float | None
    miss_rate: float | None


@dataclass(frozen=True, kw_only=True)
class _Entry(Result):
    method: str
    task: str


@dataclass(frozen=True, kw_only=True)
class Run(Figures, _Entry):
    """The `Figures` of one row, `method`, in one `fold` of a `task`, under one `seed`.

    Attributes:
        seconds: Its share of the wall time of the population that it trained in.
        windows: How many test windows share no sample.
        confusion: The counts `[true, predicted]`, in the order of the benchmark's `labels`.
        chosen: The settings that the method chose on the validation part.
    """

    fold: str
    seed: int
    seconds: float
    windows: int
    confusion: list[list[int]]
    chosen: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Standing(Figures, _Entry):
    """The mean `Figures` of one row, `method`, in one `task`.

    Attributes:
        seeds: Those for which every fold has a run.
        spread: The standard deviation between the seeds' mean accuracies, if there are several.
        interval: The ends of the accuracy's 95% interval, unless there is a single run.
        by_fold: Each fold's accuracy, averaged over the seeds.
        best: The row with the highest accuracy.
        behind: How far this row lies behind that one, under the seeds that both have.
        p_value: Of the paired test against that row, adjusted for all pairs of rows.
        seconds: The sum over its runs.
    """

    seeds: list[int]
    spread: float | None
    interval: list[float] | None
    by_fold: dict[str, float]
    best: str
    behind: float | None
    p_value: float | None
    seconds: float


@dataclass(frozen=True, kw_only=True)
class RowDetails(Result):
    """A row's `kind` of model, its `window` in samples, and its `settings` by dotted name.

    Its `fingerprint` changes with those, and with the code of a user's model.
    """

    kind: str
    window: int
    settings: dict[str, Any]
    fingerprint: str


@dataclass(frozen=True, kw_only=True)
class Benchmark(Result):
    """All that a workdir holds, whichever call added it.

    Attributes:
        data: The name of the data set, or of the user's manifest or folder.
        labels: The classes.
        healthy: The label that counts as no fault, if there is one.
        methods: The details of each row, by its name.
        table: Each row's standing in each task.
        runs: Every run.
        left_out: Why each task or row is missing that the call would have run, by its name.
        notes: What to keep in mind. The first repeat `left_out`.
        config: The settings that all rows share, by dotted name.
        seconds: The wall time of this call.
        workdir: The folder with report.html, result.json and the tables. It is no key.
    """

    data: str
    labels: list[str]
    healthy: str | None
    methods: dict[str, RowDetails]
    table: list[Standing]
    runs: list[Run]
    left_out: dict[str, str]
    notes: list[str]
    config: dict[str, Any]
    seconds: float
    workdir: Path = attribute_only()

    def standing(self, method: str, task: str) -> Standing:
        """Return the entry of `table` for a row and a task, or raise KeyError."""
        return {(entry.method, entry.task): entry for entry in self.table}[method, task]
