"""What users may rely on. Lines may be added to public_names.txt, or gain a parameter with a default."""

import inspect
from dataclasses import fields
from pathlib import Path

import feedline as fl
import feedline.ops
import feedline.passes
import feedline.plan
from feedline.checks import Finding, rules
from feedline.checks.finding import Mistake
from feedline.document.model.catalog import node_types
from feedline.runtime.run import Epoch, Run, SkippedRow

PINNED = Path(__file__).with_name("public_names.txt")
WITH_METHODS = (fl.Dataset, fl.TensorList, fl.Execute, fl.text.Vocab, fl.text.SentencePieceVocab)


def signature(thing):
    if not callable(thing) or (inspect.isclass(thing) and issubclass(thing, Exception)):
        return ""
    if hasattr(thing, "__members__"):
        return f"[{', '.join(thing.__members__)}]"
    try:
        found = inspect.signature(thing)
    except (TypeError, ValueError):
        return ""
    parameters = [p.replace(annotation=p.empty) for p in found.parameters.values() if p.name != "self"]
    return str(inspect.Signature(parameters))


def surface():
    for module in (fl, fl.vision, fl.text, fl.audio, fl.transforms):
        for name in dir(fl) if module is fl else sorted(module.__all__):
            thing = getattr(module, name)
            yield f"{module.__name__}.{name}{'' if thing is fl.Dataset else signature(thing)}"
    for module in (feedline.ops, feedline.passes, feedline.plan, fl.roles, fl.views):
        yield from (f"{module.__name__}.{name}" for name in sorted(module.__all__))
    for owner in (*WITH_METHODS, Run, Epoch):
        names = sorted(name for name in vars(owner) if not name.startswith("_"))
        yield from (f"{owner.__name__}.{name}{signature(getattr(owner, name))}" for name in names)
    yield from (f"Epoch.{name}" for name in vars(Epoch(None, 0)) if not name.startswith("_"))
    for record in (SkippedRow, Finding):
        yield from (f"{record.__name__}.{field.name}" for field in fields(record))


def stored_names():
    """What only files and commands name: node types with their parameters and ports, and checker rules."""
    shown = {*fl.__all__, *fl.vision.__all__, *fl.text.__all__, *fl.audio.__all__, *fl.transforms.__all__}
    for kind, described in sorted(node_types().items()):
        if kind not in shown and described.op.__module__.startswith("feedline."):
            params = (p.name if p.required else f"{p.name}={p.default!r}" for p in described.params)
            ports = (" ".join(port.name for port in side) for side in (described.inputs, described.outputs))
            yield f"node {kind}({', '.join(params)}) [{' > '.join(ports).strip()}]"
    modules = (each for each in vars(rules).values() if inspect.ismodule(each))
    mistakes = (each for module in modules for each in vars(module).values() if isinstance(each, Mistake))
    yield from sorted({f"rule {each.rule}" for each in mistakes})


def test_the_public_names_are_those_pinned():
    assert [*surface(), *stored_names()] == PINNED.read_text(encoding="utf-8").splitlines()


def test_importing_all_names_leaves_the_builtin_open():
    names = {}
    exec("from feedline import *", names)
    assert "open" not in names and "image_folder" in names
