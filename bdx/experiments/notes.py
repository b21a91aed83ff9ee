"""What to keep in mind when reading a held-out accuracy."""

import numpy as np

from bdx.datasets import splits
from bdx.datasets.preprocessing import levels
from bdx.datasets.windows import Dataset


def on_split(dataset: Dataset) -> list[str]:
    """Say how the test part was held out, and how little of it there may be."""
    test, notes = dataset.test, [splits.MEANINGS[dataset.split]]
    if 2 * test.without_overlap < len(test.labels):
        notes.append(
            f"The {len(test.labels)} test windows overlap each other: only {test.without_overlap} "
            "would fit end to end, so the accuracy is less certain than their number suggests."
        )
    return notes


def on_model(dataset: Dataset, *, sees_level: bool = True) -> list[str]:
    """Add what matters for a model that is put to use."""
    steps, notes = dataset.preprocessing, on_split(dataset)
    if dataset.everything:
        notes.append("The saved model was then fitted anew, on all the recordings.")
    for name in np.compress(steps.may_be_flat, steps.channels):
        notes.append(f"Channel {name} is flat in some recordings. Leave it out with --channels.")
    chance = 1 / len(dataset.classes)
    sees_level &= steps.scaling == "dataset"
    if sees_level and (by_level := level_accuracy(dataset)) > (1 + chance) / 2:
        notes.append(
            f"Offset and amplitude alone classify {by_level:.0%} of the validation windows, so a "
            "change of gain or mounting may mislead the model. To hide both from it, set "
            "--config.data.scaling=window."
        )
    return notes


def level_accuracy(dataset: Dataset) -> float:
    """Return the validation accuracy of naive Bayes on each window's mean and log deviation."""
    train, held_out = (
        np.hstack([mean, np.log(deviation + 1e-6)])
        for mean, deviation in map(levels, (dataset.train.windows, dataset.validation.windows))
    )
    costs = []
    for label in range(len(dataset.classes)):
        own = train[dataset.train.labels == label]
        variance = own.var(0) + 1e-9
        costs.append(((held_out - own.mean(0)) ** 2 / variance + np.log(variance)).sum(1))
    return float(np.mean(np.argmin(costs, 0) == dataset.validation.labels))
