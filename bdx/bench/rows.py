"""The rows of a benchmark: built-in methods, users' Flax modules and scikit-learn estimators."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from bdx import methods
from bdx.bench import estimators, fingerprints, importing
from bdx.bench.config import BenchConfig
from bdx.bench.result import RowDetails
from bdx.bench.study import Study
from bdx.core.errors import BdxError, nearest, plain, require
from bdx.core.settings import flatten, override
from bdx.diagnosis.train import default_window
from bdx.methods import own
from bdx.methods.recipe import Method
from bdx.nets.comparison import WideKernelCNN
from bdx.tuning.workdir import digest

# Models by name, or a list of them. Each is one of `NAMES`, the place of a user's code as in
# "nets.py:Net", a function from the number of classes to a Flax module, or an estimator.
Models = Mapping[str, Any] | Sequence[Any] | str

_RIVALS = {"wdcnn": lambda: WideKernelCNN, "minirocket": estimators.minirocket}
NAMES = (*methods.NAMES, *_RIVALS)
# Every fold and seed tunes its own trees, and 16 trials take twice as long as the network.
_CHEAPER = {"gcnn": {"boosting.trials": 4}}
NETWORK = "Flax module"
ESTIMATOR = "estimator"


@dataclass(frozen=True)
class Row:
    """A model to compare.

    Attributes:
        name: What the tables call it.
        kind: The name of a built-in method, `NETWORK` or `ESTIMATOR`.
        model: That method's name, the maker of the module, or the estimator.
        method: Its recipe.
        config: The recipe's settings.
        window: Samples per window, or 0 until `for_study` has chosen.
    """

    name: str
    kind: str
    model: Any
    method: Method
    config: Any
    window: int = 0

    @property
    def settings(self) -> dict[str, Any]:
        """What can be set of this row, by dotted name."""
        return {"window": self.window, **flatten(self.config)}


def resolve(models: Models) -> list[Row]:
    """Return a row for each model, with its default settings.

    Example:
        >>> [(row.name, row.kind) for row in resolve("gcnn,small=gcnn,sklearn.svm:SVC")]
        [('gcnn', 'gcnn'), ('small', 'gcnn'), ('SVC', 'estimator')]
    """
    if isinstance(models, str):
        models = [name.strip() for name in models.split(",") if name.strip()]
    elif not isinstance(models, Mapping | list | tuple):
        models = [models]
    named = list(models.items()) if isinstance(models, Mapping) else list(map(_named, models))
    names = [name for name, _ in named]
    require(bool(names), "--methods", names, "at least one method")
    for name in names:
        is_usable = isinstance(name, str) and name.strip() and not {".", "+"} & set(name)
        require(bool(is_usable), "--methods: a row's name", name, "text without . and +")
        if names.count(name) > 1 or name in vars(BenchConfig()):
            raise BdxError(
                f"--methods: the name {name} is taken, by another row or by a setting. Give the "
                f"row another, as in NAME={name}, or in Python with a dict."
            )
    return [_row(name, model) for name, model in named]


def all_settings(config: BenchConfig, rows: Sequence[Row]) -> dict[str, Any]:
    """Return the shared settings, and each row's own under its name."""
    settings = flatten(config)
    for row in rows:
        settings |= {f"{row.name}.{key}": value for key, value in row.settings.items()}
    return settings


def configure(rows: Sequence[Row], settings: Mapping[str, Any]) -> tuple[BenchConfig, list[Row]]:
    """Apply changes to `all_settings`.

    Example:
        >>> config, [row] = configure(resolve("auto"), {"auto.steps": 50, "shots": [3]})
        >>> config.shots, row.config.steps
        ((3,), 50)
    """
    known = all_settings(BenchConfig(), rows)
    by_row: dict[str, dict[str, Any]] = {row.name: {} for row in rows}
    shared = {}
    for key, value in settings.items():
        if key not in known:
            raise BdxError(f"There is no setting {key}.{nearest(key, known)}")
        name, _, inner = key.partition(".")
        if name in by_row:
            by_row[name][inner] = value
        else:
            shared[key] = value
    configured = []
    for row in rows:
        changes = by_row[row.name]
        window = plain(changes.pop("window", 0))
        require(isinstance(window, int), f"{row.name}.window", window, "a whole number")
        configured.append(replace(row, config=override(row.config, changes), window=window))
    return override(BenchConfig(), shared), configured


def for_study(row: Row, study: Study) -> Row:
    """Return the row with its window: the one that was set, or else its own if the data allows."""
    default = row.method.window
    if not isinstance(default, int):
        default = default_window(row.kind, study.pieces.recordings)
    window = row.window or study.config.window or min(default, study.span)
    if window > study.span:
        raise BdxError(
            f"{row.name}.window is {window}, but the folds hold stretches of {study.span} samples. "
            "Lower it, or raise --window."
        )
    try:
        row.method.check_window(window)
    except BdxError as error:
        cure = f"Set --config.{row.name}.window, or leave the row out."
        raise BdxError(f"{row.name}: {error} {cure}") from None
    return replace(row, window=window)


def details(row: Row, study: Study) -> RowDetails:
    """Describe a row whose window is chosen. A module that cannot be trained is refused."""
    code = ""
    if row.kind == NETWORK:
        window = row.window, len(study.pieces.recordings[0].channels)
        code = fingerprints.of_network(own.built(row.model, len(study.classes), window), window)
    elif row.kind == ESTIMATOR:
        code = fingerprints.of_estimator(row.model)
    settings = {
        key: list(value) if isinstance(value, tuple) else value
        for key, value in flatten(row.config).items()
    }
    fingerprint = digest({"row": [row.name, row.kind, row.window, settings, code]})[:16]
    return RowDetails(kind=row.kind, window=row.window, settings=settings, fingerprint=fingerprint)


def _named(model: Any) -> tuple[str, Any]:
    if not isinstance(model, str):
        return own.name_of(model), model
    name, has_name, rest = model.partition("=")
    if has_name:
        return name, rest
    return model.rpartition(":")[2].rpartition(".")[2], model


def _row(name: str, model: Any) -> Row:
    if isinstance(model, str):
        if model in methods.NAMES:
            method = methods.get(model)
            return Row(name, model, model, method, override(method.config, _CHEAPER.get(model, {})))
        model = _found(model)
    if estimators.is_estimator(model):
        model = estimators.checked(model, name)
        kind, method = ESTIMATOR, estimators.method_for(model)
    elif callable(model):
        kind, method = NETWORK, own.method_for(model)
    else:
        raise BdxError(
            f"--methods: {name} is neither a Flax module's class nor an estimator with fit and "
            "predict."
        )
    return Row(name, kind, model, method, method.config)


def _found(name: str) -> Any:
    if name in _RIVALS:
        return _RIVALS[name]()
    if ":" not in name:
        raise BdxError(
            f"--methods: there is no method {name!r}.{nearest(name, NAMES)} Choose from "
            f"{', '.join(NAMES)}, or give your own as FILE.py:NAME or MODULE:NAME."
        )
    return importing.imported(name)
