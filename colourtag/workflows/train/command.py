"""The steps of `colourtag train`."""

from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from dask.system import CPU_COUNT
from pydantic import JsonValue

from colourtag.common.errors import ColourtagError
from colourtag.common.files import PathLike, remove, user_path
from colourtag.common.locks import sole_writer
from colourtag.common.typed_files import read_json
from colourtag.common.validation import check_name, suggestion
from colourtag.models.tagger import fold_of
from colourtag.models.training.taggers import Design, designs
from colourtag.processors.storage.run_folder import Run
from colourtag.processors.table_columns import ANALYSIS_WEIGHT, PROVENANCE, of_weight
from colourtag.workflows.train.scheduling import work_through
from colourtag.workflows.train.steps import Training

FEWEST_JETS = 20  # of each class, in each fold
FROM_THE_GENERATOR = (*PROVENANCE, "flavour_a", "flavour_b", "tag_weight", ANALYSIS_WEIGHT, of_weight("b_tagging"))


def _built_in(run: Run, names: Sequence[str] | None) -> list[Design]:
    known = designs()
    if names is None:
        suited = [item for item in known.values() if run.outline.tags_by_flavour or not item.for_measurement]
        possible = [item for item in suited if run.with_role(item.signal) and run.with_role(item.background)]
        return possible or [known["cs"]]  # whose check names what the run lacks
    for name in names or [""]:
        if name not in known:
            raise ColourtagError(f"there is no tagger '{name}'; {suggestion(name, known)}")
    wanted = {*names, *(base for name in names for base in known[name].stacked_on)}
    return [design for name, design in known.items() if name in wanted]


def _on_columns(run: Run, columns: Sequence[str], name: str) -> Design:
    try:
        check_name(name)
    except ValueError as error:
        raise ColourtagError(str(error)) from None
    if name in designs():
        raise ColourtagError(f"'{name}' is a built-in tagger; give yours another --name")
    for level in run.levels:  # every level must have them
        inputs = [run.discriminant(column, level, "--columns") for column in columns or [""]]
    if hidden := [column for column in inputs if column in FROM_THE_GENERATOR]:
        raise ColourtagError(f"'{hidden[0]}' cannot be measured, so no tagger may see it")
    return Design(name, f"BDT on {', '.join(inputs)}", {"jets": tuple(dict.fromkeys(inputs))})


def planned(run: Run, folder: Path, chosen: Sequence[Design], seed: int, folds: int, effort: float) -> list[Training]:
    """The longest first, so that no core idles at the end, and each after those whose scores it takes."""
    trainings = []
    for design in chosen:
        epochs = int(np.ceil(design.epochs * effort))
        level_groups = [tuple(run.levels)] if design.both_levels else [(level,) for level in run.levels]
        trainings += [Training(run, folder, design, levels, seed, folds, epochs) for levels in level_groups]
    return sorted(trainings, key=lambda training: (bool(training.design.stacked_on), -training.all_epochs))


def _require_enough_jets(training: Training) -> None:
    run = training.run
    design = training.design
    for role in (design.signal, design.background):
        if not run.with_role(role):
            raise ColourtagError(f"{run.path}: {design.name} needs a sample with the role '{role}' in the samples file")
        for level in training.levels:
            table, _ = run.pooled(run.with_role(role), level, ["event_id"])
            fold_of_jet = fold_of(table["event_id"].to_numpy(), training.folds)
            if np.bincount(fold_of_jet, minlength=training.folds).min() < FEWEST_JETS:
                raise ColourtagError(f"{run.path}: {len(table)} {role} jets at {level} level are too few to train on")


def train(
    run: Run | PathLike,
    output: PathLike,
    *,
    taggers: Sequence[str] | None = None,
    columns: Sequence[str] | None = None,
    name: str = "custom",
    seed: int = 1,
    folds: int = 3,
    effort: float = 1.0,
    workers: int | None = None,
    progress: bool = True,
) -> dict[str, dict[str, dict[str, JsonValue]]]:
    """Train taggers on a run's jets, and write them to a model folder. The same call resumes.

    Args:
        run: a finished run, or its folder.
        output: the model folder.
        taggers: the built-in taggers to train. By default, all that the run's samples allow.
        columns: the inputs of a BDT of your own. Built-in taggers are then trained only if `taggers` names them.
        name: of that BDT.
        seed: of all random numbers.
        folds: each tagger has this many models, and each model leaves out one fold of the events.
        effort: a factor on the number of epochs.
        workers: the processes to use. By default, one for each core.
        progress: whether to show progress bars.

    Returns:
        The figures on the taggers' cards, by level and tagger.
    """
    if missing := [name for name in ("tensorflow", "tf2onnx", "xgboost", "onnxmltools") if not find_spec(name)]:
        raise ColourtagError(f"training needs {missing[0]}: install colourtag's extra with `pip install '.[train]'`")
    if folds < 2:
        raise ColourtagError("training needs at least 2 folds")
    run = Run((run.path if isinstance(run, Run) else user_path(run)).resolve())
    run.require_one_energy()
    folder = user_path(output).resolve()
    chosen = [] if columns is None else [_on_columns(run, columns, name)]
    if taggers is not None or not chosen:
        chosen += _built_in(run, taggers)
    trainings = planned(run, folder, chosen, seed, folds, effort)
    for training in trainings:
        _require_enough_jets(training)
    with sole_writer(folder):
        unfinished = [training for training in trainings if not training.is_finished()]
        work_through(unfinished, folder / ".work" / "log", workers or CPU_COUNT, progress)
        remove(folder / ".work" / "log")
        with suppress(OSError):  # it stays while it holds folds of taggers that this command did not ask for
            (folder / ".work").rmdir()
    return {
        level: {design.name: read_json(folder / level / design.name / "card.json")["figures"] for design in chosen}
        for level in run.levels
    }
