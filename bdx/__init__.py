"""Fault diagnosis of bearings and gearboxes from vibration recordings.

The names below load on first use, so that importing bdx is quick and leaves JAX untouched.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bdx import sklearn as sklearn
    from bdx.api import evaluate, reproduce, search, train, tune
    from bdx.condition.inspection import inspect
    from bdx.condition.screening import screen
    from bdx.core.errors import BdxError
    from bdx.core.recording import Recording
    from bdx.diagnosis.model import Model, load
    from bdx.diagnosis.onnx.export import export
    from bdx.diagnosis.result import Diagnosis
    from bdx.readers import read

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
    **dict.fromkeys(("Model", "load"), "diagnosis.model"),
    "Diagnosis": "diagnosis.result",
    "BdxError": "core.errors",
    "Recording": "core.recording",
    "screen": "condition.screening",
    "inspect": "condition.inspection",
    "export": "diagnosis.onnx.export",
    "read": "readers",
}


def __getattr__(name: str) -> Any:
    if name == "sklearn":
        return import_module("bdx.sklearn")
    if name not in _HOMES:
        raise AttributeError(f"module 'bdx' has no attribute {name!r}")
    return getattr(import_module(f"bdx.{_HOMES[name]}"), name)
