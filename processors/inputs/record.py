"""Delphes' generator record: what is stable, what is visible, what labels subjets, and whether it can be trusted."""

from functools import cached_property

import numpy as np

from colourtag.analysis.arrays import Ragged, kernel
from colourtag.analysis.settings import Settings
from colourtag.processors.inputs.leaves import LackError

B_QUARK, B_HADRON, CHARM_HADRON, CHARM_QUARK = 1, 2, 3, 4
PIDS = {
    B_QUARK: (5,),
    CHARM_QUARK: (4,),
    B_HADRON: (511, 521, 531, 541, 5122, 5132, 5232, 5332),  # these and the charm hadrons decay weakly
    CHARM_HADRON: (411, 421, 431, 4122, 4132, 4232, 4332),
}
KIND_OF_PID = np.zeros(6000, np.int8)
for kind, pids in PIDS.items():
    KIND_OF_PID[list(pids)] = kind

NEUTRAL_PION = 111
STABLE_HADRONS = (130, 211, 321, 2112, 2212)
UNKNOWN_CHARGE = -999  # Delphes' mark for a particle that it does not know
ENOUGH_TO_TELL = 10  # events or particles
SURELY_SOME_CHARM = 200  # events: the shower makes charm quarks in about one of seven


@kernel
def _heavy_rows(pid: np.ndarray, kind_of_pid: np.ndarray) -> np.ndarray:
    rows = np.empty(len(pid), np.int64)
    count = 0
    for row in range(len(pid)):
        if 0 <= abs(pid[row]) < len(kind_of_pid) and kind_of_pid[abs(pid[row])]:
            rows[count] = row
            count += 1
    return rows[:count].copy()


def _among(values: np.ndarray, choices: tuple[int, ...]) -> np.ndarray:
    """As np.isin, which is slower for so few choices."""
    is_among = np.zeros(len(values), bool)
    for choice in choices:
        is_among |= values == choice
    return is_among


class Record:
    """The `Particle` collection of some events. Its methods give row numbers."""

    def __init__(self, leaves: dict[str, Ragged], settings: Settings) -> None:
        self.leaves = leaves
        self.settings = settings
        self.offsets, self.pid = leaves["PID"]

    def _without_pileup(self, rows: np.ndarray) -> np.ndarray:
        if "IsPU" not in self.leaves:
            return rows
        return rows[self.leaves["IsPU"].values[rows] == 0]

    def with_pid(self, rows: np.ndarray, *pids: int) -> np.ndarray:
        return rows[_among(np.abs(self.pid[rows]), pids)]

    def events_with(self, rows: np.ndarray) -> np.ndarray:
        """Whether each event has any of these rows."""
        return np.diff(np.searchsorted(rows, self.offsets)) > 0

    @cached_property
    def _heavy(self) -> np.ndarray:
        return self._without_pileup(_heavy_rows(self.pid, KIND_OF_PID))

    def of_kind(self, kind: int) -> np.ndarray:
        return self._heavy[KIND_OF_PID[np.abs(self.pid[self._heavy])] == kind]

    def b_partons(self) -> np.ndarray:
        quarks = self.of_kind(B_QUARK)
        statuses = np.abs(self.leaves["Status"].values[quarks])
        return quarks[_among(statuses, self.settings.labelling.parton_statuses)]

    def without_charm_hadrons(self, rows: np.ndarray) -> np.ndarray:
        """Those of the rows that lie in events with no charm hadron."""
        event_of_row = np.searchsorted(self.offsets, rows, "right") - 1
        return rows[~self.events_with(self.of_kind(CHARM_HADRON))[event_of_row]]

    def charm(self) -> np.ndarray | None:
        """What marks a subjet as charm, or None if the record would not show it.

        A filter such as StatusPidFilter drops charm hadrons, and keeps the charm quarks, which then stand in for them.
        """
        hadrons = self.of_kind(CHARM_HADRON)
        quarks = self.without_charm_hadrons(self.of_kind(CHARM_QUARK))
        if len(hadrons) or len(quarks) or not self._has_lost_charm():
            return np.union1d(hadrons, quarks)
        return None

    def _has_lost_charm(self) -> bool:
        """For a record with no charm at all. Nearly every B hadron decays to a charm hadron."""
        b_hadrons = self.of_kind(B_HADRON)
        # A record that follows the shower has several copies of each quark, and would have those of charm too.
        follows_shower = len(self.of_kind(B_QUARK)) > 1.5 * len(b_hadrons)
        fewest_events = SURELY_SOME_CHARM if follows_shower else ENOUGH_TO_TELL / 2
        return bool(self.events_with(b_hadrons).sum() >= fewest_events)

    @cached_property
    def stable(self) -> np.ndarray:
        return self._without_pileup(np.flatnonzero(self.leaves["Status"].values == 1))

    @cached_property
    def is_invisible(self) -> np.ndarray:
        """Of the stable particles: those that the settings name, and every neutral one beyond the Standard Model."""
        pid = np.abs(self.pid[self.stable])
        invisible = _among(pid, self.settings.truth.invisible_pids)
        new = np.flatnonzero((pid == 18) | ((pid > 25) & (pid < 100)) | ((pid >= 10**6) & (pid < 10**9)))
        invisible[new] |= _among(self.leaves["Charge"].values[self.stable[new]], (0, UNKNOWN_CHARGE))
        return invisible

    def is_in_mev(self) -> np.ndarray:
        """For each event. Delphes' HepMC readers turn momenta in MeV into GeV, but not masses."""
        heavy_rows = np.flatnonzero(self.leaves["Mass"].values > 100)
        return self.events_with(self.with_pid(heavy_rows, *STABLE_HADRONS))

    def require_whole(self) -> None:
        """A filter such as StatusPidFilter keeps leptons and photons, and almost no hadrons."""
        pid = np.abs(self.pid[self.stable[:5000]])
        of_jets = np.sum((pid > 100) | (pid <= 6) | (pid == 21))  # bare partons make jets too
        if len(pid) >= ENOUGH_TO_TELL and of_jets < 0.1 * len(pid):
            raise LackError(
                f"its generator record is filtered: only {of_jets} of {len(pid)} stable particles are hadrons, so it "
                "has no truth-level jets"
            )

    def require_labels(self) -> None:
        """Events with no b flavour are fine. A record that would not show it is not."""
        has_no_events = len(self.offsets) == 1
        if has_no_events:
            return
        if self.settings.labelling.method == "partons":
            self._require_partons()
        elif not self._shows_hadrons():
            raise LackError("its generator record has no B hadrons to label subjets with")

    def _shows_hadrons(self) -> bool:
        has_quark = self.events_with(self.of_kind(B_QUARK))
        has_hadron = self.events_with(self.of_kind(B_HADRON))
        if np.sum(has_quark & ~has_hadron) > max(has_quark.sum() / 4, ENOUGH_TO_TELL / 2):
            return False
        return bool(has_hadron.any() or len(self.of_kind(CHARM_HADRON)) or np.any(self.pid == NEUTRAL_PION))

    def _require_partons(self) -> None:
        if len(self.b_partons()):
            return
        has_b = self.events_with(self.of_kind(B_QUARK)) | self.events_with(self.of_kind(B_HADRON))
        is_b_process = len(has_b) >= ENOUGH_TO_TELL and has_b.mean() > 0.9
        statuses = np.abs(self.leaves["Status"].values)
        if is_b_process or not _among(statuses, self.settings.labelling.parton_statuses).any():
            raise LackError(no_partons(self.settings))


def no_partons(settings: Settings) -> str:
    statuses = " or ".join(map(str, settings.labelling.parton_statuses))
    return f"no event has a b parton of status {statuses} to label subjets with"
