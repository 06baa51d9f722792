"""What real sites do differently from a plain pool, tried with stand-ins for their commands and real Dask workers."""

import os
import shlex
import socket
import sys
import tomllib

import pytest
import stand_in_site
from support import ROOT, assert_same_run, run

from colourtag import ColourtagError

FAILING_JOBS = "setup = ['echo no such module >&2', 'exit 3']"


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Puts the stand-ins on PATH, as scripts with no "#!" line."""
    folder = tmp_path / "site"
    folder.mkdir()
    for name in stand_in_site.COMMANDS:
        command = shlex.join([sys.executable, "-S", stand_in_site.__file__, str(folder), name])
        (folder / name).write_text(f'exec {command} "$@"\n')
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr("colourtag.processors.execution.condor_keeper.POLL_SECONDS", 0.2)
    monkeypatch.setattr("colourtag.processors.execution.on_dask.POLL_SECONDS", 0.2)
    yield folder
    for job in queued_jobs(folder):
        stand_in_site.remove(job)


@pytest.fixture
def busy_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]


def queued_jobs(site):
    return [record.parent for record in site.glob("*/*/job.json")]


def submissions(site):
    return (site / "submissions").read_text().splitlines()


def run_on_site(files, folder, settings):
    (folder / "condor.toml").write_text(f"host = '127.0.0.1'\n{settings}")
    return run(files[0], folder / "out", condor=folder / "condor.toml")


def test_a_spooled_job_on_another_schedd_works_and_is_removed(site, files, tmp_path, busy_port):
    ports = [busy_port, busy_port + 20]
    on_site = run_on_site(files, tmp_path, f"workers = 1\nspool = true\nscheduler_port = {ports}")

    assert_same_run(on_site, run(files[0], tmp_path / "local"))
    [submission] = submissions(site)  # the job was never taken for lost
    assert any(f"tls://127.0.0.1:{port} " in submission for port in range(busy_port + 1, busy_port + 21))
    assert not queued_jobs(site)
    assert not list(tmp_path.rglob("*.pem"))


@pytest.mark.parametrize(
    ("settings", "schedds"),
    [
        ("spool = true", stand_in_site.SCHEDDS),
        ("submit_arguments = ['-spool', '-name', 'my $(schedd)']", ["my $(schedd)"]),
    ],
)
def test_failed_spooled_jobs_give_their_logs_and_are_removed(site, files, tmp_path, settings, schedds):
    with pytest.raises(ColourtagError, match="(?s)3 jobs in a row failed.*no such module"):
        run_on_site(files, tmp_path, f"workers = 3\n{settings}\n{FAILING_JOBS}")

    assert all((site / schedd).is_dir() for schedd in schedds)
    assert len(list(tmp_path.glob("out/condor_logs/*.err"))) >= 3
    assert not queued_jobs(site)


def test_a_refusal_gives_the_cause(site, files, tmp_path):
    with pytest.raises(ColourtagError, match="refused the job: ERROR: the schedd cannot read your files"):
        run_on_site(files, tmp_path, "")


def test_a_port_in_use_is_named(site, files, tmp_path, busy_port):
    with pytest.raises(ColourtagError, match=f"scheduler_port: port {busy_port} is in use"):
        run_on_site(files, tmp_path, f"scheduler_port = {busy_port}")


def test_a_port_taken_at_the_last_moment_is_named(site, files, tmp_path, busy_port, monkeypatch):
    monkeypatch.setattr("colourtag.processors.execution.condor._is_free", lambda port: True)
    with pytest.raises(ColourtagError, match=f"cannot listen on 127.0.0.1, port {busy_port}.*in use"):
        run_on_site(files, tmp_path, f"scheduler_port = {busy_port}")


def test_ready_settings_follow_the_sites_own_tools():
    lpc = tomllib.loads((ROOT / "condor" / "lpc.toml").read_text())
    lxplus = tomllib.loads((ROOT / "condor" / "lxplus.toml").read_text())
    assert lpc["scheduler_port"] == [10000, 10100]
    assert lpc["spool"] and lxplus["spool"]
