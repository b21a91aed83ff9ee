"""Updates with scores reach a callback, and TensorBoard's files hold the same numbers."""

import importlib.util
import struct
from collections import defaultdict

import flax.linen as nn
import numpy as np
import pytest
from tensorboardX.proto.event_pb2 import Event

import bdx
from bdx.cli import train as train_command
from bdx.core.files import WriteError
from bdx.training import events
from bdx.training.progress import CancelledError, Observer, Update

QUICK = {"method.training.epochs": 3, "data.windows_per_class": 40, "data.window": 64}


class Linear(nn.Module):
    classes: int

    @nn.compact
    def __call__(self, windows, *, train):
        return nn.Dense(self.classes)(windows.std(1))


def curves(folder):
    """Read the records: a length, its checksum, an event, and its checksum."""
    found = defaultdict(list)
    for path in sorted(folder.iterdir()):
        content = path.read_bytes()
        while content:
            [length] = struct.unpack("<Q", content[:8])
            event = Event.FromString(content[12 : 12 + length])
            for value in event.summary.value:
                found[value.tag].append((event.step, value.simple_value))
            content = content[16 + length :]
    return found


def test_a_training_logs_what_its_callback_hears(manifest, tmp_path):
    heard = []
    bdx.train(manifest, method=Linear, settings=QUICK, observer=heard.append, logdir=tmp_path)
    logged = curves(tmp_path)
    first = [update for update in heard if update.member == "fold 1"]
    assert [update.step for update in first] == [2, 4, 6]
    for name in ("loss", "accuracy"):
        expected = [(update.step, update.scores[name]) for update in first]
        np.testing.assert_allclose(logged[f"networks/{name}/fold_1"], expected, rtol=1e-6)
    assert first[0].scores["loss"] == pytest.approx(np.log(3), abs=1)
    assert len(logged) == 2 * 4  # three folds, and the network that is kept


def test_an_observer_stops_a_training_on_its_loss(manifest):
    losses = []
    observer = Observer(lambda update: losses.extend(update.scores), lambda: bool(losses))
    with pytest.raises(CancelledError):
        bdx.train(manifest, method=Linear, settings=QUICK, observer=observer)


def test_tune_logs_each_candidate_in_order(manifest, tmp_path):
    quick = {"swarm.size": 1, "swarm.iterations": 2, "train.steps": 6, "train.final_steps": 6}
    quick |= {"data.windows_per_class": 50, "data.window": 64}
    tuned = bdx.tune(Linear, {}, manifest, settings=quick, logdir=tmp_path)
    logged = curves(tmp_path)
    assert [step for step, _ in logged["search/loss"]] == [1, 2, 3, 4]
    assert logged["search/best_fitness"][-1][1] == pytest.approx(tuned.fitness)


def test_two_jobs_within_a_second_keep_both_logs(tmp_path):
    for step in (1, 2):
        with events.logged(Observer(), tmp_path) as observer:
            observer.report(Update("job", 1, scores={"loss": 0.5}, step=step))
    assert curves(tmp_path) == {"job/loss": [(1, 0.5), (2, 0.5)]}


def test_a_missing_extra_or_a_bad_folder_is_named_before_the_data_is_read(tmp_path, monkeypatch):
    arguments = ["nowhere.csv", f"--out={tmp_path / 'model'}", f"--logdir={tmp_path / 'logs'}"]
    (tmp_path / "logs").touch()
    with pytest.raises(WriteError, match=r"cannot write .*logs"):
        train_command.run(arguments, started=0)
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    for job in (bdx.train, bdx.search):
        with pytest.raises(bdx.BdxError, match=r"--logdir needs tensorboardX.*\[logs\]"):
            job("nowhere.csv", logdir=tmp_path)
