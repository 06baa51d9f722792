"""Claiming an output folder, and putting a run's results in it or taking them away."""

import hashlib
import json
import os
import time
from collections.abc import Iterable
from pathlib import Path

import uproot

from colourtag.analysis.settings import differences
from colourtag.common.errors import ColourtagError
from colourtag.common.files import remove, write_json
from colourtag.processors import summary
from colourtag.processors.ledger import LEDGER, Ledger
from colourtag.processors.outputs import write_sample
from colourtag.processors.plan import Plan
from colourtag.processors.provenance import code_version, package_versions
from colourtag.processors.storage.run_folder import FORMAT_VERSION

# run.json marks a finished run, so it is the first to go and the last to come.
RESULTS = ("run.json", "cutflow.json", "histograms.root", "jets", "variations")
DERIVED = ("report", "fit")


def require_own_folder(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise ColourtagError(f"{folder}: is a file, not a folder")
    is_run = (folder / LEDGER).exists() or all((folder / name).exists() for name in ("run.json", "cutflow.json"))
    if folder.exists() and not is_run and any(not path.name.startswith(".") for path in folder.iterdir()):
        raise ColourtagError(f"{folder}: is not empty, and holds no colourtag run; choose another folder")


def claim(folder: Path, ledger: Ledger, plan: Plan, overwrite: bool) -> None:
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
        withdraw(folder)
    only_outputs = all(change.startswith(("fit.", "normalisation.")) for change in changed)
    ledger.set_notes(forget_chunks=not only_outputs, recipe=recipe, limit_events=plan.limit_events)


def withdraw(folder: Path, names: Iterable[str] = RESULTS + DERIVED) -> None:
    """Remove results that are out of date. The ledger has all that is needed to make them again."""
    for name in names:
        remove(folder / name)


def finish(folder: Path, plan: Plan, ledger: Ledger, bad: dict[str, str], began: float) -> None:
    processor = plan.worker.processor
    chunks = {sample.name: [c for state in plan.counted(sample) for c in state.chunks] for sample in plan.samples}
    about, counts = {}, {}
    for sample in plan.samples:
        files = plan.counted(sample)
        about[sample.name], counts[sample.name] = summary.summarise(sample, files, ledger)
        if fault := summary.fault(sample, counts[sample.name], processor.settings):
            withdraw(folder)
            ledger.set_notes(bad_files=[*bad, *(file.path for file in sample.files)])
            raise ColourtagError(f"sample '{sample.name}' ({files[0].file.path}): {fault}.")

    warnings, working_seconds = [], time.monotonic() - began
    staging = folder / ".results.partial"
    try:
        staging.mkdir()
        with (staging / "histograms.root").open("w+b") as stream, uproot.recreate(stream) as histograms:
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
        withdraw(folder, RESULTS if digest == ledger.note("results") else RESULTS + DERIVED)
        ledger.keep_only(chunk for state in plan.files.values() for chunk in state.chunks)
        ledger.set_notes(results=digest)
        for name in reversed(RESULTS):
            if (staging / name).exists():
                (staging / name).replace(folder / name)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise ColourtagError(f"{folder}: cannot write the results: {cause}. The same command resumes.") from None
    finally:
        remove(staging)
