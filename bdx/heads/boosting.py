"""LightGBM with one-side sampling (GOSS) and feature bundling, tuned by Bayesian optimisation.

See G. Ke and others, "LightGBM: a highly efficient gradient boosting decision tree",
NeurIPS (2017).
"""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bdx.core import threads
from bdx.core.errors import BdxError, require
from bdx.heads.trees import Trees, from_lightgbm
from bdx.training.trainer import Examples

_WAVE = 2  # trials that run at once; fixed, so that the result does not depend on the cores
_QUIET_OPTUNA = threading.Lock()  # Tasks are tuned side by side.
_FIXED = {
    "objective": "multiclass",
    "data_sample_strategy": "goss",
    "enable_bundle": True,
    "extra_trees": True,  # random thresholds carry over better to other loads
    "max_bin": 63,
    "max_depth": 6,
    "min_data_in_bin": 1,
    "use_missing": False,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,  # whole fits run side by side
    "verbosity": -1,
}


@dataclass(frozen=True)
class BoostingConfig:
    """Each of `trials` settings gets `rounds` trees per class."""

    rounds: int = 60
    trials: int = 16

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            require(1 <= value <= 1000, f"boosting.{name}", value, "from 1 to 1000")


def library() -> Any:
    """Import LightGBM, which takes a second and needs OpenMP."""
    try:
        import lightgbm
    except OSError as error:
        raise BdxError(
            f"LightGBM cannot load ({error}). Install OpenMP: libgomp1 on Linux, or "
            "`brew install libomp` on macOS."
        ) from error
    return lightgbm


def booster(config: BoostingConfig, settings: Mapping[str, Any], train: Examples, seed: int) -> Any:
    """Return LightGBM's model of `[row, feature]` examples that hold every class."""
    classes = int(train.labels.max()) + 1
    params = {**_FIXED, **settings, "num_class": classes, "seed": seed}
    lightgbm = library()
    dataset = lightgbm.Dataset(train.inputs, label=train.labels, params=params)
    return lightgbm.train(params, dataset, num_boost_round=config.rounds)


def fit(config: BoostingConfig, settings: Mapping[str, Any], train: Examples, seed: int) -> Trees:
    """Return the trees that LightGBM grows with `settings`, on `[row, feature]` examples."""
    return from_lightgbm(booster(config, settings, train, seed).dump_model())


def tune(
    config: BoostingConfig,
    train: Examples,
    held_out: Examples,
    seed: int,
    report: Callable[[float], None] = lambda share: None,
) -> dict[str, Any]:
    """Return the settings with the lowest log loss on `held_out`, as Optuna's TPE finds them.

    Args:
        config: How many settings are tried, and with how many trees.
        train: The features `[row, feature]` that the trees are grown on.
        held_out: Those that score each setting.
        seed: Fixes both the trials and the trees.
        report: Hears which share of the trials is done.
    """
    import optuna
    from optuna.distributions import FloatDistribution, IntDistribution

    smallest_class = int(np.bincount(train.labels).min())
    space = {
        "learning_rate": FloatDistribution(0.05, 0.3, log=True),
        "num_leaves": IntDistribution(3, 24, log=True),
        "min_data_in_leaf": IntDistribution(1, max(1, min(60, smallest_class // 8)), log=True),
        "feature_fraction": FloatDistribution(0.1, 0.6),
        "lambda_l2": FloatDistribution(1e-3, 1, log=True),
        "top_rate": FloatDistribution(0.1, 0.4),
    }

    def log_loss(settings: Mapping[str, Any]) -> float:
        model = booster(config, settings, train, seed)
        chances = model.predict(held_out.inputs, num_threads=1)
        right = np.take_along_axis(chances, held_out.labels[:, None], axis=1)
        return float(-np.log(right + 1e-12).mean())

    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=max(2, config.trials // 3))
    # Optuna announces each study, and its verbosity belongs to the calling program.
    with _QUIET_OPTUNA:
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        study = optuna.create_study(sampler=sampler)
        optuna.logging.set_verbosity(verbosity)
    for done in range(0, config.trials, _WAVE):
        report(done / config.trials)
        wave = [study.ask(space) for _ in range(min(_WAVE, config.trials - done))]
        losses = threads.on_all_cores(log_loss, [trial.params for trial in wave])
        for trial, loss in zip(wave, losses, strict=True):
            study.tell(trial, loss)
    report(1)
    return study.best_params
