"""All clustering, done by FastJet."""

import warnings
from typing import NamedTuple

import awkward as ak
import fastjet
import numpy as np

from colourtag.analysis.arrays import Particles, Ragged, kernel, owners, rows_of
from colourtag.analysis.kinematics import PT, polar
from colourtag.common import internals

P4_FIELDS = ("px", "py", "pz", "E")
# Below this many particles FastJet's own choice of strategy takes up to twice the time of plain tiling.
TILING_LIMIT = 600


class Clustered(NamedTuple):
    """For each event a list of jets, hardest first. `members` has each jet's rows among the clustered particles."""

    offsets: np.ndarray
    p4: np.ndarray
    polar: np.ndarray
    members: Ragged

    def at(self, rows: Ragged) -> "Clustered":
        return Clustered(rows.offsets, self.p4[rows.values], self.polar[rows.values], self.members.take(rows.values))

    def take(self, events: np.ndarray) -> "Clustered":
        return self.at(rows_of(self.offsets, events))


class Tree(NamedTuple):
    """For each jet its splittings, every parent before its children, with the primary Lund plane first."""

    offsets: np.ndarray
    parent: np.ndarray  # position in the jet's list; -1 for the root
    primary: np.ndarray
    joint: np.ndarray  # this and the branches are polar rows
    harder: np.ndarray
    softer: np.ndarray
    leaves: np.ndarray  # the constituents' rows, in an order in which those of any splitting lie together
    first_leaf: np.ndarray  # this and the next: where a splitting's constituents are in `leaves`
    n_leaves: np.ndarray


def _sequence(particles: Particles, algorithm: int, radius: float, strategy: int) -> fastjet.ClusterSequence:
    internals.silence_fastjet()
    fields = [ak.contents.NumpyArray(column) for column in np.ascontiguousarray(particles.p4.T)]
    lists = ak.contents.ListOffsetArray(ak.index.Index64(particles.offsets), ak.contents.RecordArray(fields, P4_FIELDS))
    # Without the last argument another constructor is picked, which runs a hundred times slower.
    return fastjet.ClusterSequence(
        ak.Array(lists), fastjet.JetDefinition(algorithm, radius, fastjet.E_scheme, strategy, 1)
    )


def _lists(layout: ak.contents.ListOffsetArray) -> Ragged:
    offsets = np.asarray(layout.offsets, np.int64)
    return Ragged(offsets, np.asarray(layout.content.data[: offsets[-1]], np.int64))  # FastJet allocates more


def _p4(jets: ak.Array) -> Ragged:
    columns = [jets.layout.content[field].data for field in P4_FIELDS]
    return Ragged(np.asarray(jets.layout.offsets, np.int64), np.stack(columns, axis=1))


def anti_kt(particles: Particles, radius: float, min_pt: float, few: bool = False) -> Clustered:
    """With `few` particles in each event, setting up tiles would cost more than they save."""
    crowded = len(particles.p4) > TILING_LIMIT * len(particles.offsets)
    strategy = fastjet.Best if crowded else fastjet.N2Plain if few else fastjet.N2Tiled
    sequence = _sequence(particles, fastjet.antikt_algorithm, radius, strategy)
    offsets, p4 = _p4(sequence.inclusive_jets(min_pt))
    in_event = _lists(sequence.constituent_index(min_pt).layout.content)
    event = owners(offsets)
    members = Ragged(in_event.offsets, in_event.values + particles.offsets[event][owners(in_event.offsets)])
    jets = Clustered(offsets, p4, polar(p4), members)
    return jets.at(Ragged(offsets, np.lexsort((-jets.polar[:, PT], event))))


def anti_kt_axes(particles: Particles, radius: float) -> Ragged:
    """All jets of a few particles, as polar rows in no order."""
    offsets, p4 = _p4(_sequence(particles, fastjet.antikt_algorithm, radius, fastjet.N2Plain).inclusive_jets())
    return Ragged(offsets, polar(p4))


@kernel
def _splittings(starts: np.ndarray, offsets: np.ndarray, order: Ragged, pt: np.ndarray) -> tuple[np.ndarray, ...]:
    """From FastJet's post-order walk through each history: the tree's leaves, and for each splitting a row of
    (joint, harder, softer, parent, primary, first leaf, number of leaves)."""
    jets = len(offsets) - 1
    rows, leaves = np.empty((offsets[-1] - jets, 7), np.int64), np.empty(offsets[-1], np.int64)
    branches, sizes = np.empty((len(pt), 2), np.int64), np.ones(len(pt), np.int64)
    stack = np.empty((len(pt) + 1, 3), np.int64)
    n = leaf = 0
    for jet in range(jets):
        first_merged, depth = starts[jet] + offsets[jet + 1] - offsets[jet], 0
        for step in range(order.offsets[jet], order.offsets[jet + 1] - 1):  # the last step joins the beam
            node = starts[jet] + order.values[step]
            if node >= first_merged:
                depth -= 2
                one, other = stack[depth, 0], stack[depth + 1, 0]
                branches[node, 0], branches[node, 1] = (one, other) if pt[one] >= pt[other] else (other, one)
                sizes[node] = sizes[one] + sizes[other]
            stack[depth, 0] = node
            depth += 1
        # The root is left on the stack. Walk down from it, the harder branch first.
        stack[0, 1], stack[0, 2], root_row = -1, 1, n
        while depth:
            depth -= 1
            node, parent, primary = stack[depth, 0], stack[depth, 1], stack[depth, 2]
            if node < first_merged:
                leaves[leaf] = offsets[jet] + node - starts[jet]
                leaf += 1
                continue
            harder, softer = branches[node, 0], branches[node, 1]
            rows[n, 0], rows[n, 1], rows[n, 2], rows[n, 3], rows[n, 4] = node, harder, softer, parent, primary
            rows[n, 5], rows[n, 6] = leaf, sizes[node]
            stack[depth, 0], stack[depth, 1], stack[depth, 2] = softer, n - root_row, 0
            stack[depth + 1, 0], stack[depth + 1, 1], stack[depth + 1, 2] = harder, n - root_row, primary
            depth += 2
            n += 1
    return rows, leaves


def _reclustered(constituents: Particles, algorithm: int) -> fastjet.ClusterSequence:
    return _sequence(constituents, algorithm, fastjet.JetDefinition.max_allowable_R, fastjet.N2Plain)


def cambridge_aachen_tree(constituents: Particles) -> Tree:
    """Recluster each jet's constituents into one tree."""
    sequence = _reclustered(constituents, fastjet.cambridge_algorithm)
    starts, p4 = _p4(sequence.jets())
    nodes, order = polar(p4), _lists(sequence.unique_history_order().layout)
    rows, leaves = _splittings(starts, constituents.offsets, order, nodes[:, PT].copy())
    joint, harder, softer, parent, primary, first_leaf, n_leaves = rows.T
    offsets = constituents.offsets - np.arange(len(constituents.offsets))
    joint, harder, softer = (nodes.take(branch, axis=0) for branch in (joint, harder, softer))
    return Tree(offsets, parent, primary.astype(bool), joint, harder, softer, leaves, first_leaf, n_leaves)


def two_kt_axes(constituents: Particles) -> np.ndarray:
    """The two exclusive kT axes of each jet, which needs two constituents, as polar rows: (jets, 2, 4)."""
    with warnings.catch_warnings(action="ignore"):  # FastJet's bindings take every algorithm for an unsuitable one
        axes = _reclustered(constituents, fastjet.kt_algorithm).exclusive_jets(n_jets=2)
    return polar(_p4(axes).values).reshape(-1, 2, 4)
