"""Checks on values that come from a file or a peer."""

import unicodedata
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import safetensors

from cl_learner.errors import DamagedError, IncompatibleError

MAX_NUMBER = 2**96 - 1
_MAX_TEXT = 1024
"""Wider than what can be taught, as the first release stored names that grew in NFC."""


@contextmanager
def reporting_damage(source: str) -> Iterator[None]:
    """Code that trips over the shape of foreign data reports that data as damaged."""
    try:
        yield
    except (
        safetensors.SafetensorError,
        ArithmeticError,
        AttributeError,
        LookupError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        raise DamagedError(
            f"{source} is damaged, or not from cl_learner: {str(error)[:200]}"
        ) from error


def whole_number(value: Any, least: int = 0, below: int = MAX_NUMBER + 1) -> int:
    if type(value) is not int or not least <= value < below:
        raise ValueError(f"{value!r:.80} is not a whole number from {least} to {below - 1}")
    return value


def text(value: Any) -> str:
    if type(value) is not str or len(value) > _MAX_TEXT:
        raise ValueError(f"{value!r:.80} is not a short text")
    return value


def label(value: Any) -> str:
    odd = not text(value).isprintable() and {"Cc", "Cs"} & set(map(unicodedata.category, value))
    if odd or not value.strip():
        raise ValueError(f"{value!r:.80} is not a label")
    return value


def known_fields(record: Mapping[str, Any], fields: Collection[str], what: str) -> None:
    """Intact data that this release does not understand is not damage, and must be left alone."""
    if unknown := record.keys() - fields:
        raise IncompatibleError(
            f"{what} has the field {min(unknown)!r:.80}, which this release does not know: "
            "upgrade cl_learner"
        )
