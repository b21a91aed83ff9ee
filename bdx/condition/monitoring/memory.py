"""What earlier runs measured, in an SQLite file in bdx's cache.

Each row follows from one unchanged file, so losing rows costs only time. SQLite's transactions
keep the file whole through a kill, and between runs at the same time.
"""

import functools
import hashlib
import json
import logging
import os
import sqlite3
import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime, time
from pathlib import Path
from typing import Any

import numpy as np

from bdx.condition.monitoring.measurement import CELLS, Curves, Measurement
from bdx.core import files

_WAIT_S = 60  # for another run's transaction
_MEASURING_CODE = ("core", "signal", "readers", "pipeline", "condition")
_TABLES = """
    CREATE TABLE IF NOT EXISTS measurements (key TEXT PRIMARY KEY, facts, levels, stands_out);
    CREATE TABLE IF NOT EXISTS curves (key TEXT PRIMARY KEY, steps_hz, decibels);
    CREATE TABLE IF NOT EXISTS screenings (key TEXT, channel, seen, PRIMARY KEY (key, channel));
"""
_log = logging.getLogger(__name__)


def key_of(path: Path, facts: str) -> str:
    """Return what changes with a file, with the `facts` that it is read with, or with bdx."""
    status = path.stat()
    # Copying can restore a file's time of modification, but not that of its last change.
    signature = (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return _digest(ascii((_code(), os.path.normpath(path.absolute()), signature, facts)))


@functools.cache
def _code() -> str:
    package = Path(files.__file__).parents[1]
    sources = sorted(path for name in _MEASURING_CODE for path in (package / name).rglob("*.py"))
    return _digest("".join(map(files.sha256, sources)))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


class Memory:
    """The measurements of one plant. Any thread may use it, and no failure of it stops a run."""

    def __init__(self, plant: Path) -> None:
        self._path = files.cache_dir() / "monitor" / f"{_digest(ascii(plant.resolve()))}.sqlite"
        self._lock = threading.Lock()
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._database = _opened(str(self._path))
        except (OSError, sqlite3.Error) as error:
            self._give_up(error)

    def _give_up(self, error: Exception) -> None:
        """Go on with a temporary file. A damaged one is deleted, for the next run's sake."""
        _log.warning("The next run reads all files again, as %s failed: %s.", self._path, error)
        if type(error) is sqlite3.DatabaseError:
            with suppress(OSError):
                self._path.unlink()
        self._database = _opened("")

    def _query(self, statement: str, *values: str) -> list[Any]:
        with self._in_transaction():
            return self._database.execute(statement, values).fetchall()
        return []

    def _change(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        with self._in_transaction():
            self._database.executemany(statement, rows)

    @contextmanager
    def _in_transaction(self) -> Iterator[None]:
        with self._lock:
            try:
                with self._database:
                    yield
            except sqlite3.Error as error:
                self._database.close()
                self._give_up(error)

    def close(self) -> None:
        """Release the file."""
        self._database.close()

    def measurements(self) -> dict[str, Measurement]:
        """Return all measurements by their keys."""
        rows = self._query("SELECT * FROM measurements")
        return {key: _unpacked(*columns) for key, *columns in rows}

    def keep(self, measured: Sequence[tuple[str, Measurement, Curves]]) -> None:
        """Store measurements and their spectra under their keys."""
        curves = [
            (key, found.steps_hz.tobytes(), found.decibels.tobytes()) for key, _, found in measured
        ]
        self._change("INSERT OR REPLACE INTO curves VALUES (?, ?, ?)", curves)
        packed = [(key, *_packed(measurement)) for key, measurement, _ in measured]
        self._change("INSERT OR REPLACE INTO measurements VALUES (?, ?, ?, ?)", packed)

    def forget(self, keys: Collection[str]) -> None:
        """Delete what is known under these keys."""
        for table in ("measurements", "curves", "screenings") if keys else ():
            self._change(f"DELETE FROM {table} WHERE key = ?", [(key,) for key in keys])

    def curves(self, key: str) -> Curves | None:
        """Return a recording's spectra, if they are known."""
        for _, steps, decibels in self._query("SELECT * FROM curves WHERE key = ?", key):
            steps_hz = np.frombuffer(steps)
            shape = (len(steps_hz), -1, CELLS)
            return Curves(steps_hz, np.frombuffer(decibels, np.float16).reshape(shape))
        return None

    def screening(self, key: str, channel: str) -> Any:
        """Return what `keep_screening` was given, or None."""
        query = "SELECT seen FROM screenings WHERE key = ? AND channel = ?"
        rows = self._query(query, key, ascii(channel))
        return json.loads(rows[0][0]) if rows else None

    def keep_screening(self, key: str, channel: str, seen: Any) -> None:
        """Store a JSON value about one channel of a recording, or about all under ""."""
        row = (key, ascii(channel), json.dumps(seen))
        self._change("INSERT OR REPLACE INTO screenings VALUES (?, ?, ?)", [row])


def _opened(path: str) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=_WAIT_S, check_same_thread=False)
    database.executescript(_TABLES)
    return database


def _packed(measurement: Measurement) -> tuple[str, bytes, bytes]:
    facts = measurement._asdict()
    levels, stands_out = facts.pop("values"), facts.pop("stands_out")
    facts["has_tones"] = measurement.has_tones.tolist()
    facts["stamp"] = {order: moment.isoformat() for order, moment in measurement.stamp.items()}
    facts["clock"] = None if measurement.clock is None else measurement.clock.isoformat()
    return json.dumps(facts), levels.tobytes(), stands_out.tobytes()


def _unpacked(text: str, levels: bytes, stands_out: bytes) -> Measurement:
    facts = json.loads(text)
    shape = (len(facts["channels"]), -1)
    return Measurement(
        channels=tuple(facts["channels"]),
        units=tuple(facts["units"]),
        rate_hz=facts["rate_hz"],
        samples=facts["samples"],
        rpm=facts["rpm"],
        stamp={order: datetime.fromisoformat(moment) for order, moment in facts["stamp"].items()},
        clock=time.fromisoformat(facts["clock"]) if facts["clock"] else None,
        values=np.frombuffer(levels, np.float32).reshape(shape),
        stands_out=np.frombuffer(stands_out, bool).reshape(shape),
        has_tones=np.array(facts["has_tones"], bool),
    )
