"""From a fold's stretches to one row's windows, scaled by the levels of its training windows."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bdx.bench.study import Study
from bdx.bench.tasks import Fold
from bdx.pipeline import augment, splits, windows
from bdx.pipeline.preprocessing import Preprocessing
from bdx.pipeline.protocols import of_label
from bdx.pipeline.splits import Places
from bdx.pipeline.windows import Part

_USUAL_PER_CLASS = 480  # training windows, unless the next three say otherwise
_TRAINING_WINDOWS = (3000, 4800)  # the fewest and the most, in all classes together
_TRAINING_VALUES = 2**23
_FEWEST_PER_CLASS = 60  # training windows
_TRAINING_PER_VALIDATION = 12  # windows
_FEWEST_VALIDATING = 8  # windows of each class
_TEST_VALUES = 2**26  # bounds the test windows of hours of recordings


class Training(NamedTuple):
    """The standardised windows that one model learns from."""

    preprocessing: Preprocessing
    train: Part
    validation: Part


def windows_per_class(study: Study, window: int) -> int:
    """Return how many training windows of each class a row gets, in every fold."""
    if study.config.windows_per_class:
        return study.config.windows_per_class
    wanted = int(np.clip(_USUAL_PER_CLASS * len(study.classes), *_TRAINING_WINDOWS))
    affordable = min(wanted, _TRAINING_VALUES // _values(study, window))
    return max(_FEWEST_PER_CLASS, affordable // len(study.classes))


def training(study: Study, fold: Fold, *, window: int, seed: int) -> Training:
    """Cut a fold's training and validation windows. The seed fixes the order of the first.

    Every fold gets equally many of each class, with repeats if need be. So all folds take the same
    steps in one compiled program.
    """
    count = windows_per_class(study, window)
    spread = partial(
        windows.spread, study.pieces, classes=study.classes, window=window, exactly=True
    )
    train = spread(fold.train, count=count)
    train = train.take(np.random.default_rng(seed).permutation(len(train.labels)))
    validating = max(_FEWEST_VALIDATING, count // _TRAINING_PER_VALIDATION)
    validation = spread(fold.validation, count=validating)
    preprocessing = windows.standardize_by_first(
        study.pieces, [train, validation], scaling=study.config.scaling
    )
    return Training(preprocessing, train, validation)


def unlabelled(study: Study, fold: Fold, preprocessing: Preprocessing, *, seed: int) -> Part:
    """Spread standardised windows over what a fold may adapt to, shuffled and all labelled 0."""
    window = preprocessing.window
    count = windows_per_class(study, window) * len(study.classes)
    mix = [(list(fold.unlabelled), count)]
    healthy = of_label(study.pieces, fold.unlabelled, study.healthy)
    faulty = [stretch for stretch in fold.unlabelled if stretch not in healthy]
    if study.config.healthy_share and faulty:
        of_healthy = round(study.config.healthy_share * count)
        mix = [(healthy, of_healthy), (faulty, count - of_healthy)]
    places = np.concatenate(
        [
            splits.place(stretches, window, wanted).exactly(wanted).places
            for stretches, wanted in mix
        ]
    )
    places = np.random.default_rng(seed).permutation(places)
    part = windows.cut(study.pieces.recordings, [Places(places, without_overlap=0)], window)
    preprocessing.standardize(part.windows)
    return part


def scored(study: Study, fold: Fold, preprocessing: Preprocessing, *, seed: int) -> Part:
    """Lay standardised windows side by side over a fold's test stretches, after any noise."""
    window = preprocessing.window
    recordings = list(study.pieces.recordings)
    if fold.snr_db is not None:
        for piece in {stretch.recording for stretch in fold.test}:
            recordings[piece] = replace(recordings[piece], signal=recordings[piece].signal.copy())
        # The noise lies on the stretches, so that it is the same under windows of any length.
        for piece, start, stop in fold.test:
            rng = np.random.default_rng([seed, piece, start])
            stretch = recordings[piece].signal[start:stop]
            stretch[:] = augment.with_noise(stretch, fold.snr_db, rng, fold.noise_slope)

    most = max(1, _TEST_VALUES // _values(study, window) // len(study.classes))
    by_class = []
    for label in study.classes:
        places = [
            (piece, first)
            for piece, start, stop in of_label(study.pieces, fold.test, label)
            for first in range(start, stop - window + 1, window)
        ]
        side_by_side = Places(np.array(places, int).reshape(-1, 2), without_overlap=len(places))
        by_class.append(side_by_side.exactly(min(most, len(places))))
    part = windows.cut(recordings, by_class, window)
    preprocessing.standardize(part.windows)
    return part._replace(without_overlap=study.pieces.separate_windows(part.places, window))


def _values(study: Study, window: int) -> int:
    return window * len(study.pieces.recordings[0].channels)
