"""Reading a finished run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import awkward as ak
import hist
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import uproot

from colourtag.analysis.settings import Level, Settings
from colourtag.analysis.variations import NOMINAL
from colourtag.common.errors import ColourtagError
from colourtag.common.files import PathLike
from colourtag.common.typed_files import read_json
from colourtag.common.validation import check_name, suggestion, validated
from colourtag.models.tables import to_awkward
from colourtag.processors.inputs.samples import Metadata

FORMAT_VERSION = 1
PB_PER_FB = 1000


def place_of(variation: str) -> str:
    """The prefix of a variation's tables in the folder, and of its histograms in their file."""
    return "" if variation == NOMINAL else f"variations/{variation}/"


def normalisation(metadata: Metadata, luminosity_fb: float, sum_weights: float) -> float:
    """What turns a generator weight into expected events. Without a cross section, weights stay as they are."""
    if metadata.cross_section_pb is None or sum_weights == 0:
        return 1.0
    return luminosity_fb * PB_PER_FB * metadata.cross_section_pb * metadata.k_factor / sum_weights


class Run:
    """A run's folder. `info` is its run.json, and `cutflow` its cutflow.json."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        record = self.path / "run.json"
        if not record.exists():
            raise ColourtagError(f"{self.path}: not a finished run: it has no run.json")
        self.info: dict[str, Any] = read_json(record)
        try:
            if (version := self.info["format_version"]) > FORMAT_VERSION:
                raise ColourtagError(f"{record}: written by a newer colourtag (format {version}); upgrade to read it")
            self.settings = validated(Settings, self.info["settings"], record)
            self.levels: list[Level] = self.info["levels"]
            samples = self.info["samples"].items()
            self.samples = {check_name(name): validated(Metadata, about["metadata"], record) for name, about in samples}
        except (KeyError, TypeError, ValueError) as error:
            raise ColourtagError(f"{record}: not a run's record: {error!r}") from None
        self.cutflow: dict[str, Any] = read_json(self.path / "cutflow.json")

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    def taggers(self, level: Level) -> list[str]:
        return list(self.info["models"][level])

    def with_role(self, *roles: str) -> list[str]:
        return sorted(name for name, metadata in self.samples.items() if metadata.role in roles)

    def table(
        self,
        sample: str,
        level: Level,
        columns: Sequence[str] | None = None,
        variation: str = NOMINAL,
        most: int | None = None,
        without: tuple[str, ...] = (),
    ) -> pa.Table:
        """With `most`, at most about that many jets: the first ones. `without` has prefixes of columns to leave out."""
        for name, known in ((sample, self.samples), (level, self.levels), (variation, self.info["variations"])):
            if name not in known:
                raise ColourtagError(f"{self.path}: has no '{name}'; {suggestion(name, known)}")
        folder = self.path / place_of(variation) / "jets" / level / sample
        parts: list[pa.Table] = []
        try:
            for path in sorted(folder.glob("*.parquet")):
                if most is None or sum(map(len, parts)) < most:
                    file = pq.ParquetFile(path)
                    names = dict.fromkeys(file.schema_arrow.names if columns is None else columns)
                    parts.append(file.read([name for name in names if not name.startswith(without)]))
            table = pa.concat_tables(parts)
        except (OSError, pa.ArrowException) as error:
            raise ColourtagError(f"{folder}: the jet tables are missing or damaged: {error}") from None
        if missing := [name for name in columns or () if name not in table.column_names]:
            raise ColourtagError(f"{folder}: the jet tables have no column '{missing[0]}'")
        if variation == NOMINAL and most is None and len(table) != self.selected(sample, level)["raw"]:
            raise ColourtagError(f"{folder}: the jet tables hold {len(table)} jets, not those that cutflow.json counts")
        return table

    def selected(self, sample: str, level: Level) -> dict[str, float]:
        return list(self.cutflow[sample][level].values())[-1]

    def jets(
        self, sample: str, level: Level = "reco", columns: Sequence[str] | None = None, variation: str = NOMINAL
    ) -> ak.Array:
        """A sample's jet table."""
        return to_awkward(self.table(sample, level, columns, variation))

    def histogram(self, sample: str, name: str, level: Level = "reco", variation: str = NOMINAL) -> hist.Hist:
        """One histogram of histograms.root."""
        key = f"{place_of(variation)}{level}/{sample}/{name}"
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
        parts = [
            self.table(name, level, columns and [*columns, "weight"], most=most, without=without) for name in samples
        ]
        weights = [part["weight"].to_numpy() for part in parts]
        scaled = [w * share / (w.sum() or 1.0) for w, share in zip(weights, self.shares(samples, level), strict=True)]
        return pa.concat_tables(parts), np.concatenate(scaled)
