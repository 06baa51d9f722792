"""The page of a report, and the files beside it."""

import base64
import math
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from colourtag.processors.storage.run_folder import Run
from colourtag.reporting import labels
from colourtag.reporting.style import Rows, heading, save_figure, save_table


def _cell(value: Any, error: float | None) -> str:
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return "–"
    if error and math.isfinite(error):
        digits = min(max(1 - math.floor(math.log10(error)), 0), 4)
        return f"{value:.{digits}f} ± {error:.{digits}f}"
    return f"{value:,}" if isinstance(value, int) else f"{value:.4g}" if isinstance(value, float) else str(value)


class Page:
    """Collects the parts of the page, and saves each as a file of its own too."""

    def __init__(self, run: Run, folder: Path) -> None:
        self.run, self.folder = run, folder
        self.sections: dict[str, list[dict[str, Any]]] = {}

    def section(self, title: str) -> None:
        self.parts = self.sections[title] = []

    def text(self, text: str) -> None:
        self.parts.append({"text": text})

    def image(self, png: Path, link: str, caption: str) -> None:
        self.parts.append({"png": base64.b64encode(png.read_bytes()).decode(), "link": link, "caption": caption})

    def figure(self, name: str, figure: Figure, caption: str) -> None:
        heading(figure, labels.conditions(self.run))
        save_figure(self.folder / name, figure)
        self.image(self.folder / f"{name}.png", name, caption)

    def table(self, name: str, rows: Rows, caption: str) -> None:
        if rows:
            save_table(self.folder / f"{name}.csv", rows)
            header = [key for key in dict.fromkeys(key for row in rows for key in row) if not key.endswith(" error")]
            cells = [[_cell(row.get(key), row.get(f"{key} error")) for key in header] for row in rows]
            self.parts.append({"header": header, "rows": cells, "link": name, "caption": caption})

    def write(self) -> None:
        templates = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
        sections = {title: parts for title, parts in self.sections.items() if parts}
        name = self.run.path.resolve().name
        html = templates.get_template("page.html").render(name=name, info=self.run.info, sections=sections)
        (self.folder / "index.html").write_text(html, encoding="utf-8")
