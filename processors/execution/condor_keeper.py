"""Keeping HTCondor's jobs alive. Dask knows only those that have connected, so the queue is asked about the rest."""

import sys
import time
from pathlib import Path
from typing import Any

from colourtag.common.errors import ColourtagError
from colourtag.processors.execution.condor_job import WorkerJob
from colourtag.processors.execution.condor_queue import job_states
from colourtag.processors.execution.condor_settings import CondorSettings
from colourtag.processors.execution.on_dask import require_reachable

POLL_SECONDS = 10
MOST_FAILURES_IN_A_ROW = 3
QUOTED_LOG_LINES = 6


class Keeper:
    """Replaces lost jobs, and stops the run when none can work.

    Args:
        cluster: dask-jobqueue's cluster of `WorkerJob`s.
        settings: They say how many workers to keep, and how long to wait for one.
        log_folder: Holds the jobs' logs.
    """

    def __init__(self, cluster: Any, settings: CondorSettings, log_folder: Path) -> None:
        self.cluster = cluster
        self.settings = settings
        self.log_folder = log_folder
        self.last_poll_time = time.monotonic()
        self.last_time_with_workers = time.monotonic()
        self.ever_connected: set[str] = set()
        self.failures_in_a_row = 0  # since a worker last connected

    def __call__(self, unreachable: list[str]) -> None:
        """To be called often. `unreachable` has the addresses of any workers that the scheduler cannot connect to."""
        if not unreachable and time.monotonic() - self.last_poll_time < POLL_SECONDS:
            return
        self.last_poll_time = time.monotonic()

        # Dask changes these dictionaries in another thread, so they are copied.
        jobs: dict[str, WorkerJob] = dict(self.cluster.workers)
        workers = dict(self.cluster.scheduler_info["workers"])
        connected = {worker["name"] for worker in workers.values()}
        cut_off = [workers[address]["name"] for address in unreachable if address in workers]
        if cut_off and len(cut_off) == len(connected):
            require_reachable(unreachable, _end_of_log(jobs.get(cut_off[0])))
        self._note_connected(connected)

        failures = self._failures(jobs)
        self.cluster.sync(self.cluster.scale_down, [*failures, *cut_off])  # this also fetches spooled logs
        for name, failure in failures.items():
            if name not in self.ever_connected:
                self._count_failure(jobs[name], failure, has_workers=bool(connected))
        self.cluster.scale(self.settings.workers)

    def _note_connected(self, connected: set[str]) -> None:
        if connected - self.ever_connected:
            self.failures_in_a_row = 0
        self.ever_connected |= connected

        if connected:
            self.last_time_with_workers = time.monotonic()
        minutes_without_workers = (time.monotonic() - self.last_time_with_workers) / 60
        if not connected and minutes_without_workers > self.settings.wait_minutes:
            cause = f"no worker for {self.settings.wait_minutes:g} minutes"
            raise ColourtagError(f"{self.log_folder}: {cause}; see the jobs' logs here")

    def _failures(self, jobs: dict[str, WorkerJob]) -> dict[str, str]:
        """What became of each job that will give no more work, by its worker's name."""
        name_by_id = {job.id: name for name, job in jobs.items() if job.id}
        states = self.cluster.sync(job_states, list(name_by_id))
        failures = {}
        for job_id, state in states.items():
            if failure := state.failure():
                failures[name_by_id[job_id]] = failure
        return failures

    def _count_failure(self, job: WorkerJob, failure: str, has_workers: bool) -> None:
        self.failures_in_a_row += 1
        report = f"job {job.id} never connected, and {failure}.{_end_of_log(job)}"

        # A pool that has given many workers gets more attempts.
        most_failures = max(MOST_FAILURES_IN_A_ROW, len(self.ever_connected))
        if not has_workers and self.failures_in_a_row >= most_failures:
            cause = f"{self.failures_in_a_row} jobs in a row failed"
            raise ColourtagError(f"{self.log_folder}: {cause}. The last, {report}")
        if self.failures_in_a_row == 1:
            print(f"Replacing a job: {report}", file=sys.stderr)


def _end_of_log(job: WorkerJob | None) -> str:
    lines = job.error_lines() if job else []
    if not lines:
        return ""
    quoted_lines = [f"\n  {line:.200}" for line in lines[-QUOTED_LOG_LINES:]]
    return "\nIts log ends:" + "".join(quoted_lines)
