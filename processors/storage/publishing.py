"""From the chunks' results to the files of a finished run."""

import os
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from coffea.processor import accumulate

from colourtag.analysis.systematics import NOMINAL, shifts
from colourtag.common.errors import ColourtagError
from colourtag.common.files import files_in, remove, write_json
from colourtag.models import tables
from colourtag.processors import accumulation
from colourtag.processors.execution.chunks import Chunk, Done
from colourtag.processors.execution.plan import Plan
from colourtag.processors.histograms import IMAGE, MEAN_IMAGE, Histograms
from colourtag.processors.inputs.energies import require_one_energy
from colourtag.processors.inputs.samples import Sample
from colourtag.processors.provenance import chunk_recipe, package_versions
from colourtag.processors.storage import ownership
from colourtag.processors.storage.histogram_file import HistogramFile
from colourtag.processors.storage.ledger import Ledger, Place
from colourtag.processors.storage.run_folder import FORMAT_VERSION, RECORD, alternative_factors, normalisation
from colourtag.processors.storage.sample_checks import RepeatFinder, check_sample
from colourtag.processors.storage.table_files import TableReader, TableWriter, prefix_of, table_folder

Output = dict[str, Any]
KEPT_BITS = 40  # of a sum; the others depend on how it was divided into chunks


def _rounded(counts: Any) -> Any:
    if isinstance(counts, dict):
        return {key: _rounded(value) for key, value in counts.items()}
    if isinstance(counts, np.ndarray):
        fraction, exponent = np.frexp(counts)
        return np.ldexp(np.round(fraction * 2.0**KEPT_BITS), exponent - KEPT_BITS)
    return float(f"{counts:.12g}") if isinstance(counts, float) else counts


def _without_histograms(output: Output) -> Output:
    """What the ledger keeps. Histograms are too large for it, and follow from the tables."""
    regions = {name: {"cutflow": region["cutflow"]} for name, region in output.get("regions", {}).items()}
    left_out = ("histograms", "variations", "normalisation_uncertainty")
    return {key: value for key, value in output.items() if key not in left_out} | {"regions": regions}


def _only_histograms(output: Output) -> Output:
    nested = {
        key: {name: _only_histograms(part) for name, part in output.get(key, {}).items()}
        for key in ("variations", "regions")
    }
    return {"histograms": output.get("histograms", {})} | nested


def _sums(counts: Mapping[str, Any]) -> dict[str, Any]:
    by_number = counts["sum_alternative_weights"]
    alternatives = [by_number[number] for number in sorted(by_number, key=int)]
    totals = {key: counts[key] for key in ("events", "sum_weights", "sum_squared_weights")}
    return totals | {"sum_alternative_weights": alternatives}


class Publisher:
    def __init__(self, folder: Path, plan: Plan, ledger: Ledger) -> None:
        self.folder, self.plan, self.ledger, self.processor = folder, plan, ledger, plan.worker.processor
        self.settings, self.staging = self.processor.settings, folder / ".results.partial"
        self.earlier = ownership.earlier_record(folder) if ledger.results else None
        self._histograms: dict[str, Output] = {}  # by sample: the sum over the chunks in `_added`
        self._added: dict[str, set[int]] = {sample.name: set() for sample in plan.samples}
        self._readers: dict[str, TableReader] = {}
        self._places: dict[int, Place] = {}
        self._repeats = RepeatFinder()
        self._energies_tev: dict[str, float | None] = {}  # by file

    def take(self, sample: str, done: Done) -> None:
        self._added[sample].add(self.ledger.add(done, _without_histograms(done.output)))
        self._histograms[sample] = accumulate([_only_histograms(done.output)], self._histograms.get(sample))

    def publish(self, began: float) -> dict[str, Any]:
        """Write whatever has changed. Returns the timing."""
        request = self._request()
        results, chunks = ownership.digest(request), sum(map(len, request["chunks"].values()))
        timing = {"seconds_before_outputs": time.monotonic() - began, "chunks": chunks}
        fresh = sum(len(self._added[name] & set(numbers)) for name, numbers in request["chunks"].items())
        timing |= {"chunks_reused": chunks - fresh, "is_unchanged": results == self.ledger.results}
        if results != self.ledger.results:
            try:
                self._stage(request, results, timing, began)
                self.ledger.record_places(results, self._places)
                self.staging.replace(self.folder / ownership.READY)
                ownership.install(self.folder)
            except OSError as error:
                cause = os.strerror(error.errno) if error.errno else error
                raise ColourtagError(
                    f"{self.folder}: cannot write the results: {cause}. The same command resumes."
                ) from None
            finally:
                remove(self.staging)
        self.ledger.keep_only(results)
        return timing

    def _chunks(self, sample: str) -> list[Chunk]:
        return [chunk for state in self.plan.counted(sample) for chunk in state.chunks]

    def _request(self) -> dict[str, Any]:
        """All that the results follow from."""
        plan, makers = self.plan, self.processor.makers
        settings = self.settings.model_dump(mode="json")
        return {
            "recipe": chunk_recipe(self.processor),
            "settings": settings,
            "chunk_size": plan.chunk_size,
            "levels": list(makers),
            "variations": list(shifts(self.settings.systematics)),
            "observables": {
                item.name: [*(item.bins or ()), item.label or item.name] for item in self.processor.observables
            },
            "columns": {
                level: [column._asdict() for column in maker.binning().columns] for level, maker in makers.items()
            },
            "models": {
                level: {
                    tagger.name: {"sha256": tagger.digest, "card": tagger.card.model_dump()} for tagger in maker.taggers
                }
                for level, maker in makers.items()
            },
            "limit_events": plan.limit_events,
            "metadata": {sample.name: sample.metadata.model_dump(mode="json") for sample in plan.samples},
            "chunks": {
                sample.name: [self.ledger.id_of(chunk) for chunk in self._chunks(sample.name)]
                for sample in plan.samples
            },
            "paths": {sample.name: [state.file.path for state in plan.counted(sample.name)] for sample in plan.samples},
            "skipped_files": [
                {"path": state.file.path, "cause": state.error.removeprefix(f"{state.file.path}: ")}
                for state in plan.files
                if state.error
            ],
            "duplicate_files": [
                {"path": state.file.path, "copy_of": state.copy_of} for state in plan.files if state.copy_of
            ],
        }

    def _stage(self, request: dict[str, Any], results: str, timing: dict[str, Any], began: float) -> None:
        self.staging.mkdir()
        samples, outputs = {}, {}
        kept_files: dict[str, int] = {}
        with (self.staging / "histograms.root").open("wb") as stream:
            histogram_file = HistogramFile(stream, "histograms.root")
            for sample in self.plan.samples:
                name = sample.name
                about, counts = self._summary(sample)
                about["tables"] = ownership.digest([request["recipe"], request["chunks"][name], request["paths"][name]])
                kept_files |= self._gather(name, about)
                output = accumulate([self._histograms.pop(name)], counts)
                output["normalisation_uncertainty"] = {
                    sample.metadata.uncertainty(self.settings.systematics.normalisation)
                }
                if self.settings.channels.use and sample.metadata.role == "other" and sample.metadata.process:
                    # Top quarks and the like are meant to differ from a tagger's jets. Signal and V+jets are checked.
                    output["unfamiliar"] = dict.fromkeys(output["unfamiliar"], {"jets": 0, "beyond": {}})
                accumulation.complete(output, self.settings)
                self._write_histograms(histogram_file, sample, about, output)
                samples[name], outputs[name] = about, _without_histograms(output)
            histogram_file.finish()
        if not self.settings.input.allow_repeated_events:
            self._repeats.check()

        write_json(self.staging / "cutflow.json", {name: output["cutflow"] for name, output in outputs.items()})
        if self.settings.channels.use:
            by_region = {
                name: {k: v["cutflow"] for k, v in output["regions"].items()} for name, output in outputs.items()
            }
            write_json(self.staging / "region_cutflow.json", by_region)
        timing["chunk_cpu_seconds"] = sum(output["cpu_seconds"] for output in outputs.values())
        timing["seconds"] = time.monotonic() - began
        record = {key: value for key, value in request.items() if key not in ("metadata", "chunks", "paths")}
        record |= {
            "samples": samples,
            "warnings": [f"{name}, {text}" for name, output in outputs.items() for text in output["warnings"]],
            "files": kept_files | {name: (self.staging / name).stat().st_size for name in files_in(self.staging)},
        }
        identity = {"format_version": FORMAT_VERSION, "results": results}
        write_json(self.staging / RECORD, identity | record | {"versions": package_versions(), "timing": timing})

    def _summary(self, sample: Sample) -> tuple[dict[str, Any], Output]:
        """The sample's entry in run.json, and the sum of its chunks' counts."""
        listed, by_file, total = [], {}, None
        for state in self.plan.counted(sample.name):
            kept = [self.ledger.kept(chunk) for chunk in state.chunks]
            counts = accumulate(item.counts for item in kept)
            identity = {"uuid": kept[0].uuid, "content": state.chunks[0].source.stamp.content, "entries": state.entries}
            listed.append({"path": state.file.path, **identity, **_rounded(_sums(counts))})
            by_file[state.file.path] = {key: counts[key] for key in ("events", "labels", "sum_weight_magnitudes")}
            self._energies_tev[state.file.path] = counts.pop("energies_tev")[0]
            total = accumulate([counts], total)
        require_one_energy(self._energies_tev)
        total = _rounded(total)
        check_sample(sample, by_file, total, self.settings)
        metadata = sample.metadata.model_dump(mode="json")
        return {"metadata": metadata, **_sums(total), "dropped": total["dropped"], "files": listed}, total

    def _gather(self, sample: str, about: dict[str, Any]) -> dict[str, int]:
        """Put the sample's tables together, and fill the histograms of chunks that an earlier command did.

        Returns the sizes of any tables that can stay as they are.
        """
        earlier = self.earlier or {"samples": {}, "files": {}}
        stays = earlier["samples"].get(sample, {}).get("tables") == about["tables"]
        numbers = {self.ledger.id_of(chunk) or 0: chunk.source.path for chunk in self._chunks(sample)}
        if not self._added[sample] <= numbers.keys():  # some are of a file that turned out to be bad
            self._added[sample].clear()
            del self._histograms[sample]
        writers: dict[str, TableWriter] = {}
        counts: dict[str, int] = {}
        for number, path in numbers.items():
            jets, rows = self._tables_of(number, path), {}
            for name, table in jets.items():
                rows[name] = counts.get(name, 0), len(table)
                counts[name] = sum(rows[name])
                if not stays:
                    if name not in writers:
                        writers[name] = TableWriter(self.staging / table_folder(name, sample))
                    writers[name].append(table)
            self._places[number] = Place(sample, rows)
            self._repeats.add(sample, path, jets[f"{NOMINAL}/{self.processor.levels[-1]}"])
            if number not in self._added[sample]:
                filled = self.processor.histograms(jets)
                self._histograms[sample] = accumulate([filled], self._histograms.get(sample))
        for writer in writers.values():
            writer.close()
        self._readers.clear()
        about["jets"] = counts
        folders = {table_folder(name, sample) for name in counts} if stays else set()
        return {name: size for name, size in earlier["files"].items() if name.rpartition("/")[0] in folders}

    def _tables_of(self, number: int, path: str) -> dict[str, pa.Table]:
        jets = {name: tables.deserialised(content) for name, content in self.ledger.waiting(number).items()}
        if not jets:
            sample, rows = self.ledger.place_of(number)
            for name, (first, count) in rows.items():
                folder = table_folder(name, sample)
                jets[name] = self._readers.setdefault(folder, TableReader(self.folder / folder)).rows(first, count)
        # The file may have moved since it was read.
        return {
            name: table.set_column(0, table.field("file"), pa.repeat(path, len(table))) for name, table in jets.items()
        }

    def _write_histograms(self, file: HistogramFile, sample: Sample, about: dict[str, Any], output: Output) -> None:
        scale = normalisation(sample.metadata, self.settings.normalisation.luminosity_fb, about["sum_weights"])
        factors = {f"weight_{number}": factor for number, factor in enumerate(alternative_factors(about))}
        for variation, prefix, level, histograms in _all_histograms(output):
            scaled = Histograms(histograms.binning, _rounded(histograms.sums)) * (scale * factors.get(variation, 1.0))
            for name in scaled:
                axes = scaled.binning.axes[IMAGE if name == MEAN_IMAGE else name]
                file.add(f"{prefix}{level}/{sample.name}", name, axes, scaled.contents(name))


def _all_histograms(output: Output) -> Iterator[tuple[str, str, str, Histograms]]:
    for variation, found in {NOMINAL: output, **output.get("variations", {})}.items():
        places = {"": found} | {f"regions/{name}/": region for name, region in found.get("regions", {}).items()}
        for region, place in places.items():
            for level, histograms in place["histograms"].items():
                yield variation, prefix_of(variation) + region, level, histograms
