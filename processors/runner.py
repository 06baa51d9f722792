"""A whole run: check the request, do the chunks that are missing, and write the folder."""

import itertools
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing
from pathlib import Path

from colourtag.common.errors import BadFileError
from colourtag.common.locks import sole_writer
from colourtag.common.progress import progress_bar
from colourtag.processors.execution.chunks import Chunk, Done, Failed
from colourtag.processors.execution.plan import Plan
from colourtag.processors.storage import ownership
from colourtag.processors.storage.ledger import Ledger, open_ledger
from colourtag.processors.storage.publishing import Publisher
from colourtag.processors.storage.run_folder import Run

# It does chunks, and gives their results in any order.
Executor = Callable[[Iterator[Chunk]], Iterator[Done | Failed]]


def carry_out(
    plan: Plan,
    executor: AbstractContextManager[Executor],
    folder: Path,
    skip_bad_files: bool,
    overwrite: bool,
    progress: bool,
) -> Run:
    """Earlier results stay as they are until the new ones are complete."""
    began = time.monotonic()
    with sole_writer(folder), open_ledger(folder) as ledger:
        ownership.claim(folder, ledger, plan, overwrite)
        publisher = Publisher(folder, plan, ledger)
        _work(plan, ledger, publisher, executor, progress)
        _require_good_files(plan, folder, skip_bad_files)
        timing = publisher.publish(began)
    finished = Run(folder)
    finished.info["timing"] = timing  # also when nothing had to be written
    return finished


def _work(
    plan: Plan, ledger: Ledger, publisher: Publisher, executor: AbstractContextManager[Executor], progress: bool
) -> None:
    def missing() -> Iterator[Chunk] | None:
        chunks = (chunk for chunk in plan.chunks(ledger) if not ledger.has(chunk))
        first = next(chunks, None)
        return first and itertools.chain([first], chunks)

    if not (chunks := missing()):
        return
    states = {state.file.path: state for state in plan.files}
    with executor as do, progress_bar(progress) as bar:
        task = bar.add_task("Events", total=max(plan.expected_events() - ledger.events(), 1))
        while chunks:
            with closing(do(chunks)) as results:  # type: ignore[type-var]
                for result in results:
                    state = states[result.chunk.source.path]
                    if isinstance(result, Done):
                        state.entries = result.file_entries
                        publisher.take(state.sample, result)
                        bar.advance(task, result.chunk.stop - result.chunk.start)
                    elif not state.error:
                        state.error = result.message
                        bar.console.print(f"Bad file: {result.message}", markup=False, highlight=False, soft_wrap=True)
            chunks = missing()
        bar.update(task, total=bar.tasks[task].completed)


def _require_good_files(plan: Plan, folder: Path, skip_bad_files: bool) -> None:
    faults = [state.error for state in plan.files if state.error]
    if faults and not (skip_bad_files and all(plan.counted(sample.name) for sample in plan.samples)):
        advice = "A sample has no good file left" if skip_bad_files else "Or add --skip-bad-files"
        raise BadFileError(
            "\n".join(faults) + f"\n{len(faults)} of {len(plan.files)} files are bad. The work on the others is kept "
            f"in {folder}: mend or remove them, and repeat the command. {advice}."
        )
