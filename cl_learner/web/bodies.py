"""What a page may send, checked before it reaches ROS."""

from typing import Annotated, TypeVar

import pydantic
from aiohttp import web

from cl_learner.errors import InputError

# ROS ends a string at a NUL, which would quietly name another class.
Text = Annotated[str, pydantic.Field(max_length=1024, pattern=r"^[^\x00]*$")]
Needed = Annotated[Text, pydantic.Field(min_length=1)]
Pixels = Annotated[int, pydantic.Field(ge=0, lt=1 << 16)]


class Body(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid")


class Class(Body):
    label: Needed


class Lesson(Class):
    box: tuple[Pixels, Pixels, Pixels, Pixels] | None = None


class Answer(Class):
    question: Needed


class Question(Body):
    question: Needed


class Take(Body):
    take_id: Needed
    """Never "the newest", or a second tap would remove a second take."""
    label: Text = ""


class Move(Take):
    new_label: Needed


class Rename(Body):
    old_label: Needed
    new_label: Needed


class Snapshot(Body):
    name: Text


class Switch(Body):
    data: bool


class Takes(Body):
    label: Text = ""
    take_id: Text = ""
    newest: Pixels = 0
    pictures: Pixels = 0


B = TypeVar("B", bound=Body)


async def read(request: web.Request, kind: type[B]) -> B:
    """From the query if there is one, and otherwise from JSON."""
    try:
        if request.query:
            return kind.model_validate(dict(request.query))
        return kind.model_validate_json(await request.read() or b"{}")
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        field = problem["loc"][0] if problem["loc"] else "the request"
        raise InputError(f"{field}: {problem['msg']}") from None
