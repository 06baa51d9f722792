"""How figures look, and how figures and tables are saved."""

import csv
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import matplotlib.style
import mplhep
from matplotlib.axes import Axes
from matplotlib.figure import Figure

Rows = Sequence[Mapping[str, Any]]

# Petroff's palette (arXiv:2107.02270), which survives colour blindness. Lines differ in their dashes as well.
COLOURS = ("#3f90da", "#ffa90e", "#bd1f01", "#94a4a2", "#832db6", "#a96b59", "#e76300", "#b9ac70", "#717581", "#92dadd")
BLUE, ORANGE, RED = COLOURS[:3]
DASHES = ("-", "--", "-.", ":")
MARKERS = "osD^v<>PX*"
FOR_TITLE = 0.35  # inches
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

    `top` is left free for a heading.
    """
    columns = min(columns, count)
    rows = -(-count // columns)
    inner_width, inner_height = width - gap, height - bottom - FOR_TITLE
    size = left + columns * width - gap + 0.25, rows * height + top
    figure, axes = Figure(size), []
    for index in range(count):
        row, column = divmod(index, columns)
        x, y = left + column * width, size[1] - top - (row + 1) * height + bottom
        axes.append(figure.add_axes((x / size[0], y / size[1], inner_width / size[0], inner_height / size[1])))
    return figure, axes


def heading(figure: Figure, text: str, size: float = 9) -> None:
    width, height = figure.get_size_inches()
    figure.text(0.15 / width, 1 - 0.08 / height, text, va="top", size=size)


def split_off_ratio(ax: Axes) -> Axes:
    """A panel in the lower part of this one's place."""
    x, y, width, height = ax.get_position().bounds
    ax.set_position((x, y + (RATIO_SHARE + 0.03) * height, width, (0.97 - RATIO_SHARE) * height))
    ax.tick_params(labelbottom=False)
    return ax.figure.add_axes((x, y, width, RATIO_SHARE * height))


def tagger_style(number: int | None) -> dict[str, Any]:
    """None stands for the baseline."""
    if number is None:
        return {"color": "black", "linestyle": ":", "marker": "x"}
    return {"color": COLOURS[number % 10], "linestyle": DASHES[number % 3], "marker": MARKERS[number % 10]}


def save_figure(stem: Path, figure: Figure) -> None:
    figure.savefig(f"{stem}.png", dpi=110, pil_kwargs={"compress_level": 3})
    figure.savefig(f"{stem}.pdf", metadata={"CreationDate": None})


def save_table(path: Path, rows: Rows) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
        writer.writeheader()
        writer.writerows(rows)
