"""Text and generic transforms as functions of NumPy values, since PyTorch has none of its own."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from feedline.data import TensorSpec
from feedline.export.portable.library import bound, require
from feedline.export.portable.values import NUMPY, basic_tokens
from feedline.export.syntax import Code, call, literal
from feedline.transforms.text.strings import NormalizeForm

_COMPARISONS = {
    "==": "equal",
    "!=": "not_equal",
    ">": "greater",
    ">=": "greater_equal",
    "<": "less",
    "<=": "less_equal",
}


def _normalize(spec: TensorSpec, normalize_form: NormalizeForm) -> Code:
    form = None if normalize_form is NormalizeForm.NONE else normalize_form.name
    function = call("partial", "unicodedata.normalize", literal(form)) if form else "str"
    return call("partial", "each_string", function=function)


def _add_token(spec: TensorSpec, token: str, begin: bool) -> Code:
    require(not spec.batch_dims, "it needs single rows. Put it before the batch")
    return bound("concatenate", **{"prepend" if begin else "append": [token]})


def _pad_end(spec: TensorSpec, pad_shape: Any, pad_value: Any) -> Code:
    if spec.shape == ():
        return "np.asarray"
    return bound("padded_to", shape=[-1 if size is None else size for size in pad_shape], fill=pad_value)


RULES: dict[str, Callable[..., Code]] = {
    **NUMPY,
    "TypeCast": lambda spec, data_type: bound("cast", dtype=data_type),
    "ToType": lambda spec, data_type: bound("cast", dtype=data_type),
    "Rescale": lambda spec, rescale, shift: bound("scaled", factor=rescale, shift=shift),
    "Fill": lambda spec, fill_value: bound("filled", constant=fill_value),
    "Mask": lambda spec, operator, constant, dtype: call(
        "partial",
        "compare",
        function=f"np.{_COMPARISONS[operator.value]}",
        constant=literal(constant),
        dtype=literal(dtype),
    ),
    "PadEnd": _pad_end,
    "Duplicate": lambda spec: "duplicate",
    "CaseFold": lambda spec: "partial(each_string, function=folded)",
    "NormalizeUTF8": _normalize,
    "ToNumber": lambda spec, data_type: call(
        "partial",
        "each_string",
        function="float" if "float" in data_type else "int",
        dtype=literal(data_type),
    ),
    "WhitespaceTokenizer": lambda spec: "split_words",
    "UnicodeCharTokenizer": lambda spec: "split_characters",
    "BasicTokenizer": basic_tokens,
    "AddToken": _add_token,
    "Truncate": lambda spec, max_seq_len: bound("truncate", length=max_seq_len),
}
