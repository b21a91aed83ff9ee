"""The store of traced programs on disk, which spares a command the tracing of its networks.

An entry is a function as `jax.export` serialises it, with the structure of its result. It holds no
machine code: JAX's own cache keeps that, by the traced program, the processor and the compiler's
options. The entry's name is a hash of all that a trace depends on.
"""

import hashlib
import json
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import flax
import jax
import jaxlib
import numpy as np
import optax
import scipy

from bdx.core import files
from bdx.kernels import backend, precision
from bdx.training import fingerprints, runtime
from bdx.training.fingerprints import UnknownError

Tree = Any

_PACKAGE = Path(__file__).parents[1]
_DIGEST_BYTES = hashlib.sha256().digest_size
_START_UP_S = 2  # The command's first modules were read at most this long before it had a store.


def is_open() -> bool:
    """Return whether programs go through the store. It serves a single CPU device."""
    if runtime.trace_store is None or not jax.config.values["jax_enable_compilation_cache"]:
        return False
    return jax.default_backend() == "cpu" and jax.local_device_count() == 1


def call(function: Callable[..., Tree], static: Any, arrays: Tree) -> Tree:
    """Within a trace, return `function(static, *arrays)` by way of its stored trace if it can."""
    leaves, structure = jax.tree.flatten(arrays)
    types = [jax.typeof(leaf) for leaf in leaves]
    shapes = [jax.ShapeDtypeStruct(one.shape, one.dtype, weak_type=one.weak_type) for one in types]

    def trace() -> tuple[Any, bytes]:
        results = []

        def flat(*leaves: jax.Array) -> list[jax.Array]:
            results.append(function(static, *jax.tree.unflatten(structure, leaves)))
            return jax.tree.leaves(results[0])

        exported = jax.export.export(jax.jit(flat))(*shapes)
        return _encoded(results[0], leaf=lambda _: "array"), bytes(exported.serialize())

    try:
        inputs = _encoded(arrays, leaf=_type_of)
        outline, program = _recalled(("call", function, static, inputs), trace)
        result = _decoded(outline, leaf=lambda name: name)
    except UnknownError:
        return function(static, *arrays)
    outputs = jax.export.deserialize(bytearray(program)).call(*leaves)
    return jax.tree.unflatten(jax.tree.structure(result), outputs)


def shapes(function: Callable[[Any], Tree], static: Any) -> Tree:
    """Return the shapes and types of `function(static)`, from the store if it can."""

    def evaluate() -> Tree:
        return jax.eval_shape(lambda: function(static))

    def as_struct(described: list[Any]) -> jax.ShapeDtypeStruct:
        shape, dtype, is_weak = described
        return jax.ShapeDtypeStruct(tuple(shape), dtype, weak_type=is_weak)

    if not is_open():
        return evaluate()
    try:
        what = "shapes", function, static
        outline, _ = _recalled(what, lambda: (_encoded(evaluate(), leaf=_type_of), b""))
        return _decoded(outline, leaf=as_struct)
    except UnknownError:
        return evaluate()


def answer(question: Callable[[Any], bool], static: Any) -> bool:
    """Return `question(static)`, which takes a trace to answer, from the store if it can."""
    if is_open():
        with suppress(UnknownError):
            recalled, _ = _recalled(("answer", question, static), lambda: (question(static), b""))
            return recalled
    return question(static)


def _recalled(what: Any, compute: Callable[[], tuple[Any, bytes]]) -> tuple[Any, bytes]:
    """Return the JSON value and the bytes that are stored for `what`, or compute and store them."""
    assert runtime.trace_store is not None
    key = hashlib.sha256(repr((fingerprints.of(what), _circumstances())).encode())
    path = runtime.trace_store.folder / key.hexdigest()

    def checksum(content: bytes) -> bytes:  # With the key, it also refuses another entry's content.
        return hashlib.sha256(key.digest() + content).digest()

    # A store that cannot be read or written only costs time. A damaged entry is replaced.
    with suppress(OSError):
        stored = path.read_bytes()
        content = stored[_DIGEST_BYTES:]
        if stored[:_DIGEST_BYTES] == checksum(content):
            text, _, program = content.partition(b"\n")
            return json.loads(text), program
    outline, program = compute()
    _require_unchanged_source()  # The trace may have imported a module.
    content = json.dumps(outline).encode() + b"\n" + program
    with suppress(OSError):
        files.write_atomically(path, checksum(content) + content)
    return outline, program


def _circumstances() -> tuple[Any, ...]:
    """Return all that a trace depends on, beside its function and its arguments."""
    libraries = [module.__version__ for module in (jax, jaxlib, flax, optax, np, scipy)]
    options = {name: value for name, value in jax.config.values.items() if "cache" not in name}
    variables = sorted(item for item in os.environ.items() if item[0].startswith("FLAX_"))
    machine = jax.default_backend(), precision.fastest()
    contexts = precision.compute_type(), backend.is_accelerator()  # each `jax.make_user_context`
    return _source(), sys.version, libraries, sorted(options.items()), variables, machine, contexts


@cache
def _source() -> str:
    with suppress(OSError):
        paths = sorted(_PACKAGE.rglob("*.py"))
        digest = fingerprints.of_source(paths)
        _require_unchanged_source()
        if Path(__file__) in paths:  # In an archive, there would be none to read.
            return digest
    raise UnknownError


def _require_unchanged_source() -> None:
    """Refuse the store if bdx was edited while this process ran, whose code may be the older."""
    assert runtime.trace_store is not None
    started = runtime.trace_store.opened - _START_UP_S
    try:
        changed = [path.stat().st_mtime for path in _PACKAGE.rglob("*.py")]
    except OSError:
        raise UnknownError from None
    if any(started <= moment <= time.time() for moment in changed):
        raise UnknownError


def _type_of(array: Any) -> list[Any]:
    kind = array if isinstance(array, jax.ShapeDtypeStruct) else jax.typeof(array)
    return [list(kind.shape), str(kind.dtype), kind.weak_type]


def _encoded(tree: Tree, *, leaf: Callable[[Any], Any]) -> Any:
    """Return a tree's structure as JSON, with `leaf` of each array."""
    kind = type(tree)
    if tree is None:
        return None
    if isinstance(tree, jax.Array | jax.ShapeDtypeStruct):
        return ["leaf", leaf(tree)]
    if kind is dict and all(type(name) is str for name in tree):
        return ["dict", {name: _encoded(tree[name], leaf=leaf) for name in sorted(tree)}]
    if isinstance(tree, tuple | list):
        name = kind.__name__ if kind in (tuple, list) else fingerprints.name_of(kind)
        return [name, [_encoded(branch, leaf=leaf) for branch in tree]]
    raise UnknownError(kind)


def _decoded(outline: Any, *, leaf: Callable[[Any], Any]) -> Tree:
    """Undo `_encoded`."""
    if outline is None:
        return None
    name, content = outline
    if name == "leaf":
        return leaf(content)
    if name == "dict":
        return {key: _decoded(branch, leaf=leaf) for key, branch in content.items()}
    branches = [_decoded(branch, leaf=leaf) for branch in content]
    if name == "list":
        return branches
    if name == "tuple":
        return tuple(branches)
    named_tuple = fingerprints.class_named(name)
    if not issubclass(named_tuple, tuple):
        raise UnknownError(name)
    return tuple.__new__(named_tuple, branches)
