"""The intervals and tests, against known figures and against simulated benchmarks."""

import itertools

import numpy as np
import pytest
from scipy import stats

from bdx.bench import standings, statistics
from bdx.bench.result import Run
from bdx.bench.statistics import Seed
from bdx.bench.tasks import Fold

PAIRS = list(itertools.permutations("abcd", 2))
ONE_FOLD = [Fold(name="blocks", train=(), validation=(), test=())]


def runs_of(method, accuracies, windows=10**6):
    common = {"task": "blocks", "fold": "blocks", "seconds": 1.0, "confusion": [], "chosen": {}}
    common |= {"macro_f1": 0.0, "recording_accuracy": 0.0, "auroc": None, "windows": windows}
    common |= {"false_alarm_rate": None, "miss_rate": None, "recording_auroc": None}
    return [
        Run(method=method, seed=seed, accuracy=accuracy, **common)
        for seed, accuracy in enumerate(accuracies)
    ]


def compared(*runs):
    table = standings.of_task(list(itertools.chain(*runs)), dict.fromkeys(range(5), ONE_FOLD))
    return {standing.method: standing for standing in table}


def test_an_interval_of_independent_draws_is_students_and_stays_a_fraction():
    # The deviation is 0.1, and Student's factor for two degrees of freedom is 4.303.
    found = statistics.with_interval([0.4, 0.5, 0.6]).interval
    assert found == pytest.approx((0.2516, 0.7484), abs=1e-4)
    assert statistics.with_interval([0.8, 0.9, 1.0]).interval.high == 1
    assert statistics.with_interval([0.8]).interval is None


def test_blocks_get_the_corrected_resampled_t_test_adjusted_for_all_pairs():
    best, near, far = [0.9, 0.8, 0.85, 0.95], [0.88, 0.75, 0.84, 0.9], [0.1, 0.2, 0.1, 0.2]
    table = compared(runs_of("near", near), runs_of("best", best), runs_of("far", far))

    def corrected(first, second):
        t = stats.ttest_rel(first, second).statistic * np.sqrt((1 / 4) / (1 / 4 + 1 / 4))
        return 2 * stats.t.sf(abs(t), df=3)

    assert table["near"].best == "best" and table["best"].p_value is None
    assert table["near"].behind == pytest.approx(0.0325)
    assert table["near"].p_value == pytest.approx(corrected(best, near))  # the last of three
    assert table["far"].p_value == pytest.approx(3 * corrected(best, far))  # the first


def test_rows_that_are_always_one_window_apart_do_not_differ():
    table = compared(runs_of("a", [1.0] * 5, windows=100), runs_of("b", [0.99] * 5, windows=100))
    assert table["b"].p_value > 0.5 and table["a"].interval[0] < 0.97


def test_rows_are_tested_on_the_seeds_that_both_have():
    table = compared(runs_of("a", [0.5, 0.6, 1.0, 1.0]), runs_of("b", [0.5, 0.6]))
    assert (table["b"].behind, table["b"].p_value, table["b"].seeds) == (0, 1, [0, 1])


def test_equal_methods_seldom_differ_although_each_suits_other_conditions():
    rng = np.random.default_rng(0)
    ours = plain = 0
    for _ in range(400):
        luck = [dict(zip("abcd", rng.normal(size=4), strict=True)) for _ in range(2)]
        shared = np.array([luck[0][target] + luck[1][source] for target, source in PAIRS])
        leads = shared + 0.3 * rng.normal(size=(5, len(PAIRS)))
        found = statistics.estimate([Seed(of_seed, PAIRS) for of_seed in leads])
        ours += statistics.p_value(found, least_variance=1e-9) < 0.05
        plain += abs(leads.mean()) > 2 * leads.std(ddof=1) / leads.size**0.5
    # A t-test that takes the 60 runs for independent errs more often than not.
    assert ours / 400 < 0.08 and plain / 400 > 0.5
