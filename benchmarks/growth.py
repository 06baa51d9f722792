"""How time and memory grow with the events and the workers, and how much the client can take in."""

import argparse
import os
import time
from pathlib import Path

import numpy as np
from timing import distinct_copies, entries, show, watched

import colourtag


def scaling(options: argparse.Namespace, scratch: Path) -> None:
    each, rows = entries(options.background), {}
    paths = distinct_copies(options.background, scratch, -(-options.events // each // 10) * 10)
    os.sync()
    for analysis in ("paper", "default", "vh"):
        settings = scratch / f"{analysis}.toml"
        settings.write_text(f'base = "{analysis}"\n[input]\nallow_repeated_events = true')
        jobs = [(paths[: len(paths) // 10], 1), (paths, 1), (paths, 2)]
        turns = [
            [watched(*files, "--config", settings, "--workers", n) for files, n in jobs] for _ in range(options.repeats)
        ]
        (tenth, _, _), (one, alone, _), (two, client, worker) = np.min(turns, axis=0)
        seconds = [f"{tenth:.1f}", f"{one:.1f} ({one / tenth:.1f}×)", f"{two:.1f} ({one / two:.2f}× as fast)"]
        rows[analysis] = [*seconds, *(f"{peak:.0f}" for peak in (alone, client, worker))]
    header = ["a tenth, s", "all, s", "2 workers, s", "MB, alone", "MB, client of 2", "MB, a worker of 2"]
    show(f"Wall time and peak memory on {each * len(paths):,} events: both levels, shipped taggers", header, rows)


def client(options: argparse.Namespace, scratch: Path) -> None:
    """The CPU time of this process, which holds the client and the scheduler, for each further jet and chunk."""
    paths, found = distinct_copies(options.signal, scratch, 22), []
    for number, files in enumerate((paths[:2], paths[:2], paths)):  # the first turn only loads the libraries
        began = time.process_time()
        config = {"input": {"allow_repeated_events": True}}
        finished = colourtag.run(files, scratch / f"out{number}", config=config, workers=2, progress=False)
        timing, jets = finished.info["timing"], sum(finished.info["samples"]["sample"]["jets"].values())
        writing = timing["seconds"] - timing["seconds_before_outputs"]
        found.append([jets, len(files), time.process_time() - began - writing, writing])
    jets, chunks, taking, writing = np.subtract(found[-1], found[-2])
    rows = {
        "taking chunks in": [f"{jets / taking:,.0f}", f"{chunks / taking:.0f}"],
        "writing the outputs": [f"{jets / writing:,.0f}", f"{chunks / writing:.0f}"],
    }
    show("What the client does in a second", ["jets", "chunks"], rows)
