"""The figures of a fit."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from colourtag.analysis.selection.channels import channels
from colourtag.analysis.selection.regions import Region
from colourtag.fitting.model import NO_TAGGER, Cuts, Model
from colourtag.fitting.stacks import Stack
from colourtag.reporting import labels
from colourtag.reporting.style import BLUE, ORANGE, heading, panels, split_off_ratio, tagger_style

BAND = {"fill": True, "facecolor": "none", "hatch": "////", "edgecolor": "0.3", "linewidth": 0}
MOST_RANKED = 20


def _region_label(region: Region) -> str:
    low, high = region.vector_pt
    pt = f"$p_T^V$ > {low:g} GeV" if np.isinf(high) else f"$p_T^V$ {low:g}–{high:g} GeV"
    return ", ".join(filter(None, [channels()[region.channel].label, pt, region.part.label]))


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
    ratio.set(ylabel="Ratio", xlim=edges[[0, -1]], ylim=(0.35, 1.65), yticks=[0.5, 1, 1.5])
    return ratio


def stacked(
    model: Model, cuts: Cuts, stacks: Mapping[str, Stack], counts: Mapping[str, np.ndarray], results: Any, title: str
) -> Figure:
    """A panel for each category, and a last one for the legend."""
    order = sorted(model.processes, key=lambda name: model.processes[name].is_signal)
    colours, places = labels.process_colours(order), model.category_names(cuts)
    per_row = len(cuts.names) * max(4 // len(cuts.names), 1) if model.regions else 4
    figure, axes = panels(len(stacks) + 1, columns=per_row, width=4.3, height=4, top=0.35)
    legend: dict[str, Any] = {}
    for ax, (name, stack) in zip(axes, stacks.items(), strict=False):
        ratio = _draw_stack(ax, stack, counts[name], np.array(results["edges"][name]), colours)
        ratio.set_xlabel(labels.column(model.run, results["settings"]["mass"]))
        region, category = places[name]
        ax.set_title(f"{_region_label(model.regions[region])}: {category}" if region else category, size=9)
        handles, names = ax.get_legend_handles_labels()
        legend |= dict(zip(names, handles, strict=True))
    if results["data"] is None:
        legend["Asimov data"] = legend.pop("Data")
    axes[-1].axis("off")
    axes[-1].legend(legend.values(), legend.keys(), loc="center left", fontsize=11, title=title)
    selection = labels.plain(results["selection"])
    heading(figure, f"{labels.conditions(model.run)}; {results['luminosity_fb']:g} fb$^{{-1}}$; {selection}")
    return figure


def ranking(results: dict[str, Any]) -> Figure:
    impacts = results["ranking"][:MOST_RANKED][::-1]
    figure, (impact, pull) = panels(2, width=4.2, height=1.3 + 0.3 * len(impacts), left=2.6)
    rows = np.arange(len(impacts))
    for direction, colour, sign in (("up", BLUE, "+"), ("down", ORANGE, "−")):
        impact.barh(rows, [found[direction] for found in impacts], color=colour, label=f"Nuisance {sign}1σ")
    impact.set_yticks(rows, [found["name"].replace("_", " ") for found in impacts])
    impact.set(xlabel="Change of the signal strength")
    impact.legend(loc="lower right")
    pull.axvspan(-1, 1, color="0.9")
    pulls, errors = ([found[key] for found in impacts] for key in ("pull", "constraint"))
    pull.errorbar(pulls, rows, xerr=errors, fmt="ko", ms=4)
    pull.set(xlabel="Fitted pull, or floating factor", yticks=[], ylim=impact.get_ylim())
    return figure


def _name(tagger: str) -> str:
    return "no tagger" if tagger == NO_TAGGER else tagger


def _state_scope(figure: Figure, results: dict[str, Any]) -> None:
    heading(figure, textwrap.fill(labels.plain(results["scope"]), 95))


def comparison(results: dict[str, Any]) -> Figure:
    found = sorted((value, _name(name)) for name, value in results["comparison"].items() if value is not None)
    figure, (ax,) = panels(1, width=5.6, height=1.3 + 0.3 * len(found), left=1.3, top=0.5)
    ax.bar_label(ax.barh([name for _, name in found], [value for value, _ in found], color=BLUE), fmt="%.2f", padding=3)
    ax.set(
        xlabel=f"Expected significance at {results['luminosity_fb']:g} fb$^{{-1}}$ [σ]",
        xlim=(0, 1.15 * ax.get_xlim()[1]),
    )
    _state_scope(figure, results)
    return figure


def reach(results: dict[str, Any]) -> Figure:
    figure, (ax,) = panels(1, width=6.2, height=4.6, top=0.5)
    curves = results["reach"]["significance"]
    for number, name in enumerate(sorted(curves, key=lambda name: -curves[name][-1])):
        style = tagger_style(None if name == NO_TAGGER else number)
        ax.plot(results["reach"]["luminosity_fb"], curves[name], label=_name(name), ms=3, **style)
    ax.set(xscale="log", xlabel="Luminosity [fb$^{-1}$]", ylabel="Expected significance [σ]", ylim=(0, None))
    ax.set_title("Without the simulation's statistical uncertainty", size=9)
    ax.grid(color="0.9")
    if curves:
        ax.legend(ncols=2, loc="upper left")
    _state_scope(figure, results)
    return figure
