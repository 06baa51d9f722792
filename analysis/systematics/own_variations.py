"""A user's Variation: its function takes and gives awkward arrays, where the clustering has flat ones."""

import awkward as ak
import numpy as np

from colourtag.analysis import lazy_arrays, user_functions
from colourtag.analysis.arrays import Particles, offsets_from
from colourtag.analysis.definition import Variation
from colourtag.analysis.kinematics import vector_columns
from colourtag.analysis.objects.events import Measured
from colourtag.analysis.objects.identity import uniforms

COMPONENTS = ("pt", "eta", "phi", "mass")


def changed_constituents(variation: Variation, direction: str, particles: Particles, ids: np.ndarray) -> Particles:
    """Apply the function `direction` of a variation, "up" or "down", to the particles of events with these `ids`."""
    if not len(particles.p4):
        return particles
    columns = vector_columns(particles.p4)
    columns |= {"charge": particles.charge, "random": uniforms(ids, particles.offsets, particles.p4)}
    given = lazy_arrays.vector_lists(particles.offsets, columns)
    result = user_functions.call(variation, direction, given)

    def fault(cause: str) -> Exception:
        return user_functions.fault(variation, direction, cause)

    if not isinstance(result, ak.Array) or result.ndim != 2 or len(result) != len(given):
        raise fault(f"it must give a list of constituents for each event, not {user_functions.describe(result)}")
    result = ak.drop_none(ak.fill_none(result, [], axis=0), axis=1)
    offsets = offsets_from(ak.to_numpy(ak.num(result)))

    components = []
    for name in COMPONENTS:
        if not hasattr(result, name):
            raise fault(f"the constituents that it gives have no {name}")
        with np.errstate(all="ignore"):
            values = ak.flatten(getattr(result, name))
        components.append(ak.fill_none(values, np.nan).to_numpy().astype(np.float64))
        if not np.isfinite(components[-1]).all():
            raise fault(f"it gives a constituent whose {name} is not finite")

    if "charge" in result.fields:
        charge = ak.to_numpy(ak.flatten(result.charge))
    elif np.array_equal(offsets, particles.offsets):  # arithmetic on vectors keeps only their momenta
        charge = particles.charge
    else:
        raise fault("the constituents that it gives have no charge")
    pt, eta, phi, mass = components
    return Measured(offsets, np.arange(len(pt)), pt, eta, phi, mass, charge).four_vectors()
