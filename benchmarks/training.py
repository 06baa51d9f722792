"""Time each step of `colourtag train`: one fold of each tagger, and the cards. See docs/speed.md.

python benchmarks/training.py RUN_DIR [TAGGER ...]
"""

import argparse
import cProfile
import os
import pstats
import shutil
import tempfile
from pathlib import Path

from colourtag.retraining.command import WORKER_ENVIRONMENT, planned

os.environ.update(WORKER_ENVIRONMENT)

from colourtag import Run  # noqa: E402
from colourtag.models.training import data, decorrelation, folds, networks, trees  # noqa: E402
from colourtag.retraining import steps  # noqa: E402

STEPS_OF_A_FOLD = {
    "tables": [steps.Training.jets, data.Jets.where],
    "inputs": [data.Examples.__init__],
    "fit": [networks.fit_network, trees.fit_trees],
    "flatten": [networks.predict, decorrelation.quantile_map],
    "export": [networks.export, trees.export],
    "check": [folds._export_difference],
}


def profiled(function: object, *arguments: object) -> dict[tuple[str, int], float]:
    """Seconds in each function, by its file and line."""
    with cProfile.Profile(builtins=False) as profile:
        function(*arguments)
    return {key[:2]: found[3] for key, found in pstats.Stats(profile).stats.items()}


def seconds(times: dict[tuple[str, int], float], functions: list) -> float:
    return sum(times.get((f.__code__.co_filename, f.__code__.co_firstlineno), 0) for f in functions)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Run)
    parser.add_argument("taggers", nargs="*")
    options = parser.parse_args()
    header = [*STEPS_OF_A_FOLD, "whole fold", "cards"]
    print(f"| | {' | '.join(header)} |\n{'|---' * (len(header) + 1)}|")
    with tempfile.TemporaryDirectory() as scratch:
        for training in planned(options.run, Path(scratch), options.taggers or None, seed=1, folds=3, effort=1):
            training.work.mkdir(parents=True)
            fold = profiled(steps.do_fold, training, 0)
            for other in range(1, training.folds):  # the cards cost the same with copies of one fold
                shutil.copytree(training.work / "0", training.work / str(other))
            cells = [seconds(fold, functions) for functions in (*STEPS_OF_A_FOLD.values(), [steps.do_fold])]
            cells.append(seconds(profiled(steps.publish, training), [steps.publish]))
            name = f"`{training.name}`, {' and '.join(training.levels)}"
            print(f"| {name} | {' | '.join(f'{cell:.1f}' for cell in cells)} |", flush=True)


if __name__ == "__main__":
    main()
