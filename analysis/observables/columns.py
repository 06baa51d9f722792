"""The physics columns of a jet table. docs/outputs.md describes them."""

import numpy as np

from colourtag.analysis.arrays import Ragged, owners, rows_where, sums
from colourtag.analysis.clustering import cambridge_aachen_tree
from colourtag.analysis.kinematics import MASS, PHI, PT, Y, offset, polar
from colourtag.analysis.observables import lund
from colourtag.analysis.observables.colour_ring import colour_ring
from colourtag.analysis.observables.d2 import d2
from colourtag.analysis.observables.pull import pull
from colourtag.analysis.selection import Selected
from colourtag.analysis.settings import Settings

Columns = dict[str, np.ndarray | Ragged]


def jet_columns(jets: Selected, settings: Settings) -> Columns:
    axes, subjets = jets.polar, jets.subjets
    b_offsets, b_rows = rows_where(subjets.offsets, jets.is_b)
    a, b = b_rows[b_offsets[:-1]], b_rows[b_offsets[:-1] + 1]

    offsets, jet = jets.constituents.offsets, owners(jets.constituents.offsets)
    points = polar(jets.constituents.p4)
    hardest_first = np.lexsort((-points[:, PT], jet))
    points, charge = points.take(hardest_first, axis=0), jets.constituents.charge[hardest_first]
    pt, (dy, dphi) = points[:, PT], offset(points, axes.take(jet, axis=0))

    tree = cambridge_aachen_tree(jets.constituents)
    splittings = lund.splittings(tree)

    columns: Columns = {
        "jet_pt": axes[:, PT],
        "jet_y": axes[:, Y],
        "jet_phi": axes[:, PHI],
        "jet_mass": axes[:, MASS],
        "jet_softdrop_mass": lund.soft_drop_mass(tree, splittings, axes, settings.jet.radius, settings.soft_drop),
        "mbb": polar(subjets.p4[a] + subjets.p4[b])[:, MASS],
        "n_constituents": np.diff(offsets),
        "n_subjets": np.diff(subjets.offsets),
        "charged_share": sums(offsets, charge != 0) / np.diff(offsets),
        "charged_pt_share": sums(offsets, pt * (charge != 0)) / sums(offsets, pt),
    }
    for name, own, partner in (("a", a, b), ("b", b, a)):
        subjet, members = subjets.polar[own], jets.subjet_particles.at(subjets.members.take(own))
        values = (subjet[:, PT], *offset(subjet, axes), subjet[:, MASS], *pull(members, subjet, subjets.polar[partner]))
        quantities = ("pt", "dy", "dphi", "mass", "t_par", "t_perp", "theta")
        columns |= {f"{quantity}_{name}": value for quantity, value in zip(quantities, values, strict=True)}
    columns |= {
        "colour_ring": colour_ring(subjets, jets.is_b, subjets.polar[a], subjets.polar[b]),
        "d2": d2(offsets, pt, dy, dphi, settings.d2.beta),
        "lund_pixels": lund.pixels(tree, splittings, settings.lund),
    }
    # Networks take single precision, and these lists are most of a table's size.
    for name, value in {"pt": pt, "dy": dy, "dphi": dphi}.items():
        columns[f"constituent_{name}"] = Ragged(offsets, value.astype(np.float32))
    columns["constituent_charge"] = Ragged(offsets, charge)
    for name, value in splittings._asdict().items():
        columns[f"splitting_{name}"] = Ragged(tree.offsets, value.astype(np.float32))
    columns["splitting_parent"] = Ragged(tree.offsets, tree.parent.astype(np.int32))
    return columns
