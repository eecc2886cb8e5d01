import gc
import os
import threading

import pytest

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config):
    """The whole default suite runs in a few processes, unless -n says otherwise."""
    option = config.option
    is_whole = not (option.file_or_dir or option.keyword or option.usepdb) and option.markexpr == "not peers"
    if is_whole and getattr(option, "numprocesses", 0) is None and not hasattr(config, "workerinput"):
        option.numprocesses, option.maxprocesses, option.dist = "logical", 4, "worksteal"
    return (yield)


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
