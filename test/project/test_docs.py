import re
import runpy

import pytest
from results import TABLES, markdown, read_results

from cl_learner import Learner, core
from cl_learner.live.diagnostics import COUNTERS
from cl_learner.settings import Settings
from cl_learner.settings.node import LiveOptions
from harness.compare import teach
from harness.manual import PAGES, ROOT
from harness.tiny import THINGS, pictures

REFERENCE = (ROOT / "docs" / "ros.md").read_text()


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def test_the_parameter_tables_are_current():
    script = runpy.run_path(str(ROOT / "scripts" / "settings_reference.py"))
    pages = {page: (ROOT / "docs" / page).read_text() for page in script["PAGES"]}
    assert {page: script["current"](page) for page in pages} == pages
    for name in (*Settings.model_fields, *LiveOptions.model_fields):
        assert f"| `{name}`" in "".join(pages.values())


def test_the_tables_of_results_are_current():
    manual = "".join((ROOT / "docs" / page).read_text() for page in ("benchmarks.md", "papers.md"))
    for columns in TABLES:
        assert markdown(read_results(), columns) in manual


def test_every_counter_is_explained():
    assert [name for name in COUNTERS if f"`{name}`" not in REFERENCE] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    def exists(file, anchor):
        target = page.parent / (file or page.name)
        return anchor in anchors_in(target) if anchor else target.exists()

    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text())
    assert [link for link in links if not exists(*link)] == []


def test_the_example_strategy_learns_and_knows_what_it_was_taught(tiny, monkeypatch):
    page = (ROOT / "docs" / "architecture.md").read_text()
    example = {}
    exec(re.search(r"## Add a strategy.*?```python\n(.*?)```", page, re.DOTALL)[1], example)
    monkeypatch.setattr(core, "strategy_class", lambda name: example["Smoothed"])
    for frozen in (True, False):
        learner = Learner(**tiny("naive", frozen_features=frozen, epochs=4, session_steps=40))
        for thing in THINGS[:3]:
            teach(learner, thing, 20)
        learner.end_session()
        assert isinstance(learner.strategy, example["Smoothed"])
        found = [(t, p) for t in THINGS[:3] for p in learner.predict(pictures(t, 10, seed=1))]
        assert sum(each.known and each.label == thing for thing, each in found) >= 18
