"""Figures of what the jets look like."""

from collections.abc import Sequence

import mplhep
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from colourtag.analysis.statistics.metrics import quantiles
from colourtag.models.recipes import CS
from colourtag.reporting.study import BACKGROUND, Group, Study
from colourtag.reporting.style import BLUE, COLOURS, DASHES, LABELS, ORANGE, RED, panels

BINS = 30
WITH_PLACEHOLDER = ("theta_a", "theta_b", "colour_ring")
RANGES = {"theta_a": (0, np.pi), "theta_b": (0, np.pi), "colour_ring": (0, 6), "d2": (0, 6)}
PULL_UNIT = 1e-3


def _edges(groups: Sequence[Group], column: str) -> np.ndarray:
    if column.startswith("score_"):
        return np.linspace(0, 1, BINS + 1)
    if column in RANGES:
        return np.linspace(*RANGES[column], BINS + 1)
    low, high = np.quantile(np.concatenate([group(column) for group in groups]), [0.005, 0.995])
    if column.startswith("t_"):
        low, high = -max(-low, high), max(-low, high)
    return np.linspace(low, high if high > low else low + 1, BINS + 1)


def _draw(ax: Axes, values: np.ndarray, weight: np.ndarray, edges: np.ndarray, **style: object) -> None:
    """As shares of all the jets, also of those outside the range."""
    mplhep.histplot(np.histogram(values, edges, weights=weight / weight.sum())[0], edges, yerr=False, ax=ax, **style)


def _finish(ax: Axes, label: str, edges: np.ndarray, headroom: float = 1.1) -> None:
    ax.set(xlabel=label, ylabel="Share of jets", xlim=edges[[0, -1]], ylim=(0, headroom * ax.get_ylim()[1]))


def spectra(studies: Sequence[Study], columns: Sequence[str], labels: dict[str, str]) -> Figure:
    """A panel for each column, and a last one for the legend."""
    figure, axes = panels(len(columns) + 1, columns=3 if len(columns) in (2, 5, 8) else 4)
    colours = dict(
        zip(dict.fromkeys(name for study in studies for name in study.shown), (RED, BLUE, *COLOURS[3:]), strict=False)
    )
    legend: dict[str, object] = {}
    for ax, column in zip(axes, columns, strict=False):
        found = [
            (s, name, group) for s in studies for name, group in s.shown.items() if column in group.table.column_names
        ]
        edges, unit = (
            _edges([group for _, _, group in found], column),
            PULL_UNIT if column in CS and column[:2] == "t_" else 1,
        )
        undefined = []
        for study, name, group in found:
            dashes = "-" if study is studies[0] else "--"
            _draw(
                ax,
                group(column) / unit,
                group.weight,
                edges / unit,
                color=colours[name],
                linestyle=dashes,
                label=f"{name}, {study.level}",
            )
            if column in WITH_PLACEHOLDER:
                undefined.append(f"{name}, {study.level}: {np.average(group(column) == -1, weights=group.weight):.1%}")
        label = labels.get(column, f"{column.removeprefix('score_')} score") + (r" [$10^{-3}$]" if unit != 1 else "")
        _finish(ax, label, edges / unit, 1.6 if undefined else 1.1)
        if undefined:
            ax.text(
                0.96,
                0.96,
                "\n".join(["Undefined (−1), not drawn:", *undefined]),
                transform=ax.transAxes,
                ha="right",
                va="top",
                size=7.5,
            )
        legend |= dict(zip(*ax.get_legend_handles_labels()[::-1], strict=True))
    axes[-1].axis("off")
    axes[-1].legend(legend.values(), legend.keys(), loc="center", fontsize=11)
    return figure


def lund_images(studies: Sequence[Study]) -> Figure:
    images = {}
    for study in studies:
        for name in study.shown:
            run, samples = study.run, study.members[name]
            means = [run.histogram(sample, "lund_mean", study.level) for sample in samples]
            values = np.average([mean.values() for mean in means], axis=0, weights=run.shares(samples, study.level))
            images[f"{name}, {study.level}"] = values, means[0].axes
    figure, axes = panels(len(images), columns=2, width=4.9, height=4, gap=0.7)
    for ax, (title, (values, (across, up))) in zip(axes, images.items(), strict=True):
        most = max(image.max() for image, _ in images.values())
        mesh = ax.pcolormesh(across.edges, up.edges, values.T, vmin=0, vmax=most, cmap="viridis", rasterized=True)
        ax.set(title=title, xlabel=r"ln(1/$\Delta$)", ylabel="ln($k_T$/GeV)")
        figure.colorbar(mesh, ax=ax, label="Share of jets with the pixel set", fraction=0.2, pad=0.03)
    return figure


def sculpting(study: Study, mass: str) -> Figure:
    """The background's mass in three equally filled ranges of D2 and of each score."""
    background = study.classes[BACKGROUND]
    discriminants = {"$D_2$": (-background("d2"), study.sculpting_by_d2)}
    discriminants |= {name: (background(f"score_{name}"), study.merits[name]) for name in study.taggers}
    figure, axes = panels(len(discriminants) + 1)
    edges = np.linspace(0, 250, 26)
    styles = list(
        zip(
            ("Background-like third", "Middle third", "Signal-like third"),
            (BLUE, ORANGE, RED),
            DASHES[::-1][1:],
            strict=True,
        )
    )
    for ax, (name, (values, merits)) in zip(axes, discriminants.items(), strict=False):
        _draw(ax, background(mass), background.weight, edges, histtype="fill", color="0.85", label="All background")
        third = np.searchsorted(quantiles(values, background.weight, [1 / 3, 2 / 3]), values)
        for number, (label, colour, dashes) in enumerate(styles):
            if (weight := background.weight * (third == number)).sum() > 0:
                _draw(ax, background(mass), weight, edges, color=colour, linestyle=dashes, label=label)
        _finish(ax, LABELS[mass], edges)
        ax.set_title(f"{name}: JSD {merits[f'jsd_{mass}'].value:.3f}")
    axes[-1].axis("off")
    axes[-1].legend(
        *axes[0].get_legend_handles_labels(), loc="center", fontsize=11, title=f"{study.level.capitalize()} level"
    )
    return figure
