"""Stands in for the HTCondor commands of a site like the LPC: `python stand_in_site.py FOLDER COMMAND ARGUMENTS...`.

Jobs go to two schedds in turn, which both number them from 1, and the default schedd has none. A job is a folder,
FOLDER/SCHEDD/NUMBER, that holds its spooled files. It really runs there, and its log stays there until it is fetched.
"""

import fcntl
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

SCHEDDS = ["schedd1.example", "schedd2.example"]
RUNNING, COMPLETED = 2, 4


def option(arguments, name):
    return arguments[arguments.index(name) + 1] if name in arguments else None


def named_jobs(site, arguments):
    schedd = site / (option(arguments, "-name") or "default")
    numbers = [argument.removesuffix(".0") for argument in arguments if re.fullmatch(r"[\d.]+", argument)]
    return [schedd / number for number in numbers if (schedd / number).exists()]


def job_command(quoted_arguments):
    """Undoes the quoting of `Arguments = "-c 'COMMAND'"`."""
    command = quoted_arguments.removeprefix("\"-c '").removesuffix("'\"")
    return command.replace("''", "'").replace('""', '"').replace("$(DOLLAR)", "$")


def condor_submit(site, arguments):
    if "-spool" not in arguments:
        sys.exit("ERROR: the schedd cannot read your files")
    lines = dict(re.findall(r"^(\S+) = (.*)$", Path(arguments[-1]).read_text(), re.MULTILINE))

    with (site / "submissions").open("a+") as submissions:
        fcntl.flock(submissions, fcntl.LOCK_EX)
        submissions.seek(0)
        earlier_jobs = len(submissions.readlines())
        print(lines["Arguments"], file=submissions)
    schedd = option(arguments, "-name")
    number = earlier_jobs + 1
    if not schedd:
        schedd = SCHEDDS[earlier_jobs % 2]
        number = earlier_jobs // 2 + 1
        print(f"Attempting to submit jobs to {schedd}")

    job = site / schedd / str(number)
    job.mkdir(parents=True)
    for name in lines["transfer_input_files"].split(","):
        shutil.copy(Path(lines["initialdir"]) / name, job)
    script = f"sh -c {shlex.quote(job_command(lines['Arguments']))} >stdout 2>stderr; touch completed"
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(script, shell=True, cwd=job, start_new_session=True, stdout=quiet, stderr=quiet)
    record = {"process": process.pid, "error": lines["error"].replace("$(ClusterId)", str(number))}
    (job / "job.json").write_text(json.dumps(record))
    print(f"1 job(s) submitted to cluster {number}.")


def condor_q(site, arguments):
    print("-- A banner of the site")
    for job in named_jobs(site, arguments):
        status = COMPLETED if (job / "completed").exists() else RUNNING
        print(job.name, status, "undefined", "undefined")


def condor_transfer_data(site, arguments):
    for job in named_jobs(site, arguments):
        record = json.loads((job / "job.json").read_text())
        shutil.copy(job / "stderr", record["error"])


def remove(job):
    record = json.loads((job / "job.json").read_text())
    if not (job / "completed").exists():
        with suppress(ProcessLookupError):
            os.killpg(record["process"], signal.SIGKILL)
    shutil.rmtree(job, ignore_errors=True)


def condor_rm(site, arguments):
    for job in named_jobs(site, arguments):
        remove(job)


COMMANDS = {command.__name__: command for command in (condor_submit, condor_q, condor_transfer_data, condor_rm)}

if __name__ == "__main__":
    COMMANDS[sys.argv[2]](Path(sys.argv[1]), sys.argv[3:])
