"""Parsing a command line with absl. Each setting of a config gets a `--config.` flag."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from absl import flags

from bdx import readers
from bdx.core.errors import BdxError, nearest, require_seed
from bdx.readers.manifest import Given, Inputs

# Flags by name, with their types. Every command has the common ones.
COMMON = {"seed": int, "json": bool}
GIVEN = {"sample_rate_hz": float, "rpm": float, "channels": str, "signal_unit": str}
BEARING = dict.fromkeys(("bearing", "geometry", "orders", "tach"), str)

_PREFIX = "config."
_EXAMPLES = {"geometry": "9,7.94,39.04", "orders": "5.42,3.58,4.71,0.4", "teeth": "19,57"}
_DEFINE: dict[type, Any] = {
    bool: flags.DEFINE_bool,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    str: flags.DEFINE_string,
    tuple: flags.DEFINE_list,
    list: flags.DEFINE_multi_string,  # a flag that may be repeated
}


class Parsed(NamedTuple):
    """A command line, taken apart."""

    values: dict[str, Any]  # every flag of the command; None if not given, but 0 for the seed
    settings: dict[str, Any]  # the `--config.` flags that were given, by dotted name
    positional: list[str]  # the bare arguments


def parse(
    arguments: Sequence[str], command_flags: Mapping[str, type], settings: Mapping[str, Any] = {}
) -> Parsed:
    """Parse a command line.

    Args:
        arguments: What follows the command's name.
        command_flags: The command's flags and their types, beside those in `COMMON`.
        settings: The config's defaults by dotted name, each of which gets a `--config.` flag.

    Example:
        >>> parse(["a.csv", "--rpm=900", "--config.size=4,8"], {"rpm": float}, {"size": (1, 2)})
        ... # doctest: +NORMALIZE_WHITESPACE
        Parsed(values={'seed': 0, 'json': None, 'rpm': 900.0}, settings={'size': (4, 8)},
               positional=['a.csv'])
    """
    command_flags = {**COMMON, **command_flags}
    setting_flags = {_PREFIX + name: type(default) for name, default in settings.items()}
    all_flags = command_flags | setting_flags
    parser = flags.FlagValues()
    for name, kind in all_flags.items():
        _DEFINE[kind](name, default=None, help=name, flag_values=parser)
    try:
        _, *positional = parser(["bdx", *arguments])
    except flags.UnrecognizedFlagError as error:
        hint = _hint(error.flagname, all_flags)
        raise BdxError(f"There is no flag --{error.flagname}.{hint}") from None
    except flags.CantOpenFlagFileError as error:
        cause = str(error).partition("flagfile: ")[2]
        raise BdxError(f"--flagfile cannot be opened: {cause}. Check the path.") from None
    except flags.Error as error:
        raise BdxError(f"{error}. See --help.") from None

    changes = {}
    for name, default in settings.items():
        value = parser[_PREFIX + name].value
        if isinstance(value, list):
            changes[name] = _as_tuple(name, value, kind=type(default[0]))
        elif value is not None:
            changes[name] = value
    values = {name: parser[name].value for name in command_flags}
    values["seed"] = require_seed(values["seed"] or 0)
    return Parsed(values, changes, positional)


def _hint(unknown: str, known: Iterable[str]) -> str:
    """Suggest a flag. Someone who types `--size` most likely means `--config.swarm.size`."""
    choices = [f"--{name}" for name in known]
    same_ending = [choice for choice in choices if choice.endswith(f".{unknown}")]
    meant = same_ending[0] if same_ending else f"--{unknown}"
    return nearest(meant, choices) or " See --help."


def _as_tuple(name: str, items: Sequence[str], *, kind: type) -> tuple[Any, ...]:
    try:
        return tuple(kind(item) for item in items)
    except ValueError:
        raise BdxError(
            f"--{_PREFIX}{name} must be {kind.__name__} values with commas between them."
        ) from None


def peek(arguments: Sequence[str], *names: str) -> str | None:
    """Return the value of the first of these flags that is given, and ignore all others.

    A command uses this for a flag that decides which other flags there are.
    """
    parser = flags.FlagValues()
    for name in names:
        flags.DEFINE_string(name, default=None, help=name, flag_values=parser)
    with contextlib.suppress(flags.Error):  # `parse` reports it.
        parser(["bdx", *arguments], known_only=True)
    for name in names:
        if parser[name].value:
            return parser[name].value
    return None


def given(values: Mapping[str, Any]) -> Given:
    """Return what the flags in `GIVEN` say of the recordings."""
    names = (values["channels"] or "").replace("|", ",").split(",")
    readers.require_unit("--signal_unit", values["signal_unit"])
    return Given(
        sample_rate_hz=values["sample_rate_hz"],
        rpm=values["rpm"],
        channels=[name.strip() for name in names if name.strip()],
        signal_unit=values["signal_unit"],
    )


def bearing(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments that the flags in `BEARING` stand for."""
    return {
        "bearing": values["bearing"] or None,
        "geometry": numbers(values, "geometry"),
        "orders": numbers(values, "orders"),
        "tach": values["tach"],
    }


def numbers(values: Mapping[str, Any], name: str) -> tuple[float, ...] | None:
    """Return the list of numbers in the flag `name`, if it is given."""
    if not values[name]:
        return None
    try:
        return tuple(float(number) for number in values[name].split(","))
    except ValueError:
        raise BdxError(
            f"--{name} must be numbers with commas between, as in {_EXAMPLES[name]}."
        ) from None


def inputs(values: Mapping[str, Any], positional: Sequence[str]) -> Inputs:
    """Return the recordings that `--data`, a bare argument or `--data_dir` names."""
    data = values["data"]
    if positional and not data:
        [data] = take(positional, "DATA")
    else:
        take(positional)  # refuses any bare argument
    return Inputs(data=path(data), data_dir=path(values.get("data_dir")), given=given(values))


def path(value: str | None) -> Path | None:
    """Return a flag's path, if it has one."""
    return Path(value) if value else None


def take(positional: Sequence[str], *names: str) -> Sequence[str]:
    """Return the bare arguments, which must be one for each of `names`."""
    if len(positional) > len(names):
        raise BdxError(f"{positional[-1]!r} is one argument too many. Flags read --name=value.")
    if len(positional) < len(names):
        raise BdxError(f"{names[len(positional)]} is missing. See --help.")
    return positional


def show_settings(settings: Mapping[str, Any]) -> None:
    """Print every setting as its flag."""
    for name, value in settings.items():
        text = ",".join(map(str, value)) if isinstance(value, tuple) else value
        print(f"--{_PREFIX}{name}={text}")
