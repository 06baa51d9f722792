"""Training several taggers side by side, a fold on each core."""

import threading
from concurrent.futures import FIRST_EXCEPTION, BrokenExecutor, Executor, Future, ThreadPoolExecutor, wait
from pathlib import Path

from colourtag.common.errors import ColourtagError
from colourtag.common.processes import own_processes
from colourtag.common.progress import progress_bar
from colourtag.workflows.train.steps import Training, do_fold, publish

# Small networks train faster side by side than each on all cores, and one thread makes them reproducible.
ONE_CORE = dict.fromkeys(["TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OMP_NUM_THREADS"], "1")
WORKER_ENVIRONMENT = ONE_CORE | {
    "KERAS_BACKEND": "tensorflow",
    "TF_ENABLE_ONEDNN_OPTS": "1",  # the default only on recent Intel CPUs; without it convolutions train slowly
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
}
_publishing = threading.Lock()  # one table in memory at a time


class _Underway:
    """A thread waits for this training's folds, which queue for the worker processes."""

    def __init__(self, training: Training, after: list["_Underway"], processes: Executor, threads: Executor) -> None:
        self.training = training
        self.work = training.work
        self.processes = processes
        self.future = threads.submit(self._finish, after, None if after else self._submit())

    def _submit(self) -> list[Future[None]]:
        self.work.mkdir(exist_ok=True)
        missing = [fold for fold in range(self.training.folds) if not (self.work / str(fold)).exists()]
        return [self.processes.submit(do_fold, self.training, fold, self.work) for fold in missing]

    def _finish(self, after: list["_Underway"], folds: list[Future[None]] | None) -> None:
        for other in after:
            other.future.result()
        for fold in self._submit() if folds is None else folds:
            fold.result()
        with _publishing:
            publish(self.training, self.work)

    def steps_done(self) -> int:
        """Its epochs, and one more for its card."""
        if self.future.done():
            self.future.result()
            return self.training.all_epochs + 1
        try:
            return sum(path.stat().st_size for path in self.work.glob("*.ticks"))
        except FileNotFoundError:  # it has just been published
            return self.training.all_epochs


def work_through(trainings: list[Training], log: Path, workers: int, progress: bool) -> None:
    """`log` takes the notices that TensorFlow would write over the progress bar."""
    log.parent.mkdir(exist_ok=True)
    underway: list[_Underway] = []
    with (
        progress_bar(progress) as bar,
        ThreadPoolExecutor(len(trainings) or 1) as threads,
        own_processes(workers, WORKER_ENVIRONMENT, log) as processes,
    ):
        try:
            for training in trainings:
                after = [other for other in underway if other.training.design.name in training.design.stacked_on]
                underway.append(_Underway(training, after, processes, threads))
            tasks = [
                bar.add_task(f"{t.design.name} ({', '.join(t.levels)})", total=t.all_epochs + 1) for t in trainings
            ]
            while not bar.finished:
                wait([item.future for item in underway], timeout=1, return_when=FIRST_EXCEPTION)
                for item, task in zip(underway, tasks, strict=True):
                    bar.update(task, completed=item.steps_done())
        except BrokenExecutor:
            cause = "a training process died, perhaps for lack of memory; try fewer --workers"
            raise ColourtagError(f"{log}: {cause}") from None
