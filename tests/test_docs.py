import os
import re
import runpy
import shutil
import subprocess
import sys

import pytest
import typer

from feedline.cli.commands import app
from support.manual import PAGES, ROOT, blocks, headings

NEEDS_TORCH = re.compile(r"\b(torch|torchvision|to_torch|to_dataloader|device_queue)\b")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def scripts():
    """Each page without the blocks that need PyTorch and, among the peers tests, with them."""
    for page in PAGES:
        whole = [block.code for block in blocks(page) if block.language == "python"]
        plain = [code for code in whole if not NEEDS_TORCH.search(code)]
        if plain:
            yield pytest.param("\n".join(plain), id=page.name)
        if whole != plain:
            yield pytest.param("\n".join(whole), id=f"{page.name}-torch", marks=pytest.mark.peers)


@pytest.mark.parametrize("script", list(scripts()))
def test_the_code_on_each_page_runs(script, tmp_path):
    if NEEDS_TORCH.search(script):
        pytest.importorskip("torchvision")
    shutil.copytree(ROOT / "assets/examples/data", tmp_path, dirs_exist_ok=True)
    (tmp_path / "page.py").write_text(script, encoding="utf-8")
    environment = {**os.environ, "PYTHONUTF8": "1"}
    done = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def test_no_block_is_left_without_a_test():
    tests = "".join(path.read_text("utf-8") for path in (ROOT / "tests").rglob("*.py"))
    taken = re.findall(r'\bfragment\("([^"]+)", "([^"]+)"(?:, "(\w+)")?\)', tests)
    covered = {(page, heading, language or "py") for page, heading, language in taken}
    covered.add(("architecture.md", "Rows are chosen before they are read", "text"))  # a diagram
    found = {(page.name, each.heading, each.language) for page in PAGES for each in blocks(page)}
    left = {each for each in found - covered if each[2] not in ("python", "sh")}
    assert not left, "mark a block as python, or run it: see support/manual.py"


def links(page):
    return re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8"))


def leads_somewhere(target, anchor):
    if not (target.exists() and anchor):
        return target.exists()
    return anchor in [re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in headings(target)]


@each_page
def test_links_lead_to_files_and_headings(page):
    broken = [
        (path, anchor)
        for path, anchor in links(page)
        if not leads_somewhere(page.parent / path if path else page, anchor)
    ]
    assert broken == []


def test_the_readme_links_every_page_and_every_picture_is_shown():
    assert set(PAGES[1:]) <= {ROOT / path for path, _ in links(PAGES[0])}
    shown = {page.parent / path for page in PAGES for path, _ in links(page)}
    assert set((ROOT / "docs/images").iterdir()) <= shown


def test_every_command_and_option_is_described():
    page = (ROOT / "docs/command-line.md").read_text("utf-8")
    commands = typer.main.get_command(app).commands
    options = [
        each.opts + each.secondary_opts
        for command in commands.values()
        for each in command.params
        if each.opts[0][0] == "-"
    ]
    assert [name for name in commands if f"`feedline {name}" not in page] == []
    assert [names for names in options if not any(re.search(f"`{name}[ `]", page) for name in names)] == []


def test_the_reference_is_up_to_date():
    generated = runpy.run_path(str(ROOT / "tools/make_reference.py"))["reference"]()
    assert not re.search(r"\de\+\d", generated)
    assert (ROOT / "docs/reference.md").read_text(encoding="utf-8") == generated, (
        "run tools/make_reference.py"
    )
