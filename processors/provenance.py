"""Which code made a result."""

import functools
import hashlib
import platform
from importlib.metadata import version
from pathlib import Path

PACKAGES = ("awkward", "coffea", "dask", "fastjet", "numba", "numpy", "onnxruntime", "pyarrow", "uproot")


@functools.cache
def code_version() -> str:
    """With a hash of the code that processes events, since installs from different commits share a version number."""
    root = Path(__file__).parent.parent
    sources = sorted([*(root / "analysis").rglob("*.py"), *root.glob("models/*.py"), *root.glob("processors/*.py")])
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    return f"{version('colourtag')}+{digest[:8]}"


def package_versions() -> dict[str, str]:
    return {"colourtag": code_version(), "python": platform.python_version()} | {
        name: version(name) for name in PACKAGES
    }
