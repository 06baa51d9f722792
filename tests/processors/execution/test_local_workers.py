"""Workers on this machine: how they start, and what happens when they or their client die."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing

import distributed
import psutil
import pytest
from distributed import Client, Security
from support import COMMAND, STOCK, assert_same_run, command

import colourtag
from colourtag.processors.execution.local_cluster import LocalCluster


def arguments(folder, body):
    """A run of four chunks on two workers, which do `body` for each chunk's jets. The client's trial does not."""
    (folder / "s.toml").write_text("[input]\nchunk_size = 8")
    (folder / "probe.py").write_text(
        "import os, pathlib, sys, time, colourtag\nCLIENT = os.getpid()\n"
        f"def probe(jets):\n    if os.getpid() != CLIENT:\n        {body}\n    return jets.mbb\n"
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


def test_workers_let_in_only_their_own_client():
    with closing(LocalCluster(2, preload="numpy")) as cluster:
        contact = cluster.contact()
        with Client(contact["address"], security=Security(**contact["security"]), set_as_default=False) as client:
            client.wait_for_workers(2)
        processes = psutil.Process(cluster.process.pid).children()
        listening = [c.laddr.ip for process in processes for c in process.net_connections() if c.status == "LISTEN"]
        assert set(listening) == {"127.0.0.1"}
        with pytest.raises(OSError):
            Client(contact["address"], security=Security.temporary(), timeout=1, set_as_default=False)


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
        pytest.param("os._exit(1)", "stock_zh.root: every worker that took it died", marks=pytest.mark.slow),
        ("1 / 0", "probe.py, line 5: observable 'probe': ZeroDivisionError"),
    ],
)
def test_a_lasting_fault_ends_the_run(tmp_path, body, message):
    done = command(*arguments(tmp_path, body), cwd=tmp_path)
    assert done.returncode == 1 and message in done.stderr and "Traceback" not in done.stderr, done.stderr
    assert not (tmp_path / "out" / "run.json").exists()


@pytest.mark.parametrize(("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGKILL)])
def test_workers_end_with_their_client(tmp_path, send, number):
    call = [*COMMAND, *arguments(tmp_path, "pathlib.Path('busy').touch(); time.sleep(0.5)")]
    client = psutil.Popen(
        call,
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # background shells ignore it
    )
    while client.poll() is None and not (tmp_path / "busy").exists():
        time.sleep(0.01)
    workers = client.children(recursive=True)
    send(client.pid, number)
    errors = client.communicate(timeout=60)[1]
    assert workers and client.returncode != 0 and "Traceback" not in errors, errors
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in psutil.wait_procs(workers, timeout=2)[1])


@pytest.mark.slow
def test_a_worker_that_the_scheduler_cannot_reach_ends_the_run(tmp_path):
    with (
        socket.socket() as closed,
        distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
    ):
        closed.bind(("127.0.0.1", 0))
        addresses = [
            "--listen-address",
            "tcp://127.0.0.1:0",
            "--contact-address",
            "tcp://{}:{}".format(*closed.getsockname()),
        ]
        call = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, *addresses]
        worker = subprocess.Popen([*call, "--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"])
        try:
            cluster.wait_for_workers(1)
            done = command("run", STOCK, "-o", tmp_path / "out", "--scheduler", cluster.scheduler_address)
        finally:
            worker.kill()
    assert done.returncode == 1 and "cannot connect to the worker" in done.stderr and "Traceback" not in done.stderr
