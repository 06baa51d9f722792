"""The figures of a fit."""

import textwrap
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from colourtag.fitting.model import NO_TAGGER, Cuts, Model
from colourtag.fitting.stacks import Stack
from colourtag.reporting import labels
from colourtag.reporting.style import BLUE, ORANGE, heading, panels, split_off_ratio, tagger_style

BAND = {"fill": True, "facecolor": "none", "hatch": "////", "edgecolor": "0.3", "linewidth": 0}
MOST_RANKED = 20


def _draw_stack(ax: Axes, stack: Stack, counts: np.ndarray, edges: np.ndarray, colours: Mapping[str, str]) -> Axes:
    """Returns the ratio panel."""
    widths, total, below = np.diff(edges), stack.total, np.zeros(len(counts))
    for name in (name for name in colours if name in stack.spectra):
        above = below + stack.spectra[name] / widths
        ax.stairs(above, edges, baseline=below, fill=True, color=colours[name], linewidth=0, label=labels.process(name))
        below = above
    ratio, centres = split_off_ratio(ax), edges[:-1] + widths / 2
    for panel, unit in ((ax, widths), (ratio, total.clip(1e-9))):
        panel.stairs(
            (total + stack.error) / unit, edges, baseline=(total - stack.error) / unit, label="Uncertainty", **BAND
        )
        panel.errorbar(centres, counts / unit, np.sqrt(counts) / unit, fmt="ko", ms=2.5, linewidth=0.9, label="Data")
    ax.set(ylabel="Events / GeV", xlim=edges[[0, -1]], ylim=(0, None))
    ratio.set_ylabel("Data / model", size=8)
    ratio.set(xlim=edges[[0, -1]], ylim=(0.35, 1.65), yticks=[0.5, 1, 1.5])
    return ratio


def stacked(
    model: Model, cuts: Cuts, stacks: Mapping[str, Stack], counts: Mapping[str, np.ndarray], results: Any, title: str
) -> Iterator[tuple[str | None, Figure]]:
    """For each region a figure, with a panel for each category and a last one for the legend."""
    by_yield = sorted(model.processes, key=lambda name: -sum(s.totals().get(name, 0) for s in stacks.values()))
    colours = labels.process_colours(sorted(by_yield, key=lambda name: model.processes[name].is_signal))
    places = model.category_names(cuts)
    ranges = dict(zip(cuts.names, _ranges(results["settings"]["tagger"], cuts), strict=True))
    for region in dict.fromkeys(places[name][0] for name in stacks):
        names = [name for name in stacks if places[name][0] == region]
        figure, axes = panels(len(names) + 1, columns=5, width=3.9, height=3.9, top=0.35)
        legend: dict[str, Any] = {}
        for ax, name in zip(axes, names, strict=False):
            ratio = _draw_stack(ax, stacks[name], counts[name], np.array(results["edges"][name]), colours)
            ratio.set_xlabel(labels.column(model.run, results["settings"]["mass"]))
            ax.set_title(ranges[places[name][1]], size=10)
            handles, texts = ax.get_legend_handles_labels()
            legend |= dict(zip(texts, handles, strict=True))
        order = [*map(labels.process, reversed(colours)), "Uncertainty", "Data"]
        shown = {text: legend[text] for text in order if text in legend}
        if results["data"] is None:
            shown["Asimov data"] = shown.pop("Data")
        axes[-1].axis("off")
        axes[-1].legend(shown.values(), shown.keys(), loc="center left", fontsize=10, title=title, borderaxespad=-2)
        where = [model.regions[region].label] if region else []
        conditions = [labels.conditions(model.run), f"{results['luminosity_fb']:g} fb$^{{-1}}$", *where]
        heading(figure, "; ".join(conditions))
        yield region, figure


def _ranges(tagger: str, cuts: Cuts) -> list[str]:
    """Each category in words."""
    if not cuts.values:
        return ["No tagger"]
    name, values = labels.plain(tagger), [f"{value:.3g}" for value in cuts.values]
    above, below = (">", "<")[:: cuts.sign]
    between = [f"{name} {above} {loose}, {below} {tight}" for tight, loose in pairwise(values)]
    return [f"{name} {above} {values[0]}", *between, f"{name} {below} {values[-1]}"]


def ranking(results: dict[str, Any]) -> Figure:
    impacts = results["ranking"][:MOST_RANKED][::-1]
    figure, (impact, pull) = panels(2, width=4.2, height=1.3 + 0.3 * len(impacts), left=3.4)
    rows = np.arange(len(impacts))
    for direction, colour, sign in (("up", BLUE, "+"), ("down", ORANGE, "−")):
        impact.barh(rows, [found[direction] for found in impacts], color=colour, label=f"Nuisance {sign}1σ")
    impact.set_yticks(rows, [labels.nuisance(found["name"]) for found in impacts])
    impact.set(xlabel="Change of the signal strength")
    impact.locator_params(axis="x", nbins=5)
    impact.legend(loc="lower right")
    pull.axvspan(-1, 1, color="0.9")
    pulls, errors = ([found[key] for found in impacts] for key in ("pull", "constraint"))
    pull.errorbar(pulls, rows, xerr=errors, fmt="ko", ms=4)
    pull.set(xlabel="Fitted pull, or floating factor", yticks=[], ylim=impact.get_ylim())
    heading(figure, results["conditions"])
    return figure


def _name(tagger: str) -> str:
    return "no tagger" if tagger == NO_TAGGER else tagger


def _state_scope(figure: Figure, results: dict[str, Any]) -> None:
    scope = labels.with_processes(labels.plain(results["scope"]))
    heading(figure, "\n".join([results["conditions"], *textwrap.wrap(scope, 120, break_long_words=False)]), size=8)


def comparison(results: dict[str, Any]) -> Figure:
    found = sorted((value, _name(name)) for name, value in results["comparison"].items() if value is not None)
    figure, (ax,) = panels(1, width=5.6, height=1.3 + 0.3 * len(found), left=1.3, top=0.6)
    ax.bar_label(ax.barh([name for _, name in found], [value for value, _ in found], color=BLUE), fmt="%.2f", padding=3)
    ax.set(
        xlabel=f"Expected significance at {results['luminosity_fb']:g} fb$^{{-1}}$ [σ]",
        xlim=(0, 1.15 * ax.get_xlim()[1]),
    )
    _state_scope(figure, results)
    return figure


def reach(results: dict[str, Any]) -> Figure:
    figure, (ax,) = panels(1, width=6.2, height=4.6, top=0.6)
    curves = results["reach"]["significance"]
    taggers = sorted(results["comparison"].keys() - {NO_TAGGER})  # in the order that gives them the report's styles
    for name in sorted(curves, key=lambda name: -curves[name][-1]):
        style = tagger_style(None if name == NO_TAGGER else taggers.index(name))
        ax.plot(results["reach"]["luminosity_fb"], curves[name], label=_name(name), ms=3, **style)
    ax.set(xscale="log", xlabel="Luminosity [fb$^{-1}$]", ylabel="Expected significance [σ]", ylim=(0, None))
    ax.set_title("Without the simulation's statistical uncertainty", size=9)
    ax.grid(color="0.9")
    if curves:
        ax.legend(ncols=2, loc="upper left")
    _state_scope(figure, results)
    return figure
