"""Frozen configs as settings with dotted names."""

from collections.abc import Mapping
from dataclasses import field, fields, is_dataclass, replace
from typing import Any

from bdx.core.errors import BdxError, nearest, plain, require

_PREFIX = "prefix"


def shown_under(prefix: str, *, default: Any) -> Any:
    """Return a field for an inner config, whose settings start with `prefix` and not its name.

    Example:
        >>> from dataclasses import make_dataclass
        >>> Options = make_dataclass("Options", ["dense"], frozen=True)
        >>> options = shown_under("method", default=Options(dense=False))
        >>> Search = make_dataclass("Search", ["method", ("options", Options, options)])
        >>> flatten(override(Search("gcnn"), {"method.dense": True}))
        {'method': 'gcnn', 'method.dense': True}
    """
    return field(default=default, metadata={_PREFIX: prefix})


def flatten(config: Any) -> dict[str, Any]:
    """Return every setting of a dataclass, and of the dataclasses in it, by its dotted name.

    Example:
        >>> from dataclasses import make_dataclass
        >>> Swarm = make_dataclass("Swarm", ["size"])
        >>> Search = make_dataclass("Search", ["swarm", "limit_s"])
        >>> flatten(Search(Swarm(size=8), limit_s=60.0))
        {'swarm.size': 8, 'limit_s': 60.0}
    """
    flat: dict[str, Any] = {}
    for name, value in vars(config).items():
        if is_dataclass(value):
            prefix = _prefix(config, name)
            flat |= {prefix + key: leaf for key, leaf in flatten(value).items()}
        else:
            flat[name] = value
    return flat


def override[Config](config: Config, settings: Mapping[str, Any]) -> Config:
    """Return a config with some settings replaced.

    Args:
        config: A dataclass, which may hold others.
        settings: The new values by dotted name. Each takes the type of the one that it replaces.

    Raises:
        BdxError: If a name is not known, or a value is of another kind.

    Example:
        >>> from dataclasses import make_dataclass
        >>> Swarm = make_dataclass("Swarm", ["size"])
        >>> Search = make_dataclass("Search", ["swarm", "limit_s"])
        >>> override(Search(Swarm(size=8), limit_s=60.0), {"swarm.size": 4, "limit_s": 5})
        Search(swarm=Swarm(size=4), limit_s=5.0)
    """
    known = flatten(config)
    settings = {name: plain(value) for name, value in settings.items()}
    for name, value in settings.items():
        if name not in known:
            raise BdxError(f"There is no setting {name}.{nearest(name, known)}")
        require(_is_like(value, known[name]), name, value, f"a value like {known[name]!r}")
    changes: dict[str, Any] = {}
    for name, value in vars(config).items():
        if is_dataclass(value):
            changes[name] = override(value, _below(settings, prefix=_prefix(config, name)))
        elif name in settings:
            changes[name] = _converted(settings[name], example=value)
    return replace(config, **changes)  # type: ignore[type-var]


def _prefix(config: Any, name: str) -> str:
    """Return what the settings of the inner config in the field `name` start with."""
    [metadata] = [entry.metadata for entry in fields(config) if entry.name == name]
    return f"{metadata.get(_PREFIX, name)}."


def _below(settings: Mapping[str, Any], *, prefix: str) -> dict[str, Any]:
    return {
        name.removeprefix(prefix): value
        for name, value in settings.items()
        if name.startswith(prefix)
    }


def _is_like(value: Any, example: Any) -> bool:
    if isinstance(example, tuple):
        return isinstance(value, tuple) and all(_is_like(item, example[0]) for item in value)
    if isinstance(example, float):
        return isinstance(value, int | float)
    return isinstance(value, type(example))


def _converted(value: Any, *, example: Any) -> Any:
    if type(example) is tuple:
        item_type = type(example[0])
        return tuple(item_type(item) for item in value)
    return type(example)(value)
