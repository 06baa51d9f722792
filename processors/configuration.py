"""An analysis from what users give as --config: a name, an analysis file, a TOML file, or the same in Python."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from colourtag.analysis.definition import PART_TYPES, Analysis
from colourtag.analysis.parameters import Overrides, Sections, overriding
from colourtag.analysis.presets import PRESETS, SHARED_PARAMETERS
from colourtag.analysis.resolved import ResolvedAnalysis
from colourtag.analysis.settings import BTagging, Settings
from colourtag.common import user_code
from colourtag.common.errors import ColourtagError
from colourtag.common.files import PathLike, user_path
from colourtag.common.typed_files import read_toml
from colourtag.common.validation import suggestion, validated
from colourtag.processors.inputs.user_observables import Observables, load_observables

Config = PathLike | Mapping[str, Any] | Analysis | ResolvedAnalysis | Settings | None
MOST_BASES = 20


def load_analysis(config: Config, observables: Observables = ()) -> ResolvedAnalysis:
    """The analysis that a `config` describes, with further `observables` of jets."""
    if isinstance(config, ResolvedAnalysis):
        analysis = config
    elif isinstance(config, Settings):
        analysis = ResolvedAnalysis(config)
    else:
        layers = _Layers()
        layers.add({} if config is None else config, Path())
        analysis = layers.resolved()
    return replace(analysis, observables=(*analysis.observables, *load_observables(observables)))


def load_settings(config: Config) -> Settings:
    """The settings of the analysis that a `config` describes."""
    return load_analysis(config).settings


def analyses_to_skim_for(config: Config | Sequence[Config]) -> list[ResolvedAnalysis]:
    """From one `config` or a list of them. With none, a skim is for all the built-in analyses."""
    configs: Any = config if isinstance(config, list | tuple) else [config]
    return [load_analysis(item) for item in (configs if config else PRESETS)]


def _merged(base: Sections, changes: Sections) -> dict[str, Any]:
    """Each key of `changes` replaces that of the base, section by section."""
    merged = dict(base)
    for name, section in changes.items():
        both_are_sections = isinstance(section, Mapping) and isinstance(base.get(name), Mapping)
        merged[name] = {**base[name], **section} if both_are_sections else section
    return merged


@dataclass
class _Layers:
    """An analysis and its bases, gathered from the top down, since each layer can change those beneath it."""

    source: str = ""  # the top layer, for messages
    sections: dict[str, Any] = field(default_factory=dict)
    parameters: dict[str, dict[str, JsonValue]] = field(default_factory=dict)
    analyses: list[Analysis] = field(default_factory=list)  # the lowest base first

    def add(self, config: object, folder: Path) -> None:
        """Add a layer and its bases. A relative path starts from `folder`."""
        if len(self.analyses) > MOST_BASES:
            raise ColourtagError(f"{self.source}: its bases lead back to itself")
        if isinstance(config, Analysis):
            self._add_analysis(config)
        elif isinstance(config, Mapping):
            self._add_settings(config, folder)
        elif isinstance(config, str | os.PathLike):
            self._add_named(os.fspath(config), folder)
        else:
            raise ColourtagError(f"config must be an Analysis, a name, a file or a dictionary, not {config!r:.60}")

    def _add_named(self, name: str, folder: Path) -> None:
        preset = PRESETS.get(name.strip().lower())
        beside = folder / user_path(name)
        path = preset or (beside if beside.exists() else user_path(name))  # a notebook has no folder of its own
        if not (path.suffix or path.exists()):
            cause = f"there is no analysis '{name.strip().lower()}'; {suggestion(name, PRESETS)}"
            raise ColourtagError(f"{self.source or name}: {cause}")
        self.source = self.source or name
        if path.suffix.lower() == ".py":
            self._add_analysis(self._run(path, self.sections))
        else:
            self._add_settings(read_toml(path), path.parent)

    def _add_settings(self, given: Mapping[str, Any], folder: Path) -> None:
        self.source = self.source or "settings"
        sections = dict(given)
        base = sections.pop("base", "default")
        self._add_analysis(Analysis(base=base if isinstance(base, Analysis) else str(base), settings=sections), folder)

    def _add_analysis(self, analysis: Analysis, folder: Path | None = None) -> None:
        file, line = analysis.defined_at
        self.source = self.source or f"{file}, line {line}"
        own = analysis.settings
        tagging = [weight for weight in analysis.weights if isinstance(weight, BTagging)]
        if len(tagging) > 1:
            raise ColourtagError(f"{file}, line {line}: give one BTagging; its `jets` says how many jets it tags")
        for rates in tagging:
            own = _merged({"b_tagging": rates.model_dump(exclude_unset=True) | {"weights": True}}, own)

        self.sections = _merged(own, self.sections)
        self.analyses.insert(0, analysis)
        if analysis.base is not None:
            self.add(analysis.base, folder or Path(file).parent)

    def _run(self, path: Path, sections: Sections) -> Analysis:
        """The analysis in a Python file, whose parameters take their values from these sections."""
        overrides = Overrides(sections, self.source)
        with overriding(overrides):
            names = user_code.run_file(path, has_helpers=path not in PRESETS.values())
        self.parameters |= overrides.declared
        if isinstance(names.get("analysis"), Analysis):
            return names["analysis"]
        analyses = [value for value in names.values() if isinstance(value, Analysis)]
        if len(analyses) != 1:
            raise ColourtagError(f"{path}: it must set `analysis = colourtag.Analysis(...)`")
        return analyses[0]

    def _add_shared_parameters(self) -> None:
        for section, (preset, defaults) in SHARED_PARAMETERS.items():
            if section in self.sections and section not in self.parameters:
                owner = self._run(PRESETS[preset], _merged({section: defaults}, self.sections))
                self.analyses.insert(0, replace(owner, weights=()))

    def resolved(self) -> ResolvedAnalysis:
        self._add_shared_parameters()
        sections = {name: section for name, section in self.sections.items() if name not in self.parameters}
        settings = validated(Settings, sections, self.source)
        parts: dict[str, Any] = {
            kind: tuple(
                part for analysis in self.analyses for part in getattr(analysis, kind) if not isinstance(part, BTagging)
            )
            for kind in PART_TYPES
        }
        return ResolvedAnalysis(settings, self.parameters, **parts)
