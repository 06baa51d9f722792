"""Checking what users type against a pydantic model, with errors that say what to change."""

import difflib
import re
from collections.abc import Collection, Iterable
from typing import Annotated, Any, Literal, Self, TypeVar, get_origin

from pydantic import AfterValidator, BaseModel, Field, ValidationError, model_validator

from colourtag.common.errors import ColourtagError

Model = TypeVar("Model", bound=BaseModel)
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, lt=1)]


def check_name(name: str) -> str:
    # Names become folders, ROOT keys and datacard columns, so they are held to what all of those take.
    if not re.fullmatch(r"\w[\w.+-]{0,199}", name, re.ASCII):
        raise ValueError(f"the name {name!r} may hold only letters, digits and _ . + -, and not start with . + -")
    return name


Name = Annotated[str, AfterValidator(check_name)]


def nearest_name(word: str, known: Iterable[str]) -> str | None:
    """The known name that a word may be a misspelling of."""
    names = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(word.lower().strip(), names, n=1)
    return names[nearest[0]] if nearest else None


def suggestion(word: str, known: Collection[str]) -> str:
    """Words that point to the nearest known name, or list them all."""
    nearest = nearest_name(word, known)
    return f"did you mean '{nearest}'?" if nearest else f"known are: {', '.join(known) or 'none'}"


class Strict(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """A model that refuses unknown keys, and takes its choices in any case."""

    @classmethod
    def misplaced(cls, key: str) -> str | None:
        """Where an unknown key belongs, if it is known elsewhere."""
        return None

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        tidied = dict(given)
        for key, value in given.items():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'; {cls.misplaced(key) or suggestion(key, cls.model_fields)}")
            if isinstance(value, bool) and cls.model_fields[key].annotation is not bool:
                raise ValueError(f"'{key}' cannot be true or false")
            if isinstance(value, str) and get_origin(cls.model_fields[key].annotation) is Literal:
                tidied[key] = value.strip().lower()
        return tidied

    @model_validator(mode="after")
    def _ranges_ascend(self) -> Self:
        for name, value in self:
            if name.endswith("_range") and value is not None and value[0] >= value[1]:
                raise ValueError(f"{name} must be [lower, upper]")
            if name.endswith("_edges") and list(value) != sorted(set(value)):
                raise ValueError(f"{name} must ascend")
        return self


def validated(model: type[Model], content: Any, source: object) -> Model:
    try:
        return model.model_validate(content)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(str(part) for part in fault["loc"] if part != "[key]")
        cause = fault["msg"].removeprefix("Value error, ")
        if fault["type"] not in ("value_error", "missing"):
            cause += f", not {fault['input']!r:.60}"
        raise ColourtagError(": ".join(filter(None, [str(source), place, cause]))) from None
