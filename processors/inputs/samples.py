"""Samples: which files they hold, and what is known about them."""

import glob
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, Field, JsonValue, NonNegativeInt, RootModel, model_validator

from colourtag.common.errors import BadFileError, ColourtagError
from colourtag.common.files import PathLike
from colourtag.common.typed_files import read_json
from colourtag.common.validation import Name, Strict, validated
from colourtag.processors.inputs.foreign_metadata import CROSS_SECTION, LIKE_A_CROSS_SECTION, split_metadata

SampleSource = PathLike | Sequence[PathLike] | Mapping[str, Any]
Role = Literal["signal", "background", "other", "singlet", "octet", "data"]
# Written by Coffea's dataset tools, and of no use here.
COFFEA_KEYS = {"form", "compressed_form", "format", "did", "preload"}
MOST_NAMED = 20


class Generator(Strict, frozen=True):
    """How `generate` made a sample."""

    built_in: str | None = None
    hard_process: str | None = None  # a fingerprint of the user's card or event file
    energy_tev: float | None = None
    shower: str | None = None
    pdfs: tuple[str, ...] = ()
    pileup: float = 0.0
    cuts: dict[str, float] = {}
    min_jet_pt: float = 0.0  # this and the next: the loosest selection that the cuts leave whole
    min_vector_pt: float = 0.0


class Metadata(Strict, frozen=True):
    role: Role = "other"
    process: Name | None = None
    variant: Name | None = None
    generator: Generator = Generator()
    cross_section_pb: float | None = Field(default=None, gt=0)
    k_factor: float = Field(default=1.0, gt=0)
    mass_gev: float | None = Field(default=None, gt=0)  # of a signal that is one of several alternatives
    skim_jet_pt: float | None = Field(default=None, ge=0)
    normalisation_uncertainty: float | None = Field(default=None, ge=0, le=10)

    @classmethod
    def misplaced(cls, key: str) -> str | None:
        return f"did you mean '{CROSS_SECTION}'?" if LIKE_A_CROSS_SECTION.fullmatch(key) else None

    @property
    def may_be_slice(self) -> bool:
        """Then a softer sample of its process may hold what its generator cuts leave out."""
        return bool(self.process and not self.generator.built_in)

    def uncertainty(self, of_backgrounds: float) -> float:
        """Of the normalisation."""
        if self.normalisation_uncertainty is not None:
            return self.normalisation_uncertainty
        return 0.0 if self.role == "signal" else of_backgrounds


class ChunkMetadata:
    """What Coffea says of a chunk: where it is from, and its sample's metadata, ours and that of other programs."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self.dataset: str = given.get("dataset", "sample")
        self.filename: str = given.get("filename", "the events")
        self.entrystart: int = given.get("entrystart", 0)
        self.entrystop: int = given.get("entrystop", 0)
        ours, _ = split_metadata(given, Metadata.model_fields)
        self.own = validated(Metadata, ours, f"the metadata of '{self.dataset}'")
        self.was_read = False
        self._everything = {**given, "dataset": self.dataset}

    def for_functions(self) -> Mapping[str, Any]:
        """All of it, as `events.metadata`. A result that read it holds only for this metadata."""
        self.was_read = True
        return self._everything


class FileEntry(BaseModel):
    object_path: str | None = None
    steps: list[tuple[NonNegativeInt, NonNegativeInt]] | None = None


class SampleEntry(Strict, frozen=True):
    files: dict[str, FileEntry] = Field(min_length=1)
    treename: str | None = None
    metadata: Metadata = Metadata()
    other_metadata: Mapping[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _any_fileset_form(cls, given: Any) -> Any:
        entry = dict(given) if isinstance(given, dict) else {"files": given}
        files = entry.get("files")
        if isinstance(files, str | os.PathLike):
            files = [files]
        if isinstance(files, list | tuple) and all(isinstance(name, str | os.PathLike) for name in files):
            files = dict.fromkeys(files)
        if isinstance(files, dict):
            entry["files"] = {
                str(path): details if isinstance(details, dict) else {"object_path": details}
                for path, details in files.items()
            }
        entry["metadata"] = entry.get("metadata") or {}
        if isinstance(entry["metadata"], dict):
            entry["metadata"], entry["other_metadata"] = split_metadata(entry["metadata"], Metadata.model_fields)
        return {key: value for key, value in entry.items() if key not in COFFEA_KEYS}


class Fileset(RootModel[dict[Name, SampleEntry]]):
    root: dict[Name, SampleEntry] = Field(min_length=1)


class InputFile(NamedTuple):
    path: str  # a URL, or an absolute path without links
    tree: str | None = None
    steps: tuple[tuple[int, int], ...] | None = None  # the entry ranges to read, if not all


class Sample(NamedTuple):
    name: str
    files: list[InputFile]
    metadata: Metadata
    other_metadata: Mapping[str, JsonValue] = {}  # the keys that mean nothing to colourtag

    def metadata_as_json(self) -> str:
        """Its name, as `dataset`, and all its metadata."""
        everything = self.metadata.model_dump(mode="json") | dict(self.other_metadata) | {"dataset": self.name}
        return json.dumps(everything, sort_keys=True, default=str)


def is_remote(path: str) -> bool:
    return "://" in path


def load_samples(source: SampleSource) -> list[Sample]:
    """From a fileset, samples files, or ROOT files, globs and URLs (which form one sample, `sample`)."""
    if isinstance(source, Mapping):
        return _samples(source, Path(), "the fileset")
    names = [os.fspath(name) for name in ([source] if isinstance(source, str | os.PathLike) else source)]
    listings = [Path(name).expanduser() for name in names if name.lower().endswith((".json", ".json.gz"))]
    if not listings:
        return _samples({"sample": names}, Path(), "")
    if len(listings) < len(names):
        raise ColourtagError(f"{listings[0]}: give samples files or ROOT files, not both")
    samples: dict[str, Sample] = {}
    for listing in dict.fromkeys(listings):
        for sample in _samples(read_json(listing), listing.parent, str(listing)):
            if samples.setdefault(sample.name, sample) is not sample:
                raise ColourtagError(f"{listing}: an earlier samples file also has a sample '{sample.name}'")
    return list(samples.values())


def _samples(content: Any, folder: Path, source: str) -> list[Sample]:
    samples = []
    for name, entry in validated(Fileset, content, source).root.items():
        files: dict[str, InputFile] = {}
        for pattern, details in entry.files.items():
            pattern, tree = _split_tree(pattern.strip().removeprefix("file://"))
            if not (paths := _expand(pattern, folder)):
                raise ColourtagError(": ".join(filter(None, [source, pattern, "no file matches"])))
            for path in paths:
                tree = details.object_path or tree or entry.treename
                files.setdefault(path, InputFile(path, tree, _merged(details.steps)))
        samples.append(Sample(name, list(files.values()), entry.metadata, entry.other_metadata))
    return [_as_variant(sample, samples) for sample in samples]


def _as_variant(sample: Sample, samples: Sequence[Sample]) -> Sample:
    """Coffea's filesets list a process once for each `variation`. Only the nominal one may add to the yield."""
    variation = sample.other_metadata.get("variation", "nominal")
    if variation == "nominal" or sample.metadata.variant or not sample.metadata.process:
        return sample
    relatives = [other for other in samples if other.metadata.process == sample.metadata.process]
    if all(other.other_metadata.get("variation") == variation for other in relatives):
        return sample
    metadata = sample.metadata.model_dump() | {"variant": variation}
    return sample._replace(metadata=validated(Metadata, metadata, f"the `variation` of '{sample.name}'"))


def _split_tree(pattern: str) -> tuple[str, str | None]:
    """A path may name its tree, as in "file.root:Delphes"."""
    path, separator, tree = pattern.rpartition(".root:")
    if separator and "/" not in tree:
        return f"{path}.root", tree
    return pattern, None


def _expand(pattern: str, folder: Path) -> list[str]:
    if is_remote(pattern):
        if "*" not in pattern:
            return [pattern]
        import fsspec

        try:
            system, path = fsspec.core.url_to_fs(pattern)
            return sorted(
                match if is_remote(match) else pattern.removesuffix(path) + match for match in system.glob(path)
            )
        except (OSError, ImportError, ValueError) as error:
            raise ColourtagError(f"{pattern}: cannot be listed: {error}") from None
    local = Path(pattern).expanduser()
    if (folder / local).exists() or not glob.has_magic(pattern):
        return [str((folder / local).resolve())]
    matches = glob.glob(str(local), root_dir=folder, recursive=True)  # noqa: PTH207 (Path.glob refuses absolute patterns)
    return [str((folder / match).resolve()) for match in sorted(matches)]


def _merged(steps: list[tuple[int, int]] | None) -> tuple[tuple[int, int], ...] | None:
    """Entry ranges in order, with those that touch or overlap joined."""
    if steps is None:
        return None
    ranges: list[tuple[int, int]] = []
    for start, stop in sorted(steps):
        if ranges and start <= ranges[-1][1]:
            start, earlier_stop = ranges.pop()
            stop = max(stop, earlier_stop)
        ranges.append((start, stop))
    return tuple(ranges)


def local_bytes(samples: Sequence[Sample], must_exist: bool) -> int:
    """The size of the files on this machine."""
    paths = [Path(file.path) for sample in samples for file in sample.files if not is_remote(file.path)]
    if must_exist and (absent := [path for path in paths if not path.is_file()]):
        faults = [f"{path}: {'a folder, not a file' if path.is_dir() else 'no such file'}" for path in absent]
        if len(faults) > MOST_NAMED:
            faults[MOST_NAMED:] = [f"and {len(faults) - MOST_NAMED} more"]
        raise BadFileError("\n".join(faults))
    return sum(path.stat().st_size for path in paths if path.is_file())
