"""The checks that a referee asks of a fit. Each gives a figure, and the limit that the figure must keep.

They use Asimov data and toys, and so say nothing about a blind region.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypedDict

import numpy as np

from colourtag.analysis.statistics import inference, nuisances, toys
from colourtag.analysis.statistics.categories import Axis, Cuts
from colourtag.analysis.statistics.comparison import signal_efficiencies
from colourtag.analysis.statistics.likelihood import Likelihood
from colourtag.analysis.statistics.model import Counts, asimov_counts
from colourtag.analysis.statistics.preparation import DataEvents, Prepared, prepare
from colourtag.analysis.statistics.samples import Events
from colourtag.analysis.statistics.templates import FitInputs
from colourtag.common.errors import ColourtagError

BIN_FACTOR = 3
LARGEST_GAIN_FROM_BINS = 1.05
RANDOM_TAGGERS = 12
LARGEST_GAIN_FROM_RANDOM_TAGGER = 1.015
RANDOM_VARIABLES = 4
LARGEST_GAIN_FROM_RANDOM_VARIABLE = 0.2  # in σ
LARGEST_INJECTION_BIAS = 0.1  # relative to the signal
TOYS = 400
LARGEST_PULL_MEAN = 0.2
LARGEST_PULL_WIDTH_ERROR = 0.15
LARGEST_FALSE_EXCLUSION = 0.08  # 5%, and nearly three errors of that many toys
TESTED_CURVATURE = 0.2
LARGEST_FALSE_SIGNAL = 0.5  # in errors of the signal strength
LARGEST_FALSE_CONSTRAINT = 1.5
TIGHT_CONSTRAINT = 0.3  # nuisances constrained below this are named
LARGEST_MC_ERROR = 0.1  # relative to the significance
RANDOM_COLUMN = "random number"


class Check(TypedDict):
    """It passes if `figure` is at most `limit`. The figure is None if a fit that the check needs was refused."""

    name: str
    figure: float | None
    limit: float
    passes: bool
    detail: str


def _check(name: str, figure: float | np.floating, limit: float, detail: str) -> Check:
    return Check(name=name, figure=float(figure), limit=limit, passes=bool(figure <= limit), detail=detail)


def random_numbers(events: Events, seed: int) -> np.ndarray:
    """A number in [0, 1) for each event, which stays with it under every variation. The mixing is SplitMix64's."""
    state = events.columns["event_id"].astype(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state = (state ^ (state >> np.uint64(shift))) * np.uint64(multiplier)
    return (state >> np.uint64(11)) / 2**53


class Validation:
    """Checks a fit.

    Args:
        prepared: its model.
        data: they matter only where a background is taken from them.
    """

    def __init__(self, prepared: Prepared, data: DataEvents | None = None) -> None:
        self._prepared = prepared
        self._inputs = prepared.templates.inputs.without_other_masses()
        self._data = data if self._inputs.from_data else None
        self._model = prepared.model
        self._likelihood = Likelihood(self._model)
        self._significance = inference.expected_significance(self._likelihood)

    def all_checks(self) -> list[Check]:
        """Run every check that applies to the fit."""
        steps = (
            self.bins,
            self.random_tagger,
            self.random_variable,
            self.injected_signals,
            self.toys,
            self.false_signals,
            self.mc_error,
        )
        checks: list[Check] = []
        for step in steps:
            try:
                checks += step()
            except ColourtagError as error:
                name = step.__name__.replace("_", " ")
                checks.append(Check(name=name, figure=None, limit=0.0, passes=False, detail=f"not done: {error}"))
        return checks

    def _likelihood_of(
        self,
        cuts: Cuts | None = None,
        change_axis: Callable[[Axis], Axis] = lambda axis: axis,
        change_events: Callable[[Events], Events] = lambda events: events,
    ) -> Likelihood:
        """That of the fit with other cuts, bins or columns."""
        inputs = self._changed(change_events)
        regions = tuple(region._replace(axis=change_axis(region.axis)) for region in inputs.regions)
        inputs = replace(inputs, regions=regions, cuts=inputs.cuts if cuts is None else cuts)
        data = self._data and self._data._replace(samples=tuple(map(change_events, self._data.samples)))
        return Likelihood(prepare(inputs, data).model)

    def _changed(self, change_events: Callable[[Events], Events]) -> FitInputs:
        processes = {name: process.changed(change_events) for name, process in self._inputs.processes.items()}
        return replace(self._inputs, processes=processes)

    def bins(self) -> Iterator[Check]:
        """Noise looks like information, the more so the finer the bins are."""
        if self._inputs.from_data and self._prepared.data and not self._data:
            return  # the background comes from histograms, which cannot be binned anew
        changes: dict[str, Callable[[Axis], Axis]] = {
            "finer bins": lambda axis: axis.divided(BIN_FACTOR),
            "coarser bins": lambda axis: axis.merged(BIN_FACTOR),
        }
        for name, change in changes.items():
            significance = inference.expected_significance(self._likelihood_of(change_axis=change)).value
            detail = f"{significance:.2f}σ with bins {BIN_FACTOR} times {name.split()[0]}, over the fit's own"
            yield _check(name, significance / self._significance.value, LARGEST_GAIN_FROM_BINS, detail)

    def random_tagger(self) -> Iterator[Check]:
        """Dividing the events at random must gain nothing. A transfer factor has no fit without a tagger."""
        if self._inputs.from_data:
            return
        untagged = inference.expected_significance(self._likelihood_of(Cuts())).value
        cuts = Cuts(RANDOM_COLUMN).at(1 - efficiency for efficiency in signal_efficiencies(self._inputs))
        tagged = [
            inference.expected_significance(self._likelihood_of(cuts, change_events=_with_random_tagger(seed))).value
            for seed in range(RANDOM_TAGGERS)
        ]
        detail = (
            f"{np.mean(tagged):.2f}σ on average with {RANDOM_TAGGERS} random taggers, over {untagged:.2f}σ with none"
        )
        yield _check("random tagger", np.mean(tagged) / untagged, LARGEST_GAIN_FROM_RANDOM_TAGGER, detail)

    def random_variable(self) -> Iterator[Check]:
        """Bins of a random number must neither gain over a single bin, nor constrain any variation more."""
        if self._inputs.from_data:  # a single bin could not tell the signal from the transfer factor
            return
        axes = {region.axis for region in self._inputs.regions}
        gains = []
        tightenings = []
        for seed in range(RANDOM_VARIABLES):
            randomised = _with_random_variable(axes, seed)
            binned = self._likelihood_of(change_axis=_on_random_column, change_events=randomised)
            single = self._likelihood_of(change_axis=_as_one_random_bin, change_events=randomised)
            gains.append(inference.expected_significance(binned).value - inference.expected_significance(single).value)
            tightenings.append(self._tightenings(binned, single))
        detail = "σ gained on average by the fit's bins of a random variable, over a single bin"
        yield _check("random variable", np.mean(gains), LARGEST_GAIN_FROM_RANDOM_VARIABLE, detail)

        names = sorted(set().union(*tightenings))
        if not names:
            return
        tightening = {name: np.mean([entry.get(name, 1.0) for entry in tightenings]) for name in names}
        worst = max(names, key=lambda name: tightening[name])
        detail = f"the factor by which those bins shrink the error of {worst}, the variation that they constrain most"
        tight = [
            f"{name} ({error:.2f})" for name, error in _errors(self._likelihood).items() if error < TIGHT_CONSTRAINT
        ]
        if tight:
            detail += f". The real fit constrains to below {TIGHT_CONSTRAINT}: {', '.join(tight)}"
        yield _check("over-constrained nuisances", tightening[worst], LARGEST_FALSE_CONSTRAINT, detail)

    def _tightenings(self, binned: Likelihood, single: Likelihood) -> dict[str, float]:
        """For each variation of the events, its error with a single bin over that with many."""
        variations = {name for process in self._inputs.processes.values() for name in process.samples[0].variations}
        if self._inputs.mass_shifts:
            variations |= {"energy_scale", "mass_resolution"}
        single_errors = _errors(single)
        errors = _errors(binned)
        return {name: single_errors.get(name, 1.0) / errors[name] for name in variations & errors.keys()}

    def injected_signals(self) -> Iterator[Check]:
        """The signal is injected as it was simulated, so a peak that smoothing has flattened shows as a bias."""
        templates = self._prepared.templates
        signals = [templates.spectra[name] for name, process in self._inputs.processes.items() if process.is_signal]
        unsmoothed = templates.rebinned(np.sum([spectra.unsmoothed for spectra in signals], axis=0), self._model)
        background = asimov_counts(self._model, 0)
        displaced = self._likelihood.parameters.start + 0.5

        fitted = {}
        for injected in (0, 1, 2):
            counts = {name: (background[name] + injected * unsmoothed[name]).clip(0) for name in background}
            fitted[injected] = self._likelihood.fit(self._likelihood.as_data(counts), start=displaced).strength
        bias = max(abs(strength - injected) / max(injected, 1) for injected, strength in fitted.items())
        detail = "signal strengths of 0, 1 and 2 come back as {:z.2f}, {:.2f} and {:.2f}".format(*fitted.values())
        yield _check("injected signals", bias, LARGEST_INJECTION_BIAS, detail)

    def toys(self) -> Iterator[Check]:
        """The toys hold the signal that the fit expects to exclude, where the coverage of its limits matters."""
        likelihood = self._likelihood
        strength = inference.expected_limits(likelihood)[inference.BAND.index(0)].value
        truth = likelihood.asimov(strength)
        without_signal = likelihood.asimov(0)
        median_root = inference.signed_root(likelihood, without_signal, likelihood.fit(without_signal), strength)

        random = np.random.default_rng(0)
        pulls = []
        exclusions = []
        for _ in range(TOYS):
            toy = toys.draw(likelihood, truth, random)
            best = likelihood.fit(toy, start=truth.centres)
            at_truth = inference.fit_at(likelihood, toy, strength, best)
            # In units of the profile likelihood, as the quoted interval is.
            pulls.append(np.sign(best.strength - strength) * inference.root(at_truth, best))
            physical = best if best.strength > 0 else inference.fit_at(likelihood, toy, 0, best)
            root = inference.root(at_truth, physical) if best.strength < strength else 0.0
            exclusions.append(inference.log_cls(root, median_root) < np.log(1 - inference.CONFIDENCE))

        toy_words = f"{TOYS} toys with a signal strength of {strength:.3g}"
        mean = np.mean(pulls)
        width = np.std(pulls)
        yield _check("mean of pulls", abs(mean), LARGEST_PULL_MEAN, f"the mean is {mean:.2f} in {toy_words}")
        yield _check("width of pulls", abs(width - 1), LARGEST_PULL_WIDTH_ERROR, f"the width is {width:.2f}")
        detail = "the share of those toys whose asymptotic 95% limit excludes the truth"
        yield _check("coverage of limits", np.mean(exclusions), LARGEST_FALSE_EXCLUSION, detail)

    def false_signals(self) -> Iterator[Check]:
        """The signal that is fitted to data which have none, but whose backgrounds differ from the model's."""
        for name, counts in self._other_backgrounds():
            best = self._likelihood.fit(self._likelihood.as_data(counts))
            error = self._likelihood.strength_error(best)
            detail = f"the signal strength is {best.strength:z.2f} ± {error:.2f}"
            yield _check(f"false signal: {name}", abs(best.strength) / error, LARGEST_FALSE_SIGNAL, detail)

    def _other_backgrounds(self) -> Iterator[tuple[str, Counts]]:
        templates = self._prepared.templates
        layout = templates.layout
        nominal = {
            name: templates.spectra[name].nominal
            for name, process in self._inputs.processes.items()
            if not process.is_signal and name != self._inputs.from_data
        }

        changes: dict[str, np.ndarray] = {}
        for name, spectrum in nominal.items():
            for variant, samples in self._inputs.processes[name].variants.items():
                ratios = nuisances.variant_ratios(spectrum, samples, layout)
                shared = nuisances.with_shares(spectrum, ratios.shares, layout)
                changes[variant] = changes.get(variant, 0) + nuisances.reshaped(shared, ratios.shape, layout) - spectrum
        without_variants = [name for name in templates.large_backgrounds if not self._inputs.processes[name].variants]
        if without_variants:
            large = np.sum([nominal[name] for name in without_variants], axis=0)
            bulge = -TESTED_CURVATURE * nuisances.polynomial(layout, 2) * nuisances.in_cut_range(layout, 0)
            changes[f"{TESTED_CURVATURE:.0%} curvature"] = nuisances.reshaped(large, 1 + bulge, layout) - large

        background = asimov_counts(self._model, 0)
        for name, change in changes.items():
            rebinned = templates.rebinned(change, self._model)
            yield name, {category: (background[category] + rebinned[category]).clip(0) for category in background}
        if self._inputs.from_data in templates.spectra:
            simulated = templates.spectra[self._inputs.from_data].nominal
            yield (
                f"simulated {self._inputs.from_data}",
                templates.rebinned(sum(nominal.values(), simulated), self._model),
            )

    def mc_error(self) -> Iterator[Check]:
        value, error = self._significance
        yield _check("MC error", error / value, LARGEST_MC_ERROR, f"the significance is {value:.2f} ± {error:.2f}σ")


def _errors(likelihood: Likelihood) -> dict[str, float]:
    """The error that Asimov data leave to each nuisance that has a constraint."""
    data = likelihood.asimov(1)
    errors = np.sqrt(np.diag(likelihood.covariance(likelihood.at(data.centres, data))))
    parameters = likelihood.parameters
    return {parameters.names[number]: float(errors[number]) for number in np.flatnonzero(~parameters.is_free)}


def _with_random_tagger(seed: int) -> Callable[[Events], Events]:
    return lambda events: replace(events, columns={**events.columns, RANDOM_COLUMN: random_numbers(events, seed)})


def _on_random_column(axis: Axis) -> Axis:
    return axis._replace(column=f"random {axis.column} from {axis.edges[0]} to {axis.edges[-1]}", is_integer=False)


def _as_one_random_bin(axis: Axis) -> Axis:
    return _on_random_column(axis).merged(len(axis.edges))


def _with_random_variable(axes: set[Axis], seed: int) -> Callable[[Events], Events]:
    """Events in the fitted range are spread evenly over it, and the others stay outside."""

    def change(events: Events) -> Events:
        columns = dict(events.columns)
        for axis in axes:
            low, high = axis.edges[0], axis.edges[-1]
            values = events.columns[axis.column]
            is_inside = (low <= values) & (values < high)
            spread = low + (high - low) * random_numbers(events, seed)
            columns[_on_random_column(axis).column] = np.where(is_inside, spread, values)
        return replace(events, columns=columns)

    return change
