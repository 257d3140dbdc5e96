"""Reads a preset, a plain settings file, or the learner's part of a robot's parameter file."""

import logging
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args

from cl_learner.errors import SettingsError, Warn
from cl_learner.settings.combined import Settings
from cl_learner.settings.files import (
    Section,
    find_config,
    plain_values,
    read_document,
    sections_for,
    sections_of,
    values_in,
)
from cl_learner.settings.node import LiveOptions
from cl_learner.settings.options import unknown_setting

ROS_PARAMETERS = ("use_sim_time", "start_type_description_service", "qos_overrides")
_NODE_PARAMETERS = (*Settings.model_fields, *LiveOptions.model_fields, "use_sim_time")
_DEVICES = get_args(Settings.model_fields["device"].annotation)
_log = logging.getLogger("cl_learner")


def read_config(source: str | Path) -> dict[str, Any]:
    """The learner's settings in a YAML file, or in a preset. A ROS parameter file will do."""
    values = read_node_config(source, "", _log.warning)
    values.pop("use_sim_time", None)
    if unused := [name for name in values if name in LiveOptions.model_fields]:
        _log.warning(f"Only the ROS node uses these settings in {source}: {', '.join(unused)}.")
    return {name: value for name, value in values.items() if name not in unused}


def read_node_config(source: str | Path, node: str, warn: Warn) -> dict[str, Any]:
    """A `config`, on top of any that it names itself. One that is for a single node fits any."""
    values = read_parameters(find_config(source), node, warn, only_section_fits=True)
    if base := values.pop("config", ""):
        return {**read_parameters(find_config(str(base)), node, warn, True), **values}
    return values


def read_parameters(
    path: Path,
    node: str,
    warn: Warn,
    only_section_fits: bool = False,
    known: Collection[str] = _NODE_PARAMETERS,
) -> dict[str, Any]:
    """What the file gives the node of that full name; with no name, its one learner."""
    document = read_document(path)
    if not (sections := list(sections_of(document))):
        return plain_values(document, path)
    node = node or _sole_learner(sections, path)
    fitting = sections if only_section_fits and len(sections) == 1 else sections_for(sections, node)
    values: dict[str, Any] = {}
    for section in fitting:
        given = values_in(section.parameters, path)
        values |= own_parameters(given, known, given if section.shared else (), warn)
    if not values.keys() - {"use_sim_time"} and all(section.shared for section in fitting):
        names = ", ".join(section.name for section in sections)
        warn(f"{path} has no settings for {node}. Its sections are: {names:.300}.")
    return values


def own_parameters(
    values: Mapping[str, Any], known: Collection[str], shared: Collection[str], warn: Warn
) -> dict[str, Any]:
    """ROS ignores a misspelt name; this refuses it, unless it is `shared` with other nodes."""
    own = {}
    for name, value in values.items():
        if name == "device" and name in shared and str(value).lower() not in _DEVICES:
            warn(f"Ignoring device = {value!r:.80}, which is taken to be another node's.")
        elif name in known:
            own[name] = value
        elif name not in shared and get_close_matches(name.lower(), known, cutoff=0.8):
            raise SettingsError(unknown_setting(name, known))
        elif name.partition(".")[0] not in ROS_PARAMETERS:
            warn(f"Ignoring an {unknown_setting(name, known)}")
    return own


def _sole_learner(sections: list[Section], path: Path) -> str:
    names = {"/" + section.name.strip("/*") for section in sections}
    names = {name for name in names if name.lower().endswith("/learner")}
    if len(placed := names - {"/learner"}) > 1:
        raise SettingsError(f"{path} is for several learners: {', '.join(sorted(placed))}")
    return max(names, key=len, default="/learner")
