"""What the benchmarks share: clocks, copies of a file, and tables."""

import gc
import resource
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from pathlib import Path

import psutil
import uproot

import colourtag

TINY = Path(__file__).parent.parent / "tests" / "data" / "stock_zh.root"
COMMAND = [sys.executable, "-m", "colourtag"]
Job = Callable[[Path], object]


def entries(path: Path) -> int:
    with uproot.open(path) as file:
        return file["Delphes"].num_entries


def call(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True, capture_output=True)


def cpu_seconds(job: Job, path: Path) -> float:
    def now() -> float:
        return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))

    gc.collect()
    gc.disable()  # one full collection would count as much as a thousand events, against whichever job it fell in
    before = now()
    job(path)
    gc.enable()
    return now() - before


def per_event(jobs: dict[str, Job], paths: list[Path], repeats: int) -> dict[str, list[float]]:
    """CPU µs an event on each file, less the time on a tiny one. The jobs take turns, and the least time counts."""
    times: dict[tuple[str, Path], list[float]] = {(name, path): [] for name in jobs for path in [TINY, *paths]}
    for _ in range(repeats):
        for (name, path), found in times.items():
            found.append(cpu_seconds(jobs[name], path))
    extra = {path: entries(path) - entries(TINY) for path in paths}
    return {name: [1e6 * (min(times[name, p]) - min(times[name, TINY])) / extra[p] for p in paths] for name in jobs}


def in_this_process(**options: object) -> Job:
    def job(path: Path) -> None:
        with tempfile.TemporaryDirectory() as folder:
            colourtag.run(path, folder, workers=1, progress=False, **{"level": "reco", "models": "none"} | options)

    return job


def watched(*arguments: object) -> tuple[float, float, float]:
    """Of `colourtag run`: wall seconds, and the peak MB of the client and of the largest worker."""
    with tempfile.TemporaryDirectory() as folder:
        began, peaks = time.perf_counter(), dict[int, float]()
        command = [*COMMAND, "run", *map(str, arguments), "-o", folder]
        client = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while client.poll() is None:
            try:
                for process in [client, *client.children(recursive=True)]:
                    peaks[process.pid] = max(peaks.get(process.pid, 0), process.memory_info().rss / 1e6)
                client.wait(0.25)
            except psutil.Error:
                continue
        assert client.returncode == 0
        return time.perf_counter() - began, peaks.pop(client.pid), max(peaks.values(), default=0)


def distinct_copies(source: Path, folder: Path, count: int) -> list[Path]:
    """Each with a UUID of its own, and with holes in place of the large branches that are never read."""
    events, content = colourtag.read_events(source, 0, 1), source.read_bytes()
    read = {f"{name}.{leaf}" for name in events.fields for leaf in events[name].fields}
    read.add("Particle.E")  # `run` finds the beams' energy in the first event
    with uproot.open(source) as file:
        identity = file.file.uuid.bytes
        unread = (branch for branch in file["Delphes"].values() if branch.name not in read)
        large = (branch for branch in unread if branch.compressed_bytes > len(content) / 500)
        places = (zip(branch.member("fBasketSeek"), branch.member("fBasketBytes"), strict=True) for branch in large)
        holes = sorted((int(at), int(at + size)) for baskets in places for at, size in baskets if size)
    edges = [0, *(edge for hole in holes for edge in hole), len(content)]
    paths = [folder / f"copy_{number}.root" for number in range(count)]
    for path in paths:
        with path.open("wb") as copy:
            for start, stop in zip(edges[::2], edges[1::2], strict=True):
                copy.seek(start)
                copy.write(content[start:stop] if start else content[:stop].replace(identity, uuid.uuid4().bytes))
    return paths


def show(title: str, header: list[str], rows: dict[str, list[str]]) -> None:
    print(f"\n{title}\n\n| | {' | '.join(header)} |\n{'|---' * (len(header) + 1)}|")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
