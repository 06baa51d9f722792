"""The parts of run.json: what was asked for, and what each sample and file held."""

import json
from typing import Any

import numpy as np

from colourtag.processors.accumulation import Output
from colourtag.processors.inputs.samples import Sample
from colourtag.processors.jet_tables import TableMaker
from colourtag.processors.provenance import chunk_recipe
from colourtag.processors.storage.record import FileRecord, ModelRecord, Request, SampleRecord, Sums
from colourtag.processors.workload import FileState, Workload

KEPT_BITS = 40  # of a sum; the others depend on how it was divided into chunks


def rounded(counts: Any) -> Any:
    """Sums without their last digits, so that equal runs give equal files."""
    if isinstance(counts, dict):
        return {key: rounded(value) for key, value in counts.items()}
    if isinstance(counts, np.ndarray):
        fraction, exponent = np.frexp(counts)
        return np.ldexp(np.round(fraction * 2.0**KEPT_BITS), exponent - KEPT_BITS)
    return float(f"{counts:.12g}") if isinstance(counts, float) else counts


def request(workload: Workload) -> Request:
    processor = workload.processor
    analysis = processor.analysis
    own_observables = {}
    for observable in (*analysis.observables, *analysis.event_observables):
        bins = observable.binning()
        own_observables[observable.name] = [*(bins[:3] if bins else ()), observable.label or observable.name]
    return {
        "recipe": chunk_recipe(processor),
        "settings": processor.settings.model_dump(mode="json"),
        "parameters": dict(analysis.parameters),
        "outline": processor.outline.model_dump(mode="json"),
        "leaves": list(analysis.leaves),
        "chunk_size": workload.chunk_size,
        "limit_events": workload.limit_events,
        "levels": list(processor.levels),
        "variations": list(processor.shifts),
        "observables": own_observables,
        "columns": {
            level: [column._asdict() for column in maker.binning().columns] for level, maker in processor.makers.items()
        },
        "models": {level: _models(maker) for level, maker in processor.makers.items()},
        "skipped_files": [
            {"path": state.file.path, "cause": state.error.removeprefix(f"{state.file.path}: ")}
            for state in workload.files
            if state.error
        ],
        "duplicate_files": [
            {"path": state.file.path, "copy_of": state.copy_of} for state in workload.files if state.copy_of
        ],
    }


def _models(maker: TableMaker) -> dict[str, ModelRecord]:
    from_folders = {
        tagger.name: ModelRecord(sha256=tagger.digest, card=tagger.card.model_dump()) for tagger in maker.taggers
    }
    return from_folders | {tagger.name: ModelRecord(sha256=tagger.digest, card=None) for tagger in maker.own_taggers}


def _sums(counts: Output) -> Sums:
    by_number = counts["sum_alternative_weights"]
    return {
        "events": counts["events"],
        "sum_weights": rounded(counts["sum_weights"]),
        "sum_squared_weights": rounded(counts["sum_squared_weights"]),
        "sum_alternative_weights": [by_number[number] for number in sorted(by_number, key=int)],
    }


def file_record(state: FileState, uuid: str, counts: Output) -> FileRecord:
    assert state.source and state.entries is not None
    path, tree, stamp, *_ = state.source
    return {
        "path": path,
        "tree": tree,
        "uuid": uuid,
        "content": stamp.content,
        "entries": state.entries,
        **_sums(counts),
    }


def sample_record(sample: Sample, files: list[FileRecord], counts: Output) -> SampleRecord:
    """Its `tables` and `jets` are still to be filled."""
    everything = json.loads(sample.metadata_as_json())
    return {
        "metadata": sample.metadata.model_dump(mode="json"),
        "other_metadata": {key: everything[key] for key in sample.other_metadata},
        **_sums(counts),
        "dropped": counts["dropped"],
        "files": files,
        "tables": "",
        "jets": {},
    }
