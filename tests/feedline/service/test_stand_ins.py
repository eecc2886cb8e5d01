import dataclasses

from feedline.document.model.values import takes_code, takes_vocabulary
from feedline.ops.params import Param, describe
from feedline.registry import all_ops
from feedline.service.codec import decode, encode
from feedline.service.plugins import OpInfo

AS_THEY_ARE = {each.name for each in dataclasses.fields(Param)} - {"annotation", "default", "initial"}


def seen_by_a_form(param):
    plain = {name: getattr(param, name) for name in AS_THEY_ARE}
    return plain, param.required, takes_code(param), takes_vocabulary(param), describe(param.annotation)


def test_a_stand_in_gives_the_form_of_its_op():
    """The built-in ops play the plugins, since they use every kind of parameter."""
    for op in all_ops().values():
        stand_in = decode(encode(OpInfo.of(op)), OpInfo).stand_in()
        assert list(map(seen_by_a_form, stand_in.params())) == list(map(seen_by_a_form, op.params()))
        assert (stand_in.kind, stand_in.category, stand_in.summary()) == (op.kind, op.category, op.summary())
