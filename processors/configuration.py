"""Settings from what users give."""

import os
from collections.abc import Mapping
from typing import Any

from colourtag.analysis.selection.channels import channels
from colourtag.analysis.settings import ANALYSES, Settings
from colourtag.analysis.systematics import systematics
from colourtag.common.errors import ColourtagError
from colourtag.common.files import PathLike, user_path
from colourtag.common.typed_files import read_toml
from colourtag.common.validation import suggestion, validated

Config = PathLike | Mapping[str, Any] | Settings | None


def load_settings(config: Config) -> Settings:
    """From a built-in analysis's name, a TOML file, or a dictionary of the same shape."""
    if isinstance(config, Settings):
        return config
    source, given = "settings", config or {}
    if isinstance(given, str | os.PathLike):
        source = os.fspath(given)
        is_name = source in ANALYSES or not (user_path(source).suffix or user_path(source).exists())
        given = {"base": source} if is_name else read_toml(user_path(source))
    settings = validated(Settings, _on_its_base(given, source), source)
    for key, names, known in (
        ("systematics.variations", settings.systematics.variations, systematics()),
        ("channels.use", settings.channels.use, channels()),
    ):
        if unknown := [name for name in names if name not in known]:
            raise ColourtagError(f"{source}: {key}: there is no '{unknown[0]}'; {suggestion(unknown[0], known)}")
    return settings


def _on_its_base(given: Mapping[str, Any], source: str) -> dict[str, Any]:
    sections = dict(given)
    base = str(sections.pop("base", "default")).strip().lower()
    if base not in ANALYSES:
        raise ColourtagError(f"{source}: there is no analysis '{base}'; {suggestion(base, ANALYSES)}")
    for name, section in ANALYSES[base].items():
        if isinstance(own := sections.get(name, {}), Mapping):
            sections[name] = {**section, **own}
    return sections
