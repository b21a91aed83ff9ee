"""Fault diagnosis of bearings and gearboxes from vibration recordings.

The names below load on first use, so that importing bdx is quick and leaves JAX untouched.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bdx import sklearn as sklearn
    from bdx.api import evaluate, reproduce, search, train, tune
    from bdx.errors import BdxError
    from bdx.experiments.inspection import inspect
    from bdx.experiments.screening import screen
    from bdx.heads.diagnosis import Diagnosis
    from bdx.model import Model, load
    from bdx.portable.export import export
    from bdx.readers import read
    from bdx.recording import Recording

__all__ = [
    "BdxError",
    "Diagnosis",
    "Model",
    "Recording",
    "evaluate",
    "export",
    "inspect",
    "load",
    "read",
    "reproduce",
    "screen",
    "search",
    "train",
    "tune",
]
_HOMES = {
    **dict.fromkeys(("evaluate", "reproduce", "search", "train", "tune"), "api"),
    **dict.fromkeys(("Model", "load"), "model"),
    "Diagnosis": "heads.diagnosis",
    "BdxError": "errors",
    "Recording": "recording",
    "screen": "experiments.screening",
    "inspect": "experiments.inspection",
    "export": "portable.export",
    "read": "readers",
}


def __getattr__(name: str) -> Any:
    if name == "sklearn":
        return import_module("bdx.sklearn")
    if name not in _HOMES:
        raise AttributeError(f"module 'bdx' has no attribute {name!r}")
    return getattr(import_module(f"bdx.{_HOMES[name]}"), name)
