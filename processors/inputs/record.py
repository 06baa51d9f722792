"""Delphes' generator record: what is stable, what is visible, what labels subjets, and whether it can be trusted."""

from functools import cached_property

import numpy as np

from colourtag.analysis.arrays import Ragged, kernel
from colourtag.analysis.settings import Settings
from colourtag.processors.inputs.leaves import UnsuitableError

B_QUARK, B_HADRON, CHARM_HADRON = 1, 2, 3
PIDS = {
    B_QUARK: (5,),
    B_HADRON: (511, 521, 531, 541, 5122, 5132, 5232, 5332),  # these and the charm hadrons decay weakly
    CHARM_HADRON: (411, 421, 431, 4122, 4132, 4232, 4332),
}
KIND_OF_PID = np.zeros(6000, np.int8)
for kind, pids in PIDS.items():
    KIND_OF_PID[list(pids)] = kind

NEUTRAL_PION, STABLE_HADRONS = 111, (130, 211, 321, 2112, 2212)
UNKNOWN_CHARGE = -999  # Delphes' mark for a particle that it does not know
ENOUGH_TO_TELL = 10


@kernel
def _heavy_rows(pid: np.ndarray, kind_of_pid: np.ndarray) -> np.ndarray:
    rows, n = np.empty(len(pid), np.int64), 0
    for i in range(len(pid)):
        if 0 <= abs(pid[i]) < len(kind_of_pid) and kind_of_pid[abs(pid[i])]:
            rows[n] = i
            n += 1
    return rows[:n].copy()


def _among(values: np.ndarray, choices: tuple[int, ...]) -> np.ndarray:
    found = np.zeros(len(values), bool)
    for choice in choices:
        found |= values == choice
    return found


class Record:
    """Its methods give row numbers."""

    def __init__(self, leaves: dict[str, Ragged], settings: Settings) -> None:
        self.leaves, self.settings = leaves, settings
        self.offsets, self.pid = leaves["PID"]

    def _without_pileup(self, rows: np.ndarray) -> np.ndarray:
        return rows[self.leaves["IsPU"].values[rows] == 0] if "IsPU" in self.leaves else rows

    def with_pid(self, rows: np.ndarray, *pids: int) -> np.ndarray:
        return rows[_among(np.abs(self.pid[rows]), pids)]

    def events_of(self, rows: np.ndarray) -> np.ndarray:
        """Whether each event has any of these rows."""
        return np.diff(np.searchsorted(rows, self.offsets)) > 0

    @cached_property
    def heavy(self) -> np.ndarray:
        return self._without_pileup(_heavy_rows(self.pid, KIND_OF_PID))

    def of_kind(self, kind: int) -> np.ndarray:
        return self.heavy[KIND_OF_PID[np.abs(self.pid[self.heavy])] == kind]

    def b_partons(self) -> np.ndarray:
        quarks = self.of_kind(B_QUARK)
        return quarks[_among(np.abs(self.leaves["Status"].values[quarks]), self.settings.labelling.parton_statuses)]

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
        return self.events_of(self.with_pid(np.flatnonzero(self.leaves["Mass"].values > 100), *STABLE_HADRONS))

    def require_whole(self, source: str) -> None:
        """A filter such as StatusPidFilter keeps leptons and photons, and almost no hadrons."""
        pid = np.abs(self.pid[self.stable[:5000]])
        of_jets = np.sum((pid > 100) | (pid <= 6) | (pid == 21))  # bare partons make jets too
        if len(pid) >= ENOUGH_TO_TELL and of_jets < 0.1 * len(pid):
            raise UnsuitableError(
                f"{source}: its generator record is filtered: only {of_jets} of {len(pid)} stable particles are "
                "hadrons, so it has no truth-level jets. Use --level reco, or write the whole record."
            )

    def require_labels(self, source: str) -> None:
        """Events with no b flavour are fine. A record that would not show it is not."""
        if len(self.pid) == 0 and len(self.offsets) == 1:
            return
        if self.settings.labelling.method == "partons":
            self._require_partons(source)
        elif not self._shows_hadrons():
            raise UnsuitableError(
                f"{source}: its generator record has no B hadrons to label subjets with. For a skim or bare partons, "
                'use the paper\'s labels: --config paper, or `base = "paper"` as the first line of your settings.'
            )

    def _shows_hadrons(self) -> bool:
        has_quark, has_hadron = (self.events_of(self.of_kind(kind)) for kind in (B_QUARK, B_HADRON))
        if np.sum(has_quark & ~has_hadron) > max(has_quark.sum() / 4, ENOUGH_TO_TELL / 2):
            return False
        return bool(has_hadron.any() or len(self.of_kind(CHARM_HADRON)) or np.any(self.pid == NEUTRAL_PION))

    def _require_partons(self, source: str) -> None:
        if len(self.b_partons()):
            return
        statuses = self.settings.labelling.parton_statuses
        has_b = self.events_of(self.of_kind(B_QUARK)) | self.events_of(self.of_kind(B_HADRON))
        is_b_process = len(has_b) >= ENOUGH_TO_TELL and has_b.mean() > 0.9
        if is_b_process or not _among(np.abs(self.leaves["Status"].values), statuses).any():
            raise UnsuitableError(f"{source}: {no_partons(self.settings)}.")


def no_partons(settings: Settings) -> str:
    statuses = " or ".join(map(str, settings.labelling.parton_statuses))
    return (
        f"no event has a b parton of status {statuses} to label subjets with. Under [labelling], set "
        '`parton_statuses` to your generator\'s, or `method = "hadrons"`'
    )
