"""What an LHE file holds as a whole: how many events, of what cross section, and of which process."""

import math
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from colourtag.common.errors import ColourtagError, blaming
from colourtag.simulation import lhe
from colourtag.simulation.cache import fingerprint
from colourtag.simulation.card_files import file_hash
from colourtag.simulation.run_card import RunCard

# Lines of a header that differ between two runs of one process.
OF_ONE_RUN = re.compile(
    r"seed|random|rand[12]|nevents|numevts|run_tag|^\s*output\b|integrated weight|number of events", re.I
)


class EventFile(NamedTuple):
    path: Path
    header: lhe.Header
    content_hash: str
    events: int
    cross_section_pb: float  # before any merging
    cross_section_error_pb: float
    weight_factor: float  # brings the weights of files of different sizes to one scale

    @property
    def description(self) -> list[str]:
        """What the header says of the process. Some files say nothing."""
        before_init = self.header.text[: self.header.text.rindex("<init")]
        lines = (" ".join(line.split()) for line in before_init.splitlines() if not OF_ONE_RUN.search(line))
        return [line for line in lines if line and not re.fullmatch("<[^>]*>|<!--|-->", line)]

    @property
    def fingerprint(self) -> str:
        """The same for the files of several runs of one process."""
        process_ids = sorted(process.procId for process in self.header.processes)
        return fingerprint(self.description, self.header.beams.tolhe(), process_ids)


def survey_event_file(path: Path) -> EventFile:
    """Read a plain or gzipped LHE file to its end."""
    header = lhe.read_header(path)
    with blaming(str(path), "an event cannot be read"):
        weights = np.array([lhe.weight(event) for event in lhe.read_events(path)])
    if len(weights) == 0:
        raise ColourtagError(f"{path}: has no events")

    # Under the Les Houches strategies ±1 and ±4 the cross section is the mean weight, unless MadGraph says otherwise.
    normalisation = RunCard(header).settings.get("event_norm", "average")
    is_weighted_in_pb = abs(header.beams.weightingStrategy) in (1, 4)
    if is_weighted_in_pb and normalisation not in ("sum", "unity"):
        cross_section = float(weights.mean())
        error = float(weights.std()) / math.sqrt(len(weights))
    else:
        cross_section = sum(process.xSection for process in header.processes)
        error = math.hypot(*(process.error for process in header.processes))
    if not 0 < cross_section < math.inf:
        raise ColourtagError(f"{path}: its <init> block and weights give a cross section of {cross_section:g} pb")

    is_summed = is_weighted_in_pb and normalisation == "sum"
    weight_factor = cross_section / float(weights.mean()) if is_summed else 1.0
    return EventFile(path, header, file_hash(path), len(weights), cross_section, error, weight_factor)
