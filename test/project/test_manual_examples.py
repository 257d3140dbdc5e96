"""Runs the manual's examples that need no ROS, as they are printed."""

import doctest
import inspect
import re
import shlex
from pathlib import Path

import PIL.Image
import pytest
import typer

from cl_learner import Learner, ObjectMap, Prediction, learner
from cl_learner.cli.main import app
from cl_learner.detections import Detection
from cl_learner.mapping.entry import MapObject
from cl_learner.memory.history import Take
from cl_learner.review import ClassHealth, TakeWarning
from harness.cli import run
from harness.manual import PAGES, ROOT, blocks, commands
from harness.tiny import THINGS, pictures

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", ["python.md", "map.md"])
def test_the_python_examples(page):
    result = doctest.testfile(str(ROOT / "docs" / page), module_relative=False)
    assert result.attempted and not result.failed


def test_the_learners_docstring():
    result = doctest.testmod(learner)
    assert result.attempted and not result.failed


def test_scoring_from_python():
    (example,) = blocks("streams.md", "python")
    exec(example, {})
    assert Path("results/ncm/report.html").exists()


def test_teaching_and_scoring_from_photos():
    for seed, folder in enumerate(("photos", "new_photos")):
        for name, thing in zip(("mug", "pen"), THINGS, strict=False):
            Path(folder, name).mkdir(parents=True)
            for number, image in enumerate(pictures(thing, 6, seed)):
                PIL.Image.fromarray(image).save(f"{folder}/{name}/{number}.jpg")
    lines = [*commands("tutorial.md", "cl-learner"), *commands("checking.md", "cl-learner")]
    printed = "".join(run(*shlex.split(line, comments=True)[1:]) for line in lines)
    assert "new_photos/mug/0.jpg\tmug" in printed and "too few to tell" in printed
    for written in ("results/score/report.html", "report/results.json", "sheet.png"):
        assert Path(written).exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_command_and_option_exists(page):
    known = typer.main.get_command(app).commands
    inline = re.findall(r"`(cl-learner \w[^`]*)`", page.read_text("utf-8"))
    for line in (*commands(page, "cl-learner"), *inline):
        parameters = known[line.split()[1]].params
        options = {name for each in parameters for name in (*each.opts, *each.secondary_opts)}
        assert set(re.findall(r"--[a-z-]+", line)) <= {*options, "--help"}, line


@pytest.mark.parametrize(
    "public", [Learner, Prediction, Detection, Take, TakeWarning, ClassHealth, ObjectMap, MapObject]
)
def test_the_public_api_has_docstrings(public):
    def is_code(member):
        return inspect.isroutine(member) or isinstance(member, property)

    members = [(n, m) for n, m in inspect.getmembers(public, is_code) if not n.startswith("_")]
    assert [name for name, member in members if not member.__doc__] == []
    # A dataclass without one gets its signature.
    assert not public.__doc__.startswith(f"{public.__name__}(")
