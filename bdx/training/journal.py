"""A job's journal, which keeps each finished result so that a rerun skips it, and times it."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bdx.core import archives, files
from bdx.core.errors import BdxError
from bdx.training.padding import Member
from bdx.training.placement import Outcome, Population
from bdx.training.progress import CancelledError, Observer, Update
from bdx.training.schedule import Schedule

Arrays = dict[str, Any]  # nested


class Seconds(NamedTuple):
    """The time that went into choosing settings, and the time that went into all else."""

    tuning: float
    training: float


class _Charge(NamedTuple):
    account: str
    is_tuning: bool
    seconds: float


class _Clock:
    """Charges each result with the time since the one before, so that a resumed total is whole."""

    def __init__(self) -> None:
        self.charges: dict[str, _Charge] = {}  # by the result's full name
        self._last = time.monotonic()
        self._lock = threading.Lock()

    def lap(self) -> float:
        with self._lock:
            before = self._last
            self._last = time.monotonic()
            return self._last - before


@dataclass(frozen=True)
class Journal:
    """Results by name.

    Attributes:
        folder: Where the results are kept. Without one, nothing is.
        observer: Hears how far each stage is, and may cancel the job.

    >>> Journal().once("answer", lambda: {"value": 42})
    {'value': 42}
    """

    folder: Path | None = None
    observer: Observer = Observer()
    prefix: str = ""
    account: str = ""
    is_tuning: bool = False
    clock: _Clock = field(default_factory=_Clock)

    def within(self, name: str) -> "Journal":
        """Return a journal whose names cannot clash with this one's."""
        folder = None if self.folder is None else self.folder / name.replace(" ", "_")
        return replace(self, folder=folder, prefix=f"{self.prefix}{name}: ")

    def apart(self, name: str) -> "Journal":
        """Return a journal `within` this one, whose time counts by itself, from now on."""
        self.clock.lap()
        inner = self.within(name)
        return replace(inner, account=inner.prefix)

    def for_tuning(self) -> "Journal":
        """Return the same journal, except that the time of its results counts as tuning."""
        return replace(self, is_tuning=True)

    def seconds(self) -> Seconds:
        """Return the time of all results so far, but for those of journals set `apart`."""
        charges = [one for one in self.clock.charges.values() if one.account == self.account]
        total = sum(charge.seconds for charge in charges)
        tuning = float(sum(charge.seconds for charge in charges if charge.is_tuning))
        return Seconds(tuning=tuning, training=total - tuning)

    def mark(self, name: str) -> None:
        """Keep the time of work whose result is not kept here."""
        self.once(name, dict)

    def report(self, stage: str, share: float) -> None:
        """Tell the observer that `share` of a stage is done, and cancel the job if it says so."""
        self.observer.report(Update(self.prefix + stage, share))
        if self.observer.should_stop():
            raise CancelledError(self.prefix + stage)

    def once(self, name: str, compute: Callable[[], Arrays]) -> Arrays:
        """Return the arrays kept under `name`, or compute and keep them."""
        result = self._recall(name)
        if result is None:
            result = compute()
            self._keep(name, result)
        return result

    def train(
        self, stage: str, population: Population, members: Sequence[Member], schedule: Schedule
    ) -> list[Outcome]:
        """Train those members whose outcome is not kept yet, and return all outcomes in order."""
        outcomes = {}
        for index in range(len(members)):
            kept = self._recall(f"{stage} {index}")
            if kept is not None:
                outcomes[index] = _as_outcome(kept)
        missing = [index for index in range(len(members)) if index not in outcomes]

        def report(update: Update) -> None:
            left = len(missing) * (1 - update.share)
            share = 1 - left / len(members)
            self.observer.report(replace(update, stage=self.prefix + stage, share=share))

        observer = replace(self.observer, report=report)
        # A resumed run keeps the names that the members have among all.
        to_train = [replace(members[i], name=members[i].name or str(i)) for i in missing]
        for place, outcome in population.run(to_train, schedule, observer):
            if not outcome.is_complete(schedule):
                raise CancelledError(self.prefix + stage)
            self._keep(f"{stage} {missing[place]}", _as_arrays(outcome))
            outcomes[missing[place]] = outcome
        self.report(stage, 1)
        return [outcomes[index] for index in range(len(members))]

    def _path(self, name: str) -> Path | None:
        if self.folder is None:
            return None
        return self.folder / f"{name.replace(' ', '_')}.npz"

    def _recall(self, name: str) -> Arrays | None:
        path = self._path(name)
        if path is None or not path.exists():
            return None
        try:
            kept = archives.read_arrays(path)
            self._charge(name, float(kept["seconds"]))
        except archives.READ_ERRORS as error:
            raise BdxError(
                f"--workdir: {path} is damaged. Delete it to compute it anew."
            ) from error
        return kept.get("result", {})

    def _keep(self, name: str, result: Arrays) -> None:
        seconds = self.clock.lap()
        path = self._path(name)
        if path is not None:
            files.write_atomically(path, archives.as_npz({"result": result, "seconds": seconds}))
        self._charge(name, seconds)

    def _charge(self, name: str, seconds: float) -> None:
        self.clock.lap()  # Reading and writing the journal is nobody's time.
        self.clock.charges[self.prefix + name] = _Charge(self.account, self.is_tuning, seconds)


def _as_arrays(outcome: Outcome) -> Arrays:
    return {"errors": outcome.errors, "variables": outcome.variables, "losses": outcome.losses}


def _as_outcome(kept: Arrays) -> Outcome:
    return Outcome(
        errors=tuple(np.asarray(kept["errors"]).tolist()),
        variables=kept["variables"],
        losses=tuple(np.asarray(kept["losses"]).tolist()),
    )
