"""A file that is one JSON array of objects, read a part at a time as if each object were a line."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Iterator
from typing import BinaryIO

from feedline.errors import DataError
from feedline.formats.tables.lines import Block, fault_in, too_long, wrong_encoding
from feedline.limits import MAX_LINE_CHARACTERS

_FIRST_PART, _LARGEST_PART = 2**13, 2**19
_START = re.compile(r"\s*\[\s*([{\]]|$)")
_SPACE = re.compile(r"[ \t\r\n]*")
_decode = json.JSONDecoder().raw_decode


def is_array(head: bytes, encoding: str) -> bool:
    return bool(_START.match(head.decode(encoding, "ignore")))


def array_blocks(file: BinaryIO, place: str, encoding: str) -> Iterator[Block]:
    """Where the syntax is broken no later row can be found, so that is an error of the whole file."""
    # `expected` has the marks that may come next, and * for a row.
    text, line, size, expected = "", 1, _FIRST_PART, "["
    with io.TextIOWrapper(file, encoding, "surrogateescape") as reader:
        while True:
            try:
                more = reader.read(max(size, len(text)))  # doubling keeps a long object's retries linear
            except UnicodeError:
                raise DataError(wrong_encoding(encoding), place=place) from None
            text, lines, texts = text + more, list[int](), list[str]()
            at, problem = 0, ""
            while (start := _after_space(text, at)) < len(text):
                line, at = line + text.count("\n", at, start), start
                if text[at] in expected.rstrip("*"):
                    expected, at = {"[": "]*", ",": "*", "]": ""}[text[at]], at + 1
                    continue
                if "*" not in expected:
                    problem = (
                        "a comma is missing here" if expected else "it goes on after the array has ended"
                    )
                    break
                try:
                    end = _decode(text, at)[1]
                except (ValueError, RecursionError) as error:
                    # The last characters may be the start of a number, a word or an escape.
                    is_cut = isinstance(error, json.JSONDecodeError) and (
                        error.pos > len(text) - 16 or error.msg.startswith("Unterminated")
                    )
                    problem = "" if more and is_cut else getattr(error, "msg", "too deep or too long")
                    break
                if more and end > len(text) - 3 and text[at] != "{":
                    break
                if end - at > MAX_LINE_CHARACTERS:
                    raise too_long(place, line)
                lines.append(line)
                texts.append(text[at:end].replace("\n", " ") + "\n")
                line, at, expected = line + text.count("\n", at, end), end, ",]"
            else:
                line, at = line + text.count("\n", at), len(text)
            if texts:
                faults = (
                    (row, fault_in(each, encoding)) for row, each in enumerate(texts) if not each.isascii()
                )
                yield Block(place, lines, texts, {row: fault for row, fault in faults if fault})
            text, size = text[at:], min(size * 4, _LARGEST_PART)
            if problem or (not more and expected):
                reason = f"this is not a valid JSON array ({problem or 'it is cut off'}). Fix the file."
                raise DataError(reason, place=f"{place}, line {line}")
            if not more:
                return
            if len(text) > MAX_LINE_CHARACTERS:
                raise too_long(place, line)


def _after_space(text: str, at: int) -> int:
    found = _SPACE.match(text, at)
    return found.end() if found else at
