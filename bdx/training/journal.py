"""Training that reports its progress, and keeps each finished member so that a rerun skips it."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from bdx.core import archives, files
from bdx.core.errors import BdxError
from bdx.training.padding import Member
from bdx.training.placement import Outcome, Population
from bdx.training.schedule import Schedule

Arrays = dict[str, Any]  # nested


class _Clock:
    """Charges each result with the time since the one before, so that a resumed total is whole."""

    def __init__(self) -> None:
        self.charged: dict[tuple[str, str], float] = {}  # by account and name
        self._last, self._lock = time.monotonic(), threading.Lock()

    def lap(self) -> float:
        with self._lock:
            before, self._last = self._last, time.monotonic()
            return self._last - before


@dataclass(frozen=True)
class Journal:
    """Results by name. Without a `folder`, nothing is kept.

    Attributes:
        on_progress: Called from any thread with a stage's name and the share of it that is done.
    """

    folder: Path | None = None
    on_progress: Callable[[str, float], None] = lambda stage, share: None
    prefix: str = ""
    account: str = ""
    clock: _Clock = field(default_factory=_Clock)

    def within(self, name: str) -> "Journal":
        """Return a journal whose names cannot clash with this one's."""
        folder = self.folder and self.folder / name.replace(" ", "_")
        return replace(self, folder=folder, prefix=f"{self.prefix}{name}: ")

    def apart(self, name: str) -> "Journal":
        """Return a journal `within` this one, whose time counts by itself, from now on."""
        self.clock.lap()
        inner = self.within(name)
        return replace(inner, account=inner.prefix)

    def seconds(self) -> tuple[float, float]:
        """Return the time of the results with "tuning" in their names, and that of the others."""
        own = {
            name: s for (account, name), s in self.clock.charged.items() if account == self.account
        }
        tuning = sum(seconds for name, seconds in own.items() if "tuning" in name)
        return float(tuning), sum(own.values()) - tuning

    def mark(self, name: str) -> None:
        """Keep the time of work whose result is not kept here."""
        self.once(name, dict)

    def report(self, stage: str, share: float) -> None:
        """Say how far a stage is."""
        self.on_progress(self.prefix + stage, share)

    def once(self, name: str, compute: Callable[[], Arrays]) -> Arrays:
        """Return the arrays kept under `name`, or compute and keep them."""
        return (self._recall(name) or self._keep(name, compute())).get("result", {})

    def train(
        self, stage: str, population: Population, members: Sequence[Member], schedule: Schedule
    ) -> list[Outcome]:
        """Train those members whose outcome is not kept yet, and return all outcomes in order."""
        names = [f"{stage} {index}" for index in range(len(members))]
        kept = list(map(self._recall, names))
        todo = [index for index, arrays in enumerate(kept) if not arrays]
        done = [float(bool(arrays)) for arrays in kept]

        def keep_going(place: int, errors: tuple[int, ...]) -> bool:
            done[todo[place]] = len(errors) / schedule.checkpoints
            self.report(stage, sum(done) / len(done))
            return True

        for place, outcome in population.run([members[i] for i in todo], schedule, keep_going):
            kept[todo[place]] = self._keep(names[todo[place]], outcome._asdict())
            done[todo[place]] = 1
        self.report(stage, 1)
        return [
            Outcome(_values(own["errors"]), own["variables"], _values(own["losses"]))
            for own in (arrays["result"] for arrays in kept)
        ]

    def _path(self, name: str) -> Path | None:
        return self.folder and self.folder / f"{name.replace(' ', '_')}.npz"

    def _recall(self, name: str) -> Arrays:
        path = self._path(name)
        try:
            return self._charge(name, archives.read_arrays(path)) if path and path.exists() else {}
        except archives.READ_ERRORS as error:
            raise BdxError(
                f"--workdir: {path} is damaged. Delete it to compute it anew."
            ) from error

    def _keep(self, name: str, arrays: Arrays) -> Arrays:
        arrays = {"result": arrays, "seconds": self.clock.lap()}
        if path := self._path(name):
            files.write_atomically(path, archives.as_npz(arrays))
        return self._charge(name, arrays)

    def _charge(self, name: str, kept: Arrays) -> Arrays:
        self.clock.lap()
        self.clock.charged[self.account, self.prefix.removeprefix(self.account) + name] = float(
            kept["seconds"]
        )
        return kept


def _values(array: Any) -> tuple[Any, ...]:
    return tuple(np.asarray(array).tolist())
