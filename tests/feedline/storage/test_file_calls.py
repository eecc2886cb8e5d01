"""Sources and formats reach files only through Location."""

import ast
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[3]


def test_the_linter_refuses_direct_file_calls_there_and_only_there():
    def faults(name):
        command = [sys.executable, "-m", "ruff", "check", "--output-format=concise", "--stdin-filename", name]
        code = 'import glob\nimport os\n\nos.scandir("a"), glob.escape("a"), open("a")\n'
        return subprocess.run(command, cwd=ROOT, input=code, capture_output=True, text=True).stdout

    assert faults("engine/feedline/sources/new.py").count("TID251") >= 2
    assert "PTH123" in faults("engine/feedline/formats/records/new.py")
    assert "TID251" not in faults("engine/feedline/storage/new.py")


def test_they_make_no_path_whose_methods_the_linter_could_not_see():
    files = [
        file for name in ("sources", "formats") for file in (ROOT / "engine/feedline" / name).rglob("*.py")
    ]
    calls = ((file.name, node) for file in files for node in ast.walk(ast.parse(file.read_bytes())))
    makers = {name for name, node in calls if isinstance(node, ast.Call) and ast.unparse(node.func) == "Path"}
    assert makers == {"_paths.py"}  # which only gives a parameter its stored form
