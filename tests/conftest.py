import shutil

import pytest
from hypothesis import settings
from support import DEMO, STOCK, demo_samples, run, split_file

import colourtag

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=15, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def demo_run(tmp_path_factory):
    """The bundled events with the shipped taggers. Tests that write into a run take `own_run`."""
    return run(demo_samples(), tmp_path_factory.mktemp("demo") / "run", models="shipped")


@pytest.fixture(scope="session")
def stock(tmp_path_factory):
    return run(STOCK, tmp_path_factory.mktemp("stock"), models="shipped")


@pytest.fixture
def own_run(demo_run, tmp_path):
    return colourtag.Run(shutil.copytree(demo_run.path, tmp_path / "own_run"))


@pytest.fixture(scope="session")
def _pieces(tmp_path_factory):
    return split_file(DEMO / "zh.root", tmp_path_factory.mktemp("pieces"), 4, 50)


@pytest.fixture
def files(_pieces, tmp_path):
    """Four files of 50 events, which a test may change."""
    return [shutil.copy(piece, tmp_path) for piece in _pieces]
