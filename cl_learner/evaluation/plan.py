"""Which runs a comparison consists of."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from cl_learner.settings import Settings, read_config, resolve


def plan_rows(
    configs: Sequence[str] = (),
    strategies: Sequence[str] = (),
    overrides: Mapping[str, Any] | None = None,
    seeds: Sequence[int] = (),
) -> dict[str, list[Settings]]:
    """Return a row for each config with each strategy, holding the settings of each seed.

    `overrides` win over a config, and `strategies` and `seeds` over both.
    """
    rows = {}
    for title, values in _read_configs(configs).items():
        for strategy in _choices("strategy", strategies):
            chosen = {**values, **(overrides or {}), **strategy}
            runs = [resolve(**{**chosen, **seed}) for seed in _choices("seed", seeds)]
            name = runs[0].strategy
            rows[f"{title} ({name})" if title and strategy else title or name] = runs
    return rows


def _read_configs(configs: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Name each by its file's stem, or by its whole path where two stems are the same."""
    stems = {config: Path(config).stem for config in configs}
    distinct = len(set(stems.values())) == len(stems)
    named = {stem if distinct else config: read_config(config) for config, stem in stems.items()}
    return named or {"": {}}


def _choices(name: str, values: Sequence[object]) -> list[dict[str, object]]:
    return [{name: value} for value in dict.fromkeys(values)] or [{}]
