import shutil

import pytest
from hypothesis import settings
from support import DEFAULT, DEMO, PAPER, STOCK, paper_samples, run, split_file

import colourtag

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=15, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def paper_run(tmp_path_factory):
    """The paper's analysis with the shipped taggers. Tests that write into a run take `own_run`."""
    return run(paper_samples(), tmp_path_factory.mktemp("demo") / "run", models="shipped")


@pytest.fixture(scope="session")
def demo_run(tmp_path_factory):
    return run(DEMO / "samples.json", tmp_path_factory.mktemp("default") / "run", DEFAULT, models="shipped")


@pytest.fixture(scope="session")
def stock(tmp_path_factory):
    """Under the default analysis."""
    return run(STOCK, tmp_path_factory.mktemp("stock"), DEFAULT, models="shipped")


@pytest.fixture
def own_run(paper_run, tmp_path):
    return colourtag.Run(shutil.copytree(paper_run.path, tmp_path / "own_run"))


@pytest.fixture(scope="session")
def _pieces(tmp_path_factory):
    return split_file(PAPER / "zh.root", tmp_path_factory.mktemp("pieces"), 4, 50)


@pytest.fixture
def files(_pieces, tmp_path):
    """Four files of 50 events, which a test may change."""
    return [shutil.copy(piece, tmp_path) for piece in _pieces]


@pytest.fixture(scope="module")
def no_figures():
    """For the rest of a test file, fits draw nothing, which is most of their time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("colourtag.workflows.fit.outputs.write_figures", lambda *_: None)
        yield


@pytest.fixture(scope="session")
def simulation_programs():
    from colourtag.simulation import programs

    try:
        programs.find(programs.MADGRAPH)
        programs.find(programs.DELPHES)
    except colourtag.ColourtagError:
        pytest.skip("needs the simulation programs")
