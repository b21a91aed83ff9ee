"""Each name that a user reaches explains its arguments, and has an example that runs."""

import doctest
import inspect
import re

import pytest

import bdx
from bdx.sklearn import FaultClassifier
from bdx.training.progress import Observer

PUBLIC = [getattr(bdx, name) for name in bdx.__all__ if name != "datasets"]
PUBLIC += [bdx.datasets.describe, bdx.datasets.recordings]  # Calling the package calls the first.
PUBLIC += [bdx.Model.diagnose, bdx.Model.save, bdx.Recording.select, FaultClassifier, Observer]


def explained(docstring):
    """Return the names that begin an entry, as in `name: ...` or `name, other: ...`."""
    entries = re.findall(r"^    (\w+(?:, \w+)*): ", docstring, re.MULTILINE)
    return {name for entry in entries for name in entry.split(", ")}


@pytest.mark.parametrize("public", PUBLIC, ids=lambda public: public.__qualname__)
def test_a_public_name_has_its_arguments_and_an_example(public):
    docstring = inspect.getdoc(public)
    if public is bdx.BdxError:  # An exception has no signature.
        arguments = {"message"}
    else:
        arguments = set(inspect.signature(public).parameters) - {"self"}
    assert arguments - explained(docstring) == set()
    assert any(example.want for example in doctest.DocTestParser().get_examples(docstring))
