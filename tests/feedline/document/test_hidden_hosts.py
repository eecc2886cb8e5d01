"""A document that is not trusted contacts no host, wherever in it the URL stands."""

import json
from contextlib import suppress

import numpy as np
import pytest

import feedline as fl
from feedline.plan import Source
from feedline.registry import all_ops
from support.web_server import WebServer

NAMING_FILES = [
    (kind, each.name)
    for kind, op in all_ops().items()
    for each in op.params()
    if "Path" in str(each.annotation) or "Vocab" in str(each.annotation)
]


@pytest.mark.parametrize(("kind", "name"), NAMING_FILES)
def test_no_form_of_a_url_is_followed(kind, name, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"a": "x"}\n')
    fl.jsonl(tmp_path / "a.jsonl").map(fl.text.CaseFold(), "a").save(file := tmp_path / "a.feedline")
    document, op = json.loads(file.read_text()), all_ops()[kind]
    node = document["nodes"][0 if issubclass(op, Source) else 1]
    others = {each.name: each.initial for each in op.params() if type(each.initial) in (int, str)}
    with WebServer(tmp_path) as server:
        url = f"{server.url}/a.jsonl"
        np.savez(tmp_path / "urls.npz", np.array(url))
        forms = [url, {"a": url}, {"$arrays": url}, {"$arrays": str(tmp_path / "urls.npz")}]
        for form in (*forms, *([each] for each in forms)):
            plain = {"type": kind, "params": {**others, name: form}}
            nested = {"type": "Compose", "params": {"transforms": [plain]}}
            for changed in (plain,) if issubclass(op, Source) else (plain, nested):
                node.update(changed)
                file.write_text(json.dumps(document))
                with suppress(fl.FeedlineError):
                    list(fl.load(file))
                assert not server.requests, changed
