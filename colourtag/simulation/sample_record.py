"""What a folder remembers of a generated sample, so that a command can resume it and add to it."""

from pathlib import Path

from pydantic import BaseModel, JsonValue

from colourtag.common.errors import ColourtagError
from colourtag.common.files import write_json
from colourtag.common.typed_files import read_json
from colourtag.common.validation import validated
from colourtag.simulation.jobs import JobSummary

RECORD = "record.json"
RECORD_OF_RELEASE_0_2 = "recipe.json"


class Series(BaseModel):
    """The events of one seed, or of one LHE file. A sample is one series or several."""

    prefix: str  # of its files' names
    seed: int
    event_file_hash: str | None = None
    cross_section_pb: float = 0  # this and the next are those of the LHE file
    cross_section_error_pb: float = 0
    events_per_job: int
    batches: list[int] = []  # their sizes
    summaries: dict[int, JobSummary] = {}  # of the jobs that have run, by their numbers

    def file_name(self, job: int) -> str:
        return f"{self.prefix}_{job:04d}.root"

    def jobs_by_batch(self) -> list[dict[int, range]]:
        """For each batch, which of its events each of its jobs takes."""
        batches: list[dict[int, range]] = []
        next_job = 0
        for size in self.batches:
            starts = range(0, size, self.events_per_job)
            shares = (range(start, min(start + self.events_per_job, size)) for start in starts)
            batches.append(dict(enumerate(shares, start=next_job)))
            next_job += len(starts)
        return batches

    def job_sizes(self) -> dict[int, int]:
        return {job: len(share) for batch in self.jobs_by_batch() for job, share in batch.items()}


class SampleRecord(BaseModel):
    """The file work/NAME/record.json."""

    ingredients: dict[str, str]
    series: list[Series] = []
    run_card_cuts: dict[str, float] = {}
    listed_metadata: dict[str, JsonValue] = {}  # as it was last put into samples.json; what differs now is the user's

    @property
    def has_events(self) -> bool:
        return any(series.summaries for series in self.series)

    def save(self, work: Path) -> None:
        write_json(work / RECORD, self.model_dump(mode="json"))


def load_record(work: Path) -> SampleRecord | None:
    """The record in a sample's work folder, if there is one."""
    if (work / RECORD).exists():
        return validated(SampleRecord, read_json(work / RECORD), work / RECORD)
    if (work / RECORD_OF_RELEASE_0_2).exists() and any(work.parent.parent.glob(f"{work.name}_0000.root")):
        raise ColourtagError(
            f"{work.parent.parent}: '{work.name}' was made by release 0.2.0, whose events cannot be added to. "
            "It still serves `run` as it is; for more events, choose another folder."
        )
    return None
