"""The page of a report, and the files beside it."""

import base64
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2
from matplotlib.figure import Figure

from colourtag.plots import labels
from colourtag.plots.style import heading
from colourtag.processors.storage.run_folder import Run
from colourtag.workflows.fit.saving import Row, headings, save_figure, save_table

MOST_DECIMALS = 4


class _Text(NamedTuple):
    text: str


class _Image(NamedTuple):
    png: str  # in base 64, so that the page needs no other file
    link: str
    caption: str


class _Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    link: str
    caption: str


def _cell(value: object, error: object) -> str:
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return "–"
    if isinstance(error, float) and 0 < error < math.inf:
        decimals = min(max(1 - math.floor(math.log10(error)), 0), MOST_DECIMALS)
        return f"{value:.{decimals}f} ± {error:.{decimals}f}"
    if isinstance(value, float):
        return f"{value:.4g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


class Page:
    """Collects the parts of a run's page, and saves each in a folder as a file of its own too."""

    def __init__(self, run: Run, folder: Path) -> None:
        self.run = run
        self.folder = folder
        self._sections: dict[str, list[_Text | _Image | _Table]] = {}
        self._parts: list[_Text | _Image | _Table] = []

    def section(self, title: str) -> None:
        """Start a section. One that stays empty is not shown."""
        self._parts = self._sections[title] = []

    def text(self, text: str) -> None:
        self._parts.append(_Text(text))

    def image(self, png: Path, link: str, caption: str) -> None:
        """Add a figure that is saved already. `link` is its path from the page, without the suffix."""
        self._parts.append(_Image(base64.b64encode(png.read_bytes()).decode(), link, caption))

    def figure(self, name: str, figure: Figure, caption: str) -> None:
        heading(figure, labels.conditions(self.run))
        save_figure(self.folder / name, figure)
        self.image(self.folder / f"{name}.png", name, caption)

    def table(self, name: str, rows: Sequence[Row], caption: str) -> None:
        """Add a table, unless it has no rows. A key `X error` is shown with `X`."""
        if not rows:
            return
        save_table(self.folder / f"{name}.csv", rows)
        header = [key for key in headings(rows) if not key.endswith(" error")]
        cells = [[_cell(row.get(key), row.get(f"{key} error")) for key in header] for row in rows]
        self._parts.append(_Table(header, cells, name, caption))

    def write(self) -> None:
        templates = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
        sections = {title: parts for title, parts in self._sections.items() if parts}
        name = self.run.path.resolve().name
        html = templates.get_template("page.html").render(name=name, info=self.run.info, sections=sections)
        (self.folder / "index.html").write_text(html, encoding="utf-8")
