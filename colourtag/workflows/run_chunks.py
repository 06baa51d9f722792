"""The work of a run: do the chunks that the folder does not have yet, and write the results."""

import itertools
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing
from pathlib import Path

from colourtag.common.errors import BadFileError
from colourtag.common.locks import sole_writer
from colourtag.common.progress import progress_bar
from colourtag.processors.execution.plan import Plan
from colourtag.processors.execution.workers import Executor
from colourtag.processors.storage import ownership
from colourtag.processors.storage.ledger import Ledger, open_ledger
from colourtag.processors.storage.publishing import Publisher
from colourtag.processors.storage.run_folder import Run
from colourtag.processors.workload import Chunk, Done, Failed, Workload

ChunkExecutor = AbstractContextManager[Executor[Chunk, Done | Failed]]


def run_chunks(
    plan: Plan, executor: ChunkExecutor, folder: Path, skip_bad_files: bool, overwrite: bool, progress: bool
) -> Run:
    """Do a `plan`'s chunks with an `executor`. Earlier results in the `folder` stay until the new ones are complete."""
    began = time.monotonic()
    with sole_writer(folder), open_ledger(folder) as ledger:
        ownership.claim(folder, ledger, plan.workload, overwrite)
        publisher = Publisher(folder, plan.workload, ledger)
        _process_missing_chunks(plan, ledger, publisher, executor, progress)
        _require_good_files(plan.workload, folder, skip_bad_files)
        timing = publisher.publish(began)
    finished = Run(folder)
    finished.info["timing"] = timing  # also when nothing had to be written
    return finished


def _missing_chunks(plan: Plan, ledger: Ledger) -> Iterator[Chunk] | None:
    """Those that are known so far, or None if there are none."""
    chunks = (chunk for chunk in plan.chunks(ledger.entries_of) if not ledger.has(chunk))
    first = next(chunks, None)
    return itertools.chain([first], chunks) if first else None


def _process_missing_chunks(
    plan: Plan, ledger: Ledger, publisher: Publisher, executor: ChunkExecutor, progress: bool
) -> None:
    chunks = _missing_chunks(plan, ledger)
    if not chunks:
        return  # and no worker is started
    states = {state.file.path: state for state in plan.workload.files}
    with executor as process, progress_bar(progress) as bar:
        task = bar.add_task("Events", total=max(plan.expected_events() - ledger.events(), 1))
        while chunks:
            with closing(process(chunks)) as results:
                for result in results:
                    state = states[result.chunk.source.path]
                    if isinstance(result, Done):
                        state.entries = result.file_entries
                        publisher.take(state.sample.name, result)
                        bar.advance(task, result.chunk.stop - result.chunk.start)
                    elif not state.error:
                        state.error = result.message
                        bar.console.print(f"Bad file: {result.message}", markup=False, highlight=False, soft_wrap=True)
            # The first chunk of a file tells its length, and so what other chunks it has.
            chunks = _missing_chunks(plan, ledger)
        bar.update(task, total=bar.tasks[task].completed)


def _require_good_files(workload: Workload, folder: Path, skip_bad_files: bool) -> None:
    faults = [state.error for state in workload.files if state.error]
    every_sample_has_files = all(workload.counted(sample.name) for sample in workload.samples)
    if not faults or (skip_bad_files and every_sample_has_files):
        return
    advice = "A sample has no good file left" if skip_bad_files else "Or add --skip-bad-files"
    raise BadFileError(
        "\n".join(faults) + f"\n{len(faults)} of {len(workload.files)} files are bad. The work on the others is kept "
        f"in {folder}: mend or remove them, and repeat the command. {advice}."
    )
