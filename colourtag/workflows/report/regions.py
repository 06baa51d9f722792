"""What each region expects of each process. The processes and their yields are the fit's."""

from collections.abc import Sequence

import numpy as np

from colourtag.analysis.settings import Level
from colourtag.analysis.statistics.categories import Axis, Cuts, Layout, Region
from colourtag.analysis.statistics.stacks import Stack
from colourtag.plots import labels
from colourtag.plots.stacks import Panel
from colourtag.processors.storage.run_folder import Run
from colourtag.workflows.fit.samples import SIMULATED_ROLES, SampleReader
from colourtag.workflows.fit.saving import Row


class RegionYields:
    """The simulated events of a run that has regions, at one level.

    Args:
        run: a finished run.
        level: one of its levels.
        columns: those that will be drawn.

    Attributes:
        processes: as the fit has them, but of only the samples that have a cross section.
        left_out: the samples that have none. Their weights are no numbers of events.
    """

    def __init__(self, run: Run, level: Level, columns: Sequence[str]) -> None:
        self._run = run
        self._level = level
        samples = run.with_role(*SIMULATED_ROLES)
        self.left_out = [name for name in samples if run.samples[name].cross_section_pb is None]

        fit_settings = run.settings.fit.model_copy(update={"level": level})
        reader = SampleReader(
            run, run.settings.model_copy(update={"fit": fit_settings}), columns, with_variations=False
        )
        self.processes = reader.processes([name for name in samples if name not in self.left_out])

    def rows(self) -> list[Row]:
        """For each region, the expected events of each process, with their MC errors."""
        rows: list[dict[str, object]] = [
            {"region": region.name, "level": self._level} for region in self._run.outline.regions
        ]
        for name, process in self.processes.items():
            yields = np.sum([sample.nominal.region_yields for sample in process.samples], axis=0)
            variances = np.sum([sample.nominal.region_variances for sample in process.samples], axis=0)
            errors = np.sqrt(variances + (process.rate_mc_error * yields) ** 2)
            for row, value, error in zip(rows, yields.tolist(), errors.tolist(), strict=True):
                row |= {name: value, f"{name} error": error}
        return list(rows)

    def panels(self, column: str, edges: np.ndarray) -> list[Panel]:
        """For each region, the processes stacked in the bins of a column. Of alternative signals, only the lightest."""
        outlines = self._run.outline.regions
        axis = Axis(column, tuple(edges), is_integer=True)  # so that the layout keeps these bins
        layout = Layout([Region(region.name, axis) for region in outlines], Cuts())
        lightest = min((process.mass for process in self.processes.values() if process.mass), default=None)

        spectra = {}
        variance = np.zeros(layout.size)
        for name, process in self.processes.items():
            if process.mass in (None, lightest):
                spectra[name] = np.sum([layout.fill(sample.nominal) for sample in process.samples], axis=0)
                variance += np.sum([layout.fill_variance(sample.nominal) for sample in process.samples], axis=0)

        panels = []
        for region, slot in zip(outlines, layout.slots, strict=True):
            # A region that cuts on the column fills only some of its bins.
            filled = np.flatnonzero(variance[slot.fine_bins])
            first, stop = (filled[0], filled[-1] + 1) if len(filled) else (0, len(edges) - 1)
            bins = slice(slot.fine_bins.start + first, slot.fine_bins.start + stop)
            stack = Stack({name: spectrum[bins] for name, spectrum in spectra.items()}, np.sqrt(variance[bins]))
            panels.append(Panel(labels.formula(region.label), edges[first : stop + 1], stack))
        return panels
