"""The skim that a job makes of its file. This is all that the simulation knows of the analyses."""

import json
from collections.abc import Sequence
from pathlib import Path

from colourtag.analysis.settings import LEVELS
from colourtag.processors.configuration import Config, analyses_to_skim_for
from colourtag.processors.inputs.skims import skim_terms, write_skim
from colourtag.simulation.cache import fingerprint


class Skimmer:
    """Skims files for the analyses of `config`, or for all the built-in ones."""

    def __init__(self, config: Config | Sequence[Config]) -> None:
        self.analyses = analyses_to_skim_for(config)
        self.is_for_all = not config

    @property
    def fingerprint(self) -> str:
        return fingerprint(json.dumps([skim_terms(analysis) for analysis in self.analyses], sort_keys=True))

    @property
    def needs_towers(self) -> bool:
        return any(analysis.settings.reco.constituents == "towers" for analysis in self.analyses)

    @property
    def names_own_leaves(self) -> bool:
        """Then it may need any branch of Delphes."""
        return any(analysis.leaves for analysis in self.analyses)

    def skim(self, source: Path, target: Path) -> None:
        write_skim(str(source), None, target, self.analyses, LEVELS, at_best=self.is_for_all, rounded=False)
