"""Make the samples that the taggers for any hard jet are trained on, skimmed for R = 0.8 and 1.0.

    python tools/make_training_samples.py FOLDER [--rounds 20] [--workers N | --scheduler ADDRESS | --condor FILE.toml]

Each round adds to every sample, so FOLDER/samples.json lists a balanced set whenever a round has ended. The same
command resumes, and a larger --rounds goes on. docs/generating.md gives the cost of a round.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import colourtag

# The analyses that the skims serve: any central jet above 250 GeV that has two b-subjets, at each radius.
SKIMMED_FOR = [{"jet": {"radius": radius, "max_rapidity": 2.4, "choice": "all"}} for radius in (1.0, 0.8)]
MASSES = (45, 60, 80, 100, 120, 145, 170, 200, 245, 300)
MASSES_BETWEEN = (52, 70, 90, 110, 132, 157, 185, 220, 270)


class Sample(NamedTuple):
    process: str
    events_per_round: int  # for each mass
    masses: tuple[float, ...] = ()
    shower: str = "pythia"
    pileup: float = 0


SAMPLES = [
    Sample("zbb", 40_000),
    Sample("zh", 15_000),
    Sample("multijet", 80_000),
    Sample("singlet_flat", 2000, MASSES),
    Sample("zbb_flat", 20_000),
    Sample("zbb", 15_000, shower="herwig"),
    Sample("zh", 5000, shower="herwig"),
    Sample("zbb_flat", 7500, shower="herwig"),
    Sample("singlet_flat", 500, MASSES, shower="herwig"),
    Sample("singlet", 1000, MASSES_BETWEEN),
    Sample("octet", 15_000),
    Sample("zbb", 2500, pileup=50),
    Sample("zh", 500, pileup=50),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--scheduler")
    parser.add_argument("--condor", type=Path)
    arguments = parser.parse_args()
    workers = {"workers": arguments.workers, "scheduler": arguments.scheduler, "condor": arguments.condor}

    # A round is a seed. One that is finished costs nothing when it is asked for again.
    for seed in range(1, arguments.rounds + 1):
        for sample in SAMPLES:
            print(f"Round {seed} of {arguments.rounds}: {sample}", flush=True)
            colourtag.generate(
                sample.process,
                arguments.folder,
                sample.events_per_round,
                masses=sample.masses,
                shower=sample.shower,
                stand_in_pdfs=sample.shower == "herwig",
                pileup=sample.pileup,
                skim=True,
                config=SKIMMED_FOR,
                seed=seed,
                **workers,
            )


if __name__ == "__main__":
    main()
