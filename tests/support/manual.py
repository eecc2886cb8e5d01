"""The code blocks and headings of the README and the pages under docs/.

A page's `python` blocks run as one script, in test_docs.py. A `py` block needs something that the page does
not make, such as a model or a server: a test supplies that, and takes the block with `fragment`.
The `sh` blocks are in test_docs_commands.py.
"""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_HEADING_OR_BLOCK = re.compile(r"^#+ ([^\n]+)|^ *```([^\n]*)\n(.*?)^ *```", re.M | re.S)


class Block(NamedTuple):
    heading: str
    language: str
    code: str


def headings(page):
    return [title for title, _, _ in _HEADING_OR_BLOCK.findall(page.read_text("utf-8")) if title]


def blocks(page):
    heading = ""
    for title, language, code in _HEADING_OR_BLOCK.findall(page.read_text("utf-8")):
        heading = title or heading
        if not title:
            yield Block(heading, language, code)


def fragment(page, heading, language="py"):
    (code,) = (block.code for block in blocks(ROOT / "docs" / page) if block[:2] == (heading, language))
    return code
