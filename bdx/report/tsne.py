"""t-SNE with the exact gradient, for a few hundred points.

    minimise KL(P || Q),    q_ij ~ 1 / (1 + |y_i - y_j|^2)

P holds each row's Gaussian neighbourhood, made symmetric. L. van der Maaten and G. Hinton,
"Visualizing data using t-SNE", Journal of Machine Learning Research 9 (2008).

scikit-learn's takes several times as long on so few points, and longer still to import.
"""

import numpy as np

_EXAGGERATION = 12  # of P in the first half of the steps, which lets clusters form
_STEPS = 500
_LEARNING_RATE = 50
_BISECTIONS = 24
_WIDEST_LOG_SHARPNESS = 20


def embed(features: np.ndarray, *, dimensions: int, perplexity: float) -> np.ndarray:
    """Map `[row, feature]` to points `[row, dimension]` that keep each row's neighbours near.

    Example:
        >>> points = embed(np.array([[0.0], [0.1], [9], [9.1]]), dimensions=2, perplexity=1.3)
        >>> np.linalg.norm(points - points[2], axis=1).argsort()[:2].tolist()
        [2, 3]
    """
    neighbours = neighbourhoods(features, perplexity=perplexity)
    wanted = ((neighbours + neighbours.T) / (2 * len(features))).astype(np.float32)
    rng = np.random.default_rng(0)
    points = 1e-4 * rng.standard_normal((len(features), dimensions), np.float32)
    for attraction, momentum in ((_EXAGGERATION * wanted, 0.5), (wanted, 0.8)):
        velocity = np.zeros_like(points)
        gains = np.ones_like(points)
        for _ in range(_STEPS // 2):
            gradient = _gradient(points, attraction)
            keeps_direction = velocity * gradient < 0
            gains = np.where(keeps_direction, gains + 0.2, gains * 0.8).clip(min=0.01)
            velocity = momentum * velocity - _LEARNING_RATE * gains * gradient
            points += velocity
    return points


def neighbourhoods(features: np.ndarray, *, perplexity: float) -> np.ndarray:
    """Return `[row, other row]`: a Gaussian around each row, which covers `perplexity` others."""
    distances = _squared_distances(features - features.mean(0, dtype=float))
    distances /= distances.mean() or 1
    np.fill_diagonal(distances, distances.max())
    distances -= distances.min(1, keepdims=True)
    log_sharpness = np.zeros((len(features), 1))
    for halvings in range(1, _BISECTIONS + 1):
        exponents = np.minimum(np.exp(log_sharpness) * distances, 50)  # Denormals are slow.
        weights = np.exp(-exponents)
        np.fill_diagonal(weights, 0)
        totals = weights.sum(1, keepdims=True).clip(min=1)
        entropy = np.log(totals) + (weights * exponents).sum(1, keepdims=True) / totals
        log_sharpness += np.sign(entropy - np.log(perplexity)) * _WIDEST_LOG_SHARPNESS / 2**halvings
    return weights / totals


def _gradient(points: np.ndarray, attraction: np.ndarray) -> np.ndarray:
    # In place, since a new matrix costs as much as the arithmetic on it.
    kernel = _squared_distances(points)
    kernel += 1
    np.reciprocal(kernel, out=kernel)
    np.fill_diagonal(kernel, 0)
    forces = kernel / -(kernel.sum() or 1)
    forces += attraction
    forces *= kernel
    return 4 * (forces.sum(1, keepdims=True) * points - forces @ points)


def _squared_distances(rows: np.ndarray) -> np.ndarray:
    """Return `[row, row]`, as one product: |a - b|^2 = (-2a, |a|^2, 1) . (b, 1, |b|^2)."""
    squares = np.square(rows).sum(1, keepdims=True)
    ones = np.ones_like(squares)
    return np.hstack([-2 * rows, squares, ones]) @ np.hstack([rows, ones, squares]).T
