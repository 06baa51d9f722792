"""How the fit and the report save figures and tables."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure

Row = Mapping[str, object]


def save_figure(stem: Path, figure: Figure) -> None:
    """Save a figure as STEM.png and STEM.pdf."""
    figure.savefig(f"{stem}.png", dpi=110, pil_kwargs={"compress_level": 3})
    figure.savefig(f"{stem}.pdf", metadata={"CreationDate": None})


def headings(rows: Sequence[Row]) -> list[str]:
    """The keys of all rows, in the order in which they first appear."""
    return list(dict.fromkeys(key for row in rows for key in row))


def save_table(path: Path, rows: Sequence[Row]) -> None:
    """Save rows as CSV. A row may lack some of the keys."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, headings(rows))
        writer.writeheader()
        writer.writerows(rows)
