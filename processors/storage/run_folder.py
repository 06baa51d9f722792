"""Reading a finished run."""

import functools
from collections.abc import Sequence
from pathlib import Path

import awkward as ak
import hist
import numpy as np
import pyarrow as pa
import uproot

from colourtag.analysis.outline import AnalysisOutline
from colourtag.analysis.selection.cutflow import Tally
from colourtag.analysis.settings import Level, Settings
from colourtag.analysis.systematics import NOMINAL
from colourtag.common.errors import ColourtagError, NewerFormatError
from colourtag.common.files import PathLike, user_path
from colourtag.common.typed_files import read_json
from colourtag.common.validation import check_name, suggestion, validated
from colourtag.models import tables
from colourtag.processors import accumulation, table_columns
from colourtag.processors.histograms import Column
from colourtag.processors.inputs.energies import require_one_energy
from colourtag.processors.inputs.leaves import Needs
from colourtag.processors.inputs.samples import Metadata
from colourtag.processors.storage import format_2, migrations
from colourtag.processors.storage.record import FORMAT_VERSION, RECORD, RunRecord, Sums
from colourtag.processors.storage.stored_events import StoredEvents
from colourtag.processors.storage.table_files import prefix_of, read_table, table_folder

PB_PER_FB = 1000

Cutflow = dict[str, Tally]  # by step


def read_record(path: Path, folder: Path | None = None) -> RunRecord:
    """A run.json of any release, in today's form. `folder` is the run's, if the file has been moved out of it."""
    record = read_json(path)
    try:
        version, _ = record["format_version"], record["versions"]["colourtag"]
        if version > FORMAT_VERSION:
            raise NewerFormatError(f"{path}: written by a newer colourtag (format {version}); upgrade to read it")
        if version < 2:
            record = migrations.from_format_1(record, folder or path.parent)
        if version < 3:
            record = migrations.from_format_2(record)
    except (KeyError, TypeError, ValueError) as error:
        raise ColourtagError(f"{path}: not a run's record: {error!r}") from None
    return record


def alternative_factors(sums: Sums) -> np.ndarray:
    """What makes each alternative weight's total, before any cut, the nominal one. Zero for one that is unused."""
    totals = np.array(sums["sum_alternative_weights"], float)
    return np.divide(sums["sum_weights"], totals, out=np.zeros_like(totals), where=totals != 0)


def normalisation(metadata: Metadata, luminosity_fb: float, sum_weights: float) -> float:
    """What turns a generator weight into expected events. Without a cross section, weights stay as they are."""
    if metadata.cross_section_pb is None or sum_weights == 0:
        return 1.0
    return luminosity_fb * PB_PER_FB * metadata.cross_section_pb * metadata.k_factor / sum_weights


class Run:
    """A finished run, in the folder at `path`.

    Attributes:
        info: Its run.json.
        settings: Those that it was made with.
        outline: The regions and nuisances of its analysis.
        levels: "truth", "reco" or both.
        samples: The metadata of each.
        cutflow: By sample, level and step.
        region_cutflow: By sample, region, level and step.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = user_path(path)
        record = self.path / RECORD
        if not record.exists():
            raise ColourtagError(f"{self.path}: not a finished run: it has no run.json")
        self.info = read_record(record)
        try:
            self.settings = validated(Settings, self.info["settings"], record)
            self.outline: AnalysisOutline = validated(AnalysisOutline, self.info["outline"], record)
            self.levels: list[Level] = self.info["levels"]
            self.samples = {
                check_name(name): validated(Metadata, sample["metadata"], record)
                for name, sample in self.info["samples"].items()
            }
        except (KeyError, TypeError, ValueError) as error:
            raise ColourtagError(f"{record}: not a run's record: {error!r}") from None
        self.cutflow: dict[str, dict[Level, Cutflow]] = read_json(self.path / "cutflow.json")
        by_region = self.path / "region_cutflow.json"
        self.region_cutflow: dict[str, dict[str, dict[Level, Cutflow]]] = {}
        if self.outline.regions:
            self.region_cutflow = read_json(by_region)

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    def require_one_energy(self) -> None:
        """`run` refuses a mixture itself, but a folder of an earlier release may hold one."""
        samples = self.samples.items()
        require_one_energy(
            {f"{self.path}: sample '{name}'": metadata.generator.energy_tev for name, metadata in samples}
        )

    def taggers(self, level: Level) -> list[str]:
        return list(self.info["models"][level])

    def columns(self, level: Level) -> dict[str, Column]:
        """Those that have a histogram."""
        columns = [Column(**column) for column in self.info["columns"][level]]
        return {column.name: column._replace(edges=tuple(column.edges)) for column in columns}

    def column_names(self, level: Level) -> list[str]:
        return self.table(next(iter(self.samples)), level, most=0).column_names

    def processes(self, samples: Sequence[str]) -> dict[str, list[str]]:
        """These samples, by the process that they are part of."""
        by_process: dict[str, list[str]] = {}
        for name in samples:
            by_process.setdefault(self.samples[name].process or name, []).append(name)
        return by_process

    def _is_nominal(self, name: str) -> bool:
        """Of a process in several simulations, that with no `variant` counts, or else the first."""
        own = self.samples[name]
        if not own.process:
            return True
        variants = [other.variant or "" for other in self.samples.values() if other.process == own.process]
        return (own.variant or "") == min(variants)

    def with_role(self, *roles: str) -> list[str]:
        """The samples that have one of these roles, without those that are only variants of others."""
        names = [name for name, metadata in self.samples.items() if metadata.role in roles]
        return sorted(filter(self._is_nominal, names))

    def variants(self, samples: Sequence[str]) -> dict[str, list[str]]:
        """By variant, the samples that hold these samples' processes in another simulation."""
        processes = {self.samples[name].process for name in samples}
        by_variant: dict[str, list[str]] = {}
        for name, metadata in sorted(self.samples.items()):
            if metadata.variant and metadata.process in processes and not self._is_nominal(name):
                by_variant.setdefault(metadata.variant, []).append(name)
        return by_variant

    def discriminant(self, name: str, level: Level, option: str = "--tagger") -> str:
        """The column of a tagger, or a column that holds a number for each jet."""
        schema = self.table(next(iter(self.samples)), level, most=0).schema
        numeric = [
            field.name for field in schema if pa.types.is_floating(field.type) or pa.types.is_integer(field.type)
        ]
        known = {column: column for column in numeric} | {tagger: f"score_{tagger}" for tagger in self.taggers(level)}
        if name not in known:
            raise ColourtagError(
                f"{self.path}: has no tagger or column '{name}'. Choose one with {option}; {suggestion(name, known)}"
            )
        return known[name]

    def placeholder(self, column: str, level: Level) -> float | None:
        """The value that marks the jets for which a column is not defined."""
        histogrammed = self.columns(level)
        return histogrammed[column].placeholder if column in histogrammed else None

    def table(
        self,
        sample: str,
        level: Level,
        columns: Sequence[str] | None = None,
        variation: str = NOMINAL,
        most: int | None = None,
        without: tuple[str, ...] = (),
    ) -> pa.Table:
        """A sample's jets as an Arrow table, exactly as they are stored.

        Args:
            sample: Its name.
            level: "truth" or "reco".
            columns: Those to read; by default all.
            variation: "nominal", or a kinematic variation.
            most: Read only the first files, until they hold this many jets.
            without: How the names start of columns to leave out.
        """
        for name, known in ((sample, self.samples), (level, self.levels), (variation, self.info["variations"])):
            if name not in known:
                raise ColourtagError(f"{self.path}: has no '{name}'; {suggestion(name, known)}")
        folder = self.path / table_folder(f"{variation}/{level}", sample)
        try:
            table = read_table(folder, columns, most, without)
        except (OSError, pa.ArrowException) as error:
            raise ColourtagError(f"{folder}: the jet tables are missing or damaged: {error}") from None
        if missing := [name for name in columns or () if name not in table.column_names]:
            raise ColourtagError(f"{folder}: the jet tables have no column '{missing[0]}'")
        written = self.info["samples"][sample]["jets"].get(f"{variation}/{level}", len(table))
        if most is None and len(table) != written:
            raise ColourtagError(
                f"{folder}: the jet tables hold {len(table)} jets, not the {written} that were written"
            )
        return table

    def region_factors(self, sample: str, level: Level, variation: str = NOMINAL) -> np.ndarray:
        """The product of the analysis's weights and of the event's share in each region.

        The generator's weight and the normalisation are not included.

        Args:
            sample: the sample's name.
            level: "truth" or "reco".
            variation: "nominal", or a variation of one of `outline.nuisances`, such as "c_tagging_up".

        Returns:
            An array with a row for each of `outline.regions`, or a single row if there are none. It has a column for
            each row of the variation's jet table, which for a weight variation is the nominal table.
        """
        if self.info["format_version"] < 3:
            settings = self.info["settings"] | self.info["parameters"]
            return format_2.region_factors(settings, functools.partial(self.table, sample, level), variation)

        has_own_tables = variation in self.info["variations"]
        if has_own_tables:
            columns = ["weight", *(table_columns.of_region(region.name) for region in self.outline.regions)]
            columns += {table_columns.ANALYSIS_WEIGHT} & set(self.column_names(level))
            matrix = accumulation.weight_matrix(self.table(sample, level, columns, variation), self.outline)
        else:
            table = self.table(sample, level, [table_columns.of_weight_variation(variation)])
            matrix = accumulation.weight_matrix(table, self.outline, variation)
        return matrix.T[1:] if self.outline.regions else matrix.T

    def selected(self, sample: str, level: Level) -> Tally:
        """The last row of a sample's cutflow."""
        return list(self.cutflow[sample][level].values())[-1]

    def _weight_columns(self, level: Level) -> list[str]:
        stored = self.column_names(level)
        return [name for name in ("weight", table_columns.ANALYSIS_WEIGHT, "tag_weight") if name in stored]

    def _with_expected_events(self, table: pa.Table, sample: str) -> pa.Table:
        expected = table["weight"].to_numpy() * table_columns.analysis_weights(table) * self.scale(sample)
        return tables.with_columns(table, {table_columns.EXPECTED_EVENTS: expected})

    def jets(
        self, sample: str, level: Level = "reco", columns: Sequence[str] | None = None, variation: str = NOMINAL
    ) -> ak.Array:
        """A sample's jet table.

        Args:
            sample: Its name.
            level: "truth" or "reco".
            columns: Those to read; by default all. Among them is `expected_events`: the generator's weight, times
                the normalisation and all the analysis's weights.
            variation: "nominal", or a kinematic variation such as "energy_scale_up".
        """
        if columns is None:
            table = table_columns.for_users(self.table(sample, level, None, variation))
            if table_columns.EXPECTED_EVENTS in table.column_names:  # a user's observable, in an earlier release
                return tables.to_awkward(table)
            return tables.to_awkward(self._with_expected_events(table, sample))
        if table_columns.EXPECTED_EVENTS not in columns:
            return tables.to_awkward(self.table(sample, level, columns, variation))
        stored = [name for name in columns if name != table_columns.EXPECTED_EVENTS]
        table = self.table(sample, level, [*stored, *self._weight_columns(level)], variation)
        return tables.to_awkward(self._with_expected_events(table, sample).select(list(dict.fromkeys(columns))))

    def events(self, sample: str, level: Level = "reco") -> ak.Array:
        """A sample's selected events, as the analysis's functions got them.

        They also have the event observables, each `region_NAME`, and `expected_events`. An object that the analysis
        did not use is made from the input files when it is first read.

        Args:
            sample: Its name.
            level: "truth" or "reco".
        """
        table = self._with_expected_events(table_columns.for_users(self.table(sample, level)), sample)
        record = self.info["samples"][sample]
        needs = Needs(self.settings, (level,), tuple(self.info["leaves"]))
        metadata = record["metadata"] | record["other_metadata"] | {"dataset": sample}
        return StoredEvents(table, self.outline, needs, record["files"]).array(metadata)

    def histogram(
        self, sample: str, name: str, level: Level = "reco", variation: str = NOMINAL, region: str | None = None
    ) -> hist.Hist:
        """One histogram of histograms.root, in expected events.

        Args:
            sample: Its name.
            name: The column that was histogrammed.
            level: "truth" or "reco".
            variation: "nominal", or any variation, such as "trigger_up".
            region: One of the analysis's; by default all selected events.
        """
        region_prefix = f"regions/{region}/" if region else ""
        key = f"{prefix_of(variation)}{region_prefix}{level}/{sample}/{name}"
        with uproot.open(self.path / "histograms.root") as file:
            if key not in file:
                raise ColourtagError(f"{self.path / 'histograms.root'}: has no '{key}'")
            return file[key].to_hist()

    def scale(self, sample: str, luminosity_fb: float | None = None) -> float:
        """The factor from the `weight` column to expected events."""
        luminosity_fb = luminosity_fb or self.settings.normalisation.luminosity_fb
        return normalisation(self.samples[sample], luminosity_fb, self.info["samples"][sample]["sum_weights"])

    def shares(self, samples: Sequence[str], level: Level) -> list[float]:
        """What samples count for in a mixture: their expected jets, or the same each if one has no cross section."""
        if all(self.samples[name].cross_section_pb for name in samples):
            return [self.scale(name) * self.selected(name, level)["weighted"] for name in samples]
        return [float(self.selected(name, level)["raw"] > 0) for name in samples]

    def pooled(
        self,
        samples: Sequence[str],
        level: Level,
        columns: Sequence[str] | None = None,
        most: int | None = None,
        without: tuple[str, ...] = (),
    ) -> tuple[pa.Table, np.ndarray]:
        """The jets of several samples, and weights that add up to each sample's share."""
        if columns:
            columns = [*columns, *self._weight_columns(level)]
        parts, weights = [], []
        for name, share in zip(samples, self.shares(samples, level), strict=True):
            table = self.table(name, level, columns, most=most, without=without)
            unscaled = table["weight"].to_numpy() * table_columns.analysis_weights(table)
            parts.append(table)
            weights.append(unscaled * share / (unscaled.sum() or 1.0))
        return pa.concat_tables(parts), np.concatenate(weights)
