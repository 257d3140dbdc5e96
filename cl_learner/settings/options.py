"""The base of every group of settings."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeVar, get_origin

import pydantic
from pydantic import Field

from cl_learner.errors import SettingsError

_O = TypeVar("_O", bound="Options")


def setting(default: Any, description: str, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


class Options(pydantic.BaseModel):
    """A frozen, validated group of settings whose errors are ours."""

    model_config = pydantic.ConfigDict(
        frozen=True,
        validate_default=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
    )

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except pydantic.ValidationError as error:
            raise SettingsError("; ".join(map(self._explain, error.errors()))) from None

    @pydantic.field_validator("*", mode="before")
    @classmethod
    def _read_text(cls, value: Any, info: pydantic.ValidationInfo) -> Any:
        """People type text. pydantic converts all of it but lists, and choices in capitals."""
        field = cls.model_fields[str(info.field_name)]
        if get_origin(field.annotation) is Literal and isinstance(value, str):
            return value.lower()
        # As `ros2 param dump` writes an unset parameter or an empty list.
        may_be_empty = field.default is None or isinstance(field.default, tuple)
        if may_be_empty and str(value).lower() in ("none", "null", "[]"):
            return None if field.default is None else ()
        if isinstance(field.default, tuple) and isinstance(value, str | int | float):
            return str(value).strip("[] ").replace(",", " ").split()
        return value

    def changed(self: _O, values: Mapping[str, Any]) -> _O:
        """A validated copy, with those of the values that belong to this group."""
        return type(self)(**{**self.model_dump(exclude_unset=True), **part_of(values, type(self))})

    @classmethod
    def _explain(cls, problem: Any) -> str:
        name = str(problem["loc"][0])
        if problem["type"] == "extra_forbidden":
            return unknown_setting(name, cls.model_fields)
        return f"setting {name} = {problem['input']!r:.80}: {problem['msg']}"


def part_of(values: Mapping[str, Any], group: type[Options]) -> dict[str, Any]:
    """Those of the values that belong to the group."""
    return {name: value for name, value in values.items() if name in group.model_fields}


def unknown_setting(name: str, known: Iterable[str]) -> str:
    guesses = difflib.get_close_matches(name.lower(), list(known), n=1)
    return f"unknown setting {name!r}" + (f" (did you mean {guesses[0]}?)" if guesses else "")
