"""HTCondor's commands: submit a job, ask about it, fetch its logs and remove it.

A schedd is the daemon that holds a queue of jobs. A site may have several, and each numbers its jobs by itself, so
every command after the submission names the schedd that took the job.
"""

import asyncio
import re
import shutil
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from colourtag.common.errors import ColourtagError
from colourtag.processors.execution.condor_settings import CondorSettings

# Values of a job's JobStatus.
REMOVED = "3"
COMPLETED = "4"
HELD = "5"
# The HoldReasonCode of a job whose input files are still on their way. That hold ends by itself.
SPOOLING_INPUT = "16"


class Schedd(NamedTuple):
    """None stands for the schedd, or the pool, that this machine uses by default."""

    name: str | None = None
    pool: str | None = None

    def arguments(self) -> list[str]:
        """The arguments that direct one of HTCondor's commands to this schedd."""
        arguments = []
        if self.pool:
            arguments += ["-pool", self.pool]
        if self.name:
            arguments += ["-name", self.name]
        return arguments


class JobId(NamedTuple):
    schedd: Schedd
    number: str  # HTCondor's ClusterId

    def __str__(self) -> str:
        if self.schedd.name:
            return f"{self.number} on {self.schedd.name}"
        return self.number


class JobState(NamedTuple):
    status: str
    hold_code: str = ""
    hold_reason: str = ""

    def failure(self) -> str | None:
        """Why the job will give no more work, or None while it waits or runs."""
        if self.status in (REMOVED, COMPLETED):
            return "ended"
        if self.status == HELD and self.hold_code != SPOOLING_INPUT:
            return f"was held: {self.hold_reason}"
        return None


class Reply(NamedTuple):
    succeeded: bool
    output: str
    errors: str


async def _run(*command: str) -> Reply:
    # The LPC's commands are scripts with no "#!" line, which only a shell can start. "$@" keeps the arguments as text.
    shell = shutil.which("bash") or "/bin/sh"
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        shell, "-c", '"$@"', shell, *command, stdin=asyncio.subprocess.DEVNULL, stdout=pipe, stderr=pipe
    )
    output, errors = await process.communicate()
    return Reply(process.returncode == 0, output.decode(errors="replace"), errors.decode(errors="replace"))


async def submit(submit_file: str, settings: CondorSettings) -> JobId:
    """Submit the job that the file at `submit_file` describes, with the arguments that `settings` ask for."""
    arguments = list(settings.submit_arguments)
    if settings.spool and "-spool" not in arguments:
        arguments.append("-spool")
    reply = await _run("condor_submit", *arguments, submit_file)

    job = _submitted_job(reply, settings)
    if job and reply.succeeded:
        return job
    if job:
        await remove(job)  # it was queued, but its files did not arrive
    cause = " ".join((reply.errors or reply.output).split())
    raise ColourtagError(f"HTCondor refused the job: {cause}")


def _submitted_job(reply: Reply, settings: CondorSettings) -> JobId | None:
    printed = f"{reply.output}\n{reply.errors}"
    number = re.search(r"submitted to cluster (\d+)", printed)
    if not number:
        return None

    # The LPC's condor_submit chooses a schedd for each job, and prints "Attempting to submit jobs to NAME".
    attempted_names = re.findall(r"submit jobs to (\S+)", printed)
    requested_name = settings.submit_option("-name") or settings.submit_option("-remote")
    name = attempted_names[-1] if attempted_names else requested_name
    return JobId(Schedd(name, settings.submit_option("-pool")), number[1])


async def job_states(jobs: Iterable[JobId]) -> dict[JobId, JobState]:
    """The state of each of `jobs`. Those whose schedd does not answer are left out, since they may be alive."""
    numbers_by_schedd = defaultdict(list)
    for job in jobs:
        numbers_by_schedd[job.schedd].append(job.number)

    states = {}
    for schedd, numbers in numbers_by_schedd.items():
        columns = ["ClusterId", "JobStatus", "HoldReasonCode", "HoldReason"]
        reply = await _run("condor_q", *schedd.arguments(), *numbers, "-af", *columns)
        if not reply.succeeded:
            continue
        listed = _listed_states(reply.output)
        for number in numbers:
            states[JobId(schedd, number)] = listed.get(number, JobState(REMOVED))
    return states


def _listed_states(table: str) -> dict[str, JobState]:
    """By job number. Other lines, such as a site's banner, are passed over."""
    rows = re.findall(r"^(\d+) +(\d+) +(\S+) +(.*)$", table, re.MULTILINE)
    return {number: JobState(status, hold_code, hold_reason) for number, status, hold_code, hold_reason in rows}


async def fetch_logs(job: JobId) -> None:
    """Bring home the logs of a spooled `job`, if it has completed. Until then the schedd does not have them."""
    states = await job_states([job])
    if job in states and states[job].status == COMPLETED:
        await _run("condor_transfer_data", *job.schedd.arguments(), job.number)


async def remove(job: JobId) -> None:
    """Take `job` out of its queue, with any files spooled for it. It may be gone already."""
    await _run("condor_rm", *job.schedd.arguments(), job.number)
