"""Run by test_clouds.py, in an empty folder, since the libraries read their settings on import.

Each scenario starts its service on loopback and names it before the library is loaded.
"""

import gc
import hashlib
import json
import logging
import os
import sys
import traceback
import weakref
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

import feedline as fl
from feedline.storage import Location
from feedline.storage.remote.service import service_for
from support.rows import assert_same_rows
from support.shards import read_shards, write_shards
from support.web_server import Handler, WebServer

DATA = Path("data").absolute()


def reads_as_on_disk(root):
    for kind in ("jsonl", "parquet", "tar"):
        local = read_shards(DATA, kind, 5)
        assert_same_rows(read_shards(root, kind, 5).batch(40), local.batch(40))
        assert_same_rows(
            read_shards(root, kind, 5).block_shuffle(32).batch(40), local.block_shuffle(32).batch(40)
        )
    assert_same_rows(fl.jsonl(f"{root}/*.jsonl").batch(40), read_shards(DATA, "jsonl", 5).batch(40))
    with pytest.raises(fl.DataError, match="no such file"):
        list(fl.jsonl(f"{root}/missing.jsonl"))


def s3():
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    os.environ["AWS_ENDPOINT_URL"] = endpoint = "http://{}:{}".format(*server.get_host_and_port())
    os.environ["MOTO_S3_DEFAULT_MAX_KEYS"] = "4"  # listings come in pages
    import boto3

    client = boto3.client("s3", endpoint_url=endpoint)
    client.create_bucket(Bucket="bucket")
    for file in DATA.iterdir():
        client.upload_file(str(file), "bucket", f"set/{file.name}")
    assert client.list_objects_v2(Bucket="bucket")["IsTruncated"]
    reads_as_on_disk("s3://bucket/set")

    rows = read_shards(DATA, "jsonl", 5)
    for suffix, source in (("parquet", fl.parquet), ("tfrecord", fl.tfrecord)):
        for shards in (3, 2):
            rows.write(f"s3://bucket/{suffix}/a.{suffix}", shards=shards)
        assert len(Location(f"s3://bucket/{suffix}").listing().files) == 2
        assert_same_rows(source(f"s3://bucket/{suffix}").batch(40), rows.batch(40))

    signed = client.generate_presigned_url("get_object", {"Bucket": "bucket", "Key": "set/s-000.jsonl"})
    assert_same_rows(fl.jsonl(signed).batch(40), read_shards(DATA, "jsonl", 1).batch(40))

    client.put_object(Bucket="bucket", Key="marked", Body=b"")
    for key in ("marked/a.jsonl", "marked//a.jsonl", "marked/b+c d.jsonl"):
        client.put_object(Bucket="bucket", Key=key, Body=b'{"a": 1}\n')
    for path in ("marked", "marked/**/*.jsonl"):
        with pytest.warns(fl.DataWarning, match="left out, such as 'marked//"):
            assert len(list(fl.jsonl(f"s3://bucket/{path}"))) == 2

    opened = fl.jsonl("s3://bucket/set/*.jsonl")
    assert opened.schema
    client.put_object(Bucket="bucket", Key="set/s-004.jsonl", Body=(DATA / "s-004.jsonl").read_bytes()[::-1])
    with pytest.raises(fl.DataError, match="has changed"):
        list(opened.batch(40))


class Refusing(Handler):
    """S3's errors, as the key asks for one. Its policy allows only what is below `folder/`."""

    def serve(self):
        path = urlsplit(self.path).path
        if "prefix=folder%2F" in self.path:
            entry = b"<Contents><Key>folder/a</Key><Size>1</Size></Contents>"
            return self.answer(200, b"<ListBucketResult>%s</ListBucketResult>" % entry)
        status, _, code = path.rpartition("/")[2].partition("-")
        body = f"<Error><Code>{code or 'AccessDenied'}</Code></Error>".encode()
        return self.answer(int(status) if code else 403, body)


def s3_refusals():
    del os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"]
    with WebServer(DATA, Refusing) as server:
        os.environ.update(AWS_ENDPOINT_URL=server.url, FEEDLINE_RETRIES="0")
        assert Location("s3://bucket/folder").is_dir()
        for key, advice in [
            ("400-ExpiredToken", "ExpiredToken.*credentials"),
            ("403-InvalidObjectState", "Restore it"),
            ("503-SlowDown", "answered 503"),
        ]:
            server.requests.clear()
            with pytest.raises(fl.DataError, match=advice):
                Location(f"s3://bucket/{key}").read_bytes()
            assert len(server.requests) <= 2
        with pytest.raises(fl.DataError, match="credentials"):
            Location("s3://bucket/400-ExpiredToken").size()

        parents = weakref.ref(service_for("s3")._files)
        if not (child := os.fork()):
            gc.collect()
            os._exit(parents() is None)
        assert os.waitpid(child, 0)[1] == 0, "the child has closed its parent's client"


class JsonHandler(Handler):
    def send_json(self, value, headers=None):
        self.answer(200, json.dumps(value).encode(), {"Content-Type": "application/json", **(headers or {})})


class Bucket(JsonHandler):
    """The parts of Google's JSON API that reading and deleting use."""

    def do_DELETE(self):
        self.server.deleted.append(unquote(urlsplit(self.path).path).rpartition("/")[2])
        self.answer(204)

    def serve(self):
        path, query = unquote(urlsplit(self.path).path), parse_qs(urlsplit(self.path).query)
        file, start = DATA / path.rpartition("/")[2], int(query.get("pageToken", [0])[0])
        if path.startswith("/download/") and file.is_file():
            return self.send_file(file, {"x-goog-generation": 7})
        if not path.endswith("/b/bucket/o"):
            return self.answer(404)
        files = [
            f for f in sorted(DATA.iterdir()) if f"set/{f.name}".startswith(query.get("prefix", [""])[0])
        ]
        items = [{"name": f"set/{f.name}", "size": f.stat().st_size, "generation": "7"} for f in files]
        more = {"nextPageToken": str(start + 4)} if start + 4 < len(items) else {}
        return self.send_json({"kind": "storage#objects", "items": items[start : start + 4], **more})


def gs():
    with WebServer(DATA, Bucket) as server:
        os.environ["STORAGE_EMULATOR_HOST"] = server.url
        reads_as_on_disk("gs://bucket/set")
        server.deleted = []
        Location("gs://bucket/set/s-00[01].jsonl").unlink()
        assert server.deleted == ["s-00[01].jsonl"]


class Hub(JsonHandler):
    """It wants a token, and sends readers to a store that must not get it."""

    def serve(self):
        path = unquote(urlsplit(self.path).path)
        file = DATA / path.rpartition("/")[2]
        if self.headers.get("Authorization") != "Bearer hf_dummy":
            return self.answer(401)
        if "/resolve/" in path:
            if not file.is_file():
                return self.answer(404, b"", {"X-Error-Code": "EntryNotFound"})
            headers = {"Location": f"{self.server.store}/{file.name}?sig=1", "X-Linked-Etag": digest(file)}
            return self.answer(302, b"", headers)
        if path.endswith("/tree/main"):
            return self.send_json([described(each) for each in sorted(DATA.iterdir())])
        return self.send_json({"id": "me/set"}) if path == "/api/datasets/me/set" else self.answer(404)


def digest(file):
    return hashlib.sha256(file.read_bytes()).hexdigest()


def described(file):
    lfs = {"oid": digest(file), "size": file.stat().st_size, "pointerSize": 130}
    return {"type": "file", "path": file.name, "size": lfs["size"], "oid": "0" * 40, "lfs": lfs}


def hf():
    with WebServer(DATA, Hub) as hub, WebServer(DATA) as store:
        os.environ["HF_ENDPOINT"], hub.store, store.cut_every = hub.url, store.url, 5
        reads_as_on_disk("hf://datasets/me/set")
        assert not any("Authorization" in headers for *_, headers in store.requests)


if __name__ == "__main__":
    for kind in ("jsonl", "parquet", "tar"):
        write_shards(DATA, kind, files=5, rows=40)
    try:
        globals()[sys.argv[1]]()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)  # moto's thread never ends
