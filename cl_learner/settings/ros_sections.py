"""A ROS parameter file: sections of `ros__parameters`, each for the nodes that its name matches."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import yaml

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
