import gc
import os
import threading

import pytest

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")


@pytest.fixture(autouse=True, scope="session")
def own_cache_folder(tmp_path_factory):
    os.environ["FEEDLINE_CACHE"] = str(tmp_path_factory.mktemp("cache"))


def _engine_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("feedline")]


@pytest.fixture(autouse=True)
def no_leaked_threads():
    before = set(_engine_threads())
    yield
    if set(_engine_threads()) - before:
        gc.collect()
        for thread in set(_engine_threads()) - before:
            thread.join(2)
    assert not set(_engine_threads()) - before
