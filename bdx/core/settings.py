"""Frozen configs as settings with dotted names."""

from collections.abc import Mapping
from dataclasses import is_dataclass, replace
from typing import Any, TypeVar

from bdx.core.errors import BdxError, nearest, plain, require

Config = TypeVar("Config")


def flatten(config: Any) -> dict[str, Any]:
    """Return every setting by its dotted name."""
    flat: dict[str, Any] = {}
    for name, value in vars(config).items():
        if is_dataclass(value):
            flat |= {f"{name}.{key}": leaf for key, leaf in flatten(value).items()}
        else:
            flat[name] = value
    return flat


def override(config: Config, settings: Mapping[str, Any]) -> Config:
    """Return `config` with settings replaced by dotted name, as in `{"swarm.size": 4}`."""
    known = flatten(config)
    settings = {name: plain(value) for name, value in settings.items()}
    for name, value in settings.items():
        if name not in known:
            raise BdxError(f"There is no setting {name}.{nearest(name, known)}")
        require(_is_like(value, known[name]), name, value, f"a value like {known[name]!r}")
    changes: dict[str, Any] = {}
    for name, value in vars(config).items():
        if is_dataclass(value):
            prefix = f"{name}."
            inner = {k.removeprefix(prefix): v for k, v in settings.items() if k.startswith(prefix)}
            changes[name] = override(value, inner)
        elif name in settings:
            new = settings[name]
            changes[name] = (
                tuple(map(type(value[0]), new)) if type(value) is tuple else type(value)(new)
            )
    return replace(config, **changes)  # type: ignore[type-var]


def _is_like(value: Any, example: Any) -> bool:
    if isinstance(example, tuple):
        return isinstance(value, tuple) and all(_is_like(v, example[0]) for v in value)
    return isinstance(value, int | float if isinstance(example, float) else type(example))
