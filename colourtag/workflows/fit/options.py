"""The settings of a fit: the run's, changed by a file and then by the options."""

import os
from collections.abc import Mapping
from pathlib import Path

from colourtag.analysis.settings import Settings, differences
from colourtag.analysis.statistics.comparison import NO_TAGGER
from colourtag.common.errors import ColourtagError
from colourtag.common.files import PathLike, user_path
from colourtag.common.typed_files import read_toml
from colourtag.common.validation import validated
from colourtag.processors.configuration import Config, load_analysis, load_settings
from colourtag.processors.storage.run_folder import Run
from colourtag.workflows.fit.axes import JET_MASSES

OPEN_SIZES = (
    "background_tagger_efficiency",
    "b_tagging",
    "c_tagging",
    "light_tagging",
    "luminosity",
    "mass_resolution",
    "normalisation",
    "tagger_efficiency",
)
# The run settled all other settings.
OPEN_SETTINGS = ("fit.", "normalisation.", *(f"systematics.{name}" for name in OPEN_SIZES))
LARGEST_INJECTION = 10


def fit_settings(run: Run, config: Config, luminosity: float | None, choices: Mapping[str, object]) -> Settings:
    """The settings of a fit.

    Args:
        run: its settings are the starting point.
        config: changes them.
        luminosity: changes them again, unless it is None.
        choices: likewise, for the section [fit].

    Raises:
        ColourtagError: if a setting is wrong, or is one that the run has settled.
    """
    if {"cut", "signal_efficiency"} <= choices.keys():
        raise ColourtagError("give only one of --cut and --signal-efficiency")
    sections = run.settings.model_dump()
    for name, section in load_settings(config).model_dump(exclude_unset=True).items():
        sections[name] = _overridden(sections[name], section) if name == "fit" else sections[name] | section
    sections["fit"] = _overridden(sections["fit"], choices)
    if luminosity is not None:
        sections["normalisation"]["luminosity_fb"] = luminosity

    settings = validated(Settings, sections, "options")
    changes = differences(run.settings.flat(), settings.flat()) + _changed_parameters(run, config)
    if settled := [change for change in changes if not change.startswith(OPEN_SETTINGS)]:
        raise ColourtagError(f"{run.path}: was made with {settled[0]}; a fit cannot change that")
    return settings


def _changed_parameters(run: Run, config: Config) -> list[str]:
    """In words, the parameters of the run's analysis to which a TOML file or a dictionary gives other values."""
    given = config
    if isinstance(config, str | os.PathLike) and Path(config).suffix.lower() == ".toml":
        given = read_toml(user_path(config))
    if not isinstance(given, Mapping):
        return []
    changes = []
    for section, values in load_analysis(config).parameters.items():
        of_run = run.info["parameters"].get(section, {})
        for key in given.get(section, ()):
            changes += differences({f"{section}.{key}": of_run.get(key)}, {f"{section}.{key}": values[key]})
    return changes


def _overridden(earlier: Mapping[str, object], later: Mapping[str, object]) -> dict[str, object]:
    """Settings of [fit], without the earlier ones that made sense only beside what has been replaced."""
    kept = dict(earlier)
    has_other_tagger = later.get("tagger", earlier["tagger"]) != earlier["tagger"]
    if has_other_tagger or "signal_efficiency" in later:
        kept["cut"] = None

    columns = {str(earlier["mass"]), str(later.get("mass", earlier["mass"]))}
    if len(columns) > 1 and not columns <= set(JET_MASSES):
        kept["bins"] = None
        kept["mass_range"] = None
    if isinstance(later.get("bins"), list | tuple):
        kept["mass_range"] = None
    elif "mass_range" in later and isinstance(kept["bins"], list | tuple):
        kept["bins"] = None
    return kept | dict(later)


def check_data_options(
    run: Run, settings: Settings, data: PathLike | None, inject: float | None, unblind: bool
) -> None:
    """Refuse options about data that contradict each other. The arguments are those of `fit`."""
    if inject is not None and not 0 <= inject <= LARGEST_INJECTION:
        raise ColourtagError(f"--inject must lie between 0 and {LARGEST_INJECTION}, not at {inject:g}")
    if data is not None and inject is not None:
        raise ColourtagError(f"{data}: --inject sets the signal in Asimov data, and cannot go with --data")
    if data is not None and settings.fit.tagger != NO_TAGGER and settings.fit.cut is None:
        raise ColourtagError(
            f"{data}: give the cut on {settings.fit.tagger} that these data were divided by, with --cut"
        )
    if unblind and inject is not None:
        raise ColourtagError("--inject sets the signal in Asimov data, and cannot go with --unblind")
    if unblind and data is None and not run.with_role("data"):
        raise ColourtagError(f"{run.path}: has no sample with the role 'data' to unblind")
