"""`colourtag skim`."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dask.system import CPU_COUNT

from colourtag.analysis.settings import ANALYSES, LEVELS, Settings
from colourtag.common.errors import ColourtagError
from colourtag.common.files import PathLike, user_path, write_json
from colourtag.common.locks import sole_writer
from colourtag.common.processes import own_processes
from colourtag.common.progress import progress_bar
from colourtag.common.typed_files import read_json
from colourtag.processors.configuration import Config, load_settings
from colourtag.processors.inputs.access import stamp
from colourtag.processors.inputs.samples import InputFile, SampleSource, load_samples, local_bytes
from colourtag.processors.inputs.skims import write_skim

REQUEST = "skim.json"
WORTH_PROCESSES = 2e9  # bytes of input


def analyses_of(config: Config | Sequence[Config]) -> list[Settings]:
    """By default, all the built-in ones."""
    configs: Any = config if isinstance(config, list | tuple) else [config]
    return [load_settings(item) for item in (configs if config else ANALYSES)]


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
    """Do what `colourtag skim` does. Returns the samples file."""
    samples, folder, analyses = load_samples(inputs), user_path(output), analyses_of(config)
    if not (levels := tuple(name for name in LEVELS if level in (name, "both"))):
        raise ColourtagError(f"the level must be truth, reco or both, not '{level}'")
    size, listing = local_bytes(samples, must_exist=True), {}
    jobs: dict[Path, InputFile] = {}
    for sample in samples:
        if sample.metadata.skim_jet_pt or any(file.steps for file in sample.files):
            raise ColourtagError(
                f"sample '{sample.name}': is a skim already, or has `steps`; only whole files are skimmed"
            )
        # Named by their content, so that a repeated command knows what is done, and a copy counts once.
        files = {f"{sample.name}_{stamp(file.path).content[:12]}.root": file for file in sample.files}
        listing[sample.name] = {
            "files": list(files),
            "metadata": sample.metadata.model_dump(mode="json", exclude_defaults=True),
        }
        jobs |= {folder / name: file for name, file in files.items() if not (folder / name).exists()}

    request = {
        "analyses": [item.model_dump(mode="json") for item in analyses],
        "levels": list(levels),
        "rounded": rounded,
    }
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


def _require_own_folder(folder: Path, request: dict[str, Any]) -> None:
    if (folder / REQUEST).exists():
        if read_json(folder / REQUEST) != request:
            raise ColourtagError(f"{folder}: holds skims that were made with other settings; choose another folder")
    elif folder.exists() and any(not path.name.startswith(".") for path in folder.iterdir()):
        raise ColourtagError(f"{folder}: is not empty, and holds no skims; choose another folder")
