import errno
from pathlib import Path

import pytest

from bdx.core import files


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (OSError(errno.ENOTDIR, "at line 7 of a library"), "Not a directory"),
        (ValueError("INTERNAL: [No space left on device] at kv.cc:7"), "No space left on device"),
        (ValueError("INTERNAL: at kv.cc:7"), "the write failed"),
    ],
)
def test_a_failed_write_is_told_without_the_words_of_a_library(error, cause):
    with (
        pytest.raises(files.WriteError, match=rf"^cannot write outer \({cause}\)\. Make room"),
        files.writing(Path("outer")),
        files.writing(Path("inner"), ValueError),
    ):
        raise error
