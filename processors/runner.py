"""A whole run: check the request, do the chunks that are missing, and write the folder."""

import hashlib
import json
import signal
import time
from collections.abc import Iterable
from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path
from typing import Any

import uproot
from dask.system import CPU_COUNT

from colourtag.analysis.errors import BadFileError, ColourtagError
from colourtag.analysis.settings import differences
from colourtag.models.files import remove, sole_writer, whole, write_json
from colourtag.models.progress import progress_bar
from colourtag.processors import executors, summary
from colourtag.processors.chunks import Chunk, Done, Failed, Worker
from colourtag.processors.ledger import LEDGER, Ledger, open_ledger
from colourtag.processors.outputs import write_sample
from colourtag.processors.plan import Plan
from colourtag.processors.processor import Config, JetProcessor, Models
from colourtag.processors.provenance import code_version, package_versions
from colourtag.processors.run_folder import FORMAT_VERSION, Run
from colourtag.processors.samples import PathLike, Sample, SampleSource, is_remote, load_samples
from colourtag.processors.user_observables import Observable

# run.json marks a finished run, so it is the first to go and the last to come.
RESULTS = ("run.json", "cutflow.json", "histograms.root", "jets", "variations")
DERIVED = ("report", "fit")
# Rough costs in seconds, to tell whether a local cluster repays its start. Nearly all events of a skim are selected.
PER_FILE, PER_EVENT, PER_SKIMMED_EVENT, WORTH_A_CLUSTER = 0.15, 3e-4, 2e-3, 15
MOST_NAMED = 20


def run(
    inputs: SampleSource,
    output: PathLike,
    *,
    level: str = "both",
    models: Models = "shipped",
    config: Config = None,
    observables: Iterable[Observable] = (),
    workers: int | None = None,
    scheduler: Any = None,
    condor: PathLike | None = None,
    limit_files: int | None = None,
    limit_events: int | None = None,
    skip_bad_files: bool = False,
    overwrite: bool = False,
    progress: bool = True,
) -> Run:
    """Do what `colourtag run` does. `inputs` may also be a fileset, and `scheduler` a Dask client or cluster."""
    began, folder = time.monotonic(), Path(output)
    if sum(choice is not None for choice in (workers, scheduler, condor)) > 1:
        raise ColourtagError("give only one of --workers, --scheduler and --condor")
    if any(number is not None and number < 1 for number in (workers, limit_files, limit_events)):
        raise ColourtagError("--workers, --limit-files and --limit-events must be at least 1")
    samples = [sample._replace(files=sample.files[:limit_files]) for sample in load_samples(inputs)]
    processor = JetProcessor(level, models, config, observables)
    for sample in samples:
        processor.check_skim(sample.name, sample.metadata)
    if not skip_bad_files:
        _require_local_files(samples)
    _require_own_folder(folder)

    with closing(Worker(processor)) as worker:
        plan = Plan(samples, worker, limit_events)
        plan.check_first_files()
        cluster = _executor(plan, workers, scheduler, condor, folder)
        with sole_writer(folder), open_ledger(folder) as ledger:
            _claim(folder, ledger, plan, overwrite)
            _work(plan, ledger, cluster, folder, progress)
            plan.mark_copies()
            bad = {path: state.error for path, state in plan.files.items() if state.error}
            ledger.set_notes(bad_files=list(bad))
            if bad:
                _withdraw(folder)
            if bad and not (skip_bad_files and all(map(plan.counted, samples))):
                advice = "A sample has no good file left" if skip_bad_files else "Or add --skip-bad-files"
                raise BadFileError(
                    "\n".join(bad.values())
                    + f"\n{len(bad)} of {len(plan.files)} files are bad. The work on the others "
                    f"is kept in {folder}: mend or remove them, and repeat the command. {advice}."
                )
            _finish(folder, plan, ledger, bad, began)
    return Run(folder)


def _require_local_files(samples: list[Sample]) -> None:
    paths = (file.path for sample in samples for file in sample.files if not is_remote(file.path))
    if faults := [
        f"{p}: {'a folder, not a file' if Path(p).is_dir() else 'no such file'}" for p in paths if not Path(p).is_file()
    ]:
        more = [f"and {len(faults) - MOST_NAMED} more"] * (len(faults) > MOST_NAMED)
        raise BadFileError("\n".join(faults[:MOST_NAMED] + more))


def _require_own_folder(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise ColourtagError(f"{folder}: is a file, not a folder")
    is_run = (folder / LEDGER).exists() or all((folder / name).exists() for name in ("run.json", "cutflow.json"))
    if folder.exists() and not is_run and any(not path.name.startswith(".") for path in folder.iterdir()):
        raise ColourtagError(f"{folder}: is not empty, and holds no colourtag run; choose another folder")


def _executor(
    plan: Plan, workers: int | None, scheduler: Any, condor: PathLike | None, folder: Path
) -> AbstractContextManager[executors.Executor]:
    if condor is not None:
        on_interrupt = signal.getsignal(signal.SIGINT)
        from colourtag.processors.condor import condor_cluster, load_condor_settings

        signal.signal(signal.SIGINT, on_interrupt)  # importing dask-jobqueue makes Ctrl-C exit with success
        return condor_cluster(load_condor_settings(Path(condor)), folder, plan.worker)
    if scheduler is not None:
        return executors.on_cluster(scheduler, plan.worker)
    if workers is None:
        events = [(plan.expected_events(sample), sample.metadata.skim_jet_pt) for sample in plan.samples]
        seconds = PER_FILE * len(plan.files) + sum(n * (PER_SKIMMED_EVENT if skim else PER_EVENT) for n, skim in events)
        chunks = max(len(plan.files), -(-sum(n for n, _ in events) // plan.input.chunk_size))
        workers = min(CPU_COUNT, chunks) if seconds > WORTH_A_CLUSTER else 1
    return (
        nullcontext(executors.InProcess(plan.worker)) if workers == 1 else executors.local_cluster(workers, plan.worker)
    )


def _claim(folder: Path, ledger: Ledger, plan: Plan, overwrite: bool) -> None:
    """Refuse to replace a different run unless told to, and forget the chunks that no longer hold."""
    processor, settings = plan.worker.processor, plan.worker.processor.settings
    recipe = settings.flat() | {"levels": processor.levels, "colourtag": code_version()}
    recipe |= {f"observable {item.name}": item.digest[:12] for item in processor.observables}
    recipe |= {
        f"{level} tagger {t.name}": t.digest[:12] for level, taggers in processor.taggers.items() for t in taggers
    }
    del recipe["input.chunk_size"]
    earlier, done = ledger.note("recipe", {}), ledger.paths()
    changed = differences(dict.fromkeys(recipe) | earlier, recipe) if done else []

    losses = list(changed)
    if left_out := sorted(done - plan.files.keys() - set(ledger.note("bad_files", []))):
        losses.append(f"the file {left_out[0]}")
    if done and plan.limit_events and plan.limit_events < (ledger.note("limit_events") or float("inf")):
        losses.append("more events than --limit-events gives")
    if not done and (folder / "run.json").exists():
        losses.append(f"no {LEDGER} to compare with")
    if losses and not overwrite:
        raise ColourtagError(
            f"{folder}: holds a different run, made with {'; '.join(losses[:3])}. Choose another folder, or "
            "add --overwrite."
        )
    if losses:
        _withdraw(folder)
    only_outputs = all(change.startswith(("fit.", "normalisation.")) for change in changed)
    ledger.set_notes(forget_chunks=not only_outputs, recipe=recipe, limit_events=plan.limit_events)


def _withdraw(folder: Path, names: Iterable[str] = RESULTS + DERIVED) -> None:
    """Remove results that are out of date. The ledger has all that is needed to make them again."""
    for name in names:
        remove(folder / name)


def _work(
    plan: Plan, ledger: Ledger, cluster: AbstractContextManager[executors.Executor], folder: Path, progress: bool
) -> None:
    with closing(plan.missing_chunks(ledger)) as chunks, progress_bar(progress) as bar:
        if (first := next(chunks, None)) is None:
            return
        task = bar.add_task("Events", total=sum(map(plan.expected_events, plan.samples)))
        done = 0

        def record(result: Done | Failed) -> list[Chunk]:
            nonlocal done
            if isinstance(result, Done):
                done += result.chunk.stop - result.chunk.start
            elif progress:
                bar.console.print(f"Bad file: {result.message}", markup=False, highlight=False, soft_wrap=True)
            _withdraw(folder)
            bar.update(task, completed=done + plan.reused_events)
            return plan.record(result, ledger)

        with cluster as executor:
            executor.submit(first)
            executors.work_through(chunks, executor, record)
        bar.update(task, total=done + plan.reused_events, completed=done + plan.reused_events)


def _finish(folder: Path, plan: Plan, ledger: Ledger, bad: dict[str, str], began: float) -> None:
    processor = plan.worker.processor
    chunks = {sample.name: [c for state in plan.counted(sample) for c in state.chunks] for sample in plan.samples}
    about, counts = {}, {}
    for sample in plan.samples:
        files = plan.counted(sample)
        about[sample.name], counts[sample.name] = summary.summarise(sample, files, ledger)
        if fault := summary.fault(sample, counts[sample.name], processor.settings):
            _withdraw(folder)
            ledger.set_notes(bad_files=[*bad, *(file.path for file in sample.files)])
            raise ColourtagError(f"sample '{sample.name}' ({files[0].file.path}): {fault}.")

    warnings, working_seconds = [], time.monotonic() - began
    staging = folder / ".results.partial"
    try:
        staging.mkdir()
        with whole(staging / "histograms.root") as partial, uproot.recreate(partial.open("w+b")) as histograms:
            for sample in plan.samples:
                name = sample.name
                for level in processor.levels:
                    filled, drift = write_sample(processor, sample, about[name], level, chunks[name], ledger, staging)
                    histograms.update(filled)
                    found = [*summary.warnings_for(counts[name], level), *filter(None, [drift])]
                    warnings += [f"{name}, {level}: {text}" for text in found]
        write_json(staging / "cutflow.json", {name: found["cutflow"] for name, found in counts.items()})
        content = {
            "settings": processor.settings.model_dump(mode="json"),
            "levels": processor.levels,
            "variations": list(processor.variations),
            "observables": {
                item.name: processor.axes(processor.levels[0])[item.name] for item in processor.observables
            },
            "models": {
                level: {tagger.name: {"sha256": tagger.digest, "card": tagger.card.model_dump()} for tagger in taggers}
                for level, taggers in processor.taggers.items()
            },
            "limit_events": plan.limit_events,
            "samples": about,
            "skipped_files": [{"path": path, "cause": cause.removeprefix(f"{path}: ")} for path, cause in bad.items()],
            "duplicate_files": [{"path": path, "copy_of": s.copy_of} for path, s in plan.files.items() if s.copy_of],
            "warnings": warnings,
        }
        timing = {
            "seconds": time.monotonic() - began,
            "seconds_before_outputs": working_seconds,
            "chunk_cpu_seconds": sum(found["cpu_seconds"] for found in counts.values()),
            "chunks": sum(len(state.chunks) for state in plan.files.values()),
            "chunks_reused": plan.reused_chunks,
        }
        record = {"format_version": FORMAT_VERSION, **content, "versions": package_versions(), "timing": timing}
        write_json(staging / "run.json", record)
        digest = hashlib.sha256(json.dumps(content).encode()).hexdigest()
        _withdraw(folder, RESULTS if digest == ledger.note("results") else RESULTS + DERIVED)
        ledger.keep_only(chunk for state in plan.files.values() for chunk in state.chunks)
        ledger.set_notes(results=digest)
        for name in reversed(RESULTS):
            if (staging / name).exists():
                (staging / name).replace(folder / name)
    finally:
        remove(staging)
