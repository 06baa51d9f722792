"""Figures of what the jets and the events look like."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from colourtag.analysis.statistics.metrics import quantiles
from colourtag.analysis.statistics.study import BACKGROUND, Group, Study
from colourtag.plots import labels
from colourtag.plots.style import BLUE, COLOURS, DASHES, ORANGE, RED, legend_panel, panels

BINS = 30
RANGES = {"theta_a": (0, np.pi), "theta_b": (0, np.pi), "colour_ring": (0, 6), "d2": (0, 6)}
PULL_COLUMNS = ("t_par", "t_perp")
PULL_UNIT = 1e-3
LEAST_UNDEFINED_SHARE = 0.0005  # that a panel mentions
SCULPTING_EDGES = np.linspace(0, 250, 26)
THIRDS = (("Background-like third", BLUE, "-."), ("Middle third", ORANGE, "--"), ("Signal-like third", RED, "-"))


class Variable(NamedTuple):
    """A column to draw."""

    column: str
    label: str
    edges: np.ndarray | None = None  # by default, even bins that hold nearly all values
    per_event: bool = False


class LundImage(NamedTuple):
    title: str
    shares: np.ndarray  # of jets with each pixel set
    ln_inverse_delta_edges: np.ndarray
    ln_kt_edges: np.ndarray


class _Curve(NamedTuple):
    group: Group
    placeholder: float | None
    style: dict[str, str]


def _default_edges(column: str, values: np.ndarray) -> np.ndarray:
    if column in RANGES or not len(values):
        return np.linspace(*RANGES.get(column, (0, 1)), BINS + 1)
    if column.startswith("score_") and 0 <= values.min() <= values.max() <= 1:
        return np.linspace(0, 1, BINS + 1)
    low, high = np.quantile(values, [0.005, 0.995], method="nearest")
    if np.all(values == np.round(values)):  # counts, of which each bin must hold equally many
        step = max(round((high - low) / BINS), 1)
        return np.arange(low - 0.5, high + step, step)
    if column.startswith(PULL_COLUMNS):
        high = max(-low, high)
        low = -high
    return np.linspace(low, high if high > low else low + 1, BINS + 1)


def _is_even(edges: np.ndarray) -> bool:
    return np.allclose(np.diff(edges), edges[1] - edges[0])


def _draw(ax: Axes, values: np.ndarray, weight: np.ndarray, edges: np.ndarray, **style: object) -> None:
    """As shares of all the jets, also of those outside the range, with a band for the statistical error."""
    share_of_each = weight / weight.sum()
    unit = 1 if _is_even(edges) else np.diff(edges)
    shares = np.histogram(values, edges, weights=share_of_each)[0] / unit
    ax.stairs(shares, edges, **style)
    if not style.get("fill"):
        error = np.sqrt(np.histogram(values, edges, weights=share_of_each**2)[0].clip(0)) / unit
        ax.stairs(shares + error, edges, baseline=shares - error, fill=True, color=style["color"], alpha=0.2, lw=0)


def _finish(ax: Axes, label: str, edges: np.ndarray, counted: str = "jets", headroom: float = 1.1) -> None:
    y_label = f"Share of {counted}" if _is_even(edges) else f"Share of {counted} / bin width"
    ax.set(xlabel=label, ylabel=y_label, xlim=edges[[0, -1]], ylim=(0, headroom * ax.get_ylim()[1]))


def _spectrum(ax: Axes, variable: Variable, curves: Sequence[_Curve]) -> None:
    column = variable.column
    is_pull = column.startswith(PULL_COLUMNS)
    unit = PULL_UNIT if is_pull else 1
    groups = [curve.group.events() if variable.per_event else curve.group for curve in curves]
    values = np.concatenate([group.columns[column] for group in groups])
    defined = values[np.isfinite(values) & (values != curves[0].placeholder)]
    edges = (_default_edges(column, defined) if variable.edges is None else variable.edges) / unit

    notes = []
    for group, curve in zip(groups, curves, strict=True):
        _draw(ax, group.columns[column] / unit, group.weight, edges, **curve.style)
        undefined_share = np.average(group.columns[column] == curve.placeholder, weights=group.weight)
        if undefined_share >= LEAST_UNDEFINED_SHARE:
            notes.append(f"{curve.style['label']}: {undefined_share:.1%}")

    label = variable.label + (r" [$10^{-3}$]" if is_pull else "")
    _finish(ax, label, edges, "events" if variable.per_event else "jets", headroom=1.6 if notes else 1.1)
    if notes:
        note = "\n".join(["Undefined (−1), not drawn:", *notes])
        ax.text(0.96, 0.96, note, transform=ax.transAxes, ha="right", va="top", size=7.5)


def spectra(studies: Sequence[Study], variables: Sequence[Variable]) -> Figure:
    """A panel for each variable, with a curve for each level and class, and a last panel for the legend."""
    fills_three_columns = (len(variables) + 1) % 3 == 0 and len(variables) < 9
    figure, axes = panels(len(variables) + 1, columns=3 if fills_three_columns else 4)
    names = dict.fromkeys(name for study in studies for name in study.shown)
    colours = dict(zip(names, (RED, BLUE, *COLOURS[3:]), strict=False))

    for ax, variable in zip(axes, variables, strict=False):
        curves = []
        for study, dashes in zip(studies, DASHES, strict=False):
            for name, group in study.shown.items():
                if variable.column in group.columns:
                    label = f"{labels.process(name)}, {study.level}"
                    style = {"color": colours[name], "linestyle": dashes, "label": label}
                    curves.append(_Curve(group, study.placeholders.get(variable.column), style))
        _spectrum(ax, variable, curves)
    legend_panel(axes[-1], axes[:-1])
    return figure


def lund_images(images: Sequence[LundImage]) -> Figure:
    """Mean primary Lund images, on one colour scale."""
    figure, axes = panels(len(images), columns=2, width=4.9, height=4, gap=0.7)
    highest = max(image.shares.max() for image in images)
    for ax, image in zip(axes, images, strict=True):
        edges = image.ln_inverse_delta_edges, image.ln_kt_edges
        mesh = ax.pcolormesh(*edges, image.shares.T, vmin=0, vmax=highest, cmap="viridis", rasterized=True)
        ax.set(title=labels.plain(image.title), xlabel=r"ln(1/$\Delta$)", ylabel="ln($k_T$/GeV)")
        figure.colorbar(mesh, ax=ax, label="Share of jets with the pixel set", fraction=0.2, pad=0.03)
    return figure


def sculpting(study: Study, mass: str, column_labels: Mapping[str, str]) -> Figure:
    """The background's mass in three equally filled ranges of D2 and of each score."""
    background = study.classes[BACKGROUND]
    masses = background.columns[mass]
    scores = {"$D_2$": -background.columns["d2"]} | {
        name: study.scored(background, name).score for name in study.taggers
    }
    merits = {"$D_2$": study.sculpting_by_d2} | study.merits

    figure, axes = panels(len(scores) + 1)
    for ax, (name, score) in zip(axes, scores.items(), strict=False):
        _draw(ax, masses, background.weight, SCULPTING_EDGES, fill=True, color="0.85", label="All background")
        third = np.searchsorted(quantiles(score, background.weight, [1 / 3, 2 / 3]), score)
        for number, (label, colour, dashes) in enumerate(THIRDS):
            weight = background.weight * (third == number)
            if weight.sum() > 0:
                _draw(ax, masses, weight, SCULPTING_EDGES, color=colour, linestyle=dashes, label=label)
        _finish(ax, column_labels[mass], SCULPTING_EDGES)
        ax.set_title(f"{name}: JSD {merits[name][f'jsd_{mass}'].value:.3f}")
    legend_panel(axes[-1], axes[:-1], f"{study.level.capitalize()} level")
    return figure
