"""Reads the examples in the manual."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page: str | Path, language: str) -> list[str]:
    text = (ROOT / "docs" / page).read_text("utf-8")
    return re.findall(rf"^ *```{language}\n(.*?)^ *```", text, re.DOTALL | re.MULTILINE)


def commands(page: str | Path, program: str) -> list[str]:
    """The lines of its shell examples that run this program."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [line.strip() for line in lines if line.split()[:1] == [program]]
