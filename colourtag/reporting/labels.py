"""What figures call things, and the colour that a process has in all of them."""

import re
from collections.abc import Iterable

from colourtag.processors.storage.run_folder import Run
from colourtag.reporting.style import COLOURS

# Those of `generate`.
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


def process(name: str) -> str:
    return PROCESSES[name][0] if name in PROCESSES else plain(name)


def with_processes(text: str) -> str:
    """With the names of known processes as formulae, each in one word."""
    return re.sub(r"\w+", lambda word: process(word[0]).replace(" ", "\N{NO-BREAK SPACE}"), text)


def nuisance(name: str) -> str:
    kind, of = next(((name.removesuffix(f"_{key}"), key) for key in PROCESSES if name.endswith(f"_{key}")), (name, ""))
    words = re.sub(r"(?<=efficiency)(\d)", r", cut \1", kind).replace("_", " ")
    return f"{process(of)}: {words}" if of else words


def process_colours(names: Iterable[str]) -> dict[str, str]:
    colours = {name: PROCESSES[name][1] if name in PROCESSES else "" for name in names}
    spare = [colour for colour in COLOURS if colour not in colours.values()] or list(COLOURS)
    unknown = sorted(name for name, colour in colours.items() if not colour)
    return colours | {name: spare[number % len(spare)] for number, name in enumerate(unknown)}


def column(run: Run, name: str) -> str:
    found = next((columns[name] for columns in map(run.columns, run.levels) if name in columns), None)
    return (found.latex or plain(found.label)) if found else name


def conditions(run: Run) -> str:
    """The energy, where the samples state it, and the jets' selection."""
    energies = sorted({metadata.generator.energy_tev or 0 for metadata in run.samples.values()})
    energy = rf"$\sqrt{{s}}$ = {energies[0]:g} TeV; " if len(energies) == 1 and energies[0] else ""
    jet = run.settings.jet
    return f"{energy}anti-$k_T$ $R$ = {jet.radius:g}, $p_T$ > {jet.min_pt:g} GeV, $|y|$ < {jet.max_rapidity:g}"
