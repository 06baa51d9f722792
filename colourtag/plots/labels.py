"""What figures call things, and the colour that a process has in all of them."""

import re
from collections.abc import Iterable
from itertools import pairwise

from matplotlib.mathtext import MathTextParser

from colourtag.analysis.statistics.categories import Cuts
from colourtag.plots.style import COLOURS
from colourtag.processors.storage.run_folder import Run

# The label and the colour of each process that `generate` makes, and of the parts that the fit divides them into.
PROCESSES = {
    "ZH": ("$ZH$", "#bd1f01"),
    "WH": ("$WH$", "#832db6"),
    "Zbb": (r"$Z+b\bar{b}$", "#3f90da"),
    "Zjets": ("$Z$+jets", "#3f90da"),
    "Zjets_heavy": ("$Z$+heavy flavour", "#3f90da"),
    "Zjets_light": ("$Z$+light jets", "#92dadd"),
    "Wbb": (r"$W+b\bar{b}$", "#2e7d4f"),
    "Wjets": ("$W$+jets", "#2e7d4f"),
    "Wjets_heavy": ("$W$+heavy flavour", "#2e7d4f"),
    "Wjets_light": ("$W$+light jets", "#b9ac70"),
    "ttbar": (r"$t\bar{t}$", "#ffa90e"),
    "tW": ("$tW$", "#a96b59"),
    "WZ": ("$WZ$", "#717581"),
    "ZZ": ("$ZZ$", "#94a4a2"),
}


def plain(text: str) -> str:
    """A user's text, which Matplotlib must not take for a formula."""
    return text.replace("$", r"\$")


def formula(text: str) -> str:
    """A user's label. What stands between dollar signs is a formula, if Matplotlib can draw it."""
    try:
        MathTextParser("path").parse(text)
    except ValueError:
        return plain(text)
    return text


def process(name: str) -> str:
    return PROCESSES[name][0] if name in PROCESSES else plain(name)


def with_processes(text: str) -> str:
    """With the names of known processes as formulae, each in one word."""
    return re.sub(r"\w+", lambda word: process(word[0]).replace(" ", "\N{NO-BREAK SPACE}"), text)


def nuisance(name: str) -> str:
    """A nuisance's name in words, with its process first."""
    owner = next((key for key in PROCESSES if name.endswith(f"_{key}")), None)
    kind = name.removesuffix(f"_{owner}")
    words = re.sub(r"(?<=efficiency)(\d)", r", cut \1", kind).replace("_", " ")
    return f"{process(owner)}: {words}" if owner else words


def process_colours(names: Iterable[str]) -> dict[str, str]:
    """A known process keeps its colour, and the others take those that are left."""
    colours = {name: PROCESSES[name][1] if name in PROCESSES else "" for name in names}
    spare = [colour for colour in COLOURS if colour not in colours.values()] or list(COLOURS)
    unknown = sorted(name for name, colour in colours.items() if not colour)
    return colours | {name: spare[number % len(spare)] for number, name in enumerate(unknown)}


def cut_ranges(tagger: str, cuts: Cuts) -> list[str]:
    """Each range between the cuts in words, the tightest first."""
    if not cuts.values:
        return ["No tagger"]
    name = plain(tagger)
    values = [f"{value:.3g}" for value in cuts.values]
    passes, fails = (">", "<") if cuts.sign > 0 else ("<", ">")
    between = [f"{name} {passes} {loose}, {fails} {tight}" for tight, loose in pairwise(values)]
    return [f"{name} {passes} {values[0]}", *between, f"{name} {fails} {values[-1]}"]


def luminosity(inverse_femtobarns: float) -> str:
    return f"{inverse_femtobarns:g} fb$^{{-1}}$"


def columns(run: Run) -> dict[str, str]:
    """The axis label of each column that has a histogram."""
    known = {name: column for level in run.levels for name, column in run.columns(level).items()}
    return {name: formula(column.latex or column.label) for name, column in known.items()}


def conditions(run: Run) -> str:
    """The energy, where the samples agree on it, and the jets' selection."""
    jet = run.settings.jet
    selection = f"anti-$k_T$ $R$ = {jet.radius:g}, $p_T$ > {jet.min_pt:g} GeV, $|y|$ < {jet.max_rapidity:g}"
    energy, *other_energies = {metadata.generator.energy_tev for metadata in run.samples.values()}
    if other_energies or not energy:
        return selection
    return rf"$\sqrt{{s}}$ = {energy:g} TeV; {selection}"
