import pytest

from feedline import DataError
from feedline.storage.finding import expand


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "data [old]"
    folder.mkdir()
    for name in ("b.CSV", "a.csv", ".hidden.csv", "notes.md"):
        (folder / name).touch()
    return folder


def test_folders_and_patterns_are_sorted_and_a_list_keeps_its_order(folder):
    def names(paths):
        return [path.name for path in expand(paths, (".csv",))]

    assert names(folder) == ["a.csv", "b.CSV"]
    assert names(folder / "*") == ["a.csv", "b.CSV", "notes.md"]
    assert names([folder / "notes.md", folder / "a.*"]) == ["notes.md", "a.csv"]


@pytest.mark.parametrize(("name", "message"), [("", "holds no .txt"), ("*.txt", "no file matches")])
def test_finding_nothing_is_an_error(folder, name, message):
    with pytest.raises(DataError, match=message):
        expand(folder / name, (".txt",))
