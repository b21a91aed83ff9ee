"""The base class of results that have typed fields and are also their own JSON object."""

from dataclasses import field, fields
from typing import Any

_IN_DICT = "in_dict"


class Result(dict[str, Any]):
    """A frozen dataclass that is also a dict of its fields.

    Code reads `result.accuracy`. Users may write `result["accuracy"]` or `json.dumps(result)`
    instead, and a command prints the result as it is for `--json`. The keys follow the order of
    the fields, and each field holds what JSON can: numbers, text, lists, dicts and other results.

    No field may be called like a method of dict, such as `values` or `items`. To change a result,
    use `dataclasses.replace`, since assigning to a key leaves the field as it was.

    Example:
        >>> import json
        >>> from dataclasses import dataclass
        >>> @dataclass(frozen=True, kw_only=True)
        ... class Score(Result):
        ...     accuracy: float
        ...     snr_db: float | None = optional_key()
        ...     model: object = attribute_only()
        >>> score = Score(accuracy=0.5, model=object())
        >>> score.accuracy, score["accuracy"], score.snr_db
        (0.5, 0.5, None)
        >>> json.dumps(score)
        '{"accuracy": 0.5}'
    """

    def __post_init__(self) -> None:
        # `json.dumps` takes only a real dict, so the entries are stored and not looked up.
        for declared in fields(self):  # type: ignore[arg-type]
            value = getattr(self, declared.name)
            in_dict = declared.metadata.get(_IN_DICT, "always")
            if in_dict == "always" or (in_dict == "if set" and value is not None):
                self[declared.name] = value


def optional_key() -> Any:
    """Declare a field of a `Result` that is None by default, and is a key only if it is not."""
    return field(default=None, metadata={_IN_DICT: "if set"})


def attribute_only() -> Any:
    """Declare a required field of a `Result` that is never a key, such as a model or an array."""
    return field(repr=False, compare=False, metadata={_IN_DICT: "never"})
