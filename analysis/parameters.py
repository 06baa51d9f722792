"""Parameters: numbers of an analysis file that a TOML file, or an analysis built on it, may change."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

from pydantic import JsonValue, create_model

from colourtag.common.validation import Strict, validated

Sections = Mapping[str, Any]  # as a TOML file has them


@dataclass
class Overrides:
    """What an analysis file is being run with, and what it then declared."""

    sections: Sections
    source: str
    declared: dict[str, dict[str, JsonValue]] = field(default_factory=dict)


_overrides: ContextVar[Overrides | None] = ContextVar("overrides", default=None)


@contextmanager
def overriding(overrides: Overrides) -> Iterator[None]:
    """While this lasts, `parameters` takes its values from these."""
    token = _overrides.set(overrides)
    try:
        yield
    finally:
        _overrides.reset(token)


def parameters(section: str, **defaults: Any) -> SimpleNamespace:
    """Declare a section of settings that belongs to an analysis file alone.

    Args:
        section: Its name in a TOML file, or in the `settings` of an analysis that has this file as its base.
        **defaults: Each parameter with its default: a number, a text, true or false, or a list of one of these. Other
            values must have the same type. A name that ends in `_edges` or `_range` must ascend.

    Returns:
        An object with an attribute for each parameter.
    """
    overrides = _overrides.get() or Overrides({}, "parameters")
    fields: dict[str, Any] = {name: (_type_like(name, default), default) for name, default in defaults.items()}
    model = create_model(section, __base__=Strict, __cls_kwargs__={"frozen": True}, **fields)
    values = validated(model, overrides.sections.get(section, {}), f"{overrides.source}: {section}")
    overrides.declared[section] = values.model_dump(mode="json", warnings=False)
    return SimpleNamespace(**dict(values))


def _type_like(name: str, default: object) -> Any:
    if not isinstance(default, list | tuple):
        return type(default)
    item: Any = type(default[0]) if default else Any
    return tuple[item, item] if name.endswith("_range") else tuple[item, ...]
