import numpy as np
import pytest

from bdx.report import plots

RNG = np.random.default_rng(0)
CLASSES = np.arange(60) % 3
FEATURES = 3 * RNG.normal(size=(3, 20))[CLASSES] + RNG.normal(size=(60, 20))


def points_by_class(features, classes, dimensions=2):
    picture = plots.tsne_picture("features", features, classes, "abc", dimensions)
    return [np.asarray(marks.get_offsets()) for marks in picture.figure.axes[0].collections]


def test_each_class_is_drawn_as_one_cluster():
    by_class = points_by_class(FEATURES, CLASSES)
    centres = np.array([points.mean(0) for points in by_class])
    for index, points in enumerate(by_class):
        assert (np.linalg.norm(points[:, None] - centres, axis=2).argmin(1) == index).all()


@pytest.mark.parametrize(("rows", "dimensions"), [(2, 2), (2, 3), (40, 2)])
def test_equal_rows_give_finite_points(rows, dimensions):
    points = np.concatenate(points_by_class(np.ones((rows, 4)), CLASSES[:rows], dimensions))
    assert len(points) == rows and np.isfinite(points).all()
