"""Turning a trained classifier into a model that knows when to doubt itself."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bdx import metrics
from bdx.datasets.windows import Dataset
from bdx.heads import calibration, novelty
from bdx.methods.recipe import Fit
from bdx.model import Model


class Tested(NamedTuple):
    """A model, and how its twin did on the test part."""

    model: Model
    confusion: np.ndarray


def finish(method: str, dataset: Dataset, fits: Sequence[Fit]) -> Tested:
    """Score the first fit on the test part, and return the last as a model.

    The test part also sets the temperature, since it is the nearest thing to a new recording. A
    temperature changes no window's label, and so no figure of the test.
    """
    test = dataset.test
    chances = fits[0].classifier.probabilities(test.windows, test.speeds)
    independent = min(test.without_overlap, len(test.labels))
    temperature = calibration.temperature(calibration.logits_of(chances), test.labels, independent)
    trust = novelty.fit(dataset.recordings), temperature, dataset.digests
    model = Model(method, fits[-1].classifier, dataset.classes, dataset.preprocessing, *trust)
    return Tested(model, metrics.confusion(test.labels, chances.argmax(1), len(dataset.classes)))
