"""On a real HTCondor pool: `pytest -m condor`.

COLOURTAG_TEST_CONDOR names a TOML file of site settings to start from (such as `host`), and
COLOURTAG_TEST_ENVIRONMENT an archive from condor/pack-environment. The temporary folder must be one that jobs can read.
"""

import os
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support import COMMAND, DATA, FAULTS, PAPER, ROOT, assert_same_run, command, run, split_file

import colourtag
from colourtag.common.typed_files import read_toml
from colourtag.common.validation import validated
from colourtag.processors.execution.condor import log_folder
from colourtag.processors.execution.condor_job import WorkerJob
from colourtag.processors.execution.condor_settings import CondorSettings

OUTPUT = "out $(x), y"
needs_pool = pytest.mark.skipif(not shutil.which("condor_submit"), reason="needs an HTCondor pool")


def jobs(constraint="JobStatus != 3"):
    query = ["condor_q", "-constraint", f'JobBatchName == "colourtag" && {constraint}', "-af", "ClusterId"]
    return subprocess.run(query, capture_output=True, text=True, check=True).stdout.split()


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return split_file(PAPER / "zh.root", tmp_path_factory.mktemp("inputs"), 200, 10)


def write_settings(folder, settings):
    site = os.environ.get("COLOURTAG_TEST_CONDOR")
    (folder / "condor.toml").write_text(f"workers = 2\n{Path(site).read_text() if site else ''}\n{settings}")


def start(inputs, folder, settings=""):
    """Returns the client, once it has its first results."""
    write_settings(folder, settings)
    client = subprocess.Popen(
        [*COMMAND, "run", *inputs, "-o", OUTPUT, "--condor", "condor.toml", "--config", "paper"],
        cwd=folder,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # background shells ignore it
    )
    ledger = folder / OUTPUT / "chunks.sqlite"
    wait_until(lambda: client.poll() is not None or (ledger.exists() and ledger.stat().st_size > 500_000))
    assert client.poll() is None
    return client, ledger.parent


@needs_pool
@pytest.mark.condor
@pytest.mark.parametrize(("packed", "spool"), [(False, "false"), (False, "true"), (True, "false"), (True, "true")])
def test_a_run_survives_a_removed_worker(inputs, tmp_path, packed, spool):
    if packed and "COLOURTAG_TEST_ENVIRONMENT" not in os.environ:
        pytest.skip("needs a packed environment")
    settings = ""
    if packed:
        # The workers run where an empty file system hides the output folder.
        hide = shlex.quote('mount -t tmpfs none "$0" && exec environment/bin/python "$@"')
        (tmp_path / "python").write_text(
            f'#!/bin/sh\nexec unshare -rm sh -c {hide} {shlex.quote(str(tmp_path / OUTPUT))} "$@"'
        )
        (tmp_path / "python").chmod(0o755)
        settings = f"environment = '{os.environ['COLOURTAG_TEST_ENVIRONMENT']}'\npython = '{tmp_path / 'python'}'"
    client, output = start(inputs, tmp_path, f"spool = {spool}\n{settings}")
    # With every worker removed, the run can end only if they are replaced.
    subprocess.run(["condor_rm", *jobs()], check=True)
    assert client.wait(600) == 0
    wait_until(lambda: not jobs("true"), 60)
    assert not list(output.rglob("*.pem"))
    assert_same_run(colourtag.Run(output), run(inputs, tmp_path / "local", models="shipped"))


@needs_pool
@pytest.mark.condor
def test_an_analysis_travels_with_its_helper_module(tmp_path):
    write_settings(tmp_path, "")
    source, analysis = FAULTS / "hh_four_b.root", DATA / "analyses" / "hh.py"
    done = command("run", source, "-o", "out", "--condor", "condor.toml", "--config", analysis, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert_same_run(colourtag.Run(tmp_path / "out"), run(source, tmp_path / "local", analysis, models="shipped"))


@needs_pool
@pytest.mark.condor
def test_ctrl_c_removes_the_jobs(inputs, tmp_path):
    client, output = start(inputs, tmp_path)
    client.send_signal(signal.SIGINT)
    assert client.wait(120) != 0
    assert not jobs() and not (output / "run.json").exists()


@needs_pool
@pytest.mark.condor
@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("setup = ['echo no such module >&2', 'exit 3']", "no such module"),
        ("spool = true\nsetup = ['echo no such module >&2', 'exit 3']", "no such module"),
        ("[submit]\nhold = true", "was held: submitted on hold"),
    ],
)
def test_jobs_that_never_connect_end_the_run(inputs, tmp_path, settings, cause):
    write_settings(tmp_path, settings)
    done = command("run", inputs[0], "-o", "out", "--condor", "condor.toml", "--config", "paper", cwd=tmp_path)
    assert done.returncode == 1 and cause in done.stderr.split("error:")[1] and "Traceback" not in done.stderr
    wait_until(lambda: not jobs("true"), 60)


@pytest.mark.parametrize("site", ["lxplus", "lpc"])
def test_ready_settings_keep_jobs_off_eos(site):
    path = ROOT / "condor" / f"{site}.toml"
    settings = validated(CondorSettings, read_toml(path), path)
    assert settings.worker_ports == (10000, 10100) and settings.submit["use_x509userproxy"]
    assert all(
        log_folder(s, Path("/eos/user/out")).is_relative_to(Path.home().resolve()) for s in (settings, CondorSettings())
    )


def test_the_example_settings_are_the_defaults():
    path = ROOT / "condor" / "settings.toml"
    assert validated(CondorSettings, read_toml(path), path) == CondorSettings()


def test_paths_stay_text_in_the_submit_file(tmp_path):
    odd = tmp_path / "$(Process) 'x'"
    settings = CondorSettings(python="/my env/$(x)/python", submit={"+Flavour": '"long"'})
    script = WorkerJob("tls://127.0.0.1:1", "0", settings, odd, odd).job_script()
    assert "$(Process)" not in script and "$(x)" not in script
    assert "''/my env/$(DOLLAR)(x)/python''" in script and '+Flavour = "long"' in script
