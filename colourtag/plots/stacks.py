"""Figures of processes stacked on each other."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from colourtag.analysis.statistics.stacks import Stack
from colourtag.plots import labels
from colourtag.plots.style import heading, legend_entries, panels, split_off_ratio

HATCHED = {"fill": True, "facecolor": "none", "hatch": "////", "edgecolor": "0.3", "linewidth": 0}
UNCERTAINTY = "Uncertainty"


class Panel(NamedTuple):
    title: str
    edges: np.ndarray
    stack: Stack
    counts: np.ndarray | None = None  # of data
    is_asimov: bool = False


def colours(stacks: Iterable[Stack], signals: Collection[str]) -> dict[str, str]:
    """The colour of each process, from the bottom of a stack to its top: the largest first, and signals last."""
    yields: Counter[str] = Counter()
    for stack in stacks:
        yields.update(stack.yields())
    order = sorted(yields, key=lambda name: (name in signals, -yields[name]))
    return labels.process_colours(order)


def stacked(
    contents: Sequence[Panel], x_label: str, process_colours: Mapping[str, str], title: str, conditions: str = ""
) -> Figure:
    """A figure with these panels, and a last one for the legend.

    Args:
        contents: one for each panel.
        x_label: of every panel.
        process_colours: from `colours`.
        title: of the legend.
        conditions: the figure's heading.
    """
    figure, axes = panels(len(contents) + 1, columns=5, width=3.9, height=3.9, top=0.35)
    for ax, panel in zip(axes, contents, strict=False):
        _draw_processes(ax, panel, process_colours)
        lowest = ax if panel.counts is None else _draw_data(ax, panel, panel.counts)
        lowest.set_xlabel(x_label)
        ax.set(ylabel="Events / GeV" if "GeV" in x_label else "Events / bin width", ylim=(0, None))
        ax.set_title(panel.title, size=10 if len(panel.title) < 40 else 8)

    entries = legend_entries(axes)
    order = [*map(labels.process, reversed(list(process_colours))), UNCERTAINTY, "Data", "Asimov data"]
    shown = {text: entries[text] for text in order if text in entries}
    axes[-1].axis("off")
    axes[-1].legend(shown.values(), shown.keys(), loc="center left", fontsize=10, title=title, borderaxespad=-2)
    heading(figure, conditions)
    return figure


def _draw_processes(ax: Axes, panel: Panel, process_colours: Mapping[str, str]) -> None:
    widths = np.diff(panel.edges)
    below = np.zeros(len(widths))
    for name, colour in process_colours.items():
        if name in panel.stack.spectra:
            above = below + panel.stack.spectra[name] / widths
            ax.stairs(above, panel.edges, baseline=below, fill=True, color=colour, lw=0, label=labels.process(name))
            below = above
    _draw_uncertainty(ax, panel, widths)


def _draw_uncertainty(ax: Axes, panel: Panel, unit: np.ndarray) -> None:
    high = (panel.stack.total + panel.stack.error) / unit
    low = (panel.stack.total - panel.stack.error) / unit
    ax.stairs(high, panel.edges, baseline=low, label=UNCERTAINTY, **HATCHED)
    ax.set_xlim(panel.edges[0], panel.edges[-1])


def _draw_data(ax: Axes, panel: Panel, counts: np.ndarray) -> Axes:
    """Draw the data, and their ratio to the model in a new panel below. Returns that panel."""
    ratio = split_off_ratio(ax)
    widths = np.diff(panel.edges)
    centres = panel.edges[:-1] + widths / 2
    total = panel.stack.total.clip(1e-9)
    style = {"label": "Asimov data", "markerfacecolor": "white"} if panel.is_asimov else {"label": "Data"}
    for target, unit in ((ax, widths), (ratio, total)):
        target.errorbar(centres, counts / unit, np.sqrt(counts) / unit, fmt="ko", ms=3, linewidth=0.9, **style)
    _draw_uncertainty(ratio, panel, total)
    ratio.set_ylabel("Data / model", size=8)
    ratio.set(ylim=(0.35, 1.65), yticks=[0.5, 1, 1.5])
    return ratio
