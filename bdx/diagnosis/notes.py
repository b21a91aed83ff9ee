"""What to keep in mind when reading a held-out accuracy."""

import numpy as np

from bdx.diagnosis.validation import Validated
from bdx.pipeline import splits
from bdx.pipeline.preprocessing import Preprocessing, levels
from bdx.pipeline.windows import Dataset, Part, Pool

_REFITTED = "The saved model was then fitted anew, on all the recordings."


def on_split(dataset: Dataset) -> list[str]:
    """Say what was left out, how the test part was held out, and how little of it there may be."""
    test, notes = dataset.test, [splits.MEANINGS[dataset.split]]
    if dataset.split != "shuffled":
        notes += dataset.pieces.notes
    if 2 * test.without_overlap < len(test.labels):
        notes.append(
            f"The {len(test.labels)} test windows overlap each other: only {test.without_overlap} "
            "would fit end to end, so the accuracy is less certain than their number suggests."
        )
    return notes


def on_model(dataset: Dataset, *, sees_level: bool = True) -> list[str]:
    """Add what matters for a model that is put to use."""
    notes = on_split(dataset)
    if dataset.everything:
        notes.append(_REFITTED)
    notes += _on_channels(dataset.preprocessing)
    if sees_level:
        notes += _on_level(dataset.preprocessing, dataset.train, dataset.validation)
    return notes


def on_folds(pool: Pool, found: Validated, *, sees_level: bool) -> list[str]:
    """Say the same of a cross-validated model."""
    notes = [
        *pool.pieces.notes,
        splits.MEANINGS[found.model.summary.split],
        f"The figures are over {len(found.folds)} folds. {_REFITTED}",
        *_on_speeds(pool, uses_speed=found.fits[-1].chosen.get("uses_rpm")),
        *_on_channels(pool.preprocessing),
    ]
    if sees_level:
        train, test = map(pool.part.take, found.folds[0])
        notes += _on_level(pool.preprocessing, train, test)
    return notes


def _on_speeds(pool: Pool, *, uses_speed: bool | None) -> list[str]:
    """`uses_speed` is None for a method that never reads the rpm."""
    recordings = pool.pieces.recordings
    lacking = [recording.source for recording in recordings if not recording.rpm]
    if uses_speed is None or len(lacking) in (0, len(recordings)):
        return []
    outcome = "They were taken to run as the others do." if uses_speed else "So it was not used."
    return [
        f"The rpm is missing in {len(lacking)} of {len(recordings)} recordings, such as "
        f"{lacking[0]}. {outcome} Give it in the manifest's rpm column."
    ]


def _on_channels(steps: Preprocessing) -> list[str]:
    return [
        f"Channel {name} is flat in some recordings. Leave it out with --channels."
        for name in np.compress(steps.may_be_flat, steps.channels)
    ]


def _on_level(steps: Preprocessing, train: Part, held_out: Part) -> list[str]:
    if steps.scaling == "window":
        return []
    chance = 1 / (train.labels.max() + 1)
    by_level = level_accuracy(train, held_out, with_offset=steps.scaling == "dataset")
    if by_level <= (1 + chance) / 2:
        return []
    clues = "Offset and amplitude alone classify"
    if steps.scaling == "centred":
        clues = "Amplitude alone classifies"
    return [
        f"{clues} {by_level:.0%} of held-out windows, so a change of gain or mounting may mislead "
        "the model. To hide the level from it, set --config.data.scaling=window."
    ]


def level_accuracy(train: Part, held_out: Part, *, with_offset: bool) -> float:
    """Return the accuracy of naive Bayes on each window's log deviation, and perhaps its mean."""

    def clues(part: Part) -> np.ndarray:
        mean, deviation = levels(part.windows)
        return np.hstack([mean * with_offset, np.log(deviation + 1e-6)])

    known, asked = clues(train), clues(held_out)
    costs = []
    for label in np.unique(train.labels):
        of_label = known[train.labels == label]
        variance = of_label.var(0) + 1e-9
        costs.append(((asked - of_label.mean(0)) ** 2 / variance + np.log(variance)).sum(1))
    return float(np.mean(np.argmin(costs, 0) == held_out.labels))
