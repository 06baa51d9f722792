"""`colourtag skim`."""

import functools
from collections.abc import Sequence
from pathlib import Path

from dask.system import CPU_COUNT
from pydantic import JsonValue

from colourtag.analysis.settings import chosen_levels
from colourtag.common.errors import ColourtagError
from colourtag.common.files import PathLike, user_path, write_json
from colourtag.common.locks import sole_writer
from colourtag.common.processes import own_processes
from colourtag.common.progress import progress_bar
from colourtag.common.typed_files import read_json
from colourtag.processors.configuration import Config, analyses_to_skim_for
from colourtag.processors.inputs.access import stamp
from colourtag.processors.inputs.samples import InputFile, Sample, SampleSource, load_samples, local_bytes
from colourtag.processors.inputs.skims import skim_terms, write_skim

REQUEST = "skim.json"
WORTH_PROCESSES = 2e9  # bytes of input


def skim(
    inputs: SampleSource,
    output: PathLike,
    *,
    config: Config | Sequence[Config] = None,
    level: str = "both",
    rounded: bool = False,
    workers: int | None = None,
    progress: bool = True,
) -> Path:
    """Write small files that give the same jets and yields as their sources.

    Args:
        inputs: Samples files, a fileset, or ROOT files, globs and URLs.
        output: The folder to write.
        config: The analysis that the skim is to serve, or a list of them. By default it serves the built-in ones.
        level: "truth", "reco" or "both".
        rounded: Whether to round momenta to 0.05%, for half the size.
        workers: The number of processes; by default one for a small input, and else one for each core.
        progress: Whether to show a progress bar.

    Returns:
        The samples file that lists the skims.
    """
    samples = load_samples(inputs)
    folder = user_path(output)
    analyses = analyses_to_skim_for(config)
    levels = chosen_levels(level)
    size = local_bytes(samples, must_exist=True)

    listing = {}
    jobs: dict[Path, InputFile] = {}
    for sample in samples:
        files = _skim_names(sample)
        metadata = sample.metadata.model_dump(mode="json", exclude_defaults=True)
        listing[sample.name] = {"files": list(files), "metadata": {**sample.other_metadata, **metadata}}
        jobs |= {folder / name: file for name, file in files.items() if not (folder / name).exists()}

    request: JsonValue = {"analyses": [*map(skim_terms, analyses)], "levels": [*levels], "rounded": rounded}
    _require_own_folder(folder, request)
    write = functools.partial(write_skim, analyses=analyses, levels=levels, at_best=not config, rounded=rounded)
    cores = min(workers or (CPU_COUNT if size > WORTH_PROCESSES else 1), len(jobs))
    with sole_writer(folder), progress_bar(progress) as bar, own_processes(cores) as processes:
        write_json(folder / REQUEST, request)
        done = processes.map(write, [job.path for job in jobs.values()], [job.tree for job in jobs.values()], jobs)
        for _ in bar.track(done, len(jobs), description="Files"):
            pass
        earlier = read_json(folder / "samples.json") if (folder / "samples.json").exists() else {}
        write_json(folder / "samples.json", earlier | listing)
    return folder / "samples.json"


def _skim_names(sample: Sample) -> dict[str, InputFile]:
    """Named by the sources' content, so that a repeated command knows what is done, and a copy counts once."""
    if sample.metadata.skim_jet_pt or any(file.steps for file in sample.files):
        raise ColourtagError(f"sample '{sample.name}': is a skim already, or has `steps`; only whole files are skimmed")
    return {f"{sample.name}_{stamp(file.path).content[:12]}.root": file for file in sample.files}


def _require_own_folder(folder: Path, request: JsonValue) -> None:
    if (folder / REQUEST).exists():
        if read_json(folder / REQUEST) != request:
            raise ColourtagError(f"{folder}: holds skims that were made with other settings; choose another folder")
    elif folder.exists() and any(not path.name.startswith(".") for path in folder.iterdir()):
        raise ColourtagError(f"{folder}: is not empty, and holds no skims; choose another folder")
