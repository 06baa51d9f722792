"""A sample's histograms, normalised, at their places in histograms.root."""

from collections.abc import Iterator

from colourtag.analysis.settings import Settings
from colourtag.analysis.systematics import NOMINAL
from colourtag.processors.accumulation import Output
from colourtag.processors.histograms import IMAGE, MEAN_IMAGE, Histograms
from colourtag.processors.inputs.samples import Sample
from colourtag.processors.storage.histogram_file import HistogramFile
from colourtag.processors.storage.record import SampleRecord
from colourtag.processors.storage.run_folder import alternative_factors, normalisation
from colourtag.processors.storage.summaries import rounded
from colourtag.processors.storage.table_files import prefix_of


def write_histograms(
    file: HistogramFile, sample: Sample, record: SampleRecord, output: Output, settings: Settings
) -> None:
    """Add all histograms of a sample's `output` to the `file`. Its `record` has the sums that normalise them."""
    scale = normalisation(sample.metadata, settings.normalisation.luminosity_fb, record["sum_weights"])
    factors = {f"weight_{number}": factor for number, factor in enumerate(alternative_factors(record))}
    for variation, folder, histograms in _all_histograms(output):
        factor = scale * factors.get(variation, 1.0)
        scaled = Histograms(histograms.binning, rounded(histograms.sums)) * factor
        for name in scaled:
            axes = scaled.binning.axes[IMAGE if name == MEAN_IMAGE else name]
            file.add(f"{folder}/{sample.name}", name, axes, scaled.contents(name))


def _all_histograms(output: Output) -> Iterator[tuple[str, str, Histograms]]:
    """Each set with its variation and its folder."""
    for variation, of_variation in {NOMINAL: output, **output.get("variations", {})}.items():
        regions = {f"regions/{name}/": region for name, region in of_variation.get("regions", {}).items()}
        for region_prefix, place in {"": of_variation, **regions}.items():
            for level, histograms in place["histograms"].items():
                yield variation, f"{prefix_of(variation)}{region_prefix}{level}", histograms
