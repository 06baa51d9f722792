"""Weighted hard events of a built-in process, straight from MadGraph's compiled channels.

MadGraph splits a process into channels, each with an adapted phase-space grid. Nearly all of its time then goes into
unweighting the channels' events, and into rewriting them in Python. Our events are weighted anyway, so we run the
channels ourselves, as a gridpack does, and keep their weights. docs/generating.md gives the gain.
"""

import math
import re
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel
from pylhe import LHEProcInfo

from colourtag.simulation import cache, lhe, madgraph
from colourtag.simulation.madgraph_card import MadGraphCard
from colourtag.simulation.programs import MADGRAPH, Program, SimulationError, find

GRID_SEED = 1  # the grids are the same for every sample, and only the events differ
LARGEST_SEED = 30081**2
PILOT_POINTS, FEWEST_POINTS = 1500, 200
# More points for each event make its weight more even. With this many, the spread costs about a tenth of the events.
POINTS_PER_EFFECTIVE_EVENT = 2.5
SPARE_EVENTS = 1.1
PROCESS_ID = 1  # of all events, since Herwig would scale each process's weights by itself
MEAN_WEIGHT_IS_CROSS_SECTION = -4  # as the Les Houches weighting strategy
RUNTIME_FILES = ("madevent", "symfact.dat", "iproc.dat", "dname.mg")
BIAS_TAG = re.compile(r"<rwgt>\s*<wgt id='bias'>\s*(\S+?)\s*</wgt>\s*</rwgt>\n")
# The line of a grid file whose first number sets the weight below which a point is only sometimes written.
THRESHOLD_LINE = re.compile(r"^\s*\S+E[-+]\d+(\s+-1\.0+\s*)$", re.MULTILINE)


class Channel(BaseModel, frozen=True):
    """One of MadGraph's folders SubProcesses/P…/G…, and what a pilot run has shown of it."""

    subprocess: str
    name: str
    cross_section_pb: float  # of the biased process
    points_per_event: float = 1.0  # that give the precision of one unweighted event
    pb_per_threshold: float = 1.0  # the weight of an event at the threshold, over the number in the grid file


class Grids(BaseModel, frozen=True):
    """The record of a compiled process in the cache."""

    header: str
    channels: list[Channel]


class Events(NamedTuple):
    """Events whose weights add up to their cross section."""

    texts: list[str]
    weights: np.ndarray


def hard_events(card: MadGraphCard, request: madgraph.Launch, folder: Path, log: Path) -> str:
    """The text of an LHE file whose mean weight is the cross section. The arguments are those of `madgraph.launch`."""
    key = cache.fingerprint(find(MADGRAPH).installation, card.fingerprint, request.energy_tev, PILOT_POINTS)
    entry = cache.cached("grids", key, lambda entry: _make_grids(card, request.energy_tev, entry, folder, log))
    grids = Grids.model_validate_json((entry / "grids.json").read_text())
    runner = _Runner(shutil.copytree(entry, folder / "channels"), log)

    random = np.random.default_rng(request.seed)
    wanted = SPARE_EVENTS * request.events
    events = _all_channels(grids.channels, wanted, runner, random)
    while len(events.texts) < request.events:
        wanted *= SPARE_EVENTS * request.events / max(len(events.texts), 1)
        events = _all_channels(grids.channels, wanted, runner, random)

    rows, biased_weights = resampled(events.weights, request.events, random)
    texts = [events.texts[row] for row in rows]
    weights = request.events * biased_weights / [_bias(text) for text in texts]
    unbiased = [
        lhe.relabelled(BIAS_TAG.sub("", text), PROCESS_ID, weight) for text, weight in zip(texts, weights, strict=True)
    ]
    return lhe.file_text(_with_cross_section(lhe.Header(grids.header), weights), unbiased)


def resampled(weights: np.ndarray, count: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Choose exactly `count` events, in a random order, so that each keeps its weight on average.

    Heavy events are all kept. Light ones are kept in proportion to their weight, and are raised to a common one.

    Returns:
        The rows of the chosen events, and their new weights.
    """
    descending = np.sort(weights)[::-1]
    weight_of_rest = np.cumsum(descending[::-1])[::-1][:count]
    common_weights = weight_of_rest / np.arange(count, 0, -1)  # if all before this one count as heavy
    common_weight = common_weights[np.argmax(descending[:count] <= common_weights * (1 + 1e-12))]

    order = random.permutation(len(weights))
    chances = np.minimum(weights[order] / common_weight, 1)
    marks = random.uniform() + np.arange(count)
    places = np.searchsorted(np.cumsum(chances), marks).clip(max=len(weights) - 1)
    rows = random.permutation(order[places])
    return rows, np.maximum(weights[rows], common_weight)


def _bias(event: str) -> float:
    tag = BIAS_TAG.search(event)
    if not tag:
        raise SimulationError("MadGraph wrote an event without its bias")
    return float(tag[1])


def _with_cross_section(header: lhe.Header, weights: np.ndarray) -> lhe.Header:
    """The header came from a short run, so its <init> block is replaced."""
    beams = header.beams
    beams.weightingStrategy = MEAN_WEIGHT_IS_CROSS_SECTION
    beams.numProcesses = 1
    error = weights.std() / math.sqrt(len(weights))
    process = LHEProcInfo(xSection=weights.mean(), error=error, unitWeight=weights.max(), procId=PROCESS_ID)
    init_block = "\n".join(["<init>", beams.tolhe(), process.tolhe(), "</init>\n"])
    return lhe.Header(header.text[: header.text.rindex("<init>")] + init_block)


class _Runner:
    """Runs the channels in a copy of a cache entry."""

    def __init__(self, folder: Path, log: Path) -> None:
        self.folder, self.log = folder, log
        self.environment = find(MADGRAPH).environment

    def grid_path(self, channel: Channel) -> Path:
        return self.folder / "SubProcesses" / channel.subprocess / channel.name / "ftn26"

    def run(self, channel: Channel, points: int, threshold: float, seed: int) -> Events:
        """One iteration of `points` phase-space points, on the channel's fixed grid."""
        subprocess_folder = self.folder / "SubProcesses" / channel.subprocess
        folder = subprocess_folder / "run"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        grid, replaced = THRESHOLD_LINE.subn(rf" {threshold:.10E}\1", self.grid_path(channel).read_text())
        if replaced != 1:
            raise SimulationError("this version of MadGraph writes other grid files; `--cuts paper` does without them")
        (folder / "ftn25").write_text(grid)
        (folder / "randinit").write_text(f"r={seed}\n")

        # Points, most and fewest iterations; the accuracy to stop at; a fixed grid; multi-channel; summed helicities.
        answers = f"{points} 1 1\n0.99\n0\n1\n0\n{channel.name.removeprefix('G')}\n"
        madevent = Program(subprocess_folder / "madevent", self.environment)
        if madevent.run(folder=folder, log=self.log, answers=answers) != 0:
            raise SimulationError(f"MadGraph's channel {channel.subprocess}/{channel.name} failed")
        texts = list(lhe.read_events(folder / "events.lhe")) if (folder / "events.lhe").exists() else []
        return Events(texts, np.array([lhe.weight(text) for text in texts]))


def _all_channels(channels: list[Channel], wanted: float, runner: _Runner, random: np.random.Generator) -> Events:
    """About `wanted` events, of about equal weight."""
    common_weight = sum(channel.cross_section_pb for channel in channels) / wanted
    parts = []
    for channel in channels:
        share_of_events = channel.cross_section_pb / common_weight
        points = max(FEWEST_POINTS, round(POINTS_PER_EFFECTIVE_EVENT * channel.points_per_event * share_of_events))
        # Some points lie above the threshold, and make one event where their weight would pay for several.
        threshold = 0.85 * common_weight / channel.pb_per_threshold
        parts.append(runner.run(channel, points, threshold, seed=int(random.integers(1, LARGEST_SEED))))
    texts = [text for part in parts for text in part.texts]
    return Events(texts, np.concatenate([part.weights for part in parts]))


def _make_grids(card: MadGraphCard, energy_tev: float | None, entry: Path, folder: Path, log: Path) -> None:
    """Let MadGraph compile the process and adapt its grids, and keep what the channels need to run."""
    survey = madgraph.Launch(events=1, seed=GRID_SEED, energy_tev=energy_tev)
    process_folder = madgraph.launch(card, survey, folder, log, keep_weights=True)
    shutil.copytree(process_folder / "lib" / "Pdfdata", entry / "lib" / "Pdfdata")

    channels = []
    runner = _Runner(entry, log)
    for results in sorted(process_folder.glob("SubProcesses/P*/G*/results.dat")):
        source = results.parent
        cross_section_pb = float(results.read_text().split()[0])
        if cross_section_pb == 0:
            continue
        channel = Channel(subprocess=source.parent.name, name=source.name, cross_section_pb=cross_section_pb)
        runner.grid_path(channel).parent.mkdir(parents=True)
        shutil.copy(source / "ftn26", runner.grid_path(channel))
        for name in RUNTIME_FILES:
            shutil.copy(source.parent / name, entry / "SubProcesses" / channel.subprocess)
        channels.append(_after_pilot_run(channel, runner))

    header = lhe.read_header(madgraph.event_file(card, process_folder, log))
    (entry / "grids.json").write_text(Grids(header=header.text, channels=channels).model_dump_json())


def _after_pilot_run(channel: Channel, runner: _Runner) -> Channel:
    # So low a threshold lets through every point that matters to the spread of the weights.
    threshold = 0.05 * channel.cross_section_pb / PILOT_POINTS
    weights = runner.run(channel, PILOT_POINTS, threshold, GRID_SEED).weights
    effective_events = weights.sum() ** 2 / np.sum(weights**2)

    # The points below the threshold that were written all have the same weight, which is the commonest one.
    values, counts = np.unique(weights, return_counts=True)
    pb_per_threshold = values[np.argmax(counts)] / threshold
    return channel.model_copy(
        update={"points_per_event": PILOT_POINTS / effective_events, "pb_per_threshold": pb_per_threshold}
    )
