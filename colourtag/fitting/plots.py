"""The figures of a fit."""

from collections.abc import Mapping
from typing import Any

import mplhep
import numpy as np
from matplotlib.figure import Figure

from colourtag.analysis.statistics.templates import Channel
from colourtag.reporting.style import BLUE, COLOURS, LABELS, ORANGE, panels


def templates(channels: Mapping[str, Channel], data: Mapping[str, np.ndarray], results: dict[str, Any]) -> Figure:
    figure, axes = panels(len(channels), width=5, height=3.8)
    names = sorted({(t.is_signal, sample) for channel in channels.values() for sample, t in channel.samples.items()})
    colours = {sample: COLOURS[index % len(COLOURS)] for index, (_, sample) in enumerate(names)}
    for ax, (name, channel) in zip(axes, channels.items(), strict=True):
        edges, widths = channel.edges, np.diff(channel.edges)
        stack = [sample for _, sample in names if sample in channel.samples]
        spectra = [channel.samples[sample].nominal / widths for sample in stack]
        mplhep.histplot(
            spectra, edges, stack=True, histtype="fill", label=stack, color=[colours[s] for s in stack], ax=ax
        )
        total, error = channel.expected(1) / widths, np.sqrt(sum(t.variance for t in channel.samples.values())) / widths
        band = {"fill": True, "facecolor": "none", "hatch": "////", "edgecolor": "0.3", "linewidth": 0}
        ax.stairs(total + error, edges, baseline=total - error, label="Simulation statistics", **band)
        ax.stairs(results["fitted"][name] / widths, edges, color="black", linestyle="--", label="Fitted total")
        label = "Asimov data" if results["data"] is None else "Data"
        ax.errorbar(
            edges[:-1] + widths / 2, data[name] / widths, np.sqrt(data[name]) / widths, fmt="ko", ms=3, label=label
        )
        ax.set(
            xlabel=LABELS[results["settings"]["mass"]],
            ylabel="Events / GeV",
            xlim=edges[[0, -1]],
            ylim=(0, 1.5 * ax.get_ylim()[1]),
        )
        ax.set_title(f"{name}: {results['settings']['tagger']}, {results['luminosity_fb']:g} fb$^{{-1}}$")
        ax.legend(ncols=2)
    return figure


def ranking(results: dict[str, Any]) -> Figure:
    impacts = results["ranking"][::-1]
    figure, (impact, pull) = panels(2, width=4.2, height=1.3 + 0.3 * len(impacts), left=2.2)
    rows = np.arange(len(impacts))
    for direction, colour, sign in (("up", BLUE, "+"), ("down", ORANGE, "−")):
        impact.barh(rows, [found[direction] for found in impacts], color=colour, label=f"Nuisance {sign}1σ")
    impact.set_yticks(rows, [found["name"] for found in impacts])
    impact.set(xlabel="Change of the signal strength")
    impact.legend(loc="lower right")
    pull.axvspan(-1, 1, color="0.9")
    pull.errorbar(
        [found["pull"] for found in impacts], rows, xerr=[found["constraint"] for found in impacts], fmt="ko", ms=4
    )
    pull.set(xlabel="Fitted value, in prior widths", yticks=[], ylim=impact.get_ylim())
    return figure


def comparison(results: dict[str, Any]) -> Figure:
    found = sorted((value, name) for name, value in results["comparison"].items() if value is not None)
    figure, (ax,) = panels(1, width=5, height=1.3 + 0.3 * len(found), left=1.3)
    ax.bar_label(ax.barh([name for _, name in found], [value for value, _ in found], color=BLUE), fmt="%.2f", padding=3)
    ax.set(xlabel="Expected significance [σ]", xlim=(0, 1.15 * ax.get_xlim()[1]))
    return figure
