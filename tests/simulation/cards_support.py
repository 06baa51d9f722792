"""What the tests of `generate` share."""

import json

import pytest
from support import DATA

import colourtag

CARDS = DATA / "cards"


def needs_programs(test):
    """These tests take up to a minute each, so they are also slow."""
    with_check = pytest.mark.usefixtures("simulation_programs")(test)
    return pytest.mark.slow(pytest.mark.simulation(with_check))


def write(folder, name, text):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def generate(process, folder, events, **options):
    """Returns the metadata of the folder's last sample."""
    local = {} if options.keys() & {"scheduler", "condor"} else {"workers": 1}
    samples = colourtag.generate(process, folder, events, **{"skim": True, "progress": False} | local | options)
    return list(json.loads(samples.read_text()).values())[-1]["metadata"]
