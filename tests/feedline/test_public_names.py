"""What users may rely on. Lines may be added to public_names.txt, or gain a parameter with a default."""

import inspect
from pathlib import Path

import feedline as fl
import feedline.ops
import feedline.passes
import feedline.plan
from feedline.runtime.run import Epoch, Run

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
    for module in (fl, fl.vision, fl.text, fl.transforms):
        for name in sorted(module.__all__):
            thing = getattr(module, name)
            yield f"{module.__name__}.{name}{'' if thing is fl.Dataset else signature(thing)}"
    for module in (feedline.ops, feedline.passes, feedline.plan):
        yield from (f"{module.__name__}.{name}" for name in sorted(module.__all__))
    for owner in (*WITH_METHODS, Run, Epoch):
        names = sorted(name for name in vars(owner) if not name.startswith("_"))
        yield from (f"{owner.__name__}.{name}{signature(getattr(owner, name))}" for name in names)


def test_the_public_names_are_those_pinned():
    assert list(surface()) == PINNED.read_text(encoding="utf-8").splitlines()
