"""Where the bundled icons, themes and examples are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries the assets inside the package; a checkout keeps them at its root.
_ASSETS = _PACKAGE / "assets" if (_PACKAGE / "assets").is_dir() else _PACKAGE.parents[1] / "assets"


def asset(relative: str) -> Path:
    return _ASSETS / relative
