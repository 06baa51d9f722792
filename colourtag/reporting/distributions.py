"""Figures of what the jets look like."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from colourtag.analysis.statistics.metrics import quantiles
from colourtag.reporting import labels
from colourtag.reporting.study import BACKGROUND, Group, Study
from colourtag.reporting.style import BLUE, COLOURS, DASHES, ORANGE, RED, panels

BINS = 30
RANGES = {"theta_a": (0, np.pi), "theta_b": (0, np.pi), "colour_ring": (0, 6), "d2": (0, 6)}
PULL_UNIT = 1e-3


def _edges(column: str, values: np.ndarray) -> np.ndarray:
    if column.startswith("score_"):
        return np.linspace(0, 1, BINS + 1)
    if column in RANGES or not len(values):
        return np.linspace(*RANGES.get(column, (0, 1)), BINS + 1)
    low, high = np.quantile(values, [0.005, 0.995], method="nearest")
    if np.all(values == np.round(values)):  # counts, of which each bin must hold equally many
        step = max(round((high - low) / BINS), 1)
        return np.arange(low - 0.5, high + step, step)
    if column.startswith("t_"):
        low, high = -max(-low, high), max(-low, high)
    return np.linspace(low, high if high > low else low + 1, BINS + 1)


def _draw(ax: Axes, values: np.ndarray, weight: np.ndarray, edges: np.ndarray, **style: Any) -> None:
    """As shares of all the jets, also of those outside the range, with a band for the statistical error."""
    shares, variances = (np.histogram(values, edges, weights=(weight / weight.sum()) ** power)[0] for power in (1, 2))
    ax.stairs(shares, edges, **style)
    if not style.get("fill"):
        error = np.sqrt(variances.clip(0))
        ax.stairs(shares + error, edges, baseline=shares - error, fill=True, color=style["color"], alpha=0.2, lw=0)


def _finish(ax: Axes, label: str, edges: np.ndarray, headroom: float = 1.1) -> None:
    ax.set(xlabel=label, ylabel="Share of jets", xlim=edges[[0, -1]], ylim=(0, headroom * ax.get_ylim()[1]))


def _spectrum(ax: Axes, column: str, curves: list[tuple[Study, Group, dict[str, Any]]]) -> None:
    run, level = curves[0][0].run, curves[0][0].level
    placeholder, unit = run.placeholder(column, level), PULL_UNIT if column.startswith(("t_par", "t_perp")) else 1
    values = np.concatenate([group(column) for _, group, _ in curves])
    edges, undefined = _edges(column, values[values != placeholder]) / unit, []
    for _, group, style in curves:
        _draw(ax, group(column) / unit, group.weight, edges, **style)
        if (share := np.average(group(column) == placeholder, weights=group.weight)) >= 0.0005:
            undefined.append(f"{style['label']}: {share:.1%}")
    _finish(ax, labels.column(run, column) + (r" [$10^{-3}$]" if unit != 1 else ""), edges, 1.6 if undefined else 1.1)
    if undefined:
        note = "\n".join(["Undefined (−1), not drawn:", *undefined])
        ax.text(0.96, 0.96, note, transform=ax.transAxes, ha="right", va="top", size=7.5)


def spectra(studies: Sequence[Study], columns: Sequence[str]) -> Figure:
    """A panel for each column, and a last one for the legend."""
    figure, axes = panels(len(columns) + 1, columns=3 if len(columns) in (2, 5, 8) else 4)
    names = dict.fromkeys(name for study in studies for name in study.shown)
    colours = dict(zip(names, (RED, BLUE, *COLOURS[3:]), strict=False))
    curves = [
        (study, group, {"color": colours[name], "linestyle": dashes, "label": f"{labels.process(name)}, {study.level}"})
        for study, dashes in zip(studies, DASHES, strict=False)
        for name, group in study.shown.items()
    ]
    legend: dict[str, object] = {}
    for ax, column in zip(axes, columns, strict=False):
        _spectrum(ax, column, [curve for curve in curves if column in curve[1].table.column_names])
        handles, texts = ax.get_legend_handles_labels()
        legend |= dict(zip(texts, handles, strict=True))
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
    styles = [("Background-like third", BLUE, "-."), ("Middle third", ORANGE, "--"), ("Signal-like third", RED, "-")]
    for ax, (name, (values, merits)) in zip(axes, discriminants.items(), strict=False):
        _draw(ax, background(mass), background.weight, edges, fill=True, color="0.85", label="All background")
        third = np.searchsorted(quantiles(values, background.weight, [1 / 3, 2 / 3]), values)
        for number, (label, colour, dashes) in enumerate(styles):
            if (weight := background.weight * (third == number)).sum() > 0:
                _draw(ax, background(mass), weight, edges, color=colour, linestyle=dashes, label=label)
        _finish(ax, labels.column(study.run, mass), edges)
        ax.set_title(f"{name}: JSD {merits[f'jsd_{mass}'].value:.3f}")
    axes[-1].axis("off")
    axes[-1].legend(
        *axes[0].get_legend_handles_labels(), loc="center", fontsize=11, title=f"{study.level.capitalize()} level"
    )
    return figure
