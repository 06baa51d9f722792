"""The jets of one level, grouped as a report compares them, and each tagger's figures of merit on them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from colourtag.analysis.statistics import metrics
from colourtag.analysis.statistics.metrics import Estimate, Scored

FEWEST_JETS = 10
MOST_SHOWN = 4  # processes in a figure of distributions
MASS_WINDOW = (100.0, 140.0)
MASS_ALONE = "jet_mass alone"
SIGNAL = "Signal"
BACKGROUND = "Background"


class Group(NamedTuple):
    """The jets of some samples."""

    columns: Mapping[str, np.ndarray]
    weight: np.ndarray

    def where(self, keep: np.ndarray) -> "Group":
        return Group({name: values[keep] for name, values in self.columns.items()}, self.weight[keep])

    def events(self) -> "Group":
        """One jet of each event."""
        return self.where(self.columns["jet_rank"] == 0) if "jet_rank" in self.columns else self

    def is_enough(self) -> bool:
        return len(self.weight) >= FEWEST_JETS and self.weight.sum() > 0

    def correlation(self, columns: list[str]) -> np.ndarray:
        """The matrix of linear correlations between some columns. Weights may be negative."""
        values = np.stack([self.columns[name] for name in columns]).astype(float)
        values -= np.average(values, axis=1, weights=self.weight)[:, np.newaxis]
        covariance = (values * self.weight) @ values.T
        widths = np.sqrt(np.diag(covariance).clip(1e-300))
        return covariance / np.outer(widths, widths)


@dataclass(frozen=True)
class Study:
    """The jets of one level. Every group holds some.

    Attributes:
        level: "truth" or "reco".
        taggers: their names.
        discriminants: by name, the column of each tagger and of whatever else is set beside them.
        placeholders: by column, the value that stands for "undefined".
        classes: the jets of SIGNAL and of BACKGROUND, as far as there are any.
        others: by process, the jets that are neither.
        rivals: by process, the jets that the signal is to be told from.
    """

    level: Literal["truth", "reco"]
    taggers: list[str]
    discriminants: Mapping[str, str]
    placeholders: Mapping[str, float | None]
    classes: Mapping[str, Group]
    others: Mapping[str, Group]
    rivals: Mapping[str, Group]

    @property
    def is_comparable(self) -> bool:
        """Whether there are enough signal and background jets for figures of merit."""
        return len(self.classes) == 2 and all(group.is_enough() for group in self.classes.values())

    @property
    def shown(self) -> Mapping[str, Group]:
        """What figures of distributions show: signal and background, or else whatever there is."""
        return self.classes or dict(list(self.others.items())[:MOST_SHOWN])

    @cached_property
    def _signs(self) -> dict[str, int]:
        """A tagger's signal lies at high values. That of any other column lies where the jets have it."""
        signs = dict.fromkeys(self.discriminants, 1)
        if not self.is_comparable:
            return signs
        for name in self.discriminants.keys() - self.taggers:
            column = self.discriminants[name]
            signal, background = (Scored(group.columns[column], group.weight) for group in self.classes.values())
            signs[name] = metrics.direction(signal, background, self.placeholders.get(column))
        return signs

    def scored(self, group: Group, name: str) -> Scored:
        """A group's jets, with a discriminant as their score."""
        column = self.discriminants[name]
        score = metrics.toward_signal(group.columns[column], self._signs[name], self.placeholders.get(column))
        return Scored(score, group.weight)

    def pair(self, name: str) -> tuple[Scored, Scored]:
        """The signal and the background, scored by a discriminant or by MASS_ALONE."""
        signal = self.classes[SIGNAL]
        background = self.classes[BACKGROUND]
        if name == MASS_ALONE:
            return _mass_likelihood_ratio(signal, background)
        return self.scored(signal, name), self.scored(background, name)

    @cached_property
    def merits(self) -> dict[str, dict[str, Estimate]]:
        """By discriminant, its figures of merit. The strongest comes first."""
        if not self.is_comparable:
            return {}
        signal_inside = _is_in_mass_window(self.classes[SIGNAL])
        background_inside = _is_in_mass_window(self.classes[BACKGROUND])
        has_window = (
            self.classes[SIGNAL].where(signal_inside).is_enough()
            and self.classes[BACKGROUND].where(background_inside).is_enough()
        )

        merits = {}
        for name in [*self.discriminants, MASS_ALONE]:
            signal, background = self.pair(name)
            merits[name] = {"auc": metrics.auc(signal, background)}
            merits[name] |= metrics.working_point(signal, background, self._background_masses())
            if has_window:
                narrow_signal = Scored(signal.score[signal_inside], signal.weight[signal_inside])
                narrow_background = Scored(background.score[background_inside], background.weight[background_inside])
                merits[name]["auc_in_window"] = metrics.auc(narrow_signal, narrow_background)
        return dict(sorted(merits.items(), key=lambda item: -item[1]["auc"].value))

    @cached_property
    def sculpting_by_d2(self) -> dict[str, Estimate]:
        signal, background = (Scored(-group.columns["d2"], group.weight) for group in self.classes.values())
        return metrics.working_point(signal, background, self._background_masses())

    def _background_masses(self) -> dict[str, np.ndarray]:
        return {name: self.classes[BACKGROUND].columns[name] for name in ("jet_mass", "mbb")}


def _is_in_mass_window(group: Group) -> np.ndarray:
    low, high = MASS_WINDOW
    return (low < group.columns["jet_mass"]) & (group.columns["jet_mass"] < high)


def _mass_likelihood_ratio(signal: Group, background: Group) -> tuple[Scored, Scored]:
    """The best that the jet mass alone can do: each half of the events is scored by the other half's spectra."""
    masses = np.concatenate([signal.columns["jet_mass"], background.columns["jet_mass"]])
    bins = int(np.clip(np.sqrt(len(masses)) / 3, 4, 60))
    edges = np.quantile(masses, np.arange(1, bins) / bins)

    def places(group: Group) -> tuple[np.ndarray, np.ndarray]:
        """Each jet's bin, and its half."""
        return np.searchsorted(edges, group.columns["jet_mass"]), (group.columns["event_id"] % 2).astype(int)

    def spectra(group: Group) -> np.ndarray:
        counts = np.zeros((bins, 2))
        np.add.at(counts, places(group), group.weight / group.weight.mean())
        counts = counts.clip(0) + 0.5  # so that no bin is impossible
        return counts / counts.sum(axis=0)

    ratio = spectra(signal) / (spectra(signal) + spectra(background))
    of_other_half = ratio[:, ::-1]
    return (
        Scored(of_other_half[places(signal)], signal.weight),
        Scored(of_other_half[places(background)], background.weight),
    )
