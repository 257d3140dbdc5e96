"""`cl-learner fetch`: prepares what a preset needs, for a robot without a network."""

import os
from pathlib import Path
from typing import Annotated

import typer

from cl_learner.cli.common import ConfigOption, SetOption, StrategyOption, given_settings
from cl_learner.disk import write_atomically
from cl_learner.segmentation.network import prepare
from cl_learner.settings import Settings, resolve
from cl_learner.vision.engines import open_engine
from cl_learner.vision.products import open_products
from cl_learner.weights import CACHE_VARIABLE, cache_folder, fetched_weights, hub_weights


def fetch(
    config: ConfigOption = None,
    strategy: StrategyOption = None,
    assignments: SetOption = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The folder to fill. Default: ~/.cache/cl_learner."),
    ] = None,
) -> None:
    """Download and prepare a preset's networks, as a folder to copy to an offline robot."""
    settings = resolve(**given_settings(config, strategy, assignments))
    if out:
        os.environ[CACHE_VARIABLE] = str(out)
    _keep_weights(settings)
    if settings.keeps_features:
        _export(settings)
    folder = cache_folder()
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    print(f"{folder} is ready: {size / 1e6:.0f} MB.")
    print(f"Copy it to ~/.cache/cl_learner on the robot, or set {CACHE_VARIABLE} to its path.")


def _keep_weights(settings: Settings) -> None:
    from cl_learner.vision.backbones import hub_repository

    joined = settings.joined_backbone if settings.keeps_features else ""
    for backbone, own in ((settings.backbone, settings.weights), (joined, settings.joined_weights)):
        if own:
            print(f"{backbone}: copy {own} too.")
        elif backbone and (repository := hub_repository(backbone)):
            write_atomically(fetched_weights(repository), hub_weights(repository).read_bytes())
        elif backbone:
            print(f"{backbone} has no weights that can be fetched. If it needs any, set `weights`.")


def _export(settings: Settings) -> None:
    """In int8 and in float32, as the robot's CPU may be of another kind than this one."""
    on_cpu = settings.changed({"device": "cpu"})
    for allow_int8 in {settings.allow_int8, False}:
        open_engine(settings, on_cpu, allow_int8=allow_int8)
    if settings.find:
        open_engine(settings, on_cpu, "cells")
        open_products(settings.threads)
        prepare()
