"""Figures of how the taggers do."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from colourtag.analysis.statistics import metrics
from colourtag.analysis.statistics.metrics import Scored
from colourtag.reporting import labels
from colourtag.reporting.study import MASS_ALONE, SIGNAL, Group, Study
from colourtag.reporting.style import BLUE, RED, panels, tagger_style

PT_BINS = 6


def _style(study: Study, name: str) -> dict[str, Any]:
    return tagger_style(None if name == MASS_ALONE else list(study.discriminants).index(name))


def _draw_roc(ax: Axes, study: Study, pairs: dict[str, tuple[Scored, Scored]], title: str) -> None:
    efficiencies = np.linspace(0.1, 0.995, 180)
    areas = {name: metrics.auc(*pair).value for name, pair in pairs.items()}
    for name in sorted(pairs, key=lambda name: -areas[name]):
        kept = metrics.roc(*pairs[name], efficiencies)
        shown = kept * len(pairs[name][1].weight) >= 10  # fewer jets than that draw only noise
        style = _style(study, name) | {"marker": ""}
        ax.plot(efficiencies[shown], 1 / kept[shown], label=f"{name}: {areas[name]:.3f}", **style)
    ax.set(title=title, xlabel="Signal efficiency", ylabel="Background rejection")
    ax.set(yscale="log", xlim=(0.1, 1), ylim=(1, 5000))
    ax.grid(color="0.9")
    ax.legend(title="AUC", loc="upper right", title_fontsize=9, ncols=1 + (len(pairs) > 10), fontsize=8)


def roc_curves(studies: Sequence[Study]) -> Figure:
    figure, axes = panels(len(studies), width=5.8, height=5.2)
    for ax, study in zip(axes, studies, strict=True):
        _draw_roc(ax, study, {name: study.pair(name) for name in study.merits}, f"{study.level.capitalize()} level")
    return figure


def roc_by_process(study: Study) -> Figure:
    figure, axes = panels(len(study.rivals), columns=3, width=4.9, height=4.4)
    for ax, (process, group) in zip(axes, study.rivals.items(), strict=True):
        pairs = {name: (study.scored(study.classes[SIGNAL], name), study.scored(group, name)) for name in study.taggers}
        _draw_roc(ax, study, pairs, f"Against {labels.process(process)}, {study.level} level")
    return figure


def rejection_against_sculpting(studies: Sequence[Study]) -> Figure:
    figure, axes = panels(len(studies) + 1, width=4.4, height=4.2)
    for ax, study in zip(axes, studies, strict=False):
        for tagger, merits in study.merits.items():
            x, y = max(merits["jsd_jet_mass"], merits["jsd_mbb"]), merits["rej50"]
            ax.errorbar(x.value, y.value, y.error, x.error, label=tagger, **_style(study, tagger) | {"linestyle": ""})
        ax.set(title=f"{study.level.capitalize()} level", xscale="log", yscale="log", xlim=(2e-4, 1), ylim=(1, 300))
        ax.set(xlabel="JSD (the larger of jet mass and $m_{bb}$)", ylabel="Rejection at 50% signal efficiency")
        ax.grid(color="0.9")
    axes[-1].axis("off")
    axes[-1].legend(*axes[0].get_legend_handles_labels(), loc="center left", fontsize=10)
    return figure


def efficiency_against_pt(studies: Sequence[Study]) -> Figure:
    """At each tagger's cut for 50% of all signal, with binomial errors."""
    figure, axes = panels(3 * len(studies), columns=3, width=4.4, height=3.6)
    for row, study in enumerate(studies):
        signal = study.classes[SIGNAL]
        edges = metrics.quantiles(signal("jet_pt"), signal.weight, 1 - 0.55 ** np.arange(1, PT_BINS))
        for ax, (name, group) in zip(axes[3 * row :], study.classes.items(), strict=False):
            bins = np.searchsorted(edges, group("jet_pt"))
            total, squares = (np.bincount(bins, group.weight**power, PT_BINS) for power in (1, 2))
            filled = total > 0
            centres = np.bincount(bins, group.weight * group("jet_pt"), PT_BINS)[filled] / total[filled]
            for tagger in study.taggers:
                passes = group(f"score_{tagger}") > metrics.cut_for(study.scored(signal, tagger), 0.5)
                share = (np.bincount(bins, group.weight * passes, PT_BINS)[filled] / total[filled]).clip(0, 1)
                error = np.sqrt(share * (1 - share) * squares[filled]) / total[filled]
                ax.errorbar(
                    centres, np.where(share > 0, share, np.nan), error, label=tagger, ms=4, **_style(study, tagger)
                )
            ax.set(title=f"{name}, {study.level}", xlabel=labels.column(study.run, "jet_pt"), ylabel="Efficiency")
            ax.set(**({"ylim": (0, 1)} if name == SIGNAL else {"yscale": "log", "ylim": (1e-3, 1)}))
        axes[3 * row + 2].axis("off")
        axes[3 * row + 2].legend(*axes[3 * row].get_legend_handles_labels(), loc="center left", fontsize=10)
    return figure


def correlation(group: Group, columns: Sequence[str]) -> np.ndarray:
    values = np.stack([group(column) for column in columns]).astype(float)
    values -= np.average(values, axis=1, weights=group.weight)[:, None]
    covariance = (values * group.weight) @ values.T
    widths = np.sqrt(np.diag(covariance).clip(1e-300))
    return covariance / np.outer(widths, widths)


def correlations(matrices: dict[str, np.ndarray], names: Sequence[str]) -> Figure:
    figure, axes = panels(len(matrices), columns=2, width=5.6, height=5.2, left=1.2, bottom=1.0, gap=1.3)
    for ax, (title, matrix) in zip(axes, matrices.items(), strict=True):
        ax.imshow(matrix, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
        ax.set_xticks(range(len(names)), names, rotation=45, ha="right")
        ax.set_yticks(range(len(names)), names)
        ax.set_title(f"{title}: linear correlation [%]")
        ax.tick_params(length=0)
        for (y, x), value in np.ndenumerate(matrix):
            if abs(value) >= 0.05:
                ax.text(
                    x,
                    y,
                    f"{100 * value:.0f}",
                    ha="center",
                    va="center",
                    size=8,
                    color="white" if abs(value) > 0.6 else "black",
                )
    return figure


def train_against_test(study: Study, taggers: Sequence[str]) -> Figure:
    figure, axes = panels(len(taggers) + 1)
    for ax, tagger in zip(axes, taggers, strict=False):
        figures = study.card(tagger)["figures"]
        for name, colour in (("signal", RED), ("background", BLUE)):
            train, test = (figures["score_shapes"][part][name] for part in ("train", "test"))
            edges = np.linspace(0, 1, len(train) + 1)
            ax.stairs(train, edges, color=colour, label=f"{name.capitalize()}, trained on")
            ax.plot(
                (edges[1:] + edges[:-1]) / 2,
                test,
                "o" if name == "signal" else "s",
                ms=3,
                color=colour,
                label=f"{name.capitalize()}, unseen",
            )
        ax.set(xlabel=f"{tagger} score", ylabel="Share of jets", xlim=(0, 1), ylim=(0, None))
        ax.set_title(f"AUC {figures['train_auc'][0]:.3f} trained on, {figures['auc'][0]:.3f} unseen", size=9.5)
    axes[-1].axis("off")
    axes[-1].legend(
        *axes[0].get_legend_handles_labels(), loc="center", fontsize=11, title=f"{study.level.capitalize()} level"
    )
    return figure
