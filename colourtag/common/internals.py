"""Every private name of another library, and every change to the whole process, that colourtag relies on.

None of it happens on import. Each only saves time or noise, so it is passed over if its library has changed.
"""

import atexit
import functools
import gc
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_zlib_lock, _zlib_readers = threading.Lock(), list[str]()


@contextmanager
def fast_zlib() -> Iterator[None]:
    """While this lasts, uproot decompresses with libdeflate, in a third of zlib's time.

    The documented `uproot.ZLIB.library` does not reach the reader.
    """
    import uproot

    _keep_freed_memory()
    decompressor = getattr(uproot.compression, "_DecompressZLIB", uproot.ZLIB)
    with _zlib_lock:
        _zlib_readers.append(decompressor.library)
        decompressor.library = "deflate"
    try:
        yield
    finally:
        with _zlib_lock:
            decompressor.library = _zlib_readers.pop()  # the last to leave restores what the first one found


@functools.cache
def _keep_freed_memory() -> None:
    """Freeing one large block makes glibc keep freed memory up to that size, and not fault it in for every basket."""
    import numpy as np

    np.empty(31 * 2**20, np.uint8)


@functools.cache
def silence_fastjet() -> None:
    """Or each worker prints a banner. The docs give the citation."""
    import fastjet

    with suppress(AttributeError):
        fastjet._swig.ClusterSequence.set_fastjet_banner_stream(None)


@contextmanager
def keeping_interrupts() -> Iterator[None]:
    """Importing dask-jobqueue makes Ctrl-C end the process with status 0."""
    handler = signal.getsignal(signal.SIGINT)
    yield
    with suppress(ValueError, TypeError):  # only the main thread may set one
        signal.signal(signal.SIGINT, handler)


def allow_growing_workers() -> None:
    """loky would take the loading of TensorFlow for a leak, and replace the worker."""
    import loky

    with suppress(AttributeError):
        loky.process_executor._MAX_MEMORY_LEAK_SIZE = float("inf")


def tune_own_process() -> None:
    """For the command and its workers, before they import anything large; never for a user's process."""
    # The matrices here are small, and idle BLAS threads would spin on the other workers' cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's allocator would start a thread, and only a process without any can safely fork.
    os.environ.setdefault("JE_ARROW_MALLOC_CONF", "background_thread:false")
    # The libraries' million objects make a full garbage collection cost as much as a thousand events.
    gc.set_threshold(200_000, 10, 100)
    atexit.register(gc.freeze)  # or the interpreter would make several more as it ends
