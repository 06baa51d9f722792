"""Jet pull (arXiv:1001.5027) and its projections."""

import numpy as np

from colourtag.analysis.arrays import owners, sums
from colourtag.analysis.kinematics import PT, offset, polar
from colourtag.analysis.objects.jets import Jets, once
from colourtag.analysis.observables.declaration import ABOVE, UNDEFINED, BuiltIn


@once
def pull(jets: Jets, name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(t_par, t_perp, theta) of a or b, against the direction to the other."""
    subjet, partner = jets.subjet(name), jets.subjet("b" if name == "a" else "a")
    members = jets.subjets.particles.at(jets.subjets.clustered.members.take(jets.subjet_row(name)))
    points, own = polar(members.p4), subjet[owners(members.offsets)]
    dy, dphi = offset(points, own)
    weight = points[:, PT] / own[:, PT] * np.hypot(dy, dphi)
    t_y, t_phi = sums(members.offsets, weight * dy), sums(members.offsets, weight * dphi)
    n_y, n_phi = offset(partner, subjet)
    length = np.hypot(n_y, n_phi)
    several = np.diff(members.offsets) > 1
    parallel = np.where(several, (t_y * n_y + t_phi * n_phi) / length, 0.0)
    perpendicular = np.where(several, (t_phi * n_y - t_y * n_phi) / length, 0.0)
    return parallel, perpendicular, np.where(several, np.arctan2(np.abs(perpendicular), parallel), UNDEFINED)


def _of_subjet(name: str) -> list[BuiltIn]:
    def declared(
        number: int, quantity: str, bins: tuple, label: str, latex: str, placeholder: float | None = None
    ) -> BuiltIn:
        return BuiltIn(
            f"{quantity}_{name}",
            lambda jets: pull(jets, name)[number],
            bins,
            f"{label} of {name}",
            latex=latex,
            defined_by=("subjets.",),
            placeholder=placeholder,
        )

    return [
        declared(0, "t_par", (50, -0.005, 0.005), "Parallel pull", rf"$t_{{\parallel {name}}}$"),
        declared(1, "t_perp", (50, -0.005, 0.005), "Perpendicular pull", rf"$t_{{\perp {name}}}$"),
        declared(2, "theta", (25, 0, np.pi * ABOVE), "Pull angle", rf"$\theta_{name}$ [rad]", placeholder=UNDEFINED),
    ]


COLUMNS = [*_of_subjet("a"), *_of_subjet("b")]
