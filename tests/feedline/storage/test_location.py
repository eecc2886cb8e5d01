import bz2
import gzip
import lzma
import os
import pickle

import pyarrow as pa
import pytest

from feedline import DataError, PlanError
from feedline.storage import Location
from feedline.storage.patterns import spelled_out
from feedline.storage.urls import checked, is_url, without_secrets
from feedline.storage.versions import file_version

CONTENT = bytes(range(256)) * 1000
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'ab' * 32}\nsize 123456\n"
PACKERS = {
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


@pytest.fixture
def path(tmp_path):
    (tmp_path / "a.bin").write_bytes(CONTENT)
    return tmp_path / "a.bin"


@pytest.mark.parametrize(
    ("start", "stop"), [(0, None), (5, 9), (-8, None), (255_990, 2**40), (300_000, None)]
)
def test_ranges_are_slices(path, start, stop):
    assert Location(path).read_bytes(start, stop) == CONTENT[start:stop]


def test_a_version_is_that_of_earlier_releases(path):
    status = path.stat()
    assert Location(path).version() == f"{len(CONTENT)} {status.st_mtime_ns} {status.st_ctime_ns}"
    assert file_version(Location(path).with_name("b")) == "missing"


def test_a_pinned_file_refuses_a_new_version_but_not_new_permissions(path):
    pinned = pickle.loads(pickle.dumps(Location(path).pinned()))
    path.chmod(0o600)
    assert pinned.read_bytes() == CONTENT
    os.utime(path, ns=(1, 1))
    assert pinned.has_changed()
    with pytest.raises(DataError, match=r"a\.bin: the file has changed"):
        pinned.open()


@pytest.mark.parametrize("size", [0, 300_000])
def test_a_file_that_is_rewritten_while_open_gives_no_new_byte_and_no_early_end(path, size):
    with Location(path).open() as file:
        file.read(10)
        path.write_bytes(bytes(size))
        with pytest.raises(DataError, match="has changed"):
            file.read(200_000)


@pytest.mark.parametrize("ending", PACKERS)
def test_joined_archives_unpack_whole_and_cut_ones_say_so(tmp_path, ending):
    path, packed = tmp_path / f"a{ending}", PACKERS[ending](CONTENT)
    path.write_bytes(packed * 2)
    with Location(path).open(unpack=True) as file:
        assert file.read() == CONTENT * 2
    path.write_bytes(packed[:-20])
    with Location(path).open(unpack=True) as file, pytest.raises(DataError, match="not a whole"):
        file.read()


def test_a_git_lfs_pointer_is_named_however_it_is_read(tmp_path):
    (tmp_path / "a.gz").write_text(POINTER)
    folder = Location(tmp_path)
    for read in ((folder / "a.gz").read_bytes, (folder / "a.gz").local):
        with pytest.raises(DataError, match="Git LFS pointer"):
            read()
    assert "Git LFS pointer" in folder.read_files(["a.gz"], "")[0].reason


def test_braces_are_spelled_out_unless_the_name_exists(tmp_path):
    found = spelled_out(Location(tmp_path / "{a,b}" / "{08..10}.tar"))
    assert found == [Location(tmp_path / d / f"{n}.tar") for d in "ab" for n in ("08", "09", "10")]
    (tmp_path / "{1..2}").touch()
    assert spelled_out(Location(tmp_path / "{1..2}")) == [Location(tmp_path / "{1..2}")]


@pytest.mark.parametrize("url", ["reference://a", "zip::s3://b/a", "s3://b/a::file://c", "https://me:pw@h/a"])
def test_only_plain_urls_of_known_protocols_pass(url):
    assert is_url(url)
    with pytest.raises(PlanError) as caught:
        checked(url)
    assert "pw" not in str(caught.value)


def test_secrets_leave_urls_and_messages():
    assert not is_url("C://data")
    assert without_secrets("https://me:pw@h/a b.csv?sig=1") == "https://h/a b.csv"
    assert without_secrets("403 at 'https://h/a?sig=1&b=2', sorry") == "403 at 'https://h/a', sorry"
