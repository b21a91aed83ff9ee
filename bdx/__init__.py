"""Fault diagnosis of bearings and gearboxes from vibration recordings.

Each command is a function of the same name. The names below load on first use, so that importing
bdx is quick and leaves JAX untouched.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bdx import datasets
    from bdx import sklearn as sklearn
    from bdx.api.benchmarking import benchmark
    from bdx.api.models import diagnose, evaluate, train
    from bdx.api.reproduction import reproduce
    from bdx.api.searches import search, tune
    from bdx.api.simulation import simulate
    from bdx.condition.inspection import inspect
    from bdx.condition.monitoring.job import monitor
    from bdx.condition.screening import screen
    from bdx.core.errors import BdxError
    from bdx.core.recording import Recording
    from bdx.diagnosis.model import Model, load
    from bdx.diagnosis.onnx.export import export
    from bdx.diagnosis.result import Diagnosis
    from bdx.readers import read
    from bdx.swarm.variables import Choice, Log, Real, Whole

__all__ = [
    "BdxError",
    "Choice",
    "Diagnosis",
    "Log",
    "Model",
    "Real",
    "Recording",
    "Whole",
    "benchmark",
    "datasets",
    "diagnose",
    "evaluate",
    "export",
    "inspect",
    "load",
    "monitor",
    "read",
    "reproduce",
    "screen",
    "search",
    "simulate",
    "train",
    "tune",
]
# The module that defines each public name.
_HOMES = {
    "BdxError": "bdx.core.errors",
    "Diagnosis": "bdx.diagnosis.result",
    "Model": "bdx.diagnosis.model",
    "Recording": "bdx.core.recording",
    "Choice": "bdx.swarm.variables",
    "Log": "bdx.swarm.variables",
    "Real": "bdx.swarm.variables",
    "Whole": "bdx.swarm.variables",
    "benchmark": "bdx.api.benchmarking",
    "diagnose": "bdx.api.models",
    "evaluate": "bdx.api.models",
    "export": "bdx.diagnosis.onnx.export",
    "inspect": "bdx.condition.inspection",
    "load": "bdx.diagnosis.model",
    "monitor": "bdx.condition.monitoring.job",
    "read": "bdx.readers",
    "reproduce": "bdx.api.reproduction",
    "screen": "bdx.condition.screening",
    "search": "bdx.api.searches",
    "simulate": "bdx.api.simulation",
    "train": "bdx.api.models",
    "tune": "bdx.api.searches",
}


def __getattr__(name: str) -> Any:
    if name in ("datasets", "sklearn"):  # The package `datasets` can be called as a function.
        return import_module(f"bdx.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'bdx' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
