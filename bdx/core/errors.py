"""The one error that a user's mistake raises."""

import difflib
import importlib.util
import re
from collections.abc import Iterable
from typing import Any

_OUT_OF_MEMORY = re.compile("RESOURCE_EXHAUSTED|out.of.memory", re.IGNORECASE)


class BdxError(ValueError):
    """Bad input or a bad setting. The message names the file or flag, the cause and the cure."""


def require(holds: bool, name: str, value: object, wanted: str) -> None:
    """Refuse the setting `name` unless `holds`."""
    if not holds:
        raise BdxError(f"{name} is {value!r}, but must be {wanted}.")


def require_choice(name: str, value: object, choices: Iterable[object]) -> None:
    """Refuse the setting `name` unless it is one of `choices`."""
    known = [str(choice) for choice in choices]
    if str(value) not in known:
        hint = nearest(str(value), known)
        raise BdxError(f"{name} is {value!r}, but must be one of {', '.join(known)}.{hint}")


def require_extra(user: str, extra: str, *modules: str) -> None:
    """Refuse the flag or command `user` unless these modules of an extra are installed."""
    if missing := sorted({name for name in modules if importlib.util.find_spec(name) is None}):
        raise BdxError(
            f"{user} needs {' and '.join(missing)}. Install bdx with its extra: "
            f'pip install ".[{extra}]" in the checkout.'
        )


def nearest(word: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the closest of `known`, or nothing."""
    close = difflib.get_close_matches(word, list(known))
    return f" Did you mean {' or '.join(close)}?" if close else ""


def plain(value: Any) -> Any:
    """Return NumPy's or JAX's numbers as Python's, also within a list. JSON takes no others."""
    if isinstance(value, list | tuple):
        return tuple(plain(item) for item in value)
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    return value


def require_seed(seed: int) -> int:
    """Return the seed as a plain integer. Refuse one that some generator would not take."""
    seed = plain(seed)
    valid = isinstance(seed, int) and 0 <= seed < 2**31
    require(valid, "--seed", seed, "a whole number from 0 to 2147483647")
    return seed


def is_out_of_memory(error: BaseException) -> bool:
    """Tell whether memory ran out. JAX says so only in the text of errors of several kinds."""
    return isinstance(error, MemoryError) or bool(_OUT_OF_MEMORY.search(str(error)))
