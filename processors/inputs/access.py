"""Reaching a file, here or on a server, and telling whether it is still the same."""

import hashlib
import time
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import fsspec
import uproot

from colourtag.common.errors import blaming
from colourtag.processors.inputs.samples import is_remote

Result = TypeVar("Result")

RETRY_DELAYS = (0.1, 0.3, 1, 2, 4)  # seconds
TIMEOUT = 120
PARALLEL_REQUESTS = 8
HEADER_BYTES = 256


class Stamp(NamedTuple):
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
        def fetch() -> Any:
            chunk = super(RetryingSource, self).chunk(start, stop)
            if start and len(chunk.raw_data) != stop - start:
                raise OSError("the server did not send the requested byte range")
            return chunk

        return _retried(fetch)


def remote_options(path: str) -> dict[str, Any]:
    if not path.startswith("http"):
        return {"timeout": TIMEOUT} if path.startswith("root:") else {}
    import aiohttp

    return {"client_kwargs": {"timeout": aiohttp.ClientTimeout(sock_connect=TIMEOUT, sock_read=TIMEOUT)}}


def stamp(path: str) -> Stamp:
    def look() -> tuple[bytes, dict[str, Any]]:
        system, name = fsspec.filesystem("file"), path
        if is_remote(path):
            system, name = fsspec.core.url_to_fs(path, **remote_options(path))
        return system.cat_file(name, start=0, end=HEADER_BYTES), system.info(name)

    with blaming(path, "cannot be opened"):
        header, info = _retried(look) if is_remote(path) else look()
    content = hashlib.sha256(repr((info.get("size"), header)).encode()).hexdigest()[:24]
    return Stamp(content, repr([info.get(key) for key in ("mtime", "ETag", "Last-Modified")]))
