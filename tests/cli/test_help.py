"""What bdx says of itself, and settings that are kept in a file."""

from importlib import metadata

import pytest

import bdx
from bdx.cli import flags
from bdx.cli.main import main


@pytest.mark.parametrize("arguments", ["help train", "train --help", "--help train"])
def test_each_way_to_ask_gives_the_commands_own_help(arguments, capsys):
    main(arguments.split())
    assert capsys.readouterr().out.startswith("Train a model on a folder")


def test_the_version_is_that_of_the_distribution(capsys):
    main(["--version"])
    assert capsys.readouterr().out == f"bdx {metadata.version('bdx-jax')}\n"


def test_flags_may_come_from_a_file(tmp_path):
    (tmp_path / "run.flags").write_text("# A comment\n--method=gcnn\n--config.size=4\n--seed=1\n")
    arguments = [f"--flagfile={tmp_path / 'run.flags'}", "--seed=2"]
    assert flags.peek(arguments, "method") == "gcnn"
    values, settings, _ = flags.parse(arguments, {"method": str}, {"size": 1})
    assert (values["seed"], settings) == (2, {"size": 4})


def test_a_missing_flag_file_is_named(tmp_path):
    with pytest.raises(bdx.BdxError, match=r"^--flagfile cannot be opened: .*gone'\. Check"):
        flags.parse([f"--flagfile={tmp_path / 'gone'}"], {})
