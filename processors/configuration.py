"""Settings from what users give."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from colourtag.analysis.settings import Settings
from colourtag.common.files import PathLike
from colourtag.common.typed_files import read_toml
from colourtag.common.validation import validated

Config = PathLike | Mapping[str, Any] | Settings | None


def load_settings(config: Config) -> Settings:
    """From a TOML file, or from a dictionary of the same shape."""
    if isinstance(config, str | os.PathLike):
        return validated(Settings, read_toml(Path(config)), config)
    return validated(Settings, config or {}, "settings")
