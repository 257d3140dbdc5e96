"""Settings as people write them: YAML files, presets and KEY=VALUE."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from cl_learner.errors import SettingsError

_PARAMETERS = "ros__parameters"


@dataclass(frozen=True)
class Section:
    name: str
    """Such as `learner`, `/robot/learner` or `/**`."""
    parameters: yaml.MappingNode

    @property
    def shared(self) -> bool:
        """Whether it is for any node, so that it may hold other nodes' parameters."""
        return self.name.endswith("*")

    def applies_to(self, node: str) -> bool:
        """As in Nav2's launch files, a name without a leading slash fits in any namespace."""
        parts = self.name.split("/")
        parts = parts[1:] if self.name.startswith("/") else ["**", *parts]
        wildcards = {"**": "(/[^/]+)*", "*": "/[^/]+"}
        pattern = "".join(wildcards.get(part, f"/{re.escape(part)}") for part in parts)
        return bool(re.fullmatch(pattern, node, re.IGNORECASE))


def sections_of(mapping: yaml.MappingNode, name: str = "") -> Iterator[Section]:
    """Namespaces may be written with slashes, or as nested keys."""
    for key, value in mapping.value:
        if not isinstance(value, yaml.MappingNode):
            continue
        if str(key.value).lower() == _PARAMETERS:
            yield Section(name or "/**", value)
        else:
            inner = f"{name}/{key.value}" if name else str(key.value)
            yield from sections_of(value, re.sub("/+", "/", inner))


def sections_for(sections: list[Section], node: str) -> list[Section]:
    """In the order to apply them: the more particular later, and otherwise as in the file."""
    fitting = (section for section in sections if section.applies_to(node))
    return sorted(fitting, key=lambda each: (not each.shared, len(re.findall(r"\w+", each.name))))


PRESETS = Path(__file__).parents[1] / "presets"
MAX_CONFIG_BYTES = 100_000


def find_config(source: str | Path) -> Path:
    """A file, or else a preset by its name."""
    candidates = (Path(source).expanduser(), PRESETS / source, PRESETS / f"{source}.yaml")
    if path := next((path for path in candidates if path.is_file()), None):
        return path
    raise SettingsError(f"there is no config file or preset named {source}")


def read_values(path: Path) -> dict[str, Any]:
    """A plain file of `name: value` lines."""
    return plain_values(read_document(path), path)


def plain_values(document: yaml.MappingNode, path: Path) -> dict[str, Any]:
    values = values_in(document, path)
    while len(values) == 1 and isinstance(inner := next(iter(values.values())), dict):
        values = _in_lower_case(inner)
    return values


def read_document(path: Path) -> yaml.MappingNode:
    """The file's structure, in which a key may come twice, as it does in ROS's files."""
    try:
        if path.stat().st_size > MAX_CONFIG_BYTES:
            raise SettingsError(f"{path} is over the limit of {MAX_CONFIG_BYTES:,} bytes")
        text = path.read_text(encoding="utf-8-sig").expandtabs(2)
    except (OSError, UnicodeError) as error:
        raise SettingsError(f"cannot read {path} as UTF-8 text: {error}") from error
    with _explaining_yaml(path):
        if any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(text)):
            raise SettingsError(f"{path} uses YAML aliases, which are not supported")
        document = yaml.compose(text, yaml.SafeLoader)
    if not isinstance(document, yaml.MappingNode) or not document.value:
        raise SettingsError(f"{path} must hold lines of the form 'name: value'")
    return document


def values_in(mapping: yaml.MappingNode, path: Path) -> dict[str, Any]:
    with _explaining_yaml(path):
        return _in_lower_case(yaml.SafeLoader("").construct_mapping(mapping, deep=True))


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    values = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise SettingsError(f"expected KEY=VALUE, not {assignment!r}")
        values[name.strip()] = text.strip()
    return values


def _in_lower_case(values: dict[Any, Any]) -> dict[str, Any]:
    return {str(name).lower(): value for name, value in values.items()}


@contextmanager
def _explaining_yaml(path: Path) -> Iterator[None]:
    try:
        yield
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError) as error:
        raise SettingsError(f"{path} is not valid YAML: {error}") from error
