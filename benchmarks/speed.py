"""Time colourtag against the C++ reference and the cost of decompression, side by side. See docs/speed.md.

python benchmarks/speed.py --reference PROGRAM --signal zh.root --background zbb.root
"""

import argparse
import gc
import logging
import os
import resource
import subprocess
import sys
import tempfile
import time
import uuid
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import deflate  # noqa: E402
import psutil  # noqa: E402
import uproot  # noqa: E402

import colourtag  # noqa: E402

TINY = Path(__file__).parent.parent / "tests" / "data" / "stock_zh.root"
COMMAND = [sys.executable, "-m", "colourtag"]
PARTICLE_LEAVES = ("PID", "Status", "PT", "Eta", "Phi", "Mass")
Job = Callable[[Path], object]


def entries(path: Path) -> int:
    with uproot.open(path) as file:
        return file["Delphes"].num_entries


def call(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True, capture_output=True)


def run_command(*options: object) -> Job:
    def job(path: Path) -> None:
        with tempfile.TemporaryDirectory() as folder:
            call(*COMMAND, "run", path, "-o", folder, "--workers", 1, *options)

    return job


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
    times = {(name, path): [] for name in jobs for path in [TINY, *paths]}
    for _ in range(repeats):
        for (name, path), found in times.items():
            found.append(cpu_seconds(jobs[name], path))
    extra = {path: entries(path) - entries(TINY) for path in paths}
    return {name: [1e6 * (min(times[name, p]) - min(times[name, TINY])) / extra[p] for p in paths] for name in jobs}


def decompression(path: Path) -> float:
    """µs an event for libdeflate on the six leaves, and nothing else."""
    with uproot.open(path) as file, path.open("rb") as raw:
        blocks = []
        for branch in (file["Delphes"][f"Particle.{leaf}"] for leaf in PARTICLE_LEAVES):
            for number in range(branch.num_baskets):
                key = branch.basket_key(number)
                raw.seek(key.data_cursor.index + 9)  # past ROOT's header of the block
                blocks.append((raw.read(key.data_compressed_bytes - 9), key.data_uncompressed_bytes))

    def job(_: Path) -> None:
        for block in blocks:
            deflate.zlib_decompress(*block)

    return 1e6 * min(cpu_seconds(job, path) for _ in range(3)) / entries(path)


def show(title: str, header: list[str], rows: dict[str, list[str]]) -> None:
    print(f"\n{title}\n\n| | {' | '.join(header)} |\n{'|---' * (len(header) + 1)}|")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def against_reference(options: argparse.Namespace, scratch: Path) -> None:
    paths = [options.background, options.signal]
    (scratch / "off.toml").write_text("[selection]\npreselection = false")
    jobs: dict[str, Job] = {}
    for level in ("truth", "reco"):
        jobs[f"C++, {level}"] = lambda path, level=level: call(options.reference, level, path, scratch / "table.csv")
        jobs[level] = run_command("--level", level, "--models", "none")
        jobs[f"{level}, no pre-selection"] = run_command(
            "--level", level, "--models", "none", "--config", scratch / "off.toml"
        )
    jobs["both"] = run_command("--models", "none")
    jobs["both, shipped taggers"] = run_command()
    found = per_event(jobs, paths, options.repeats) | {"decompression alone": list(map(decompression, paths))}

    def cell(name: str, file: int) -> str:
        own, level = found[name][file], name.split(",")[0]
        if level in ("truth", "reco"):
            return f"{own:.0f} ({found[f'C++, {level}'][file] / own:.2f}× the C++ rate)"
        base = {"both": "reco", "both, shipped taggers": "both"}.get(name)
        return f"{own:.0f}" + (f" ({own / found[base][file]:.2f}× the cost of {base})" if base else "")

    show("CPU µs an event", ["background", "signal"], {name: [cell(name, 0), cell(name, 1)] for name in found})


def interfaces(options: argparse.Namespace, scratch: Path) -> None:
    from coffea.nanoevents import BaseSchema, NanoEventsFactory
    from coffea.processor import IterativeExecutor, Runner

    warnings.simplefilter("ignore")
    choices = {"level": "reco", "models": "none"}
    processor = colourtag.JetProcessor(**choices)

    def api(path: Path) -> None:
        with tempfile.TemporaryDirectory() as folder:
            colourtag.run(path, folder, workers=1, progress=False, **choices)

    def nano_events(path: Path, mode: str) -> object:
        return NanoEventsFactory.from_root({str(path): "Delphes"}, schemaclass=BaseSchema, mode=mode).events()

    def runner(path: Path) -> None:
        # The tiny file gets as many chunks, so that what Coffea spends on opening the file for each cancels.
        size = -(-entries(path) // -(-entries(options.background) // 2500))
        Runner(IterativeExecutor(status=False), schema=BaseSchema, chunksize=size)(
            {"s": [str(path)]}, processor, treename="Delphes"
        )

    jobs = {
        "`run`": api,
        "Coffea's `Runner`": runner,
        "`read_events`, then `tag_jets`": lambda path: colourtag.tag_jets(colourtag.read_events(path), **choices),
        "`tag_jets` on NanoEvents": lambda path: colourtag.tag_jets(nano_events(path, "virtual"), **choices),
        "`tag_jets` on lazy NanoEvents": lambda path: colourtag.tag_jets(nano_events(path, "dask"), **choices).compute(
            scheduler="synchronous"
        ),
        "`lazy_jets`": lambda path: colourtag.lazy_jets(path, **choices).compute(scheduler="synchronous"),
    }
    found = per_event(jobs, [options.background, options.signal], options.repeats)
    rows = {
        name: [f"{t:.0f} ({t / base:.2f}×)" for t, base in zip(times, found["`run`"], strict=True)]
        for name, times in found.items()
    }
    show("CPU µs an event through each interface, reco level", ["background", "signal"], rows)


def taggers(options: argparse.Namespace, scratch: Path) -> None:
    from colourtag.models.tagger import scores

    finished, rows = colourtag.run(options.signal, scratch / "jets", models="none", workers=1, progress=False), {}
    for level, shipped in colourtag.JetProcessor().taggers.items():
        table = finished.table("sample", level)

        def job(_: Path, level: str = level, shipped: list = shipped, table: object = table) -> None:
            scores(table, shipped, level, finished.settings.lund.bins)

        rows[level] = [f"{1e6 * min(cpu_seconds(job, TINY) for _ in range(options.repeats + 1)) / len(table):.0f}"]
    show("All shipped taggers", ["CPU µs a selected jet"], rows)


def distinct_copies(source: Path, folder: Path, count: int) -> list[Path]:
    """Each with a UUID of its own, and with holes in place of the baskets that are never read."""
    settings, content = colourtag.JetProcessor(models="none"), source.read_bytes()
    read = {f"{getattr(settings.settings.input, leaf.collection)}.{leaf.name}" for leaf in settings.leaves}
    with uproot.open(source) as file:
        identity = file.file.uuid.bytes
        unread = (branch for branch in file["Delphes"].values() if branch.name not in read)
        holes = sorted(
            (int(at), int(at + size))
            for b in unread
            for at, size in zip(b.member("fBasketSeek"), b.member("fBasketBytes"), strict=True)
            if size
        )
    edges = [0, *(edge for hole in holes for edge in hole), len(content)]
    paths = [folder / f"copy_{number}.root" for number in range(count)]
    for path in paths:
        with path.open("wb") as copy:
            for start, stop in zip(edges[::2], edges[1::2], strict=True):
                copy.seek(start)
                copy.write(content[start:stop] if start else content[:stop].replace(identity, uuid.uuid4().bytes))
    return paths


def side_by_side(paths: list[Path]) -> float:
    """Wall seconds of two separate commands with half the files each: what the machine gives at best."""
    with ThreadPoolExecutor() as threads:
        return max(found[0] for found in threads.map(watched, (paths[::2], paths[1::2] or paths), (1, 1)))


def watched(paths: list[Path], workers: int) -> tuple[float, float, float]:
    """Wall seconds, and the peak MB of the client and of the largest worker."""
    with tempfile.TemporaryDirectory() as folder:
        began, peaks = time.perf_counter(), {}
        command = [*COMMAND, "run", *paths, "-o", folder, "--workers", str(workers)]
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


def scaling(options: argparse.Namespace, scratch: Path) -> None:
    each = entries(options.background)
    paths = distinct_copies(options.background, scratch, -(-options.events // each // 30) * 30)
    os.sync()
    sizes = {entries(TINY): [TINY]} | {each * len(paths) // part: paths[: len(paths) // part] for part in (10, 3, 1)}
    rows = {}
    for events, files in sizes.items():
        turns = [(watched(files, 1), watched(files, 2), side_by_side(files)) for _ in range(options.repeats)]
        (one, alone, _), (two, client, worker), apart = map(min, zip(*turns, strict=True))
        megabytes = [f"{peak:.0f}" for peak in (alone, client, worker)]
        rows[f"{events:,} events"] = [f"{one:.1f}", *(f"{t:.1f} ({one / t:.2f}×)" for t in (two, apart)), *megabytes]
    header = ["1 worker, s", "2 workers, s", "2 commands, s", "MB, 1 worker", "MB, client of 2", "MB, a worker of 2"]
    show("Wall time and peak memory: background, both levels, shipped taggers", header, rows)


def two_workers(options: argparse.Namespace, scratch: Path) -> None:
    from distributed import LocalCluster

    paths = distinct_copies(options.background, scratch, -(-options.events // 3 // entries(options.background)))
    os.sync()

    def api(**where: object) -> float:
        with tempfile.TemporaryDirectory() as folder:
            began = time.perf_counter()
            colourtag.run(paths, folder, progress=False, **where)
            return time.perf_counter() - began

    def least(job: Callable[[], float]) -> float:
        return min(job() for _ in range(options.repeats))

    times = {
        "the command": least(lambda: watched(paths, 2)[0]),
        "`colourtag.run`, in a process with threads": least(lambda: api(workers=2)),
    }
    # Last, since an idle cluster takes CPU time, and leaves its workers' malloc settings in this environment.
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=logging.ERROR, **loopback) as cluster:
        times["`colourtag.run`, on a running Dask cluster"] = least(lambda: api(scheduler=cluster))
    rows = {name: [f"{t:.1f} ({t / times['the command']:.2f}×)"] for name, t in times.items()}
    show(f"Two workers on {len(paths) * entries(options.background):,} events", ["wall s"], rows)


def start_up(options: argparse.Namespace, scratch: Path) -> None:
    rows = {}
    for name, job in {
        "`colourtag --help`": lambda _: call(*COMMAND, "--help"),
        "a run on 30 events": run_command(),
    }.items():
        times = []
        for _ in range(options.repeats):
            began = time.perf_counter()
            job(TINY)
            times.append(time.perf_counter() - began)
        rows[name] = [f"{min(times):.2f}"]
    show("Start-up", ["wall s"], rows)


def main() -> None:
    parts = {part.__name__: part for part in (against_reference, interfaces, taggers, start_up, scaling, two_workers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reference", type=Path, required=True, help="called as PROGRAM LEVEL IN.root OUT.csv")
    parser.add_argument("--signal", type=Path, required=True, help="a stock Delphes file of some thousand events")
    parser.add_argument("--background", type=Path, required=True)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--events", type=int, default=300_000, help="for scaling; takes 25 kB of disk each")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    run_command()(TINY)  # fills numba's cache
    for name in options.only:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](options, Path(scratch))


if __name__ == "__main__":
    main()
