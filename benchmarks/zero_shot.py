"""How well `auto` names classes that it knows only by their attributes.

    python -m benchmarks.zero_shot DATA

It leaves six of CWRU's 27 faulty classes unseen, ten times. The rpm is withheld.
"""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

import bdx
from bdx.datasets.cwru import by_load
from bdx.heads import attributes
from bdx.papers.mlzsl import draw_unseen
from benchmarks import common, rigs

DRAWS = 10
WINDOW = 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    logging.getLogger("bdx").setLevel(logging.ERROR)

    recordings = [by_load(replace(one, rpm=None)) for one in rigs.ten_classes(data, "012")]
    classes = attributes.describe(recordings)
    faults = {label: described for label, described in classes.items() if described["size"]}
    rng = np.random.default_rng(0)
    scores = []
    for _ in range(DRAWS):
        unseen = {label: classes[label] for label in draw_unseen(classes, rng)}
        model = bdx.train([one for one in recordings if one.label not in unseen], window=WINDOW)
        test = [one for one in recordings if one.label in unseen]
        scores.append([bdx.evaluate(model, test, classes=of).accuracy for of in (unseen, faults)])
    of_six, of_27 = np.mean(scores, axis=0).tolist()
    deviations = np.std(scores, axis=0, ddof=1).tolist()
    common.save("zero_shot", common.say(of_six=of_six, of_27=of_27, deviations=deviations))


if __name__ == "__main__":
    main()
