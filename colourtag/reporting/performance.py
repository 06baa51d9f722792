"""Figures of how the taggers do."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from colourtag.analysis.statistics import metrics
from colourtag.reporting.study import BACKGROUND, MASS_ALONE, SIGNAL, Group, Study
from colourtag.reporting.style import BLUE, COLOURS, DASHES, LABELS, MARKERS, RED, panels

PT_BINS = 6


def _style(study: Study, tagger: str) -> dict[str, Any]:
    if tagger == MASS_ALONE:
        return {"color": "black", "linestyle": ":", "marker": "x"}
    number = study.taggers[::-1].index(tagger)  # the strongest come last, and get the clearest colours
    return {"color": COLOURS[number % 10], "linestyle": DASHES[number % 3], "marker": MARKERS[number % 10]}


def roc_curves(studies: Sequence[Study]) -> Figure:
    figure, axes = panels(len(studies), width=5.8, height=5.2)
    efficiencies = np.linspace(0.1, 0.995, 180)
    for ax, study in zip(axes, studies, strict=True):
        for tagger, merits in sorted(study.merits.items(), key=lambda item: -item[1]["auc"].value):
            kept = metrics.roc(*study.pair(tagger), efficiencies)
            shown = kept * len(study.classes[BACKGROUND].weight) >= 10  # fewer jets than that draw only noise
            style = _style(study, tagger) | {"marker": ""}
            ax.plot(efficiencies[shown], 1 / kept[shown], label=f"{tagger}: {merits['auc'].value:.3f}", **style)
        ax.set(title=f"{study.level.capitalize()} level", xlabel="Signal efficiency", ylabel="Background rejection")
        ax.set(yscale="log", xlim=(0.1, 1), ylim=(1, 5000))
        ax.grid(color="0.9")
        ax.legend(title="AUC", loc="upper right", title_fontsize=9)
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
    axes[-1].legend(*axes[0].get_legend_handles_labels(), loc="center left", fontsize=11)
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
                passes = group(f"score_{tagger}") > metrics.cut_for(signal.scored(tagger), 0.5)
                share = (np.bincount(bins, group.weight * passes, PT_BINS)[filled] / total[filled]).clip(0, 1)
                error = np.sqrt(share * (1 - share) * squares[filled]) / total[filled]
                ax.errorbar(
                    centres, np.where(share > 0, share, np.nan), error, label=tagger, ms=4, **_style(study, tagger)
                )
            ax.set(title=f"{name}, {study.level}", xlabel=LABELS["jet_pt"], ylabel="Efficiency")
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


def correlations(matrices: dict[str, np.ndarray], columns: Sequence[str]) -> Figure:
    figure, axes = panels(len(matrices), columns=2, width=5.6, height=5.2, left=1.2, bottom=1.0, gap=1.3)
    names = [LABELS.get(column, column.removeprefix("score_")).split(" [")[0] for column in columns]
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
