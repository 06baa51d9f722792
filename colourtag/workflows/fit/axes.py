"""Which column a fit takes in each region, and in which bins."""

import numpy as np
import pyarrow as pa

from colourtag.analysis.outline import RegionOutline
from colourtag.analysis.statistics.categories import Axis, Region
from colourtag.analysis.statistics.settings import Binning, Fit
from colourtag.common.errors import ColourtagError
from colourtag.common.validation import suggestion
from colourtag.processors.histograms import Column
from colourtag.processors.storage.run_folder import Run

JET_MASSES = ("jet_softdrop_mass", "jet_mass", "mbb", "jet_regressed_mass")
JET_MASS_RANGE = (50.0, 200.0)
DEFAULT_BINS = 15


def fitted_regions(run: Run, settings: Fit) -> tuple[Region, ...]:
    """The regions of a fit, in the run's order. A run without regions has one, whose name is empty."""
    names = [region.name for region in run.outline.regions]
    own_binning: dict[str, Binning] = {}
    for binning in settings.region_binning:
        _require_regions("region_binning", binning.regions, names)
        if twice := own_binning.keys() & binning.regions:
            raise ColourtagError(f"[fit] region_binning: the region '{min(twice)}' is given twice")
        own_binning |= dict.fromkeys(binning.regions, _completed(binning, settings))
    _require_regions("regions", settings.regions, names)

    outlines = run.outline.regions or (RegionOutline(name="", label=""),)
    fitted = [region for region in outlines if region.name in settings.regions or not settings.regions]
    binnings = [own_binning.get(region.name, settings) for region in fitted]
    axes = {binning: _axis(run, settings, binning) for binning in set(binnings)}
    return tuple(
        Region(region.name, axes[binning], region.is_control) for region, binning in zip(fitted, binnings, strict=True)
    )


def _require_regions(setting: str, wanted: tuple[str, ...], known: list[str]) -> None:
    for name in wanted:
        if name not in known:
            raise ColourtagError(f"[fit] {setting}: there is no region '{name}'; {suggestion(name, known)}")


def _completed(binning: Binning, settings: Fit) -> Binning:
    """Regions that keep the fit's column also keep its range and its number of bins, unless they give their own."""
    if binning.mass not in ("", settings.mass):
        return binning
    if isinstance(binning.bins, tuple):
        return Binning(mass=settings.mass, bins=binning.bins, mass_range=binning.mass_range)
    if isinstance(settings.bins, tuple) and (binning.bins or binning.mass_range):
        mass_range = binning.mass_range or (settings.bins[0], settings.bins[-1])
        return Binning(mass=settings.mass, bins=binning.bins, mass_range=mass_range)
    bins = binning.bins or settings.bins
    return Binning(mass=settings.mass, bins=bins, mass_range=binning.mass_range or settings.mass_range)


def _axis(run: Run, settings: Fit, binning: Binning) -> Axis:
    name = run.discriminant(binning.mass, settings.level, "--mass")
    column = run.columns(settings.level).get(name)
    schema = run.table(next(iter(run.samples)), settings.level, most=0).schema
    return Axis(
        column=name,
        edges=tuple(_edges(name, column, binning).tolist()),
        is_energy=name in JET_MASSES or (column is not None and "GeV" in column.label),
        is_integer=pa.types.is_integer(schema.field(name).type),
    )


def _edges(name: str, column: Column | None, binning: Binning) -> np.ndarray:
    """What the settings leave open is taken from the column's histogram, except for the masses of the jet."""
    if isinstance(binning.bins, tuple):
        if binning.mass_range not in (None, (binning.bins[0], binning.bins[-1])):
            raise ColourtagError("[fit]: `mass_range` differs from the first and last of the edges in `bins`")
        return np.array(binning.bins)
    bins = binning.bins or DEFAULT_BINS
    if binning.mass_range:
        return np.linspace(*binning.mass_range, bins + 1)
    if name in JET_MASSES:
        return np.linspace(*JET_MASS_RANGE, bins + 1)
    if column is None:
        raise ColourtagError(f"the column '{name}' has no histogram to take its bins from; give --mass-range")
    edges = column.axis().edges
    return np.linspace(edges[0], edges[-1], bins + 1) if binning.bins else edges
