"""Features of a signal's empirical and variational modes, which PySDKit finds."""

from collections.abc import Callable

import numpy as np

from bdx.signal import frames, indicators

MODES = 4
_SIFTED = 6  # later empirical modes hold little of a vibration
_TOLERANCE = 0.2  # of the sample entropy, in deviations


def empirical(values: np.ndarray) -> np.ndarray:
    """Return the `MODES` empirical modes `[mode, time]` that correlate most with `[time]`.

    The highest band comes first.
    """
    from pysdkit import EMD

    modes = np.zeros((_SIFTED + 1, len(values)))
    if np.ptp(values):
        found = EMD().fit_transform(values, max_imfs=_SIFTED)
        modes[: len(found)] = found
    centred = modes - modes.mean(1, keepdims=True)
    likeness = np.abs(centred @ values) / (np.linalg.norm(centred, axis=1) + 1e-30)
    most_alike = np.argsort(-likeness, kind="stable")[:MODES]
    return modes[np.sort(most_alike)]


def variational(values: np.ndarray) -> np.ndarray:
    """Return `MODES` narrow bands `[mode, time]` of `[time]`, the lowest first."""
    from pysdkit import VMD

    if not np.ptp(values):
        return np.zeros((MODES, len(values)))
    method = VMD(alpha=2000, K=MODES, tau=0.0, max_iter=40, tol=1e-4, store_history=False)
    modes, _, centres = method.fit_transform(values, return_all=True)
    return modes[np.argsort(centres[-1])]


def sample_entropy(values: np.ndarray) -> float:
    """Return how unpredictable `[time]` is.

    That is -log of the chance that two matching pairs of samples also match in the next sample.

    Example:
        >>> sample_entropy(np.arange(100) % 5.0)
        0.0
    """
    # PySDKit's own function counts the unfinished last runs as matches.
    from scipy.spatial import KDTree

    def matches(runs: np.ndarray) -> int:
        tree = KDTree(runs)
        with_themselves = tree.count_neighbors(tree, _TOLERANCE * values.std(), p=np.inf)
        return max(with_themselves - len(runs), 1)

    triples = frames.cut(values, size=3, hop=1)
    return float(np.log(matches(triples[:, :2]) / matches(triples)))


def emd_statistics(windows: np.ndarray) -> np.ndarray:
    """Map `[window, time, channel]` to the 17 statistics of each channel's empirical modes."""
    return _each_channel(_statistics, windows)


def vmd_entropies(windows: np.ndarray) -> np.ndarray:
    """Map `[window, time, channel]` to the sample entropy of each channel's variational modes."""
    return _each_channel(_entropies, windows)


def _statistics(values: np.ndarray) -> np.ndarray:
    by_name = indicators.statistics(empirical(values))
    return np.ravel(list(by_name.values()))


def _entropies(values: np.ndarray) -> np.ndarray:
    return np.array([sample_entropy(mode) for mode in variational(values)])


def _each_channel(describe: Callable[[np.ndarray], np.ndarray], windows: np.ndarray) -> np.ndarray:
    import joblib  # The decompositions hold the interpreter's lock, so they need processes.

    channels = (values.astype(np.float64) for window in windows for values in window.T)
    described = joblib.Parallel(n_jobs=-1)(map(joblib.delayed(describe), channels))
    return np.reshape(described, (len(windows), -1))
