"""The command in processes of its own: signals, kills and several hosts."""

import json
import random
import signal
import socket
import subprocess
import sys
import time

import pytest

import bdx

LONG = "--config.swarm.iterations=12"


def finish(process):
    output, errors = process.communicate(timeout=240)
    assert process.returncode == 0, errors
    return json.loads(output)


def wait_for(process, text="Iteration"):
    assert any(text in line for line in process.stderr)


def history(folder):
    return (folder / "history.csv").read_text()


@pytest.fixture(scope="module")
def unbroken(start, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    assert finish(start(folder, LONG)) == json.loads((folder / "result.json").read_text())
    return history(folder)


@pytest.mark.slow
def test_ctrl_c_ends_with_a_model_and_neither_it_nor_kills_change_the_search(
    start, unbroken, tmp_path
):
    process = start(tmp_path, "--config.swarm.iterations=100000")
    wait_for(process, "hours on a CPU")
    wait_for(process)
    process.send_signal(signal.SIGINT)
    result = finish(process)
    assert result["stop_reason"] == "interrupted"
    kept_width = result["best"]["stem_channels"] if result["kept"] == "winner" else 24
    assert bdx.load(tmp_path / "model").classifier.network.stem_channels == kept_width

    rng = random.Random(0)
    for _ in range(2):
        process = start(tmp_path, LONG)
        wait_for(process)
        time.sleep(rng.uniform(0, 0.2))
        process.kill()
        assert process.wait() == -signal.SIGKILL
    finish(start(tmp_path, LONG))
    assert history(tmp_path) == unbroken


def two_hosts(start, folder, *second_only):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        flags = [LONG, f"--coordinator=127.0.0.1:{probe.getsockname()[1]}", "--hosts=2"]
    return start(folder, *flags, "--host_id=0"), start(folder, *flags, "--host_id=1", *second_only)


@pytest.mark.slow
def test_two_hosts_search_as_one_and_survive_the_loss_of_either(start, unbroken, tmp_path):
    for victim in (1, 0):
        hosts = two_hosts(start, tmp_path)
        wait_for(hosts[0])
        hosts[victim].kill()
        _, errors = hosts[1 - victim].communicate(timeout=120)
        assert hosts[1 - victim].returncode != 0
        assert "A host was lost" in errors and "Traceback" not in errors
    first, second = two_hosts(start, tmp_path)
    wait_for(first, "Resuming")
    finish(first)
    assert second.communicate(timeout=60)[0] == "" and second.returncode == 0
    assert history(tmp_path) == unbroken


def test_hosts_that_differ_are_refused(start, tmp_path):
    hosts = two_hosts(start, tmp_path, "--seed=1")
    assert "The hosts differ" in hosts[0].communicate(timeout=120)[1]
    assert hosts[1].wait(timeout=120) != 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Say what to search on"),
        (["--config=cwro"], "Did you mean cwru?"),
        (["--config=demo", "--config.swarm.sise=3"], "Did you mean --config.swarm.size"),
        (["--config=demo", "--config.train.steps=many"], "--config.train.steps=many"),
        (["--data=nowhere.csv"], "nowhere.csv does not exist"),
    ],
)
def test_a_mistake_gets_one_line_and_status_2(arguments, message, tmp_path):
    command = [sys.executable, "-m", "bdx", "search", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr
    assert not list(tmp_path.iterdir())


def test_help_loads_no_jax_and_the_search_no_tfds():
    script = (
        "import sys; from bdx.cli.main import main; main(['search', '--help']);"
        "assert 'jax' not in sys.modules; import bdx.cli.search;"
        "assert 'tensorflow_datasets' not in sys.modules"
    )
    assert "--config=demo" in subprocess.check_output([sys.executable, "-c", script], text=True)
