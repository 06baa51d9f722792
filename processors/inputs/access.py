"""Reaching a file, here or on a server, and telling whether it is still the same."""

import hashlib
import re
import time
from collections.abc import Callable
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import fsspec
import uproot

from colourtag.common.errors import blaming
from colourtag.processors.inputs.samples import is_remote

if TYPE_CHECKING:
    import aiohttp

Result = TypeVar("Result")

RETRY_DELAYS = (0.1, 0.3, 1, 2, 4)  # seconds
TIMEOUT = 120
PARALLEL_REQUESTS = 8
HEADER_BYTES = 256
NO_BYTE_RANGES = (
    "the web server sends only whole files, and ROOT files are read in parts (byte ranges). "
    "Download the file, as with curl -LO, and give its path"
)


class Stamp(NamedTuple):
    """What tells one version of a file from another."""

    content: str  # of the length and the header, which holds ROOT's UUID: a copy or a moved file has the same
    modified: str


def _retried(attempt: Callable[[], Result]) -> Result:
    for delay in RETRY_DELAYS:
        try:
            return attempt()
        except ImportError:
            raise
        except Exception:  # aiohttp and XRootD each have their own; a lasting one is raised by the last attempt
            time.sleep(delay)
    return attempt()


class RetryingSource(uproot.source.fsspec.FSSpecSource):
    """Retries each request, since a chunk makes too many of them to be retried as a whole."""

    def chunk(self, start: int, stop: int) -> Any:
        return _retried(lambda: self._whole_chunk(start, stop))

    def _whole_chunk(self, start: int, stop: int) -> Any:
        chunk = super().chunk(start, stop)
        is_header = start == 0  # uproot may ask for more of it than a small file has
        if not is_header and len(chunk.raw_data) != stop - start:
            raise OSError("the server did not send the requested byte range")
        return chunk


async def _require_byte_range(response: "aiohttp.ClientResponse") -> None:
    """Stop a server that answers a request for a part with the whole file, before that is downloaded."""
    requested = re.fullmatch(r"bytes=(\d+)-(\d+)", response.request_info.headers.get("Range", ""))
    if not requested or response.status != HTTPStatus.OK:
        return
    # Some servers do send the part, and only fail to say so in their status.
    requested_bytes = int(requested[2]) - int(requested[1]) + 1
    is_short_enough = response.content_length is not None and response.content_length <= requested_bytes
    if is_short_enough or "Content-Range" in response.headers:
        return
    response.close()
    raise OSError(NO_BYTE_RANGES)


def remote_options(path: str) -> dict[str, Any]:
    """The keyword arguments with which fsspec, or uproot, opens the URL `path`."""
    if path.startswith("root:"):
        return {"timeout": TIMEOUT}
    if not path.startswith("http"):
        return {}
    import aiohttp

    timeout = aiohttp.ClientTimeout(sock_connect=TIMEOUT, sock_read=TIMEOUT)
    # aiohttp calls `raise_for_status` as soon as the headers of a response have arrived.
    return {"client_kwargs": {"timeout": timeout, "raise_for_status": _require_byte_range}}


def stamp(path: str) -> Stamp:
    """The stamp of the file at `path`, which may be a URL."""
    with blaming(path, "cannot be opened"):
        if not is_remote(path):
            return _read_stamp(fsspec.filesystem("file"), path)
        return _retried(lambda: _read_remote_stamp(path))


def _read_remote_stamp(url: str) -> Stamp:
    file_system, name = fsspec.core.url_to_fs(url, **remote_options(url))
    return _read_stamp(file_system, name)


def _read_stamp(file_system: fsspec.AbstractFileSystem, name: str) -> Stamp:
    header = file_system.cat_file(name, start=0, end=HEADER_BYTES)
    details = file_system.info(name)
    size_and_header = repr((details.get("size"), header)).encode()
    modification_marks = [details.get(key) for key in ("mtime", "ETag", "Last-Modified")]
    return Stamp(hashlib.sha256(size_and_header).hexdigest()[:24], repr(modification_marks))
