import copy
import json
from dataclasses import FrozenInstanceError, dataclass, replace

import pytest

from bdx.core.results import Result, attribute_only, optional_key


@dataclass(frozen=True, kw_only=True)
class Row(Result):
    name: str | None


@dataclass(frozen=True, kw_only=True)
class Score(Result):
    snr_db: float | None = optional_key()
    rows: list[Row]
    model: object = attribute_only()


def test_a_result_is_its_own_json():
    score = Score(rows=[Row(name=None)], model=print)
    assert score == {"rows": [{"name": None}]} == score
    assert json.dumps(score) == '{"rows": [{"name": null}]}'
    assert json.dumps(replace(score, snr_db=0)) == '{"snr_db": 0, "rows": [{"name": null}]}'


def test_a_copy_has_both_the_fields_and_the_keys():
    score = copy.deepcopy(Score(rows=[Row(name="a")], model=print))
    assert (score.rows[0].name, score["rows"][0]["name"], score.model) == ("a", "a", print)
    with pytest.raises(FrozenInstanceError):
        score.rows = []
