"""The whole chain for a list of samples: what is still missing is made, and samples.json is brought up to date."""

import json
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from dask.system import CPU_COUNT

from colourtag.common.errors import ColourtagError
from colourtag.common.files import remove, write_json
from colourtag.common.locks import sole_writer
from colourtag.common.progress import progress_bar
from colourtag.common.validation import validated
from colourtag.generation import programs
from colourtag.generation.recipe import Recipe

EVENTS_PER_BATCH = 100_000  # MadGraph falls short of much larger requests


def generate(
    process: str,
    output: str | os.PathLike[str],
    events: int,
    *,
    masses: Sequence[float] = (),
    cuts: str = "efficient",
    shower: str = "pythia",
    card: str | os.PathLike[str] | None = None,
    name: str | None = None,
    seed: int = 1,
    events_per_job: int = 2500,
    workers: int | None = None,
    progress: bool = True,
) -> Path:
    """Simulate `events` events of a process (for each mass, of a singlet). Returns the samples file."""
    if (process == "singlet") != bool(masses):
        raise ColourtagError("a singlet needs --mass, and no other process takes it")
    programs.require_programs()
    folder = Path(output).resolve()
    card_path = Path(card).resolve() if card else programs.atlas_card()
    stem = name or process + ("_vincia" if shower == "vincia" else "")
    common = {"process": process, "events": events, "cuts": cuts, "shower": shower, "seed": seed}
    common |= {"events_per_job": events_per_job, "detector_card": card_path.read_text(encoding="utf-8-sig")}
    names: dict[str, float | None] = {f"{stem}_{mass:g}": mass for mass in masses}
    names = names or {stem: None}
    recipes = [validated(Recipe, {"name": name, "mass": mass, **common}, "generate") for name, mass in names.items()]

    with sole_writer(folder), progress_bar(progress) as bar:
        for recipe in recipes:
            _claim(folder, recipe)
        scratch = folder / "work" / ".scratch"
        remove(scratch)  # what an interrupted MadGraph leaves cannot be trusted
        scratch.mkdir()
        task = bar.add_task("Simulating", total=events * len(recipes))
        cores = workers or CPU_COUNT
        for recipe in recipes:
            cross_section, files = 0.0, []
            per_batch = EVENTS_PER_BATCH // events_per_job * events_per_job
            for batch, first in enumerate(range(0, events, per_batch)):
                count = min(per_batch, events - first)
                lhe = folder / "work" / recipe.name / f"hard_{batch}.lhe.gz"
                if not lhe.exists():
                    bar.update(task, description=f"{recipe.name}: MadGraph")
                    programs.make_hard_events(recipe, batch, count, lhe, scratch, cores)
                header, hard_events = programs.read_lhe(lhe)
                cross_section += programs.cross_section_pb(header) * count / events
                bar.update(task, description=f"{recipe.name}: Pythia and Delphes")
                pool, sizes = ThreadPoolExecutor(cores), {}
                for start in range(0, count, events_per_job):
                    job, share = (first + start) // events_per_job, hard_events[start:count][:events_per_job]
                    target = folder / f"{recipe.name}_{job:04d}.root"
                    files.append(target.name)
                    if target.exists():
                        bar.advance(task, len(share))
                    else:
                        arguments = (recipe, job, header, share, card_path, target, scratch)
                        sizes[pool.submit(programs.shower, *arguments)] = len(share)
                try:
                    for done in as_completed(sizes):
                        done.result()
                        bar.advance(task, sizes[done])
                finally:
                    pool.shutdown(cancel_futures=True)
            _list_sample(folder, recipe.name, {"files": files, "metadata": recipe.metadata(cross_section)})
        remove(scratch)
    return folder / "samples.json"


def _claim(folder: Path, recipe: Recipe) -> None:
    """Record the recipe, and refuse to resume files that another one made."""
    record = folder / "work" / recipe.name / "recipe.json"
    wanted = recipe.model_dump()
    if record.exists():
        earlier = json.loads(record.read_bytes())
        if changed := [key for key in wanted if earlier.get(key) != wanted[key]]:
            raise ColourtagError(
                f"{folder}: already holds '{recipe.name}', which differs in {', '.join(changed)}. "
                "Choose another folder, or another --name."
            )
    elif any(folder.glob(f"{recipe.name}_[0-9][0-9][0-9][0-9].root")) or recipe.name in _listed(folder):
        raise ColourtagError(f"{folder}: already holds a sample '{recipe.name}' that this command did not make")
    write_json(record, wanted)


def _listed(folder: Path) -> dict[str, object]:
    path = folder / "samples.json"
    return json.loads(path.read_bytes()) if path.exists() else {}


def _list_sample(folder: Path, name: str, entry: dict[str, object]) -> None:
    # An entry that is there already may carry the user's edits.
    write_json(folder / "samples.json", {name: entry} | _listed(folder))
