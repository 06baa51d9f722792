"""A run's jets, read into the groups that a report compares."""

from collections.abc import Mapping, Sequence

import numpy as np

from colourtag.analysis.settings import Level
from colourtag.analysis.statistics.study import BACKGROUND, SIGNAL, Group, Study
from colourtag.plots.distributions import LundImage
from colourtag.processors.storage.run_folder import Run

MOST_JETS = 1_000_000  # of each sample: more would change no figure, and would need memory
BASELINES = ("tau21", "n2", "zg", "rg")
Members = Mapping[str, list[str]]  # by the name of a group, its samples


class LevelReader:
    """Reads the jets of one level.

    Args:
        run: a finished run.
        level: one of its levels.
        named: columns that the user sets beside the taggers and the baselines.

    Attributes:
        classes: the samples of the signal and of the background.
        study: their jets, and those of the other processes.
    """

    def __init__(self, run: Run, level: Level, named: Sequence[str] = ()) -> None:
        self.run = run
        self.level = level
        self.classes: Members = {SIGNAL: run.with_role("signal"), BACKGROUND: run.with_role("background")}
        self._others = run.processes(run.with_role("other", "singlet", "octet"))

        histogrammed = run.columns(level)
        taggers = sorted(run.taggers(level))
        baselines = [name for name in BASELINES if name in histogrammed]
        discriminants = {name: run.discriminant(name, level, "--columns") for name in (*taggers, *baselines, *named)}
        wanted = [*histogrammed, *discriminants.values(), *run.info["observables"], *run.outline.event_columns]
        stored = run.column_names(level)
        self._columns = [name for name in dict.fromkeys([*wanted, "event_id", "jet_rank"]) if name in stored]

        rivals = self.groups(run.processes(run.with_role("background", "other", "octet")))
        self.study = Study(
            level=level,
            taggers=taggers,
            discriminants=discriminants,
            placeholders={name: column.placeholder for name, column in histogrammed.items()},
            classes=self.groups(self.classes),
            others=self.groups(self._others),
            rivals={name: group for name, group in rivals.items() if group.is_enough()},
        )

    def groups(self, members: Members) -> dict[str, Group]:
        """The jets of each group of samples. Groups without any are left out."""
        groups = {}
        for name, samples in members.items():
            if not samples:
                continue
            table, weight = self.run.pooled(samples, self.level, self._columns, MOST_JETS)
            if weight.sum() > 0:
                groups[name] = Group({column: table[column].to_numpy() for column in self._columns}, weight)
        return groups

    def lund_images(self) -> list[LundImage]:
        """The mean image of each group that distributions show."""
        members = self.classes if self.study.classes else self._others
        images = []
        for name in self.study.shown:
            means = [self.run.histogram(sample, "lund_mean", self.level) for sample in members[name]]
            weights = self.run.shares(members[name], self.level)
            shares = np.average([mean.values() for mean in means], axis=0, weights=weights)
            across, up = means[0].axes
            images.append(LundImage(f"{name}, {self.level}", shares, across.edges, up.edges))
        return images
