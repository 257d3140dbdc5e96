"""Settings as people write them: YAML files, presets and KEY=VALUE."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from cl_learner.errors import SettingsError

PRESETS = Path(__file__).parents[1] / "presets"
MAX_CONFIG_BYTES = 100_000


def read_config(source: str | Path) -> dict[str, Any]:
    """Read a YAML file, or a preset by its name. A ROS parameter file will do."""
    candidates = (Path(source), PRESETS / source, PRESETS / f"{source}.yaml")
    path = next((path for path in candidates if path.is_file()), None)
    if path is None:
        raise SettingsError(f"there is no config file or preset named {source}")
    try:
        if path.stat().st_size > MAX_CONFIG_BYTES:
            raise SettingsError(f"{path} is over the limit of {MAX_CONFIG_BYTES:,} bytes")
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise SettingsError(f"cannot read {path} as UTF-8 text: {error}") from error
    values = _parse_yaml(text.expandtabs(2), str(path))
    if not values or not isinstance(values, dict):
        raise SettingsError(f"{path} must hold lines of the form 'name: value'")
    while len(values) == 1 and isinstance(inner := next(iter(values.values())), dict):
        values = inner
    return {str(name).lower(): value for name, value in values.items()}


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    values = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise SettingsError(f"expected KEY=VALUE, not {assignment!r}")
        values[name.strip()] = text.strip()
    return values


def _parse_yaml(text: str, source: str) -> Any:
    try:
        if any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(text)):
            raise SettingsError(f"{source} uses YAML aliases, which are not supported")
        return yaml.safe_load(text)
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError) as error:
        raise SettingsError(f"{source} is not valid YAML: {error}") from error
