"""The one interface through which a long job reports its progress and is cancelled."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field


@dataclass(frozen=True)
class Update:
    """How far a job has come, and perhaps what it has just measured.

    Attributes:
        stage: What the job is doing, such as "networks" or "search".
        share: How much of that stage is done, from 0 to 1.
        scores: What was just measured, such as "loss" and "accuracy". Most updates have none.
        step: What the scores are plotted against: a training's step, or a candidate's number.
        member: Whose scores they are, if several networks train together.

    Example:
        >>> update = Update("networks", 0.5, scores={"loss": 0.25}, step=300, member="seed 0")
        >>> update.scores.get("loss"), Update("trees", 1).scores.get("loss")
        (0.25, None)
    """

    stage: str
    share: float
    _: KW_ONLY
    scores: Mapping[str, float] = field(default_factory=dict, hash=False)
    step: int = 0
    member: str = ""


Callback = Callable[[Update], None]


@dataclass(frozen=True)
class Observer:
    """Follows a job. Both functions may be called from any thread.

    Attributes:
        report: Receives each update.
        should_stop: Asked between stretches of work. Once it returns True, a search ends with its
            best candidate so far, and any other job raises `CancelledError`.

    Example:
        >>> losses = []
        >>> observer = Observer(
        ...     report=lambda update: losses.append(update.scores.get("loss", 0)),
        ...     should_stop=lambda: max(losses, default=0) > 100,
        ... )
        >>> observer.report(Update("networks", 0.5, scores={"loss": 1e6}))
        >>> observer.should_stop()
        True
    """

    report: Callback = lambda update: None
    should_stop: Callable[[], bool] = lambda: False


def as_observer(observer: Observer | Callback) -> Observer:
    """Take a plain function for the `report` of an observer that never stops the job."""
    return observer if isinstance(observer, Observer) else Observer(report=observer)


class CancelledError(Exception):
    """The observer stopped a job that has no result until its end.

    Example:
        >>> from bdx.training.journal import Journal
        >>> Journal(observer=Observer(should_stop=lambda: True)).report("networks", 0.5)
        Traceback (most recent call last):
        bdx.training.progress.CancelledError: networks
    """
