"""What pip and colcon are told."""

import runpy
from pathlib import Path
from unittest import mock

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]
KNOWN_TO_FAIL = {
    "torch": "2.3.1",
    "timm": "1.0.9",
    "pydantic": "2.0",
    "numpy": "1.23",
    "matplotlib": "3.6",
}


@pytest.fixture(scope="module")
def package():
    with mock.patch("setuptools.setup") as setup:
        runpy.run_path(str(ROOT / "setup.py"))
    return setup.call_args.kwargs


def test_colcon_finds_pytest_in_the_test_extra(package):
    assert "pytest" in {Requirement(each).name for each in package["extras_require"]["test"]}


def test_versions_that_fail_are_shut_out_and_all_that_is_needed_is_listed(package):
    allowed = {each.name: each.specifier for each in map(Requirement, package["install_requires"])}
    assert [name for name, version in KNOWN_TO_FAIL.items() if version in allowed[name]] == []
    assert "huggingface_hub" in allowed and "python3-venv" in (ROOT / "package.xml").read_text()
