import re
import subprocess
import sys
from pathlib import Path

import pytest

from cl_learner.live.health import COUNTERS

ROOT = Path(__file__).parents[2]
REFERENCE = (ROOT / "docs" / "ros.md").read_text()


def test_the_parameter_tables_are_current():
    script = [sys.executable, ROOT / "scripts" / "settings_reference.py"]
    for table in subprocess.check_output(script, text=True).strip().split("\n\n"):
        assert table in REFERENCE


def test_every_counter_is_explained():
    assert [name for name in COUNTERS if f"`{name}`" not in REFERENCE] == []


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
