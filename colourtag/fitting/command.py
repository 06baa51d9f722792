"""`colourtag fit`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from colourtag.analysis.settings import Settings, differences
from colourtag.analysis.statistics.inference import Likelihood
from colourtag.analysis.statistics.templates import Channel
from colourtag.analysis.statistics.workspace import workspace
from colourtag.common.errors import ColourtagError
from colourtag.common.files import PathLike, whole, write_json
from colourtag.common.locks import sole_writer
from colourtag.common.validation import suggestion, validated
from colourtag.fitting import exports, plots
from colourtag.fitting.model import NO_TAGGER, Model, read_data
from colourtag.processors.configuration import Config, load_settings
from colourtag.processors.storage.run_folder import Run
from colourtag.reporting.style import plot_style, save_figure, save_table

# What was settled when the run was made: all but these.
OPEN = (
    "fit.",
    "normalisation.",
    *(f"systematics.{name}" for name in ("b_tagging", "luminosity", "normalisation", "tagger_efficiency")),
)


def _settings(run: Run, config: Config, luminosity: float | None, choices: Mapping[str, Any]) -> Settings:
    """The run's settings, changed by the file, then by the options."""
    sections = run.settings.model_dump()
    for name, section in load_settings(config).model_dump(exclude_unset=True).items():
        sections[name] |= section
    sections["fit"] |= ({"cut": None} if "signal_efficiency" in choices else {}) | dict(choices)
    if luminosity is not None:
        sections["normalisation"]["luminosity_fb"] = luminosity
    settings = validated(Settings, sections, "options")
    if changed := [
        change for change in differences(run.settings.flat(), settings.flat()) if not change.startswith(OPEN)
    ]:
        raise ColourtagError(f"{run.path}: was made with {changed[0]}; a fit cannot change that")
    return settings


def _asimov(channels: Mapping[str, Channel], signal_strength: float) -> dict[str, np.ndarray]:
    return {name: channel.expected(signal_strength) for name, channel in channels.items()}


def _comparison(model: Model) -> dict[str, float | None]:
    """Each tagger's expected significance; None where the simulation is too small for a fit."""
    found: dict[str, float | None] = {}
    for tagger in [NO_TAGGER, *model.taggers]:
        try:
            channels = model.channels(tagger, None if tagger == NO_TAGGER else model.cut(tagger))
            likelihood = Likelihood(workspace(channels, _asimov(channels, 1)))
            found[tagger] = likelihood.significance(likelihood.observed)
        except ColourtagError:
            found[tagger] = None
    return found


def _inference(likelihood: Likelihood, is_asimov: bool) -> dict[str, Any]:
    data, config = likelihood.observed, likelihood.config
    best = likelihood.fit(data, errors=True)
    fitted = likelihood.model.expected_actualdata(best.values)
    return {
        "signal_strength": float(best.values[likelihood.poi]),
        "error": float(best.errors[likelihood.poi]),
        "interval": likelihood.interval(data, best),
        "error_from_data_statistics": likelihood.error_without(data, best, ""),
        "error_without_simulation_statistics": likelihood.error_without(data, best, "staterror"),
        "expected_significance": likelihood.significance(likelihood.asimov(1)),
        "expected_limits": likelihood.expected_limits(),
        "observed_significance": None if is_asimov else likelihood.significance(data),
        "observed_limit": None if is_asimov else likelihood.observed_limit(data),
        "ranking": [impact._asdict() for impact in likelihood.ranking(data, best)],
        "fitted": {name: fitted[bins].tolist() for name, bins in config.channel_slices.items()},
    }


def _summary(results: dict[str, Any]) -> str:
    choices = results["settings"]
    cut = "no tagger" if results["cut"] is None else f"{choices['tagger']} > {results['cut']:.3f}"
    source = f"Asimov data with signal strength {results['injected']:g}" if results["data"] is None else results["data"]
    text = (
        f"Fit of {choices['mass']} at {choices['level']} level, with {cut}, to {source}, at "
        f"{results['luminosity_fb']:g}/fb.\n"
        f"Signal strength {round(results['signal_strength'], 2) + 0:.2f} ± {results['error']:.2f} "
        f"(68% interval {results['interval'][0]:.2f} to {results['interval'][1]:.2f}; "
        f"± {results['error_from_data_statistics']:.2f} from data statistics alone).\n"
        f"Expected: significance {results['expected_significance']:.2f}σ; "
        f"95% CL limit without signal {results['expected_limits'][2]:.2f}."
    )
    if results["data"] is not None:
        text += (
            f"\nObserved: significance {results['observed_significance']:.2f}σ; limit {results['observed_limit']:.2f}."
        )
    return text


def fit(
    run: Run | PathLike,
    *,
    config: Config = None,
    luminosity: float | None = None,
    data: PathLike | None = None,
    inject: float = 1.0,
    **choices: Any,
) -> dict[str, Any]:
    """Do what `colourtag fit` does, and return its results.json. `choices` are the keys of the settings' [fit]."""
    run = Run(run.path if isinstance(run, Run) else run)
    settings = _settings(run, config, luminosity, choices)
    model, tagger = Model(run, settings), settings.fit.tagger
    if tagger not in (known := [*model.taggers, NO_TAGGER]):
        raise ColourtagError(
            f"{run.path}: has no tagger '{tagger}'. Choose one with --tagger; {suggestion(tagger, known)}"
        )
    cut = None if tagger == NO_TAGGER else settings.fit.cut or model.cut(tagger)
    channels = model.channels(tagger, cut)
    counts = _asimov(channels, inject) if data is None else read_data(Path(data), channels)
    specification = workspace(channels, counts)
    results = {
        "settings": settings.fit.model_dump(mode="json"),
        "systematics": settings.systematics.model_dump(mode="json"),
        "luminosity_fb": settings.normalisation.luminosity_fb,
        "cut": cut,
        "data": None if data is None else str(data),
        "injected": inject if data is None else None,
        "edges": {name: channel.edges.tolist() for name, channel in channels.items()},
        "yields": {
            name: {s: float(t.nominal.sum()) for s, t in channel.samples.items()} for name, channel in channels.items()
        },
        **_inference(Likelihood(specification), is_asimov=data is None),
        "comparison": _comparison(model),
    }
    results["summary"] = _summary(results)

    with sole_writer(run.path), whole(run.path / "fit") as folder, plot_style():
        write_json(folder / "results.json", results)
        write_json(folder / "workspace.json", specification)
        exports.write_shapes(folder / exports.SHAPES, channels, counts)
        configuration = exports.cabinetry_configuration(channels, counts)
        (folder / "cabinetry.yml").write_text(yaml.safe_dump(configuration, sort_keys=False), encoding="utf-8")
        (folder / "datacard.txt").write_text(exports.datacard(channels), encoding="utf-8")
        save_table(
            folder / "comparison.csv",
            [{"tagger": k, "expected_significance": v} for k, v in results["comparison"].items()],
        )
        save_table(folder / "ranking.csv", results["ranking"])
        save_figure(folder / "templates", plots.templates(channels, counts, results))
        save_figure(folder / "ranking", plots.ranking(results))
        save_figure(folder / "comparison", plots.comparison(results))
    return results
