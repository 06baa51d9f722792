"""Workers on this machine: how they start, and what happens when they or their client die."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
from support import COMMAND, STOCK, assert_same_run, command

import colourtag


def arguments(folder, body):
    """A run of four chunks on two workers, which do `body` for each chunk's jets."""
    (folder / "s.toml").write_text("[input]\nchunk_size = 8")
    (folder / "probe.py").write_text(
        "import os, pathlib, sys, time, colourtag\n"
        f"def probe(jets):\n    {body}\n    return jets.mbb\n"
        "column = colourtag.Observable('probe', probe, (1, 0, 1))"
    )
    choices = ["--models", "none", "--config", "s.toml", "--observables", "probe.py"]
    return ["run", str(STOCK), "-o", "out", "--workers", "2", *choices]


def test_a_script_needs_no_main_guard(stock, tmp_path):
    """In a folder with the user's own analysis.py and processors/, and with a thread that rules out forking."""
    (tmp_path / "processors").mkdir()
    for name in ("analysis.py", "models.py", "processors/__init__.py"):
        (tmp_path / name).write_text("raise SystemExit('the user\\'s own code was imported')")
    thread = "threading.Thread(target=time.sleep, args=[999], daemon=True).start()"
    call = f"colourtag.run({str(STOCK)!r}, 'out', workers=2, config={{'input': {{'chunk_size': 8}}}})"
    (tmp_path / "script.py").write_text(f"import colourtag, threading, time\nprint('started')\n{thread}\n{call}\n")
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout, "Traceback" in done.stderr) == (0, "started\n", False), done.stderr
    assert_same_run(colourtag.Run(tmp_path / "out"), stock)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_the_command_forks_its_workers(tmp_path):
    """A library that starts a thread on import would silently end this."""
    body = "assert 'colourtag.cli' in sys.modules; pathlib.Path(f'{os.getpid()}.worker').touch()"
    done = command(*arguments(tmp_path, body), cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert len(list(tmp_path.glob("*.worker"))) == 2


def test_a_dead_worker_is_replaced(stock, tmp_path):
    body = "if not os.path.exists('died'): pathlib.Path('died').touch(); os._exit(1)"
    done = command(*arguments(tmp_path, body), cwd=tmp_path)
    assert done.returncode == 0 and (tmp_path / "died").exists(), done.stderr
    for level in stock.levels:
        assert (
            colourtag.Run(tmp_path / "out").jets("sample", level).probe.tolist()
            == stock.jets("sample", level).mbb.tolist()
        )


@pytest.mark.parametrize(
    ("body", "message"),
    [
        pytest.param("os._exit(1)", "stock_zh.root: every worker that read it died", marks=pytest.mark.slow),
        ("1 / 0", "'probe' failed: ZeroDivisionError"),
    ],
)
def test_a_lasting_fault_ends_the_run(tmp_path, body, message):
    done = command(*arguments(tmp_path, body), cwd=tmp_path)
    assert done.returncode == 1 and message in done.stderr and "Traceback" not in done.stderr, done.stderr
    assert not (tmp_path / "out" / "run.json").exists()


@pytest.mark.parametrize(("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGKILL)])
def test_workers_end_with_their_client(tmp_path, send, number):
    call = [*COMMAND, *arguments(tmp_path, "pathlib.Path('busy').touch(); time.sleep(0.5)")]
    client = psutil.Popen(call, cwd=tmp_path, stderr=subprocess.PIPE, text=True, start_new_session=True)
    while client.poll() is None and not (tmp_path / "busy").exists():
        time.sleep(0.01)
    workers = client.children()
    send(client.pid, number)
    errors = client.communicate(timeout=60)[1]
    assert workers and client.returncode != 0 and "Traceback" not in errors, errors
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in psutil.wait_procs(workers, timeout=1)[1])
