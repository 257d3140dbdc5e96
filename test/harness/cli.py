"""Runs `cl-learner` in this process."""

from PIL import Image
from typer.testing import CliRunner

from cl_learner.cli.main import app
from harness.tiny import pictures


def run(*words, typed=None, status=0):
    words = [str(word) for word in words]
    result = CliRunner().invoke(app, words, input=typed, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def photos(folder, *things):
    for thing in things:
        (folder / thing).mkdir(parents=True)
        for number, image in enumerate(pictures(thing, 8)):
            Image.fromarray(image).save(folder / thing / f"{number}.JPG")
    return folder


def assignments(settings):
    return [f"--set={name}={value}" for name, value in settings.items()]
