"""The jets of one level, grouped as the report compares them, and each tagger's figures of merit on them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from colourtag.analysis.settings import Level
from colourtag.analysis.statistics import metrics
from colourtag.analysis.statistics.metrics import Estimate, Scored
from colourtag.processors.storage.run_folder import Run

MOST_JETS = 1_000_000  # of each sample: more would change no figure, and would need memory
FEWEST_JETS = 10
MASS_WINDOW = (100.0, 140.0)
MASS_ALONE = "jet_mass alone"
BASELINES = ("tau21", "n2", "zg", "rg")
SIGNAL, BACKGROUND = "Signal", "Background"


class Group(NamedTuple):
    table: pa.Table
    weight: np.ndarray

    def __call__(self, column: str) -> np.ndarray:
        return self.table[column].to_numpy()

    def where(self, keep: np.ndarray) -> "Group":
        return Group(self.table.filter(keep), self.weight[keep])

    def is_enough(self) -> bool:
        return len(self.weight) >= FEWEST_JETS and self.weight.sum() > 0


class Study:
    """Its discriminants are the run's taggers and baselines, and any columns that the user names."""

    def __init__(self, run: Run, level: Level, named: Sequence[str] = ()) -> None:
        self.run, self.level, self.taggers = run, level, sorted(run.taggers(level))
        plain = [*(name for name in BASELINES if name in run.columns(level)), *named]
        self.discriminants = {name: run.discriminant(name, level, "--columns") for name in (*self.taggers, *plain)}
        self._columns = [*run.columns(level), "event_id", *run.info["observables"], *self.discriminants.values()]

        self.members = {SIGNAL: run.with_role("signal"), BACKGROUND: run.with_role("background")}
        others = run.processes(run.with_role("other", "singlet", "octet"))
        self.classes, self.others = self.groups(self.members), self.groups(others)
        self.comparable = len(self.classes) == 2 and all(group.is_enough() for group in self.classes.values())
        # Distributions show signal and background, or else whatever the run has.
        self.shown = self.classes or dict(list(self.others.items())[:4])
        self.members = self.members if self.classes else others

    def groups(self, members: dict[str, list[str]]) -> dict[str, Group]:
        """Those that hold any jets."""
        found = {
            name: Group(*self.run.pooled(samples, self.level, self._columns, MOST_JETS))
            for name, samples in members.items()
            if samples
        }
        return {name: group for name, group in found.items() if group.weight.sum() > 0}

    @cached_property
    def rivals(self) -> dict[str, Group]:
        """Each process that the signal is to be told from."""
        found = self.groups(self.run.processes(self.run.with_role("background", "other", "octet")))
        return {name: group for name, group in found.items() if group.is_enough()}

    def card(self, tagger: str) -> dict[str, Any]:
        return self.run.info["models"][self.level][tagger]["card"]

    @cached_property
    def _signs(self) -> dict[str, int]:
        signs = dict.fromkeys(self.discriminants, 1)
        for name in self.discriminants.keys() - self.taggers if self.comparable else ():
            signal, background = (Scored(group(name), group.weight) for group in self.classes.values())
            signs[name] = metrics.direction(signal, background, self.run.placeholder(name, self.level))
        return signs

    def scored(self, group: Group, name: str) -> Scored:
        column = self.discriminants[name]
        placeholder = self.run.placeholder(column, self.level)
        return Scored(metrics.toward_signal(group(column), self._signs[name], placeholder), group.weight)

    def pair(self, name: str) -> tuple[Scored, Scored]:
        if name == MASS_ALONE:
            return _mass_likelihood_ratio(self.classes[SIGNAL], self.classes[BACKGROUND])
        return self.scored(self.classes[SIGNAL], name), self.scored(self.classes[BACKGROUND], name)

    @cached_property
    def merits(self) -> dict[str, dict[str, Estimate]]:
        """The strongest first."""
        if not self.comparable:
            return {}
        masses = self._masses()
        pairs = {name: self.pair(name) for name in [*self.discriminants, MASS_ALONE]}
        merits = {
            name: {"auc": metrics.auc(*pair), **metrics.working_point(*pair, masses)} for name, pair in pairs.items()
        }
        inside = [(MASS_WINDOW[0] < g("jet_mass")) & (g("jet_mass") < MASS_WINDOW[1]) for g in self.classes.values()]
        if all(group.where(keep).is_enough() for group, keep in zip(self.classes.values(), inside, strict=True)):
            for name, pair in pairs.items():
                narrowed = (
                    Scored(part.score[keep], part.weight[keep]) for part, keep in zip(pair, inside, strict=True)
                )
                merits[name]["auc_in_window"] = metrics.auc(*narrowed)
        return dict(sorted(merits.items(), key=lambda item: -item[1]["auc"].value))

    @cached_property
    def sculpting_by_d2(self) -> dict[str, Estimate]:
        signal, background = (Scored(-group("d2"), group.weight) for group in self.classes.values())
        return metrics.working_point(signal, background, self._masses())

    def _masses(self) -> dict[str, np.ndarray]:
        return {name: self.classes[BACKGROUND](name) for name in ("jet_mass", "mbb")}


def _mass_likelihood_ratio(signal: Group, background: Group) -> tuple[Scored, Scored]:
    """The best that the jet mass alone can do: each half of the events is scored by the other half's spectra."""
    both = np.concatenate([signal("jet_mass"), background("jet_mass")])
    count = int(np.clip(np.sqrt(len(both)) / 3, 4, 60))
    edges = np.quantile(both, np.arange(1, count) / count)
    cells = [2 * np.searchsorted(edges, group("jet_mass")) + group("event_id") % 2 for group in (signal, background)]
    spectra = [
        np.bincount(cell, group.weight / group.weight.mean(), 2 * count).clip(0) + 0.5
        for cell, group in zip(cells, (signal, background), strict=True)
    ]
    shares = [spectrum.reshape(-1, 2) / spectrum.reshape(-1, 2).sum(axis=0) for spectrum in spectra]
    ratio = (shares[0] / (shares[0] + shares[1]))[:, ::-1].ravel()
    return Scored(ratio[cells[0]], signal.weight), Scored(ratio[cells[1]], background.weight)
