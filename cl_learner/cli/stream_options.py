"""The argument and the options that every command which opens a stream shares."""

from typing import Annotated, Any

import typer


def _option(name: str, metavar: str, description: str) -> Any:
    return typer.Option(name, metavar=metavar, help=description, rich_help_panel="Stream options")


StreamArgument = Annotated[
    str,
    typer.Argument(
        metavar="STREAM",
        help="A data set in any known layout, zipped or not, a bag, or the word synthetic.",
    ),
]
ScenarioOption = Annotated[
    str | None,
    _option(
        "--scenario",
        "NAME",
        "CORe50: ni, ni-categories or ub (the default with its lists). CIFAR: strong-drift.",
    ),
]
RunOption = Annotated[
    int, _option("--run", "N", "CORe50's run, or the seed of a look-alike or synthetic stream.")
]
SessionsOption = Annotated[
    int | None,
    _option("--sessions", "N", "Sessions to cut from a folder of classes, or to generate."),
]
ImageTopicOption = Annotated[
    str | None, _option("--image-topic", "TOPIC", "A bag's image topic, if it has several.")
]
LabelTopicOption = Annotated[
    str | None, _option("--label-topic", "TOPIC", "A bag's label topic, if it has several.")
]
BoxesOnOption = Annotated[
    str | None,
    _option("--boxes-on", "PIXELS", "Where an EXIF-turned photo's boxes lie: upright or stored."),
]
TopFoldersOption = Annotated[
    str | None,
    _option("--top-folders", "KIND", "Whether a folder's subfolders are classes or sessions."),
]
