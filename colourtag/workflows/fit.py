"""`colourtag fit`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from colourtag.analysis.settings import Settings, differences
from colourtag.analysis.statistics.likelihood import Likelihood
from colourtag.analysis.statistics.workspace import workspace
from colourtag.common.errors import ColourtagError
from colourtag.common.files import PathLike, write_json
from colourtag.common.validation import validated
from colourtag.fitting import exports, plots, results, stacks, summary
from colourtag.fitting.data import read_data
from colourtag.fitting.model import NO_TAGGER, Model
from colourtag.processors.configuration import Config, load_settings
from colourtag.processors.storage.ownership import derived_from
from colourtag.processors.storage.run_folder import Run
from colourtag.reporting import labels
from colourtag.reporting.style import plot_style, save_figure, save_table

SIZES = (
    "background_tagger_efficiency",
    "b_tagging",
    "c_tagging",
    "light_tagging",
    "luminosity",
    "mass_resolution",
    "normalisation",
    "tagger_efficiency",
)
OPEN = ("fit.", "normalisation.", *(f"systematics.{name}" for name in SIZES))  # all else was settled by the run


def _overridden(earlier: dict[str, Any], later: Mapping[str, Any]) -> dict[str, Any]:
    """A cut gives way to an efficiency, and belongs to its tagger."""
    replaces_cut = "signal_efficiency" in later or later.get("tagger", earlier["tagger"]) != earlier["tagger"]
    return earlier | ({"cut": None} if replaces_cut else {}) | dict(later)


def _settings(run: Run, config: Config, luminosity: float | None, choices: Mapping[str, Any]) -> Settings:
    """The run's settings, changed by the file, then by the options."""
    sections = run.settings.model_dump()
    for name, section in load_settings(config).model_dump(exclude_unset=True).items():
        sections[name] = _overridden(sections[name], section) if name == "fit" else sections[name] | section
    if {"cut", "signal_efficiency"} <= choices.keys():
        raise ColourtagError("give only one of --cut and --signal-efficiency")
    sections["fit"] = _overridden(sections["fit"], choices)
    if luminosity is not None:
        sections["normalisation"]["luminosity_fb"] = luminosity
    settings = validated(Settings, sections, "options")
    changes = differences(run.settings.flat(), settings.flat())
    if settled := [change for change in changes if not change.startswith(OPEN)]:
        raise ColourtagError(f"{run.path}: was made with {settled[0]}; a fit cannot change that")
    return settings


def fit(
    run: Run | PathLike,
    *,
    config: Config = None,
    luminosity: float | None = None,
    data: PathLike | None = None,
    inject: float | None = None,
    **choices: Any,
) -> dict[str, Any]:
    """Do what `colourtag fit` does, and return its results.json. `choices` are the keys of the settings' [fit]."""
    run = Run(run.path if isinstance(run, Run) else run)
    settings = _settings(run, config, luminosity, choices)
    chosen, is_asimov = settings.fit, data is None
    if not is_asimov and inject is not None:
        raise ColourtagError(f"{data}: --inject sets the signal in Asimov data, and cannot go with --data")
    if not is_asimov and chosen.tagger != NO_TAGGER and chosen.cut is None:
        raise ColourtagError(f"{data}: give the cut on {chosen.tagger} that these data were divided by, with --cut")
    injected = 1.0 if inject is None else inject
    if not 0 <= injected <= 10:
        raise ColourtagError(f"--inject must lie between 0 and 10, not at {injected:g}")

    model = Model(run, settings)
    cuts = model.cuts(chosen.tagger, chosen.cut)
    categories = model.categories(cuts)
    _, expected = results.expectation(run, categories)
    counts = results.asimov(categories, injected) if data is None else read_data(Path(data), categories)
    specification = workspace(categories, counts)
    likelihood = Likelihood(specification)
    before, after = stacks.before_fit(likelihood), stacks.after_fit(likelihood)
    found = {
        "settings": chosen.model_dump(mode="json"),
        "systematics": settings.systematics.model_dump(mode="json"),
        "luminosity_fb": settings.normalisation.luminosity_fb,
        "cut": list(cuts.values) if len(cuts.values) > 1 else next(iter(cuts.values), None),
        "selection": summary.cut_in_words(chosen.tagger, cuts),
        "conditions": labels.conditions(run),
        "scope": summary.scope(model),
        "data": None if is_asimov else str(data),
        "injected": injected if is_asimov else None,
        "edges": {name: category.edges.tolist() for name, category in categories.items()},
        "yields": {name: stack.totals() for name, stack in before.items()},
        "fitted": {name: stack.total.tolist() for name, stack in after.items()},
        **expected,
        **results.measurement(likelihood, is_asimov),
        **results.comparison(model),
    }
    is_good = found["goodness_of_fit"]["describes_data"]
    found["cross_check"] = results.cross_check(model, categories, counts, is_asimov) if is_good else None
    found["summary"] = summary.summary(found)

    with derived_from(run, "fit") as folder, plot_style():
        write_json(folder / "results.json", found)
        write_json(folder / "workspace.json", specification)
        exports.write_shapes(folder / exports.SHAPES, categories, counts)
        configuration = exports.cabinetry_configuration(categories, counts)
        (folder / "cabinetry.yml").write_text(yaml.safe_dump(configuration, sort_keys=False), encoding="utf-8")
        (folder / "datacard.txt").write_text(exports.datacard(categories), encoding="utf-8")
        rows = [{"tagger": name, "expected_significance": value} for name, value in found["comparison"].items()]
        save_table(folder / "comparison.csv", [row | {"scope": found["scope"]} for row in rows])
        save_table(folder / "ranking.csv", found["ranking"])
        save_table(folder / "yields.csv", stacks.yield_rows(before, after, counts))
        for name, drawn, title in (("templates", before, "Before the fit"), ("post_fit", after, "After the fit")):
            for region, stacked in plots.stacked(model, cuts, drawn, counts, found, title):
                save_figure(folder / (f"{name}_{region}" if region else name), stacked)
        for figure in (plots.ranking, plots.comparison, plots.reach):
            save_figure(folder / figure.__name__, figure(found))
    return found
