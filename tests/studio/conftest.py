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
