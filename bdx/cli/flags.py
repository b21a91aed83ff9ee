"""absl flags for a frozen config: one flag for each of its settings."""

import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from absl import flags

from bdx import readers
from bdx.core.errors import BdxError, nearest, require, require_seed
from bdx.readers.manifest import Given, Inputs

_PREFIX = "config."
_DEFINE: dict[type, Any] = {
    bool: flags.DEFINE_bool,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    str: flags.DEFINE_string,
    tuple: flags.DEFINE_list,
}
COMMON = {"seed": int, "json": bool}
GIVEN = {"sample_rate_hz": float, "rpm": float, "channels": str, "signal_unit": str}


def peek(arguments: Sequence[str], *names: str) -> str | None:
    """Return the value of a flag that decides which other flags there are."""
    values = flags.FlagValues()
    for name in names:
        flags.DEFINE_string(name, None, name, flag_values=values)
    with contextlib.suppress(flags.Error):  # `parse` reports it
        values(["bdx", *arguments], known_only=True)
    return next(filter(None, (values[name].value for name in names)), None)


def given(values: Mapping[str, Any]) -> Given:
    """Return what the flags in `GIVEN` say of the recordings."""
    names = (values["channels"] or "").replace("|", ",").split(",")
    channels = [*filter(None, map(str.strip, names))]
    readers.require_unit("--signal_unit", values["signal_unit"])
    return Given(values["sample_rate_hz"], values["rpm"], channels, values["signal_unit"])


def inputs(values: Mapping[str, Any], positional: Sequence[str]) -> Inputs:
    """Return the recordings that `--data`, a bare argument or `--data_dir` names."""
    data = take(positional, *["DATA"] * (bool(positional) and not values["data"])) or [
        values["data"]
    ]
    return Inputs(path(data[0]), path(values.get("data_dir")), given(values))


def path(value: str | None) -> Path | None:
    """Return a flag's path, if it has one."""
    return Path(value) if value else None


def report(values: Mapping[str, Any]) -> Path | None:
    """Return the path in `--report`. Its ending keeps a slip from replacing a recording."""
    target = path(values["report"])
    fits = not target or (target.suffix.lower() in (".html", ".htm") and not target.is_dir())
    require(fits, "--report", values["report"], "a file whose name ends in .html")
    return target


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
        print(f"--{_PREFIX}{name}={','.join(map(str, value)) if type(value) is tuple else value}")


def parse(
    arguments: Sequence[str], own: Mapping[str, type], settings: Mapping[str, Any] = {}
) -> tuple[dict[str, Any], dict[str, Any], list[str]]:
    """Parse a command line.

    Args:
        own: The command's flags and their types, beside those in `COMMON`.
        settings: The config's values by dotted name, each of which gets a `--config.` flag.

    Returns:
        The command's flags (None where not given), the settings given, and the other arguments.
    """
    values = flags.FlagValues()
    own = {**COMMON, **own}
    kinds = {**own, **{_PREFIX + name: type(value) for name, value in settings.items()}}
    for name, kind in kinds.items():
        _DEFINE[kind](name, None, name, flag_values=values)
    try:
        positional = values(["bdx", *arguments])[1:]
    except flags.UnrecognizedFlagError as error:
        names = [f"--{name}" for name in kinds]
        by_ending = [name for name in names if name.endswith(f".{error.flagname}")]
        hint = nearest(by_ending[0] if by_ending else f"--{error.flagname}", names)
        raise BdxError(f"There is no flag --{error.flagname}.{hint or ' See --help.'}") from None
    except flags.Error as error:
        raise BdxError(f"{error}. See --help.") from None

    changes = {name: values[_PREFIX + name].value for name in settings}
    changes = {name: value for name, value in changes.items() if value is not None}
    for name, items in changes.items():
        if isinstance(items, list):
            kind = type(settings[name][0])
            try:
                changes[name] = tuple(map(kind, items))
            except ValueError:
                raise BdxError(
                    f"--{_PREFIX}{name} must be {kind.__name__} values with commas between them."
                ) from None
    found: dict[str, Any] = {name: values[name].value for name in own} | {
        "seed": values["seed"].value or 0
    }
    require_seed(found["seed"])
    return found, changes, positional
