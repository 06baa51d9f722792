"""Figures of how the taggers do."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from colourtag.analysis.statistics import metrics
from colourtag.analysis.statistics.metrics import Scored
from colourtag.analysis.statistics.study import MASS_ALONE, SIGNAL, Group, Study
from colourtag.plots import labels
from colourtag.plots.style import BLUE, RED, legend_panel, panels, tagger_style

ROC_EFFICIENCIES = np.linspace(0.1, 0.995, 180)
FEWEST_PASSING_JETS = 10  # fewer draw only noise
PT_BINS = 6
PT_BIN_SHRINKAGE = 0.55  # the share of the signal above an edge that is also above the next
LEAST_CORRELATION = 0.05  # that is written in its cell


class TrainingShapes(NamedTuple):
    """A tagger's scores on the jets that it was and was not trained on. The shapes are by class."""

    trained_on: Mapping[str, Sequence[float]]
    unseen: Mapping[str, Sequence[float]]
    auc_trained_on: float
    auc_unseen: float


def _style(study: Study, name: str) -> dict[str, str]:
    return tagger_style(None if name == MASS_ALONE else list(study.discriminants).index(name))


def _draw_roc(ax: Axes, study: Study, pairs: Mapping[str, tuple[Scored, Scored]], title: str) -> None:
    areas = {name: metrics.auc(*pair).value for name, pair in pairs.items()}
    for name in sorted(pairs, key=lambda name: -areas[name]):
        signal, background = pairs[name]
        kept = metrics.roc(signal, background, ROC_EFFICIENCIES)
        is_shown = kept * len(background.weight) >= FEWEST_PASSING_JETS
        style = _style(study, name) | {"marker": ""}
        ax.plot(ROC_EFFICIENCIES[is_shown], 1 / kept[is_shown], label=f"{name}: {areas[name]:.3f}", **style)
    ax.set(title=title, xlabel="Signal efficiency", ylabel="Background rejection")
    ax.set(xlim=(0.1, 1), ylim=(1, 5000), yscale="log")
    ax.grid(color="0.9")
    ax.legend(title="AUC", loc="upper right", title_fontsize=9, ncols=2 if len(pairs) > 10 else 1, fontsize=8)


def roc_curves(studies: Sequence[Study]) -> Figure:
    """The signal against the background, with a panel for each level."""
    figure, axes = panels(len(studies), width=5.8, height=5.2)
    for ax, study in zip(axes, studies, strict=True):
        _draw_roc(ax, study, {name: study.pair(name) for name in study.merits}, f"{study.level.capitalize()} level")
    return figure


def roc_by_process(study: Study) -> Figure:
    """The signal against each other process."""
    figure, axes = panels(len(study.rivals), columns=3, width=4.9, height=4.4)
    signal = study.classes[SIGNAL]
    for ax, (process, group) in zip(axes, study.rivals.items(), strict=True):
        pairs = {name: (study.scored(signal, name), study.scored(group, name)) for name in study.taggers}
        _draw_roc(ax, study, pairs, f"Against {labels.process(process)}, {study.level} level")
    return figure


def rejection_against_sculpting(studies: Sequence[Study]) -> Figure:
    """A point for each discriminant, with a panel for each level."""
    figure, axes = panels(len(studies) + 1, width=4.4, height=4.2)
    for ax, study in zip(axes, studies, strict=False):
        for tagger, merits in study.merits.items():
            sculpting = max(merits["jsd_jet_mass"], merits["jsd_mbb"])
            rejection = merits["rej50"]
            style = _style(study, tagger) | {"linestyle": ""}
            ax.errorbar(sculpting.value, rejection.value, rejection.error, sculpting.error, label=tagger, **style)
        ax.set(title=f"{study.level.capitalize()} level", xscale="log", yscale="log", xlim=(2e-4, 1), ylim=(1, 300))
        ax.set(xlabel="JSD (the larger of jet mass and $m_{bb}$)", ylabel="Rejection at 50% signal efficiency")
        ax.grid(color="0.9")
    legend_panel(axes[-1], axes[:1])
    return figure


def efficiency_against_pt(studies: Sequence[Study], pt_label: str) -> Figure:
    """At each tagger's cut for 50% of all signal. Each level has a row: signal, background and legend."""
    figure, axes = panels(3 * len(studies), columns=3, width=4.4, height=3.6)
    for row, study in enumerate(studies):
        *class_axes, for_legend = axes[3 * row : 3 * row + 3]
        signal = study.classes[SIGNAL]
        shares_below = 1 - PT_BIN_SHRINKAGE ** np.arange(1, PT_BINS)
        edges = metrics.quantiles(signal.columns["jet_pt"], signal.weight, shares_below)
        for ax, (name, group) in zip(class_axes, study.classes.items(), strict=True):
            _draw_efficiencies(ax, study, group, edges)
            ax.set(title=f"{name}, {study.level}", xlabel=pt_label, ylabel="Efficiency")
            if name == SIGNAL:
                ax.set(ylim=(0, 1))
            else:
                ax.set(ylim=(1e-3, 1), yscale="log")
        legend_panel(for_legend, class_axes)
    return figure


def _draw_efficiencies(ax: Axes, study: Study, group: Group, edges: np.ndarray) -> None:
    """With binomial errors."""
    bins = np.searchsorted(edges, group.columns["jet_pt"])
    is_filled = np.bincount(bins, group.weight, PT_BINS) > 0

    def sums(values: np.ndarray) -> np.ndarray:
        return np.bincount(bins, values, PT_BINS)[is_filled]

    total = sums(group.weight)
    centres = sums(group.weight * group.columns["jet_pt"]) / total
    for tagger in study.taggers:
        cut = metrics.cut_for(study.scored(study.classes[SIGNAL], tagger), 0.5)
        passes = study.scored(group, tagger).score > cut
        efficiency = (sums(group.weight * passes) / total).clip(0, 1)
        error = np.sqrt(efficiency * (1 - efficiency) * sums(group.weight**2)) / total
        shown = np.where(efficiency > 0, efficiency, np.nan)
        ax.errorbar(centres, shown, error, label=tagger, ms=4, **_style(study, tagger))


def correlations(matrices: Mapping[str, np.ndarray], names: Sequence[str]) -> Figure:
    """A panel for each matrix of correlations, under its title. `names` are those of the rows and columns."""
    figure, axes = panels(len(matrices), columns=2, width=5.6, height=5.2, left=1.2, bottom=1.0, gap=1.3)
    for ax, (title, matrix) in zip(axes, matrices.items(), strict=True):
        ax.imshow(matrix, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
        ax.set_xticks(range(len(names)), names, rotation=45, ha="right")
        ax.set_yticks(range(len(names)), names)
        ax.set_title(f"{title}: linear correlation [%]")
        ax.tick_params(length=0)
        for (y, x), value in np.ndenumerate(matrix):
            if abs(value) >= LEAST_CORRELATION:
                colour = "white" if abs(value) > 0.6 else "black"
                ax.text(x, y, f"{100 * value:.0f}", ha="center", va="center", size=8, color=colour)
    return figure


def train_against_test(taggers: Mapping[str, TrainingShapes], level: str) -> Figure:
    """A panel for each tagger, in which overtraining shows as a gap between the lines and the points."""
    figure, axes = panels(len(taggers) + 1)
    for ax, (tagger, shapes) in zip(axes, taggers.items(), strict=False):
        for name, colour, marker in (("signal", RED, "o"), ("background", BLUE, "s")):
            edges = np.linspace(0, 1, len(shapes.trained_on[name]) + 1)
            centres = (edges[1:] + edges[:-1]) / 2
            ax.stairs(shapes.trained_on[name], edges, color=colour, label=f"{name.capitalize()}, trained on")
            ax.plot(centres, shapes.unseen[name], marker, ms=3, color=colour, label=f"{name.capitalize()}, unseen")
        ax.set(xlabel=f"{tagger} score", ylabel="Share of jets", xlim=(0, 1), ylim=(0, None))
        ax.set_title(f"AUC {shapes.auc_trained_on:.3f} trained on, {shapes.auc_unseen:.3f} unseen", size=9.5)
    legend_panel(axes[-1], axes[:-1], f"{level.capitalize()} level")
    return figure
