"""Keeping HTCondor's jobs alive. Dask knows only those that have connected, so the queue is asked about the rest."""

import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from colourtag.common.errors import ColourtagError
from colourtag.processors.execution.on_dask import require_reachable

POLL_SECONDS = 10
ATTEMPTS = 3
REMOVED, COMPLETED, HELD = "3", "4", "5"
SPOOLING = "16"  # a hold that ends by itself
LAST_LINES = 6


def _queue(numbers: list[str]) -> dict[str, str | None] | None:
    """For each job that the queue still has, why it is lost, if it is. None if the queue does not answer."""
    command = ["condor_q", *numbers, "-af", "ClusterId", "JobStatus", "HoldReasonCode", "HoldReason"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    rows = [row for line in done.stdout.splitlines() if len(row := line.split(maxsplit=3)) == 4]
    faults: dict[str, str | None] = {}
    for number, status, code, reason in rows:
        if status not in (REMOVED, COMPLETED):
            faults[number] = f"was held: {reason}" if status == HELD and code != SPOOLING else None
    return None if done.returncode else faults


class Keeper:
    """To be called often, with the addresses of any workers that cannot be reached."""

    def __init__(self, cluster: Any, workers: int, logs: Path, wait_minutes: float) -> None:
        self.cluster, self.workers, self.logs, self.wait_minutes = cluster, workers, logs, wait_minutes
        self.last_poll = self.last_worker = time.monotonic()
        self.ever_connected: set[str] = set()
        self.failures = 0  # since a worker last connected

    def __call__(self, unreachable: list[str]) -> None:
        if not unreachable and time.monotonic() - self.last_poll < POLL_SECONDS:
            return
        self.last_poll = time.monotonic()
        connected = {address: about["name"] for address, about in dict(self.cluster.scheduler_info["workers"]).items()}
        jobs = {name: job.job_id.split(".")[0] for name, job in dict(self.cluster.workers).items() if job.job_id}
        cut_off = [connected[address] for address in unreachable if address in connected]
        if cut_off and len(cut_off) == len(connected):
            require_reachable(unreachable, self._last_words(jobs.get(cut_off[0], "")))
        if joined := set(connected.values()) - self.ever_connected:
            self.ever_connected |= joined
            self.failures = 0
        if connected:
            self.last_worker = self.last_poll
        elif self.last_poll - self.last_worker > 60 * self.wait_minutes:
            raise ColourtagError(f"{self.logs}: no worker for {self.wait_minutes:g} minutes; see the jobs' logs here")
        lost = self._lost(jobs, has_workers=bool(connected))
        self.cluster.sync(self.cluster.scale_down, [*lost, *cut_off])
        self.cluster.scale(self.workers)

    def _lost(self, jobs: dict[str, str], has_workers: bool) -> list[str]:
        if not jobs or (queue := _queue(list(jobs.values()))) is None:
            return []
        lost = {name: fault for name, number in jobs.items() if (fault := queue.get(number, "ended"))}
        for name in lost.keys() - self.ever_connected:
            self.failures += 1
            report = f"job {jobs[name]} never connected, and {lost[name]}.{self._last_words(jobs[name])}"
            if not has_workers and self.failures >= max(ATTEMPTS, len(self.ever_connected)):
                raise ColourtagError(f"{self.logs}: {self.failures} jobs in a row failed. The last, {report}")
            if self.failures == 1:
                print(f"Replacing a job: {report}", file=sys.stderr)
        return list(lost)

    def _last_words(self, number: str) -> str:
        log = self.logs / f"{number}.err"
        lines = log.read_text(errors="replace").splitlines()[-LAST_LINES:] if log.exists() else []
        return "".join(["\nIts log ends:", *(f"\n  {line:.200}" for line in lines)]) if lines else ""
