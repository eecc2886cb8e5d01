import pytest

from feedline.storage.remote import service
from support.web_server import WebServer


@pytest.fixture(autouse=True)
def own_cache_and_short_pauses(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("FEEDLINE_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(service, "_FIRST_PAUSE", 0.0002)


@pytest.fixture
def server(tmp_path):
    with WebServer(tmp_path) as server:
        yield server
