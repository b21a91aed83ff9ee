"""What the tests and the docstrings' examples share."""

import pytest

from bdx.training import runtime


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory, pytestconfig):
    """Keep the user's cache out of the tests. All workers and runs share the compiled programs."""
    compiled = pytestconfig.rootpath / ".compiled_cache"
    (compiled / "traced").mkdir(parents=True, exist_ok=True)
    folder = tmp_path_factory.mktemp("cache")
    (folder / "compiled").symlink_to(compiled)
    (folder / "traced").symlink_to(compiled / "traced")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BDX_CACHE_DIR", str(folder))
        runtime.cache_compilations()
        yield
