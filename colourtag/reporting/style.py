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

from colourtag.processors.histograms import AXES

Rows = Sequence[Mapping[str, Any]]

# Petroff's palette (arXiv:2107.02270), which survives colour blindness. Lines differ in their dashes as well.
COLOURS = ("#3f90da", "#ffa90e", "#bd1f01", "#94a4a2", "#832db6", "#a96b59", "#e76300", "#b9ac70", "#717581", "#92dadd")
BLUE, ORANGE, RED = COLOURS[:3]
DASHES = ("-", "--", "-.", ":")
MARKERS = "osD^v<>PX*"
LABELS = {name: axis.label for name, axis in AXES.items()} | {
    "jet_pt": "Jet $p_T$ [GeV]",
    "mbb": "$m_{bb}$ [GeV]",
    "d2": "$D_2$",
    **{f"t_par_{name}": rf"$t_{{\parallel {name}}}$" for name in "ab"},
    **{f"t_perp_{name}": rf"$t_{{\perp {name}}}$" for name in "ab"},
    **{f"theta_{name}": rf"$\theta_{name}$ [rad]" for name in "ab"},
}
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
) -> tuple[Figure, list[Axes]]:
    """A grid with fixed margins, in inches; automatic layout would double the time that a report takes."""
    columns = min(columns, count)
    rows = -(-count // columns)
    inner_width, inner_height, top = width - gap, height - bottom - 0.35, 0.35
    size = left + columns * width - gap + 0.25, rows * height
    figure, axes = Figure(size), []
    for index in range(count):
        row, column = divmod(index, columns)
        x, y = left + column * width, size[1] - row * height - top - inner_height
        axes.append(figure.add_axes((x / size[0], y / size[1], inner_width / size[0], inner_height / size[1])))
    return figure, axes


def save_figure(stem: Path, figure: Figure) -> None:
    figure.savefig(f"{stem}.png", dpi=110, pil_kwargs={"compress_level": 3})
    figure.savefig(f"{stem}.pdf", metadata={"CreationDate": None})


def save_table(path: Path, rows: Rows) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
        writer.writeheader()
        writer.writerows(rows)
