"""A workdir keeps the compute type that it began with."""

import json

import pytest

from bdx.core.errors import BdxError
from bdx.kernels import precision
from bdx.training.placement import PlacementConfig
from bdx.tuning import job, workdir

IDENTITY = {"seed": 0, "data": "a1b2"}


class BuiltError(Exception):
    """Ends a job as soon as its search would be built."""


def type_of_run(folder, asked="auto"):
    def build(observer, placement):
        raise BuiltError(placement.compute_type)

    placement = PlacementConfig(compute_type=asked)
    swarm = job.swarmed(
        build, IDENTITY, job.Circumstances(folder), placement=placement, time_limit_s=0
    )
    with pytest.raises(BuiltError) as built, swarm:
        pass
    return str(built.value)


@pytest.mark.parametrize(("first", "later"), [("bfloat16", "float32"), ("float32", "bfloat16")])
def test_a_job_resumes_in_its_own_type_on_another_machine(tmp_path, monkeypatch, first, later):
    monkeypatch.setattr(precision, "fastest", lambda: first)
    assert type_of_run(tmp_path) == first
    monkeypatch.setattr(precision, "fastest", lambda: later)
    assert type_of_run(tmp_path) == first
    with pytest.raises(BdxError, match=f"computes in {first}"):
        type_of_run(tmp_path, asked=later)


def test_a_workdir_that_names_no_type_goes_on_in_float32(tmp_path, monkeypatch):
    monkeypatch.setattr(precision, "fastest", lambda: "bfloat16")
    (tmp_path / "workdir.json").write_text(json.dumps({"format_version": 1, "job": IDENTITY}))
    with workdir.claim(tmp_path, IDENTITY) as placement:
        assert placement.compute_type == "float32"
