import gc

import pytest


@pytest.fixture(autouse=True)
def no_collections_on_other_threads():
    """As in the editor. The collector would destroy Qt objects on whichever thread happened to start it."""
    gc.disable()
    yield
    gc.enable()


@pytest.fixture(autouse=True)
def studio_home(tmp_path_factory, monkeypatch):
    """Settings and autosaves go to a folder of the test's own."""
    home = tmp_path_factory.mktemp("studio-home")
    monkeypatch.setenv("FEEDLINE_STUDIO_HOME", str(home))
    return home


@pytest.fixture
def user(qtbot, monkeypatch):
    """At a window with an empty document."""
    from support.editor import User

    user = User(qtbot, monkeypatch)
    yield user
    user.leave()


def pytest_generate_tests(metafunc):
    """Previews and panels are tested with the engine in threads, and again in a child process."""
    if {"preview", "panels"} & {each.name for each in metafunc.definition.path.parents[:2]} and (
        {"user", "editor"} & set(metafunc.fixturenames) and "same_process" not in metafunc.fixturenames
    ):
        metafunc.parametrize("transport", ["threads", "child"], indirect=True)


@pytest.fixture(autouse=True)
def transport(request, monkeypatch):
    from support import transports

    if getattr(request, "param", "threads") == "child":
        yield from transports.in_a_child(monkeypatch, request.getfixturevalue("fork_server"))
    else:
        yield from transports.in_threads(monkeypatch)


@pytest.fixture(scope="session")
def fork_server():
    from support import transports

    yield from transports.fork_server()


@pytest.fixture
def same_process():
    """For a test that shares objects with the engine."""
