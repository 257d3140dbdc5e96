"""What two learners must have in common for one to use what the other learned."""

import json
import shlex
from dataclasses import dataclass
from typing import Any

from cl_learner.errors import IncompatibleError, SettingsError
from cl_learner.memory import checks
from cl_learner.memory.container import FORMAT_VERSION, check_version
from cl_learner.memory.store import Store
from cl_learner.settings import PRESETS, MachineSettings, Recipe, Settings, read_config, resolve
from cl_learner.settings.strategies import is_closed_form
from cl_learner.weights import recall_weights, remember_weights

Identity = dict[str, Any]

DESCRIPTION = ("learner", "description")
_MACHINE = set(MachineSettings.model_fields)
_NETWORK = {"frozen_features": False, "adapter_size": 0}
"""What shapes a gradient strategy's state, and the values that an identity without it means."""
_OTHER_WEIGHTS = "To use it as it is, set `weights` or `joined_weights` to its own file. "


@dataclass(frozen=True)
class Description:
    """How a store's lessons were encoded and learned."""

    settings: Settings
    fingerprint: str
    """Of the pretrained weights."""

    @property
    def identity(self) -> Identity:
        shaped = self.settings.frozen_features and not is_closed_form(self.settings.strategy)
        return {
            "strategy": self.settings.strategy,
            **self.settings.model_dump(include=set(_NETWORK) if shaped else set()),
            **self.settings.recipe_values,
            "recipe": self.settings.recipe_name,
            "backbone weights": self.fingerprint,
        }

    def write(self, store: Store) -> None:
        """The user's own weights are noted on this machine, as a store may travel."""
        # A fine-tuned checkpoint only claims its fingerprint: no weights were read to check it.
        if self.settings.keeps_features or not store.ids("checkpoint"):
            remember_weights(self.settings, self.fingerprint)
        record = {
            "version": FORMAT_VERSION,
            "settings": self.settings.model_dump(mode="json", exclude=_MACHINE),
            "recipe": self.settings.recipe_name,
            "fingerprint": self.fingerprint,
        }
        store.put(*DESCRIPTION, json.dumps(record).encode())

    @classmethod
    def read(cls, store: Store, source: str) -> "Description | None":
        if not store.size_of(*DESCRIPTION):
            return None
        with checks.reporting_damage(source):
            record = json.loads(store[DESCRIPTION])
            check_version(record["version"], source)
            checks.known_fields(record, ("version", "settings", "recipe", "fingerprint"), source)
            settings = stored_settings(record["settings"], source)
            if record["recipe"] != settings.recipe_name:
                raise IncompatibleError(
                    f"{source} has the recipe {record['recipe']!s:.80}, which this release "
                    "does not know: upgrade cl_learner"
                )
            fingerprint = checks.text(record["fingerprint"])
        return cls(settings.changed(recall_weights(settings, fingerprint)), fingerprint)

    def check(self, theirs: Identity, source: str, path: str = "") -> None:
        """`path` is where `source` is stored, if anywhere."""
        ours, theirs = ({"strategy": "", **_NETWORK, **each} for each in (self.identity, theirs))
        for name in {**ours, **theirs}:
            if name not in ours:
                raise IncompatibleError(
                    f"{source} was made with {name!s:.80} = {theirs[name]!s:.80}, which this "
                    "release does not know: upgrade cl_learner"
                )
            if theirs.get(name) != ours[name]:
                command = ["cl-learner", "upgrade", path or "SNAPSHOT_OR_FOLDER"]
                command += [*_options_for(self.settings), "--out", "NEW"]
                remedy = _OTHER_WEIGHTS if name == "backbone weights" else ""
                raise IncompatibleError(
                    f"{source} was made with {name} = {theirs.get(name)!s:.80}, and this learner "
                    f"has {name} = {ours[name]}. {remedy}To move it over from its kept pictures, "
                    f"run: {shlex.join(command)}"
                )


def stored_settings(values: dict[str, Any], source: str) -> Settings:
    """They passed a checksum, so what cannot be understood is newer, not damaged.

    Any that describe a machine are ignored, so that a stored path is never opened.
    """
    try:
        return Settings(**{name: value for name, value in values.items() if name not in _MACHINE})
    except SettingsError as error:
        raise IncompatibleError(
            f"{source} is from a newer release, so upgrade cl_learner: {error}"
        ) from error


def _options_for(settings: Settings) -> list[str]:
    """The nearest preset, and what the settings' recipe has beyond it."""
    choices = []
    paths = [*PRESETS.glob("*.yaml"), *PRESETS.glob("finetune/*.yaml")]
    for path in sorted(paths, key=lambda path: path.stem != settings.strategy):
        preset = resolve(**read_config(path))
        if (preset.strategy, preset.find) == (settings.strategy, settings.find):
            options = ["--config", str(path.relative_to(PRESETS).with_suffix(""))]
            names = {*Recipe.model_fields, *_NETWORK, "weights", "joined_weights"}
            for name, value in settings.model_dump(mode="json", include=names).items():
                if getattr(settings, name) != getattr(preset, name):
                    options += ["--set", f"{name}={value}"]
            choices.append(options)
    return min(choices, key=len)
