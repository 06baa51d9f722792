"""run.json: the record of what was run, on what. docs/outputs.md describes its keys."""

from typing import Any, TypedDict

from pydantic import JsonValue

from colourtag.analysis.settings import Level

FORMAT_VERSION = 3
RECORD = "run.json"

# All that decides what a chunk gives, apart from its events: settings, and hashes of code and models.
Recipe = dict[str, JsonValue]


class Sums(TypedDict):
    """Over all generated events, before any cut."""

    events: int
    sum_weights: float
    sum_squared_weights: float
    sum_alternative_weights: list[float]


class FileRecord(Sums):
    path: str
    tree: str
    uuid: str
    content: str  # a hash that a copy of the file shares
    entries: int


class SampleRecord(Sums):
    metadata: dict[str, JsonValue]
    other_metadata: dict[str, JsonValue]
    dropped: dict[Level, dict[str, int]]
    files: list[FileRecord]
    tables: str  # a hash of all that its jet tables follow from
    jets: dict[str, int]  # the rows of each table, by "VARIATION/LEVEL"


class ModelRecord(TypedDict):
    sha256: str
    card: Any  # as in its card.json, of whichever format. A user's Tagger has none


class SkippedFile(TypedDict):
    path: str
    cause: str


class DuplicateFile(TypedDict):
    path: str
    copy_of: str


class Timing(TypedDict, total=False):
    chunks: int
    chunks_reused: int
    is_unchanged: bool
    seconds_before_outputs: float
    chunk_cpu_seconds: float
    seconds: float


class Request(TypedDict):
    """What was asked for."""

    recipe: Recipe
    settings: dict[str, Any]
    parameters: dict[str, Any]
    outline: dict[str, Any]
    leaves: list[str]
    chunk_size: int
    limit_events: int | None
    levels: list[Level]
    variations: list[str]  # those that have jet tables
    observables: dict[str, list[Any]]  # the user's, each with its bins and its label
    columns: dict[Level, list[dict[str, Any]]]  # each as a histograms.Column
    models: dict[Level, dict[str, ModelRecord]]
    skipped_files: list[SkippedFile]
    duplicate_files: list[DuplicateFile]


class RunRecord(Request):
    format_version: int
    results: str  # a hash of all that the results follow from
    samples: dict[str, SampleRecord]
    warnings: list[str]
    files: dict[str, int | None]  # the size of each that belongs to the run
    versions: dict[str, str]
    timing: Timing
