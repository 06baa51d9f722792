"""One sample in the output folder: which of its batches and jobs are missing, and storing those that arrive."""

import itertools
import math
from collections.abc import Iterator
from pathlib import Path

from colourtag.common.errors import ColourtagError
from colourtag.common.files import remove, whole
from colourtag.simulation import lhe, listing, merging
from colourtag.simulation.event_file import EventFile, survey_event_file
from colourtag.simulation.jobs import Batch, HardEvents, Job, Outcome
from colourtag.simulation.recipe import Recipe
from colourtag.simulation.run_card import RunCard
from colourtag.simulation.sample_record import SampleRecord, Series, load_record

EVENTS_PER_BATCH = 20_000
EVENTS_FOR_MULTIPLICITIES = 20_000
MOST_STANDARD_ERRORS, LEAST_TOLERANCE = 5, 0.02  # between the cross sections of two LHE files of one process


class SampleFolder:
    """Claims the sample's name in `folder`, for a series of `events` hard events. The caller locks the folder."""

    def __init__(self, folder: Path, recipe: Recipe, events: int) -> None:
        self.folder, self.recipe = folder, recipe
        self.name = recipe.choices.name
        self.work = folder / "work" / self.name
        self.record = self._own_record()
        self.series = self._own_series()
        self._plan_batches(events)
        self.record.save(self.work)

    def _own_record(self) -> SampleRecord:
        record, ingredients = load_record(self.work), self.recipe.ingredients
        if record is None and self.name in listing.listed_samples(self.folder):
            raise ColourtagError(f"{self.folder}: already holds a sample '{self.name}' that this command did not make")
        if record is None:
            return SampleRecord(ingredients=ingredients)

        changed = [name for name, value in ingredients.items() if record.ingredients.get(name) != value]
        if changed and record.has_events:
            raise ColourtagError(
                f"{self.folder}: already holds '{self.name}', which differs in {', and in '.join(changed)}. Choose "
                "another folder or, if this is another process, another --name."
            )
        if changed:
            # The earlier try made no file, so there is nothing to protect.
            for hard_events in self.work.glob("hard_*.lhe.gz"):
                remove(hard_events)
            return SampleRecord(ingredients=ingredients)
        return record

    def _own_series(self) -> Series:
        """The series of this seed or LHE file, which is begun if it is new."""
        choices, event_file = self.recipe.choices, self.recipe.source.event_file
        for series in self.record.series:
            is_same = series.event_file_hash == event_file.content_hash if event_file else series.seed == choices.seed
            if not is_same:
                continue
            if not series.summaries:
                series.seed, series.events_per_job = choices.seed, choices.events_per_job
            if series.seed != choices.seed:
                raise ColourtagError(
                    f"{self.recipe.source.label}: its hard events are in '{self.name}' already, and another seed would "
                    "only repeat them. Raise -n, or give another file of the same process with this --name."
                )
            return series

        series = Series(prefix=self.name, seed=choices.seed, events_per_job=choices.events_per_job)
        if event_file:
            self._require_same_cross_section(event_file)
            series.event_file_hash = event_file.content_hash
            series.cross_section_pb = event_file.cross_section_pb
            series.cross_section_error_pb = event_file.cross_section_error_pb
        if self.record.series:
            series.prefix += f"_file{len(self.record.series) + 1}" if event_file else f"_seed{choices.seed}"
        if any(self.folder.glob(f"{series.prefix}_[0-9][0-9][0-9][0-9].root")):
            raise ColourtagError(
                f"{self.folder}: already holds files '{series.prefix}_…' that this command did not make"
            )
        self.record.series.append(series)
        return series

    def _require_same_cross_section(self, event_file: EventFile) -> None:
        """Some headers say too little to tell two processes apart."""
        for series in filter(lambda series: series.summaries, self.record.series):
            error = math.hypot(series.cross_section_error_pb, event_file.cross_section_error_pb)
            tolerance = max(MOST_STANDARD_ERRORS * error, LEAST_TOLERANCE * series.cross_section_pb)
            if abs(event_file.cross_section_pb - series.cross_section_pb) > tolerance:
                raise ColourtagError(
                    f"{event_file.path}: has {event_file.cross_section_pb:.4g} pb, but '{self.name}' in {self.folder} "
                    f"has {series.cross_section_pb:.4g} pb. If this is another process, give it another --name."
                )

    def _plan_batches(self, events: int) -> None:
        """Batches that have led to a file stay as they are, and the rest are laid out anew."""
        earlier = self.series.batches
        jobs_by_batch = self.series.jobs_by_batch()
        used = [number for number, jobs in enumerate(jobs_by_batch) if jobs.keys() & self.series.summaries.keys()]
        batches = earlier[: max(used, default=-1) + 1]
        if events < sum(batches):
            raise ColourtagError(
                f"{self.folder}: '{self.name}' was begun with {sum(batches)} events; ask for at least those"
            )
        while sum(batches) < events:
            batches.append(min(events - sum(batches), EVENTS_PER_BATCH))

        for number, size in enumerate(earlier):
            if batches[number : number + 1] != [size]:
                remove(self._hard_events_path(number))
        self.series.batches = batches

    def _work_file(self, kind: str, number: int, suffix: str) -> Path:
        series = self.series.prefix.removeprefix(self.name)
        return self.work / f"{kind}{series}_{number}{suffix}"

    def _hard_events_path(self, batch: int) -> Path:
        return self._work_file("hard", batch, ".lhe.gz")

    def _is_done(self, series: Series, job: int) -> bool:
        return job in series.summaries and (self.folder / series.file_name(job)).exists()

    def missing_jobs(self) -> dict[int, int]:
        """The numbers of hard events of the jobs that have yet to run, by the jobs' numbers."""
        return {job: size for job, size in self.series.job_sizes().items() if not self._is_done(self.series, job)}

    def missing_batches(self) -> list[Batch]:
        """Those that MadGraph has yet to make."""
        if not self.recipe.source.madgraph_card:
            return []
        missing = self.missing_jobs().keys()
        batches = []
        for number, jobs in enumerate(self.series.jobs_by_batch()):
            if jobs.keys() & missing and not self._hard_events_path(number).exists():
                batches.append(Batch(self.recipe, number, self.series.batches[number]))
        return batches

    def jobs_to_run(self) -> Iterator[Job]:
        """One after the other, since each holds its hard events. All batches have to be there."""
        missing = self.missing_jobs()
        given = self.recipe.source.event_file
        given_events = lhe.read_events(given.path) if given else None
        for number, jobs in enumerate(self.series.jobs_by_batch()):
            if self.recipe.source.is_pythia_process:
                yield from (Job(self.recipe, job, missing[job], None) for job in jobs if job in missing)
                continue
            events = list(itertools.islice(given_events, self.series.batches[number])) if given_events else []
            if not jobs.keys() & missing.keys():
                continue
            event_file = given or survey_event_file(self._hard_events_path(number))
            batch = self._hard_events(event_file, events or list(lhe.read_events(event_file.path)))
            for job, share in jobs.items():
                if job in missing:
                    yield Job(
                        self.recipe, job, len(share), batch._replace(events=batch.events[share.start : share.stop])
                    )

    def _hard_events(self, event_file: EventFile, events: list[str]) -> HardEvents:
        source, shower = self.recipe.source, self.recipe.choices.shower
        first_events = itertools.islice(lhe.read_events(event_file.path), EVENTS_FOR_MULTIPLICITIES)
        commands = merging.merging_commands(event_file.header, first_events, source.pythia_card, source.label)
        if commands and shower != "pythia":
            raise ColourtagError(f"{source.label}: these events have to be merged, which needs --shower pythia")
        self.record.run_card_cuts = RunCard(event_file.header).cuts()
        return HardEvents(event_file.header, events, event_file.cross_section_pb, event_file.weight_factor, commands)

    def store_batch(self, outcome: Outcome) -> None:
        """Keep a batch's hard events and its log."""
        self._keep_log(outcome, self._work_file("madgraph", outcome.number, ".log"))
        with whole(self._hard_events_path(outcome.number)) as partial:
            partial.write_bytes(outcome.content)
            self.recipe.choices.require_energy(lhe.read_header(partial).energy_tev, self.recipe.source.label)

    def store_job(self, outcome: Outcome) -> None:
        """Keep a job's file and its log."""
        self._keep_log(outcome, self._work_file("job", outcome.number, ".log"))
        assert outcome.summary
        self.recipe.choices.require_energy(outcome.summary.energy_tev, self.recipe.source.label)
        with whole(self.folder / self.series.file_name(outcome.number)) as partial:
            partial.write_bytes(outcome.content)
            self.series.summaries[outcome.number] = outcome.summary
            self.record.save(self.work)

    def _keep_log(self, outcome: Outcome, path: Path) -> None:
        path.write_text(outcome.log)
        if outcome.failure:
            label = self.recipe.source.label
            names_its_card = ", line " in outcome.failure
            cause = outcome.failure if names_its_card else f"{label}: {outcome.failure}"
            raise ColourtagError(f"{cause} (the log is {path})")

    def publish(self, role: str | None) -> None:
        """Bring the sample's entry in samples.json up to date, with the files of all its series."""
        files, finished = [], []
        for series in self.record.series:
            for job, size in series.job_sizes().items():
                if self._is_done(series, job):
                    files.append(series.file_name(job))
                    finished.append((series.summaries[job], size))
        metadata = listing.metadata(self.recipe, finished, self.record.run_card_cuts)
        listed = metadata.model_dump(mode="json", exclude_unset=True)
        listing.list_sample(self.folder, self.name, files, listed, self.record.listed_metadata, role)
        self.record.listed_metadata = listed
        self.record.save(self.work)
