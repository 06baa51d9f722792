"""Reading through servers on this machine."""

import os
import random
import re
import shutil
import socket
import subprocess
import tempfile
import threading
import time
import urllib.request
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from support import DEFAULT, STOCK, assert_same_jets, run

import colourtag
from colourtag import ColourtagError
from colourtag.processors.inputs import access


class Flaky(BaseHTTPRequestHandler):
    """Serves byte ranges of the stock file, and hangs up halfway through a share of them."""

    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        content, asked = self.server.content, re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if self.path != "/zh.root":
            return self.send_error(404)
        body = content[int(asked[1]) : int(asked[2]) + 1] if asked else content
        self.send_response(206 if asked else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        drops = self.server.chance.random() < self.server.drop_rate
        self.server.dropped += drops
        return self.command == "GET" and self.wfile.write(body[: len(body) // 2] if drops else body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(access, "RETRY_DELAYS", [0.001] * len(access.RETRY_DELAYS))
    with ThreadingHTTPServer(("127.0.0.1", 0), Flaky) as server:
        server.content, server.chance, server.dropped = STOCK.read_bytes(), random.Random(1), 0
        server.url = f"http://127.0.0.1:{server.server_port}/zh.root"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_dropped_connections_are_retried(server, tmp_path):
    server.drop_rate = 0.15
    found = run(server.url, tmp_path / "remote")
    assert server.dropped > 2
    assert_same_jets(found.jets("sample"), run(STOCK, tmp_path / "local").jets("sample"), ["file"])
    assert run(server.url, tmp_path / "remote").info["timing"]["chunks_reused"] == 1


def test_retries_are_bounded(server, tmp_path):
    server.drop_rate = 1
    with pytest.raises(ColourtagError, match=re.escape(server.url)):
        run(server.url, tmp_path / "dropped")
    assert server.dropped <= 2 * (len(access.RETRY_DELAYS) + 1)
    with pytest.raises(ColourtagError, match="other.root: cannot be opened"):
        run(server.url.replace("zh", "other"), tmp_path / "missing")


class WholeFilesOnly(SimpleHTTPRequestHandler):
    """As `python -m http.server`, which ignores requests for byte ranges."""

    def __init__(self, *arguments):
        super().__init__(*arguments, directory=STOCK.parent)

    def handle(self):
        with suppress(ConnectionError):  # colourtag hangs up without taking the whole file
            super().handle()

    def log_message(self, *arguments):
        pass


def test_a_server_without_byte_ranges_says_to_download(server, tmp_path):
    server.RequestHandlerClass = WholeFilesOnly
    url = server.url.replace("zh.root", STOCK.name)
    advice = f"{re.escape(url)}: .*sends only whole files.*Download the file.*give its path"
    with pytest.raises(ColourtagError, match=advice):
        run(url, tmp_path / "out")
    with pytest.raises(ColourtagError, match=advice):
        colourtag.read_events(url)

    downloaded, _ = urllib.request.urlretrieve(url, tmp_path / "downloaded.root")
    assert len(run(downloaded, tmp_path / "out", DEFAULT).jets("sample")) == 13


@pytest.mark.skipif(not shutil.which("xrootd"), reason="needs an XRootD server program")
def test_xrootd(tmp_path):
    pytest.importorskip("fsspec_xrootd")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        shutil.copy(STOCK, folder)
        # XRootD listens on every interface, so it is told to answer this machine only.
        Path(folder, "config").write_text(
            f"all.export {folder} r/o\nall.adminpath {folder}\nall.pidpath {folder}\nxrd.allow host localhost\n"
        )
        user = ["-R", "nobody"] if os.geteuid() == 0 else []  # it refuses to run as root
        process = subprocess.Popen(["xrootd", *user, "-p", str(port), "-c", f"{folder}/config"], cwd=folder)
        try:
            time.sleep(1)
            found = run(f"root://127.0.0.1:{port}/{folder}/stock_*.root", tmp_path / "remote")
        finally:
            process.kill()
            process.wait()
    assert_same_jets(found.jets("sample"), run(STOCK, tmp_path / "local").jets("sample"), ["file"])
