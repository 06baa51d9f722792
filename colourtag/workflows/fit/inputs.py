"""All that a fit takes from a run."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from colourtag.analysis.settings import Settings
from colourtag.analysis.statistics import metrics
from colourtag.analysis.statistics.categories import Cuts, identifier
from colourtag.analysis.statistics.comparison import NO_TAGGER
from colourtag.analysis.statistics.processes import absent_backgrounds
from colourtag.analysis.statistics.samples import Events
from colourtag.analysis.statistics.templates import FitInputs, MassShifts
from colourtag.common.errors import ColourtagError
from colourtag.plots.labels import PROCESSES as STANDARD_PROCESSES
from colourtag.processors.storage.run_folder import Run
from colourtag.workflows.fit.axes import fitted_regions
from colourtag.workflows.fit.samples import SampleReader, fitted_samples


class RunInputs(NamedTuple):
    """What was read.

    Attributes:
        inputs: of the main fit.
        taggers: by name, the columns that are compared, without any cuts yet.
        data: the events of the samples with the role "data".
        cross_check: the processes that a second fit takes as the signal.
        absent: the backgrounds that the settings name, and that the run has no samples of.
        cross_sections_pb: by mass, that of the signal.
    """

    inputs: FitInputs
    taggers: Mapping[str, Cuts]
    data: tuple[Events, ...]
    cross_check: list[str]
    absent: list[str]
    cross_sections_pb: Mapping[float, float]


def read_inputs(run: Run, settings: Settings) -> RunInputs:
    """Read the jet tables, once for all taggers."""
    chosen = settings.fit
    if chosen.level not in run.levels:
        raise ColourtagError(f"has no {chosen.level} level; add --level {run.levels[0]}")
    names = [name for name in (*run.taggers(chosen.level), chosen.tagger) if name != NO_TAGGER]
    columns = {name: run.discriminant(name, chosen.level) for name in names}
    regions = fitted_regions(run, chosen)
    samples = fitted_samples(run)

    reader = SampleReader(run, settings, [*columns.values(), *(region.axis.column for region in regions)])
    for sample in (*samples, *run.with_role("data")):
        reader.require_disjoint(sample, [region.name for region in regions])
    processes = reader.processes(samples)
    data = tuple(reader.data(name) for name in run.with_role("data"))
    if chosen.regions:
        rows = [row for row, region in enumerate(run.outline.regions) if region.name in chosen.regions]
        in_fitted_regions = partial(Events.in_regions, rows=rows)
        processes = {name: process.changed(in_fitted_regions) for name, process in processes.items()}
        data = tuple(map(in_fitted_regions, data))

    sizes = settings.systematics
    mass_shifts = MassShifts(sizes.energy_scale, sizes.mass_resolution) if chosen.mass_shifts else None
    inputs = FitInputs(processes, regions, Cuts(), chosen, mass_shifts)
    _check_signals(inputs)

    listed = run.processes(samples)
    absent = absent_backgrounds("floating", chosen.floating, inputs.processes, listed, STANDARD_PROCESSES)
    absent += absent_backgrounds("cross_check", chosen.cross_check, inputs.processes, listed, STANDARD_PROCESSES)
    if chosen.transfer_factor:
        process = chosen.transfer_factor.process
        absent_backgrounds("transfer_factor", [process], inputs.processes, listed, may_be_absent=[process])

    taggers = {NO_TAGGER: Cuts()} | {name: _tagger(run, inputs, name, column) for name, column in columns.items()}
    return RunInputs(
        inputs=replace(inputs, cuts=_cuts(run, inputs, taggers[chosen.tagger])),
        taggers=taggers,
        data=data,
        cross_check=[identifier(name) for name in chosen.cross_check if name not in absent],
        absent=absent,
        cross_sections_pb={mass: _cross_section(run, mass) for mass in inputs.masses},
    )


def _check_signals(inputs: FitInputs) -> None:
    if not inputs.signals or not (inputs.backgrounds or inputs.from_data):
        raise ColourtagError("a fit needs a sample with the role 'signal', and a background")
    without_mass = [signal.samples[0].name for signal in inputs.signals if signal.mass is None]
    if inputs.masses and without_mass:
        raise ColourtagError(f"the signal '{without_mass[0]}' has no `mass_gev`, though other signals have")
    if inputs.settings.signal_mass not in (None, *inputs.masses):
        known = ", ".join(f"{mass:g}" for mass in inputs.masses) or "none"
        raise ColourtagError(f"no signal has `mass_gev` {inputs.settings.signal_mass:g}; known are: {known}")


def _cross_section(run: Run, mass: float) -> float:
    signals = [run.samples[name] for name in run.with_role("signal")]
    return sum((signal.cross_section_pb or 0) * signal.k_factor for signal in signals if signal.mass_gev == mass)


def _tagger(run: Run, inputs: FitInputs, name: str, column: str) -> Cuts:
    """A tagger's signal lies at high scores. That of any other column lies where the simulation has it."""
    level = inputs.settings.level
    if name in run.taggers(level):
        return Cuts(column)
    if not inputs.backgrounds:
        raise ColourtagError(f"without a simulated background, it is not known which side of {name} is to pass")
    placeholder = run.placeholder(column, level)
    plain = Cuts(column)
    sign = metrics.direction(plain.scored(inputs.signals), plain.scored(inputs.backgrounds), placeholder)
    return Cuts(column, sign=sign, placeholder=placeholder)


def _cuts(run: Run, inputs: FitInputs, tagger: Cuts) -> Cuts:
    """Unless they are given, the cuts are those that keep the asked shares of the run's selected signal."""
    chosen = inputs.settings
    if chosen.tagger == NO_TAGGER:
        return tagger
    if chosen.cut is None:
        return tagger.keeping(np.atleast_1d(chosen.signal_efficiency), inputs.signals)

    values = np.atleast_1d(chosen.cut)
    scores = tagger.scored(inputs.processes.values()).score
    gives_probabilities = chosen.tagger in run.taggers(chosen.level) and np.all((scores >= 0) & (scores <= 1))
    if gives_probabilities and not np.all((values > 0) & (values < 1)):
        raise ColourtagError(f"the cut on a tagger's score must lie between 0 and 1, not at {chosen.cut}")
    return tagger.at(values.tolist())
