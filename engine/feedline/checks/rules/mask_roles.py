"""A mask that is decoded as a photo, because its column does not say that it is a mask."""

from __future__ import annotations

import re
from collections.abc import Iterator

from feedline.checks import fixes
from feedline.checks.checked_pipeline import CheckedPipeline, step_of
from feedline.checks.finding import Finding, Fix, Mistake
from feedline.plan import Map
from feedline.roles import role_of

AS_PHOTO = Mistake(
    "mask-decoded-as-photo",
    "Its class numbers become RGB colours, and resizing blends them into classes that do not exist.",
)
_NAME = re.compile(r"(?<![a-z])(masks?|seg(mentation)?(map)?|annotations?|labels?|trimap)(?![a-z])")


def decoded_as_photo(checked: CheckedPipeline) -> Iterator[Finding]:
    for node in checked.all(Map):
        if (step := step_of(node)).transform.accepts[:1] != ("encoded_image",):
            continue
        for name, written in zip(step.columns, step.written, strict=False):
            if _NAME.search(name.lower()) and role_of(node.schema[written]).is_image:
                edit = fixes.adding_before(node.origin, "with_roles", roles={name: "mask"})
                message = f"{name!r} is named like a mask, but lacks that role, so it is decoded to RGB."
                yield AS_PHOTO.at(node, message, Fix(f"Give {name!r} the role mask", edit))
