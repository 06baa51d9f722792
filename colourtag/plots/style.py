"""How figures look."""

import math
from collections.abc import Iterable
from contextlib import AbstractContextManager

import matplotlib.style
import mplhep
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Petroff's palette (arXiv:2107.02270), which survives colour blindness. Lines differ in their dashes as well.
COLOURS = ("#3f90da", "#ffa90e", "#bd1f01", "#94a4a2", "#832db6", "#a96b59", "#e76300", "#b9ac70", "#717581", "#92dadd")
BLUE, ORANGE, RED = COLOURS[:3]
DASHES = ("-", "--", "-.", ":")
MARKERS = "osD^v<>PX*"
FOR_TITLE = 0.35  # inches
RIGHT_MARGIN = 0.25  # inches
RATIO_SHARE = 0.25
SMALL_PANELS = {
    **dict.fromkeys(["font.size", "axes.labelsize", "axes.titlesize"], 11),
    **dict.fromkeys(["xtick.labelsize", "ytick.labelsize"], 9.5),
    **dict.fromkeys(["xtick.major.size", "ytick.major.size"], 4),
    **dict.fromkeys(["xtick.minor.size", "ytick.minor.size"], 2),
    **dict.fromkeys(["xtick.minor.visible", "ytick.minor.visible", "axes.formatter.use_mathtext"], False),
    "legend.fontsize": 9,
    "axes.linewidth": 0.8,
    "lines.linewidth": 1.4,
    "patch.linewidth": 1.4,
    "axes.titley": 1.0,  # spares a layout pass for each panel
    "savefig.bbox": "standard",
    "font.family": "DejaVu Sans",
    "mathtext.fontset": "dejavusans",
}


def plot_style() -> AbstractContextManager[None]:
    return matplotlib.style.context([mplhep.style.ROOT, SMALL_PANELS])


def panels(
    count: int,
    columns: int = 4,
    width: float = 3.4,
    height: float = 2.9,
    left: float = 0.8,
    bottom: float = 0.6,
    gap: float = 0.8,
    top: float = 0.25,
) -> tuple[Figure, list[Axes]]:
    """A grid with fixed margins, in inches; automatic layout would double the time that a report takes.

    Args:
        count: of panels.
        columns: the most panels in a row.
        width: of a panel, with the gap beside it.
        height: of a panel, with its title and the margin below it.
        left: the margin of the first column.
        bottom: the margin below each panel.
        gap: between columns.
        top: what is left free for a heading.
    """
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure_width = left + columns * width - gap + RIGHT_MARGIN
    figure_height = rows * height + top
    panel_size = (width - gap) / figure_width, (height - bottom - FOR_TITLE) / figure_height

    figure = Figure((figure_width, figure_height))
    axes = []
    for index in range(count):
        row, column = divmod(index, columns)
        x = left + column * width
        y = figure_height - top - (row + 1) * height + bottom
        axes.append(figure.add_axes((x / figure_width, y / figure_height, *panel_size)))
    return figure, axes


def legend_entries(axes: Iterable[Axes]) -> dict[str, Artist]:
    """By label, what these panels would show in a legend."""
    entries: dict[str, Artist] = {}
    for ax in axes:
        handles, texts = ax.get_legend_handles_labels()
        entries |= dict(zip(texts, handles, strict=True))
    return entries


def legend_panel(ax: Axes, of: Iterable[Axes], title: str | None = None) -> None:
    """Turn a panel into the legend of others."""
    entries = legend_entries(of)
    ax.axis("off")
    ax.legend(entries.values(), entries.keys(), loc="center left", fontsize=10, title=title)


def heading(figure: Figure, text: str, size: float = 9) -> None:
    width, height = figure.get_size_inches()
    figure.text(0.15 / width, 1 - 0.08 / height, text, va="top", size=size)


def split_off_ratio(ax: Axes) -> Axes:
    """A panel in the lower part of this one's place."""
    x, y, width, height = ax.get_position().bounds
    ax.set_position((x, y + (RATIO_SHARE + 0.03) * height, width, (0.97 - RATIO_SHARE) * height))
    ax.tick_params(labelbottom=False)
    return ax.figure.add_axes((x, y, width, RATIO_SHARE * height))


def tagger_style(number: int | None) -> dict[str, str]:
    """The line and the marker of a tagger, by its number. None stands for the baseline."""
    if number is None:
        return {"color": "black", "linestyle": ":", "marker": "x"}
    return {"color": COLOURS[number % 10], "linestyle": DASHES[number % 3], "marker": MARKERS[number % 10]}
