"""The anti-kT jets above a pT cut, from only the particles that can matter to them.

Such a jet is complete before anything of a lower pT has reached further than R × pT / cut. So soft particles far from
it play no part, and they are most of an event. The few hard particles, the seeds, are clustered first, and outline
where the jets are. docs/physics.md has the check against clustering whole events.
"""

from collections.abc import Callable

import numpy as np

from colourtag.analysis.arrays import Particles, Ragged, owners, rows_where, sums
from colourtag.analysis.clustering import Clustered, anti_kt, anti_kt_axes
from colourtag.analysis.kinematics import PT, in_boxes

# Every jet above the cut holds a particle above the lower of this share of the cut and this pT.
SEED_SHARE, SEED_PT = 1 / 15, 4.0
REACH_IN_RADII = 1.6  # an axis moves as its jet grows, which leaves constituents up to 1.5 radii from it
SAFETY = 3  # on the reach of a softer jet, whose seeds have only a part of its pT
CROWDED = 800  # particles; with pile-up left in, soft ones alone can make a jet

# From polar rows of outlines, and the event of each: whether a jet near it is of any interest.
Interest = Callable[[np.ndarray, np.ndarray], np.ndarray]


def _can_matter(particles: Particles, radius: float, min_pt: float, interest: Interest | None) -> np.ndarray:
    is_seed = particles.p4[:, 0] ** 2 + particles.p4[:, 1] ** 2 > min(SEED_SHARE * min_pt, SEED_PT) ** 2
    seeds, full_reach = particles.where(is_seed), REACH_IN_RADII * radius
    outlines = anti_kt_axes(seeds, radius)
    if interest:
        offsets, rows = rows_where(outlines.offsets, interest(outlines.values, owners(outlines.offsets)))
        outlines = Ragged(offsets, outlines.values[rows])
    own_pt, around = outlines.values[:, PT], in_boxes(particles, outlines, full_reach)[1]
    soft_around = around - in_boxes(seeds, outlines, full_reach)[1]
    reach = np.where(own_pt + soft_around > min_pt / 2, full_reach, SAFETY * radius * own_pt / min_pt)
    is_near = in_boxes(particles, outlines, reach)[0]

    has_jet, is_crowded = sums(outlines.offsets, around >= min_pt) > 0, np.diff(particles.offsets) > CROWDED
    event = owners(particles.offsets)
    return ((is_near | is_seed) & has_jet[event]) | is_crowded[event]


def hard_jets(particles: Particles, radius: float, min_pt: float, interest: Interest | None = None) -> Clustered:
    """Jets that are of no `interest` may be missing or incomplete."""
    chosen = rows_where(particles.offsets, _can_matter(particles, radius, min_pt, interest))
    jets = anti_kt(particles.at(chosen), radius, min_pt, few=True)
    return jets._replace(members=Ragged(jets.members.offsets, chosen.values[jets.members.values]))
