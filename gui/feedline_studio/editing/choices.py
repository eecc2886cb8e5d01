"""Which types of node to offer, and in what order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from feedline.data import Schema, TensorSpec
from feedline.document.model.catalog import NodeType, node_types
from feedline.document.model.graph import IN
from feedline.ops import Transform
from feedline_studio.editing.other_names import OTHER_NAMES
from feedline_studio.editing.wiring import End, port_facing

_MOST_SUITED, _BY_HELP = 9, 5
_USUAL = (
    "Resize", "CenterCrop", "RandomResizedCrop", "RandomHorizontalFlip", "RandomColorAdjust", "RandAugment",
    "Normalize", "ToTensor", "HWC2CHW", "Decode", "HuggingFaceTokenizer", "BertTokenizer", "Truncate",
    "PadEnd", "Resample", "RandomCropOrPad", "MelSpectrogram", "AmplitudeToDB",
)  # fmt: skip
_FOR_IDS = ("pack", "padded_batch", "bucket_by_length", "Truncate", "PadEnd", "TruncateSequencePair")


def search(query: str, kinds: Iterable[NodeType], schema: Schema | None = None) -> list[NodeType]:
    """The matches, best first: by the title, another library's name, their parts, and last the help.

    Unless the name is exact, those come first that would work on rows of `schema`.
    """
    words = _words(query)
    ranks = {}
    for kind in kinds:
        if (rank := _rank(words, kind)) is not None:
            misfit = _misfit(kind, schema)
            if rank == 2 and misfit == 2:  # "token" after a text node means a tokenizer, not Token file
                rank = 3
            group = 0 if rank <= 1 else 2 if rank == _BY_HELP else 1
            ranks[kind] = (
                group,
                misfit == 2 and bool(kind.inputs) and rank > 1,
                rank,
                misfit,
                len(_squeezed(kind.title)),
            )
    return sorted(ranks, key=ranks.__getitem__) if words else list(ranks)


def _misfit(kind: NodeType, schema: Schema | None) -> int:
    """0 if it works on such rows, 1 if it needs another input too, and 2 if it cannot take them."""
    if schema is None:
        return 0
    if not kind.inputs or not _has_column_for(kind, schema):
        return 2
    return int(any(port.required and port.name != IN for port in kind.inputs))


def _rank(words: list[str], kind: NodeType) -> int | None:
    wanted, name = _squeezed("".join(words)), _squeezed(kind.title)
    capitals = "".join(filter(str.isupper, kind.title)).lower()
    about = f"{kind.kind} {kind.category} {kind.summary}".lower()
    others = [_squeezed(each) for each in other_names(kind)]
    tests = (
        name == wanted or (kind.kind, wanted) == ("DecodeAudio", "decode"),  # as in audio.Decode
        wanted in others,
        name.startswith(wanted),
        wanted == capitals or all(word in name for word in words),
        any(all(word in each for word in words) for each in others),
        all(word in f"{about} {' '.join(others)}" for word in words),
    )
    return tests.index(True) if any(tests) else None


def other_names(kind: NodeType) -> list[str]:
    return OTHER_NAMES[kind.kind].split(", ") if kind.kind in OTHER_NAMES else []


def explained(kind: NodeType, query: str) -> str:
    """Its help, after the other name that the query found it by."""
    wanted = _squeezed("".join(_words(query)))
    names = (each for each in other_names(kind) if wanted in _squeezed(each))
    name = None if wanted in _squeezed(kind.title) else min(names, key=len, default=None)
    return f"For {name}. " * bool(name) + kind.summary.replace("`", "")


def suited(kinds: Iterable[NodeType], spec: TensorSpec) -> list[NodeType]:
    """A few transforms that are made for such a column, the usual ones first."""
    if spec.role in ("tokens", "token_labels") and spec.dtype is not None and not spec.is_text:
        by_name = {kind.kind: kind for kind in kinds}
        return [by_name[name] for name in _FOR_IDS if name in by_name]
    fitting = [kind for kind in kinds if spec.role in _wanted_roles(kind)]
    usual = {name: place for place, name in enumerate(_USUAL)}
    fitting.sort(key=lambda kind: (_wanted_roles(kind)[0] != spec.role, usual.get(kind.kind, len(usual))))
    return fitting[:_MOST_SUITED]


def _words(query: str) -> list[str]:
    """Of a pasted `A.Blur(p=0.5)` or `tf.image.resize`, only the name."""
    name = query.partition("(")[0].strip().rpartition(".")[2] or query
    return name.lower().replace("_", " ").split()


def _squeezed(text: str) -> str:
    return "".join(text.lower().replace("_", " ").split())


def offered(end: End | None = None, schema: Schema | None = None) -> list[NodeType]:
    """The types that could be wired to `end`, whose rows have this schema. With no end, all of them."""
    kinds = [kind for kind in node_types().values() if end is None or port_facing(kind, end)]
    if schema is not None:
        kinds = [kind for kind in kinds if _has_column_for(kind, schema)]
    # The few that suit these very rows, such as a decoder, come before the many image transforms.
    family = {kind: (kind.is_a(Transform), _wanted_roles(kind)[:1]) for kind in kinds}
    sizes = Counter(family.values()) if schema else Counter({each: int(each[0]) for each in family.values()})
    main = {spec.role for spec in (schema or {}).values()} - {"label"}

    def place(kind: NodeType) -> tuple[bool, bool, int, str, str]:
        is_transform, roles = family[kind]
        is_aside = is_transform and not main.intersection(roles)
        return bool(kind.inputs), is_aside, sizes[family[kind]], kind.category, kind.title

    return sorted(kinds, key=place)


def _wanted_roles(kind: NodeType) -> tuple[str, ...]:
    return kind.op.accepts if kind.op is not None and issubclass(kind.op, Transform) else ()


def _has_column_for(kind: NodeType, schema: Schema) -> bool:
    roles = _wanted_roles(kind)
    return not roles or any(spec.role is None or spec.role in roles for spec in schema.values())
