import numpy as np
import pytest
from sklearn.manifold import trustworthiness

from bdx.report import tsne

RNG = np.random.default_rng(0)
CLASSES = np.arange(150) % 5
FEATURES = 3 * RNG.normal(size=(5, 20))[CLASSES] + RNG.normal(size=(150, 20))


def test_each_neighbourhood_has_the_perplexity():
    shares = tsne.neighbourhoods(1e4 * FEATURES, perplexity=20)
    entropy = -(shares * np.log(shares + 1e-300)).sum(1)
    np.testing.assert_allclose(np.exp(entropy), 20, rtol=1e-3)
    np.testing.assert_allclose(shares.sum(1), 1)
    assert not shares.diagonal().any()


@pytest.mark.parametrize("dimensions", [2, 3])
def test_clusters_stay_apart_and_neighbours_near(dimensions):
    points = tsne.embed(FEATURES, dimensions=dimensions, perplexity=20)
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    assert (CLASSES[distances.argsort(1)[:, :20]] == CLASSES[:, None]).all()
    assert trustworthiness(FEATURES, points) > 0.95


@pytest.mark.parametrize("rows", [2, 40])
def test_equal_rows_give_finite_points(rows):
    points = tsne.embed(np.ones((rows, 4)), dimensions=2, perplexity=rows / 3)
    assert np.isfinite(points).all()
