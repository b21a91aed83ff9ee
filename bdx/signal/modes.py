"""Features of a signal's empirical and variational modes, from PySDKit."""

from collections.abc import Callable

import numpy as np

from bdx.signal import indicators

MODES = 4
_SIFTED = 6  # later empirical modes hold little of a vibration


def empirical(signal: np.ndarray) -> np.ndarray:
    """Return the `[mode, time]` that correlate most with `[time]`, the highest band first."""
    from pysdkit import EMD

    modes = np.zeros((_SIFTED + 1, len(signal)))
    found = EMD().fit_transform(signal, max_imfs=_SIFTED) if np.ptp(signal) else modes
    modes[: len(found)] = found
    centred = modes - modes.mean(1, keepdims=True)
    likeness = np.abs(centred @ signal) / (np.linalg.norm(centred, axis=1) + 1e-30)
    return modes[np.sort(np.argsort(-likeness, kind="stable")[:MODES])]


def variational(signal: np.ndarray) -> np.ndarray:
    """Return `[mode, time]`: narrow bands of `[time]`, the lowest first."""
    from pysdkit import VMD

    if not np.ptp(signal):
        return np.zeros((MODES, len(signal)))
    method = VMD(alpha=2000, K=MODES, tau=0.0, max_iter=40, tol=1e-4, store_history=False)
    modes, _, centres = method.fit_transform(signal, return_all=True)
    return modes[np.argsort(centres[-1])]


def sample_entropy(signal: np.ndarray) -> float:
    """Return that of `[time]`, for pairs of samples and a tolerance of 0.2 deviations."""
    from scipy.spatial import KDTree  # PySDKit's own counts the unfinished last runs as matches.

    triples = np.lib.stride_tricks.sliding_window_view(signal, 3)
    shorter, longer = (
        tree.count_neighbors(tree, 0.2 * signal.std(), p=np.inf) - len(triples)
        for tree in (KDTree(triples[:, :2]), KDTree(triples))
    )
    return float(np.log(max(shorter, 1) / max(longer, 1)))


def emd_statistics(windows: np.ndarray) -> np.ndarray:
    """Map `[window, time, channel]` to the 17 statistics of each channel's empirical modes."""
    return _each_channel(_statistics, windows)


def vmd_entropies(windows: np.ndarray) -> np.ndarray:
    """Map `[window, time, channel]` to the sample entropy of each channel's variational modes."""
    return _each_channel(_entropies, windows)


def _statistics(signal: np.ndarray) -> np.ndarray:
    return np.ravel(list(indicators.statistics(empirical(signal)).values()))


def _entropies(signal: np.ndarray) -> np.ndarray:
    return np.array([sample_entropy(mode) for mode in variational(signal)])


def _each_channel(describe: Callable[[np.ndarray], np.ndarray], windows: np.ndarray) -> np.ndarray:
    import joblib  # The decompositions hold the interpreter's lock, so they need processes.

    signals = (own.astype(np.float64) for window in windows for own in window.T)
    found = joblib.Parallel(-1)(map(joblib.delayed(describe), signals))
    return np.reshape(found, (len(windows), -1))
