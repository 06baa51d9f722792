"""Tell boosted H→bb jets from g→bb by their colour flow. docs/python.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from colourtag.analysis.definition import Analysis as Analysis
    from colourtag.analysis.definition import Cut as Cut
    from colourtag.analysis.definition import Observable as Observable
    from colourtag.analysis.definition import Region as Region
    from colourtag.analysis.definition import Tagger as Tagger
    from colourtag.analysis.definition import Variation as Variation
    from colourtag.analysis.definition import Weight as Weight
    from colourtag.analysis.parameters import parameters as parameters
    from colourtag.analysis.settings import BTagging as BTagging
    from colourtag.common.errors import ColourtagError as ColourtagError
    from colourtag.processors.constituent_arrays import tag_constituents as tag_constituents
    from colourtag.processors.jet_arrays import read_events as read_events
    from colourtag.processors.jet_arrays import tag_jets as tag_jets
    from colourtag.processors.processor import JetProcessor as JetProcessor
    from colourtag.processors.storage.run_folder import Run as Run
    from colourtag.workflows.demo import demo as demo
    from colourtag.workflows.fit import fit as fit
    from colourtag.workflows.generate import generate as generate
    from colourtag.workflows.lazy_jets import lazy_jets as lazy_jets
    from colourtag.workflows.report import report as report
    from colourtag.workflows.run import run as run
    from colourtag.workflows.skim import skim as skim
    from colourtag.workflows.train import train as train

# Imported on first use: the libraries behind them take seconds to load, which `--help` should not wait for.
_HOMES = {
    "Analysis": "analysis.definition",
    "Cut": "analysis.definition",
    "Observable": "analysis.definition",
    "Region": "analysis.definition",
    "Tagger": "analysis.definition",
    "Variation": "analysis.definition",
    "Weight": "analysis.definition",
    "BTagging": "analysis.settings",
    "parameters": "analysis.parameters",
    "ColourtagError": "common.errors",
    "JetProcessor": "processors.processor",
    "Run": "processors.storage.run_folder",
    "demo": "workflows.demo",
    "fit": "workflows.fit",
    "generate": "workflows.generate",
    "lazy_jets": "workflows.lazy_jets",
    "read_events": "processors.jet_arrays",
    "report": "workflows.report",
    "run": "workflows.run",
    "skim": "workflows.skim",
    "tag_constituents": "processors.constituent_arrays",
    "tag_jets": "processors.jet_arrays",
    "train": "workflows.train",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("colourtag")
    if name not in _HOMES:
        raise AttributeError(f"module 'colourtag' has no attribute '{name}'")
    return getattr(import_module(f"colourtag.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
