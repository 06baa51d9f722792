"""Trying a run on a few events, so that a mistake shows before any worker starts and any folder is written."""

from colourtag.common.errors import BadFileError, UnsuitableError
from colourtag.processors.execution.chunks import Worker
from colourtag.processors.inputs import delphes
from colourtag.processors.inputs.energies import collision_energy_tev, require_one_energy
from colourtag.processors.workload import Chunk, Failed, FileState, Workload

TRIAL_EVENTS = 30
# Tight cuts may leave none of the first events for the later functions to be tried on.
LONGER_TRIALS = (200, 1000)


def _first_files(workload: Workload) -> list[FileState]:
    """Of each sample, the last sample first: the file that stays open is then the one that the work starts with."""
    by_sample = {state.sample.name: state for state in reversed(workload.files)}
    return [state for state in map(workload.identified, by_sample.values()) if state.source]


def try_first_files(workload: Workload, worker: Worker) -> None:
    """Name every sample whose first file does not suit the analysis. Other faults of files wait for the work."""
    needs = workload.processor.needs
    faults: list[str] = []
    energies_tev = {f"sample '{sample.name}'": sample.metadata.generator.energy_tev for sample in workload.samples}
    for state in _first_files(workload):
        assert state.source
        try:
            file = worker.file(state.source)
            state.entries = file.entries
            energies_tev[file.path] = collision_energy_tev(file.batch(0, min(1, file.entries)), needs)
            delphes.read(file.batch(0, min(TRIAL_EVENTS, file.entries)), needs)
        except UnsuitableError as error:
            faults.insert(0, str(error))
        except BadFileError:
            continue
    if faults:
        raise UnsuitableError("\n".join(faults))
    require_one_energy(energies_tev)


def try_functions(workload: Workload, worker: Worker) -> None:
    """Run the user's functions on the first events of the samples, until some events have passed every cut.

    Functions that read the metadata are tried on every sample.
    """
    if not workload.processor.analysis.parts:
        return
    for n_events in (TRIAL_EVENTS, *LONGER_TRIALS):
        some_passed = False
        for state in reversed(_first_files(workload)):
            assert state.source
            result = worker(Chunk(state.source, 0, n_events))
            if isinstance(result, Failed):
                if result.is_unsuitable:
                    raise UnsuitableError(result.message)
                continue
            last_steps = [list(cutflow.values())[-1] for cutflow in result.output["cutflow"].values()]
            some_passed |= all(step["raw"] for step in last_steps)
            if some_passed and not result.read_metadata:
                return
        if some_passed:
            return
