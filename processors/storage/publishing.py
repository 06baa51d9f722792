"""From the chunks' results to the files of a finished run."""

import os
import time
from pathlib import Path
from typing import Any

import pyarrow as pa
from coffea.processor import accumulate

from colourtag.analysis.systematics import NOMINAL
from colourtag.common.errors import ColourtagError
from colourtag.common.files import files_in, remove, write_json
from colourtag.models import tables
from colourtag.processors import accumulation
from colourtag.processors.accumulation import Output
from colourtag.processors.inputs.energies import require_one_energy
from colourtag.processors.inputs.samples import Sample
from colourtag.processors.provenance import package_versions
from colourtag.processors.storage import ownership, summaries
from colourtag.processors.storage.histogram_file import HistogramFile
from colourtag.processors.storage.ledger import Ledger, Place
from colourtag.processors.storage.record import FORMAT_VERSION, RECORD, Request, RunRecord, SampleRecord, Timing
from colourtag.processors.storage.sample_checks import RepeatFinder, check_sample
from colourtag.processors.storage.sample_histograms import write_histograms
from colourtag.processors.storage.table_files import TableReader, TableWriter, table_folder
from colourtag.processors.workload import Done, Workload


def _without_histograms(output: Output) -> Output:
    """What the ledger keeps. Histograms are too large for it, and follow from the tables."""
    counts = output.copy()
    counts.pop("histograms", None)
    counts.pop("variations", None)
    counts.pop("normalisation_uncertainty", None)
    counts["regions"] = {name: {"cutflow": region["cutflow"]} for name, region in output.get("regions", {}).items()}
    return counts


def _only_histograms(output: Output) -> Output:
    return {
        "histograms": output.get("histograms", {}),
        "variations": {name: _only_histograms(part) for name, part in output.get("variations", {}).items()},
        "regions": {name: _only_histograms(part) for name, part in output.get("regions", {}).items()},
    }


class Publisher:
    """Keeps the results of a `workload`'s chunks in the `ledger`, and at the end writes them to the `folder`."""

    def __init__(self, folder: Path, workload: Workload, ledger: Ledger) -> None:
        self.folder = folder
        self.workload = workload
        self.ledger = ledger
        self.processor = workload.processor
        self.staging = folder / ".results.partial"
        self.earlier = ownership.earlier_record(folder) if ledger.results else None
        self._histograms: dict[str, Output] = {}  # by sample: the sum over the chunks in `_added`
        self._added: dict[str, set[int]] = {sample.name: set() for sample in workload.samples}
        self._readers: dict[str, TableReader] = {}
        self._places: dict[int, Place] = {}
        self._repeats = RepeatFinder()
        self._energies_tev: dict[str, float | None] = {}  # by file

    def take(self, sample: str, done: Done) -> None:
        """Keep the result of one chunk of a `sample`."""
        number = self.ledger.add(done, _without_histograms(done.output))
        self._added[sample].add(number)
        self._histograms[sample] = accumulate([_only_histograms(done.output)], self._histograms.get(sample))

    def publish(self, began: float) -> Timing:
        """Write whatever has changed. `began` is the command's start, by time.monotonic."""
        request = summaries.request(self.workload)
        inputs = {sample.name: self._inputs(sample.name) for sample in self.workload.samples}
        metadata = [sample.metadata_as_json() for sample in self.workload.samples]
        results = ownership.digest([request, inputs, metadata])

        chunks = sum(len(of_sample) for of_sample in inputs.values())
        fresh = sum(len(self._added[name] & of_sample.keys()) for name, of_sample in inputs.items())
        timing = Timing(chunks=chunks, chunks_reused=chunks - fresh, is_unchanged=results == self.ledger.results)
        timing["seconds_before_outputs"] = time.monotonic() - began
        if not timing["is_unchanged"]:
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

    def _inputs(self, sample: str) -> dict[int, str]:
        """The ledger's number of each chunk of a sample, in order, with the path of its file."""
        return {self.ledger.id_of(chunk) or 0: chunk.source.path for chunk in self.workload.chunks_of(sample)}

    def _stage(self, request: Request, results: str, timing: Timing, began: float) -> None:
        """Write all the new files to the staging folder."""
        self.staging.mkdir()
        samples: dict[str, SampleRecord] = {}
        outputs: dict[str, Output] = {}
        files: dict[str, int | None] = {}
        with (self.staging / "histograms.root").open("wb") as stream:
            histogram_file = HistogramFile(stream, "histograms.root")
            for sample in self.workload.samples:
                record, counts = self._summary(sample)
                record["tables"] = ownership.digest([request["recipe"], list(self._inputs(sample.name).items())])
                files |= self._gather_tables(sample.name, record)
                output = self._completed(sample, counts)
                write_histograms(histogram_file, sample, record, output, self.processor.settings)
                samples[sample.name] = record
                outputs[sample.name] = _without_histograms(output)
            histogram_file.finish()
        if not self.processor.settings.input.allow_repeated_events:
            self._repeats.check()
        self._write_cutflows(outputs)

        files |= {name: (self.staging / name).stat().st_size for name in files_in(self.staging)}
        timing["chunk_cpu_seconds"] = sum(output["cpu_seconds"] for output in outputs.values())
        timing["seconds"] = time.monotonic() - began
        run_record: RunRecord = {
            "format_version": FORMAT_VERSION,
            "results": results,
            **request,
            "samples": samples,
            "warnings": [f"{name}, {text}" for name, output in outputs.items() for text in output["warnings"]],
            "files": files,
            "versions": package_versions(),
            "timing": timing,
        }
        write_json(self.staging / RECORD, run_record)

    def _write_cutflows(self, outputs: dict[str, Output]) -> None:
        write_json(self.staging / "cutflow.json", {name: output["cutflow"] for name, output in outputs.items()})
        if self.processor.outline.regions:
            by_region = {
                sample: {name: region["cutflow"] for name, region in output["regions"].items()}
                for sample, output in outputs.items()
            }
            write_json(self.staging / "region_cutflow.json", by_region)

    def _summary(self, sample: Sample) -> tuple[SampleRecord, Output]:
        """The sample's entry in run.json, and the sum of its chunks' counts."""
        files = []
        by_file: dict[str, Output] = {}
        total: Any = None
        for state in self.workload.counted(sample.name):
            kept = [self.ledger.kept(chunk) for chunk in state.chunks]
            counts: Output = accumulate(item.counts for item in kept)
            self._energies_tev[state.file.path] = counts.pop("energies_tev")[0]
            files.append(summaries.file_record(state, kept[0].uuid, counts))
            by_file[state.file.path] = {
                "events": counts["events"],
                "labels": counts["labels"],
                "sum_weight_magnitudes": counts["sum_weight_magnitudes"],
            }
            total = accumulate([counts], total)
        total = summaries.rounded(total)
        require_one_energy(self._energies_tev)
        check_sample(sample, by_file, total, self.processor.settings)
        return summaries.sample_record(sample, files, total), total

    def _completed(self, sample: Sample, counts: Output) -> Output:
        """The counts of a sample with its histograms, as Coffea's Runner would give them."""
        settings = self.processor.settings
        output: Output = accumulate([self._histograms.pop(sample.name)], counts)
        output["normalisation_uncertainty"] = {sample.metadata.uncertainty(settings.systematics.normalisation)}
        is_named_other_process = sample.metadata.role == "other" and sample.metadata.process
        if self.processor.outline.tags_by_flavour and is_named_other_process:
            # Top quarks and the like are meant to differ from a tagger's jets. Signal and V+jets are checked.
            output["unfamiliar"] = {level: {"jets": 0, "beyond": {}} for level in output["unfamiliar"]}
        accumulation.complete(output, settings)
        return output

    def _gather_tables(self, sample: str, record: SampleRecord) -> dict[str, int | None]:
        """Put the sample's tables together, and fill the histograms of chunks that an earlier command did.

        Returns the sizes of any tables that can stay as they are.
        """
        earlier_sample = self.earlier["samples"].get(sample) if self.earlier else None
        tables_stay = earlier_sample is not None and earlier_sample.get("tables") == record["tables"]
        inputs = self._inputs(sample)
        if not self._added[sample] <= inputs.keys():  # some are of a file that turned out to be bad
            self._added[sample].clear()
            del self._histograms[sample]

        writers: dict[str, TableWriter] = {}
        rows_so_far = record["jets"]
        for number, path in inputs.items():
            jets = self._tables_of(number, path)
            rows = {name: (rows_so_far.get(name, 0), len(table)) for name, table in jets.items()}
            self._places[number] = Place(sample, rows)
            for name, table in jets.items():
                rows_so_far[name] = rows_so_far.get(name, 0) + len(table)
                if tables_stay:
                    continue
                if name not in writers:
                    writers[name] = TableWriter(self.staging / table_folder(name, sample))
                writers[name].append(table)
            self._repeats.add(sample, path, jets[f"{NOMINAL}/{self.processor.levels[-1]}"])
            if number not in self._added[sample]:
                self._histograms[sample] = accumulate([self.processor.histograms(jets)], self._histograms.get(sample))
        for writer in writers.values():
            writer.close()
        self._readers.clear()

        if not (tables_stay and self.earlier):
            return {}
        folders = {table_folder(name, sample) for name in rows_so_far}
        return {name: size for name, size in self.earlier["files"].items() if name.rpartition("/")[0] in folders}

    def _tables_of(self, number: int, path: str) -> dict[str, pa.Table]:
        """Those of one chunk: from the ledger, or else from the folder's earlier results."""
        jets = {name: tables.deserialised(content) for name, content in self.ledger.waiting(number).items()}
        if not jets:
            sample, rows = self.ledger.place_of(number)
            for name, (first, count) in rows.items():
                folder = table_folder(name, sample)
                reader = self._readers.setdefault(folder, TableReader(self.folder / folder))
                jets[name] = reader.rows(first, count)
        # The file may have moved since it was read.
        return {
            name: table.set_column(0, table.field("file"), pa.repeat(path, len(table))) for name, table in jets.items()
        }
