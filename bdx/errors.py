"""The one error that a user's mistake raises."""

import difflib
import importlib.util
from collections.abc import Iterable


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


def require_seed(seed: int) -> None:
    """Refuse a seed that some generator would not take."""
    require(0 <= seed < 2**31, "--seed", seed, "from 0 to 2147483647")
