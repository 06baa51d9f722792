"""The figures of a fit's results."""

import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from colourtag.analysis.statistics.comparison import NO_TAGGER
from colourtag.analysis.statistics.results import FitResults
from colourtag.analysis.statistics.scan import Scan
from colourtag.plots import labels
from colourtag.plots.style import BLUE, ORANGE, heading, panels, tagger_style

MOST_RANKED = 20
ROW_HEIGHT = 0.3  # inches
SCOPE_WIDTH = 120  # characters


def ranking(results: FitResults) -> Figure:
    """The nuisances with the largest effects on the signal strength, and their pulls."""
    impacts = results["ranking"][:MOST_RANKED][::-1]
    figure, (effects, pulls) = panels(2, width=4.2, height=1.3 + ROW_HEIGHT * len(impacts), left=3.4)
    rows = np.arange(len(impacts))

    effects.barh(rows, [impact["up"] for impact in impacts], color=BLUE, label="Nuisance +1σ")
    effects.barh(rows, [impact["down"] for impact in impacts], color=ORANGE, label="Nuisance −1σ")
    effects.set_yticks(rows, [labels.nuisance(impact["name"]) for impact in impacts])
    effects.set(xlabel="Change of the signal strength")
    effects.locator_params(axis="x", nbins=5)
    effects.legend(loc="lower right")

    pulls.axvspan(-1, 1, color="0.9")
    errors = [impact["constraint"] for impact in impacts]
    pulls.errorbar([impact["pull"] for impact in impacts], rows, xerr=errors, fmt="ko", ms=4)
    pulls.set(xlabel="Fitted pull, or floating factor", yticks=[], ylim=effects.get_ylim())
    heading(figure, results["conditions"])
    return figure


def _tagger_label(name: str) -> str:
    return "no tagger" if name == NO_TAGGER else labels.plain(name)


def _state_scope(figure: Figure, results: FitResults) -> None:
    scope = labels.with_processes(labels.plain(results["scope"]))
    lines = textwrap.wrap(scope, SCOPE_WIDTH, break_long_words=False)
    heading(figure, "\n".join([results["conditions"], *lines]), size=8)


def comparison(results: FitResults) -> Figure:
    """The expected significance with each tagger, with its MC error."""
    significances = {name: value for name, value in results["comparison"].items() if value is not None}
    names = sorted(significances, key=lambda name: significances[name])
    figure, (ax,) = panels(1, width=5.6, height=1.3 + ROW_HEIGHT * len(names), left=1.9, top=0.6)
    bars = ax.barh(
        [_tagger_label(name) for name in names],
        [significances[name] for name in names],
        xerr=[results["comparison_mc_errors"][name] for name in names],
        color=BLUE,
    )
    ax.bar_label(bars, fmt="%.2f", padding=3)
    ax.set_xlabel(f"Expected significance at {labels.luminosity(results['luminosity_fb'])} [σ]")
    ax.set_xlim(0, 1.15 * ax.get_xlim()[1])
    _state_scope(figure, results)
    return figure


def reach(results: FitResults) -> Figure:
    """The expected significance against the luminosity."""
    figure, (ax,) = panels(1, width=6.2, height=4.6, top=0.6)
    curves = results["reach"]
    taggers = sorted(results["comparison"].keys() - {NO_TAGGER})  # in the order that gives them the report's styles
    for name in sorted(curves["significance"], key=lambda name: -(results["comparison"][name] or 0)):
        significances = np.array(curves["significance"][name], float)
        errors = np.array(curves["mc_error"][name], float)
        if np.isnan(significances).all():
            continue
        style = tagger_style(None if name == NO_TAGGER else taggers.index(name))
        ax.errorbar(curves["luminosity_fb"], significances, errors, label=_tagger_label(name), ms=3, **style)
    ax.set(xlabel="Luminosity [fb$^{-1}$]", ylabel="Expected significance [σ]", ylim=(0, 1.3 * ax.get_ylim()[1]))
    ax.set(xlim=(0.8 * curves["luminosity_fb"][0], 1.25 * curves["luminosity_fb"][-1]), xscale="log")
    ax.set_title("A curve ends where the simulated events become too few", size=9)
    ax.grid(color="0.9")
    if ax.get_legend_handles_labels()[0]:
        ax.legend(ncols=3, loc="upper left", fontsize=8)
    _state_scope(figure, results)
    return figure


def scan(masses: Scan, results: FitResults) -> Figure:
    """The limit on σ × BR against the mass and, with data, the local p-value."""
    points = masses["points"]
    is_observed = masses["largest_excess_gev"] is not None
    figure, axes = panels(1 + is_observed, width=6.2, height=4.6, left=0.9, gap=1.0, top=0.6)
    mass = [point["mass_gev"] for point in points]
    lowest, low, median, high, highest = np.transpose([point["expected_limits_pb"] for point in points])

    limits: Axes = axes[0]
    limits.fill_between(mass, lowest, highest, color="#85d1fb", label="95% expected")
    limits.fill_between(mass, low, high, color="#ffdf7f", label="68% expected")
    limits.plot(mass, median, "k--", label="Median expected")
    if is_observed:
        limits.plot(mass, [point["observed_limit_pb"] for point in points], "ko-", ms=4, label="Observed")
        axes[1].plot(mass, [point["local_p_value"] for point in points], "ko-", ms=4)
        axes[1].set(xlabel="Signal mass [GeV]", ylabel="Local p-value", yscale="log")
        axes[1].set_title(f"Global p-value {masses['global_p_value']:.2g}", size=9)
    limits.set(xlabel="Signal mass [GeV]", ylabel="95% CL limit on σ × BR [pb]", yscale="log")
    limits.legend()
    _state_scope(figure, results)
    return figure
