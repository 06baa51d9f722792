"""The lower bounds in pyproject.toml hold."""

import subprocess
import sys

import pytest
from support import ROOT

TESTS = ["processors/test_interfaces.py", "processors/inputs/test_remote.py", "processors/storage/test_ownership.py"]


@pytest.mark.slow
def test_the_lowest_versions_allowed(tmp_path):
    def call(program, *arguments):
        subprocess.run([tmp_path / "bin" / program, *arguments], check=True, cwd=ROOT / "tests")

    subprocess.run([sys.executable, "-m", "venv", tmp_path], check=True)
    call("pip", "install", "-q", "uv", "pytest", "pytest-xdist", "hypothesis")
    call(
        "uv",
        "pip",
        "install",
        "-q",
        "--python",
        tmp_path / "bin" / "python",
        "--resolution",
        "lowest-direct",
        "-e",
        ROOT,
    )
    call("colourtag", "--help")
    call("pytest", "-q", *TESTS)
