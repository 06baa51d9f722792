"""`colourtag train`: from a run's jet tables to a model folder."""

import os
import threading
from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, BrokenExecutor, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import loky
import numpy as np
from dask.system import CPU_COUNT

from colourtag.common.errors import ColourtagError
from colourtag.common.files import PathLike, remove
from colourtag.common.locks import sole_writer
from colourtag.common.progress import progress_bar
from colourtag.common.typed_files import read_json
from colourtag.common.validation import suggestion
from colourtag.models.recipes import RECIPES
from colourtag.models.tagger import fold_of
from colourtag.processors.storage.run_folder import Run
from colourtag.retraining.steps import Training, do_fold, publish

FEWEST_JETS = 20  # of each class, in each fold
# Small networks train faster side by side than each on all cores, and one thread makes them reproducible.
ONE_CORE = dict.fromkeys(
    ["TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1"
)
WORKER_ENVIRONMENT = ONE_CORE | {
    "KERAS_BACKEND": "tensorflow",
    "TF_ENABLE_ONEDNN_OPTS": "1",  # the default only on recent Intel CPUs; without it convolutions train slowly
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
}


def _start_worker(log: Path) -> None:
    loky.process_executor._MAX_MEMORY_LEAK_SIZE = float("inf")  # it would take loading TensorFlow for a leak
    # TensorFlow writes notices straight to the standard error, over the progress bar.
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)


def _chosen(run: Run, taggers: Sequence[str] | None) -> list[str]:
    if taggers is None:
        return [
            name for name, recipe in RECIPES.items() if run.with_role("singlet" if recipe.mass_blind else "signal")
        ] or ["cs"]
    for name in taggers or [""]:
        if name not in RECIPES:
            raise ColourtagError(f"there is no tagger '{name}'; {suggestion(name, RECIPES)}")
    wanted = {*taggers, *(base for name in taggers for base in RECIPES[name].stacked_on)}
    return [name for name in RECIPES if name in wanted]


def planned(
    run: Run, folder: Path, taggers: Sequence[str] | None, seed: int, folds: int, effort: float
) -> list[Training]:
    """The longest first, so that no core idles at the end, and each after those whose scores it takes."""
    trainings = [
        Training(run, folder, name, levels, seed, folds, int(np.ceil(RECIPES[name].epochs * effort)))
        for name in _chosen(run, taggers)
        for levels in ([tuple(run.levels)] if RECIPES[name].both_levels else [(level,) for level in run.levels])
    ]
    return sorted(trainings, key=lambda training: (bool(RECIPES[training.name].stacked_on), -training.all_epochs))


def _require_enough_jets(training: Training) -> None:
    run, signal_role = training.run, "singlet" if RECIPES[training.name].mass_blind else "signal"
    for role in (signal_role, "background"):
        if not run.with_role(role):
            raise ColourtagError(
                f"{run.path}: {training.name} needs a sample with the role '{role}' in the samples file"
            )
        for level in training.levels:
            ids = run.pooled(run.with_role(role), level, ["event_id"])[0]["event_id"].to_numpy()
            if np.bincount(fold_of(ids, training.folds), minlength=training.folds).min() < FEWEST_JETS:
                raise ColourtagError(f"{run.path}: {len(ids)} {role} jets at {level} level are too few to train on")


def train(
    run: Run | PathLike,
    output: PathLike,
    *,
    taggers: Sequence[str] | None = None,
    seed: int = 1,
    folds: int = 3,
    effort: float = 1.0,
    workers: int | None = None,
    progress: bool = True,
) -> dict[str, dict[str, Any]]:
    """Do what `colourtag train` does. Returns the figures on the cards, by level and tagger."""
    if missing := [name for name in ("tensorflow", "tf2onnx", "xgboost", "onnxmltools") if not find_spec(name)]:
        raise ColourtagError(f"training needs {missing[0]}: install colourtag's extra with `pip install '.[train]'`")
    if folds < 2:
        raise ColourtagError("training needs at least 2 folds")
    run, folder = Run((run.path if isinstance(run, Run) else Path(run)).resolve()), Path(output).resolve()
    trainings = planned(run, folder, taggers, seed, folds, effort)
    for training in trainings:
        _require_enough_jets(training)
    with sole_writer(folder):
        _work_through(
            [training for training in trainings if not training.is_finished()], folder, workers or CPU_COUNT, progress
        )
        remove(folder / ".work" / "log")
        with suppress(OSError):  # it stays while it holds folds of taggers that this command did not ask for
            (folder / ".work").rmdir()
    return {
        level: {name: read_json(folder / level / name / "card.json")["figures"] for name in _chosen(run, taggers)}
        for level in run.levels
    }


def _work_through(trainings: list[Training], folder: Path, workers: int, progress: bool) -> None:
    """A thread for each training waits for its folds, which queue for the worker processes."""
    log = folder / ".work" / "log"
    log.parent.mkdir(exist_ok=True)
    processes = loky.ProcessPoolExecutor(workers, env=WORKER_ENVIRONMENT, initializer=_start_worker, initargs=(log,))
    publishing = threading.Lock()  # one table in memory at a time
    futures: list[Future[None]] = []

    def submit(training: Training) -> list[Future[None]]:
        training.work.mkdir(exist_ok=True)
        missing = [fold for fold in range(training.folds) if not (training.work / str(fold)).exists()]
        return [processes.submit(do_fold, training, fold) for fold in missing]

    def finish(training: Training, folds: list[Future[None]] | None) -> None:
        for other, future in zip(trainings, futures, strict=False):
            if other.name in RECIPES[training.name].stacked_on:
                future.result()
        for fold in submit(training) if folds is None else folds:
            fold.result()
        with publishing:
            publish(training)

    with progress_bar(progress) as bar, ThreadPoolExecutor(len(trainings) or 1) as threads:
        try:
            for training in trainings:
                futures.append(
                    threads.submit(finish, training, None if RECIPES[training.name].stacked_on else submit(training))
                )
            tasks = [bar.add_task(f"{t.name} ({', '.join(t.levels)})", total=t.all_epochs + 1) for t in trainings]
            while not bar.finished:
                wait(futures, timeout=1, return_when=FIRST_EXCEPTION)
                for training, future, task in zip(trainings, futures, tasks, strict=True):
                    if future.done():
                        future.result()
                    bar.update(
                        task,
                        completed=training.all_epochs + 1 if future.done() else _epochs_done(training),
                    )
        except BrokenExecutor:
            raise ColourtagError(
                f"{log}: a training process died, perhaps for lack of memory; try fewer --workers"
            ) from None
        finally:
            processes.shutdown(kill_workers=True)


def _epochs_done(training: Training) -> int:
    try:
        return sum(path.stat().st_size for path in training.work.glob("*.ticks"))
    except FileNotFoundError:  # it has just been published
        return training.all_epochs
