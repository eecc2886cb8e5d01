import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def code_of(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S))


def marks_of(page):
    needs_peer = re.search(r"\b(torch|to_torch|device_queue)\b", code_of(page))
    return [pytest.mark.peers] if needs_peer else []


@pytest.mark.parametrize("page", [pytest.param(p, id=p.name, marks=marks_of(p)) for p in PAGES if code_of(p)])
def test_the_code_on_each_page_runs(page, tmp_path):
    if marks_of(page):
        pytest.importorskip("torch")
    shutil.copytree(ROOT / "assets/examples/data", tmp_path, dirs_exist_ok=True)
    (tmp_path / "page.py").write_text(code_of(page), encoding="utf-8")
    environment = {**os.environ, "PYTHONUTF8": "1"}
    done = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_is_up_to_date():
    generated = runpy.run_path(str(ROOT / "tools/make_reference.py"))["reference"]()
    assert (ROOT / "docs/reference.md").read_text(encoding="utf-8") == generated, (
        "run tools/make_reference.py"
    )
