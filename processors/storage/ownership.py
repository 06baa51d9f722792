"""Which files of a folder are colourtag's, when they may be replaced, and how that is done without a gap."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from colourtag.analysis.settings import differences
from colourtag.common.errors import ColourtagError, NewerFormatError
from colourtag.common.files import files_in, move_files, remove, remove_files, write_json
from colourtag.common.locks import sole_writer
from colourtag.common.typed_files import read_json
from colourtag.processors.provenance import chunk_recipe
from colourtag.processors.storage.ledger import LEDGER, Begun, Ledger
from colourtag.processors.storage.record import RECORD, Recipe, RunRecord
from colourtag.processors.storage.run_folder import Run, read_record
from colourtag.processors.workload import Workload

READY, REPLACED, LISTING = ".results.ready", "replaced.json", ".colourtag-files.json"
# What `fit` and `report` wrote in format 1, which kept no list.
UNLISTED = {
    "fit": (
        *("results.json", "workspace.json", "shapes.root", "cabinetry.yml", "datacard.txt"),
        *("comparison.csv", "ranking.csv"),
        *(f"{name}.{kind}" for name in ("templates", "ranking", "comparison") for kind in ("png", "pdf")),
    ),
    "report": ("index.html", "*.png", "*.pdf", "*.csv"),
}


def digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def earlier_record(folder: Path) -> RunRecord | None:
    """None if the folder has no run.json of ours that can be read."""
    try:
        return read_record(folder / RECORD)
    except NewerFormatError:
        raise
    except ColourtagError:
        return None


def require_own_folder(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise ColourtagError(f"{folder}: is a file, not a folder")
    is_used = folder.exists() and any(not path.name.startswith(".") for path in folder.iterdir())
    if is_used and not ((folder / LEDGER).exists() or earlier_record(folder)):
        raise ColourtagError(f"{folder}: is not empty, and holds no colourtag run; choose another folder")


def is_intact(folder: Path, record: RunRecord) -> bool:
    return all(
        (folder / name).is_file() and (folder / name).stat().st_size == size for name, size in record["files"].items()
    )


def claim(folder: Path, ledger: Ledger, workload: Workload, overwrite: bool) -> None:
    """Begin or resume a run in the `folder`. A different run there is replaced only with `overwrite`."""
    install(folder)
    record = earlier_record(folder)
    recipe = chunk_recipe(workload.processor)
    earlier = record or ledger.latest_request()
    if earlier and not overwrite:
        losses = _other_choices(earlier, recipe, workload) + _unlisted_files(record, workload)
        if losses:
            raise ColourtagError(
                f"{folder}: holds a different run, made with {'; '.join(losses[:3])}. Choose another folder, or "
                "repeat the command with --overwrite."
            )
    if overwrite and workload.processor.analysis.parts and record and record["recipe"] == recipe:
        ledger.forget()  # a function may depend on what no fingerprint sees, such as a file that it reads
    if earlier and earlier["recipe"] == recipe:
        workload.chunk_size = earlier["chunk_size"]
    results = record["results"] if record and is_intact(folder, record) else ""
    request = Begun(recipe=recipe, limit_events=workload.limit_events, chunk_size=workload.chunk_size)
    ledger.begin(digest(recipe), request, results)


def _other_choices(earlier: Begun, recipe: Recipe, workload: Workload) -> list[str]:
    """In words, what an earlier command had that this one would lose."""
    if not earlier["recipe"]:
        return ["an older colourtag"]
    losses = differences(dict.fromkeys(recipe) | earlier["recipe"], recipe)
    if workload.limit_events and workload.limit_events < (earlier["limit_events"] or float("inf")):
        losses.append("more events than --limit-events gives")
    return losses


def _unlisted_files(record: RunRecord | None, workload: Workload) -> list[str]:
    if record is None:
        return []
    paths = {state.file.path for state in workload.files}
    unlisted = [file for sample in record["samples"].values() for file in sample["files"] if file["path"] not in paths]
    contents = workload.contents() if unlisted else set()  # they may only have moved
    return [f"the file {file['path']}" for file in unlisted if file.get("content") not in contents]


def install(folder: Path) -> None:
    """Swap in the results that lie ready. If it is cut short, the next command finishes it."""
    ready = folder / READY
    if (ready / RECORD).exists():
        if earlier_record(folder):
            (folder / RECORD).replace(ready / REPLACED)  # run.json marks a finished run: first to go, last to come
        for name in UNLISTED:
            withdraw(folder / name)
        new = read_json(ready / RECORD)["files"]
        if (ready / REPLACED).exists():
            remove_files(folder, read_record(ready / REPLACED, folder)["files"].keys() - new.keys())
        move_files([*(name for name in new if (ready / name).exists()), RECORD], ready, folder)
    remove(ready)


def withdraw(folder: Path) -> None:
    """Remove what `fit` or `report` wrote there, and nothing that a user has added."""
    if (folder / LISTING).exists():
        remove_files(folder, [*read_json(folder / LISTING), LISTING])
    elif (folder / UNLISTED[folder.name][0]).exists():
        remove_files(folder, [path.name for pattern in UNLISTED[folder.name] for path in folder.glob(pattern)])
    with suppress(OSError):
        folder.rmdir()


@contextmanager
def derived_from(run: Run, name: str) -> Iterator[Path]:
    """Yield a folder whose files become those of `fit` or `report`, if the run is still the one that was read."""
    run.require_one_energy()
    with sole_writer(run.path):
        if Run(run.path).info["results"] != run.info["results"]:
            raise ColourtagError(f"{run.path}: the run has changed since this command read it; repeat the command")
        staging = run.path / f".{name}.partial"
        try:
            staging.mkdir()
            yield staging
            write_json(staging / LISTING, names := files_in(staging))
            for stale in {"report", name}:  # a report shows the fit
                withdraw(run.path / stale)
            last = UNLISTED[name][0]  # the file that marks it as complete
            move_files([LISTING, *sorted(names, key=last.__eq__)], staging, run.path / name)
        finally:
            remove(staging)
