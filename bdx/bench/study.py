"""The recordings of a benchmark, vetted once for all its tasks, seeds and rows."""

from collections.abc import Sequence
from dataclasses import dataclass

from bdx import methods
from bdx.bench.config import BenchConfig
from bdx.core.errors import BdxError, require_choice
from bdx.core.recording import Recording
from bdx.diagnosis.train import default_window
from bdx.methods.adaptation import healthy_class
from bdx.pipeline import windows
from bdx.pipeline.pieces import Pieces, vetted

_PUBLISHED_WINDOW = 2048  # the longest of the five papers'
_BLOCKS = 5  # windows that a class must hold, so that a fifth of it is one


@dataclass(frozen=True)
class Study:
    """What every fold is drawn from.

    Attributes:
        config: The settings.
        pieces: The aligned recordings, without their idle stretches.
        classes: The labels.
        healthy: The one among them that is no fault, if that is known.
        span: The samples that every stretch of a fold has at least, and so the longest window. It
            follows from the data alone, so that a row which is added later gets the same folds.
    """

    config: BenchConfig
    pieces: Pieces
    classes: tuple[str, ...]
    healthy: str | None
    span: int

    @property
    def healthy_index(self) -> int | None:
        """The place of `healthy` among the `classes`."""
        return None if self.healthy is None else self.classes.index(self.healthy)


def prepare(
    recordings: Sequence[Recording], config: BenchConfig, *, healthy: str | None = None
) -> Study:
    """Vet labelled recordings. Without `healthy`, a label such as "Normal" is taken for it.

    Example:
        >>> from bdx.datasets.simulate import simulate
        >>> runs = [simulate(fault, 20_000, seed=0) for fault in ("outer", "healthy")]
        >>> study = prepare(runs, BenchConfig())
        >>> study.classes, study.healthy, study.span
        (('healthy', 'outer'), 'healthy', 2048)
    """
    classes = windows.classes_of(recordings)
    if healthy:
        require_choice("--healthy", healthy, classes)
    else:
        index = healthy_class(classes)
        healthy = None if index is None else classes[index]
    if config.healthy_share and healthy is None:
        raise BdxError("--config.healthy_share needs a healthy class. Name it with --healthy.")
    span = config.window or _span(recordings)
    return Study(config, vetted(recordings, span), classes, healthy, span)


def _span(recordings: Sequence[Recording]) -> int:
    """Return the longest default window of the built-in methods that the recordings afford."""
    span = default_window(methods.DEFAULT, recordings)
    lowest_hz = min(recording.sample_rate_hz or 1 for recording in recordings)
    lengths: dict[str | None, list[float]] = {}
    for recording in recordings:
        samples = len(recording.signal) * lowest_hz / (recording.sample_rate_hz or 1)
        lengths.setdefault(recording.label, []).append(samples)
    longest = min(min(*of_class, sum(of_class) / _BLOCKS) for of_class in lengths.values())
    while span < _PUBLISHED_WINDOW and 2 * span <= longest:
        span *= 2
    return span
