"""Documents and small data for tests of previews."""

from contextlib import contextmanager
from types import SimpleNamespace

from feedline.document.model import edits
from feedline.document.model.catalog import new_node
from feedline.document.model.graph import Document, Wire
from feedline.inspection.preview.cache import ResultCache
from feedline.service.job import EngineSession, Job, Version
from feedline_studio.editing.session import Session
from feedline_studio.preview.bridge import Bridge
from feedline_studio.preview.runner import Runner
from support.pictures import encoded, picture

PATIENCE_MS = 30_000


def drawn(*steps):
    """A chain of nodes, each a kind or a (kind, params) pair."""
    document, last = Document(), None
    for number, step in enumerate(steps):
        kind, params = (step, {}) if isinstance(step, str) else step
        node = new_node(document, kind, (230.0 * number, 0.0), **params)
        document = edits.add(document, node)
        if last is not None:
            document = edits.connect(document, Wire(last.id, "out", node.id, "in"))
        last = node
    return document


def photo_folder(root, per_class=12):
    for number, name in enumerate(["ant", "bee", "cat"]):
        (root / name).mkdir(parents=True)
        for k in range(per_class):
            (root / name / f"{k:03}.jpg").write_bytes(encoded(picture(40, 56, 100 * number + k)))
    return root


def source_of(kind, path, **params):
    from feedline.document.model.catalog import node_type

    return kind, {node_type(kind).params[0].name: str(path), **params}


def classification(folder, **output):
    return drawn(
        source_of("image_folder", folder),
        "shuffle",
        "Decode",
        ("RandomResizedCrop", {"size": 24}),
        "RandomHorizontalFlip",
        ("Normalize", {"mean": [120, 115, 100], "std": [58, 57, 57]}),
        "HWC2CHW",
        ("batch", {"batch_size": 8}),
        ("output", output),
    )


def job_for(bridge):
    """What a request about the editor's document is given."""
    return Job(None, Version(bridge.snapshot.document, EngineSession(True, ResultCache(), None)), None)


@contextmanager
def editor_parts(qtbot):
    session = Session()
    bridge = Bridge(session)
    runner = Runner(bridge)

    def settle():
        qtbot.waitUntil(lambda: bridge.idle, timeout=PATIENCE_MS)

    def load(document, **more):
        session.reset(document, **more)
        settle()

    def edit(node, name, value):
        session.apply("Edit", edits.set_param(session.document, node, name, value))

    try:
        yield SimpleNamespace(
            session=session,
            bridge=bridge,
            runner=runner,
            settle=settle,
            load=load,
            edit=edit,
            until=lambda condition: qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE_MS),
        )
    finally:
        runner.stop()
        bridge.shutdown()
