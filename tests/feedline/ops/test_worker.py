import os
from contextlib import closing

from feedline.ops.worker import Worker, pack


def test_what_python_prints_as_it_starts_is_not_taken_for_a_reply(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("print('Welcome.\\n' * 20000, end='>', flush=True)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    with closing(Worker()) as worker:
        worker.define(0, pack(lambda x: x + 1))
        assert [worker.call(0, (x,)) for x in (1, 2)] == [2, 3]
