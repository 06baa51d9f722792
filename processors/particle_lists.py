"""Users' arrays of particles, in the forms that data sets come in, as four-vectors in GeV."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import awkward as ak
import numpy as np

from colourtag.analysis.arrays import Particles, offsets_from, owners, vector_sums
from colourtag.analysis.objects.events import Measured
from colourtag.common.errors import ColourtagError
from colourtag.processors.lazy import is_lazy

Unit = Literal["GeV", "MeV"]
GEV_PER_UNIT: dict[Unit, float] = {"GeV": 1.0, "MeV": 1e-3}

# The sets of components that make a four-vector. The first that an array has is used.
COORDINATE_SYSTEMS = (
    ("pt", "eta", "phi", "mass"),
    ("pt", "eta", "phi", "energy"),
    ("px", "py", "pz", "energy"),
    ("px", "py", "pz", "mass"),
)
# The other names of a component. The last of each is how the `vector` package stores it.
SYNONYMS = {
    "pt": ("rho",),
    "px": ("x",),
    "py": ("y",),
    "pz": ("z",),
    "energy": ("E", "e", "t"),
    "mass": ("M", "m", "tau"),
}

# The energy of a massless particle may be this far below its momentum, from rounding.
ENERGY_ROUNDING = 0.01
# All in GeV. No jet has more than half of its collider's energy.
LARGEST_JET_PT_AT_LHC = 7_000
LARGEST_JET_PT_AT_FCC = 50_000
# Every jet of several TeV has softer particles than this, and no particle in a jet is heavier.
LARGEST_SOFTEST_PT = 100
LARGEST_PARTICLE_MASS = 100


def as_awkward(lists: Any, columns: Sequence[str] | None, name: str) -> Any:
    """Lists of particles as an awkward or dask-awkward array with a field for each component.

    Args:
        lists: Such an array, a dictionary of arrays, or a numpy array that has fields or is jets × slots × columns.
        columns: The names along the last axis of a numpy array without fields.
        name: What the user calls the lists, for messages.
    """
    if isinstance(lists, np.ndarray):
        lists = _split_into_components(lists, columns, name)
    if isinstance(lists, Mapping):
        try:
            return ak.zip(dict(lists))
        except (ValueError, TypeError):
            raise ColourtagError(f"{name}: all arrays must hold numbers, and have the same shape") from None
    if isinstance(lists, ak.Array) or is_lazy(lists):
        return lists
    kinds = "an awkward array, a numpy array or a dictionary of arrays"
    raise ColourtagError(f"{name} must be {kinds}, not {type(lists).__name__}")


def _split_into_components(array: np.ndarray, columns: Sequence[str] | None, name: str) -> dict[str, np.ndarray]:
    if array.dtype.names:
        return {field: _in_native_order(array[field]) for field in array.dtype.names}
    if columns is None:
        example = 'columns=["px", "py", "pz", "E", "charge"]'
        raise ColourtagError(f"{name}: data sets order their columns in many ways, so name them, as in {example}")
    if array.ndim != 3 or array.shape[2] != len(columns):
        raise ColourtagError(
            f"{name} have the shape {array.shape}, but must be jets × slots × {len(columns)} columns. "
            "If the slots are the last axis, give array.transpose(0, 2, 1)"
        )
    return {column: _in_native_order(array[:, :, position]) for position, column in enumerate(columns)}


def _in_native_order(array: np.ndarray) -> np.ndarray:
    """Files may store the bytes of a number in an order that awkward does not take."""
    return array.astype(array.dtype.newbyteorder("="))


def component_fields(lists: Any, name: str, needs_charge: bool) -> dict[str, str]:
    """For each component of the particles in the awkward array `lists`, the field that holds it."""
    available = {}
    for system in COORDINATE_SYSTEMS:
        for component in system:
            spellings = [field for field in (component, *SYNONYMS.get(component, ())) if field in lists.fields]
            if spellings:
                available[component] = spellings[0]

    complete_systems = [system for system in COORDINATE_SYSTEMS if set(system) <= available.keys()]
    if not complete_systems:
        needed = "pt, eta, phi or px, py, pz, and also mass or E"
        raise ColourtagError(f"{name} need the fields {needed}; they have: {', '.join(lists.fields) or 'none'}")
    fields = {component: available[component] for component in complete_systems[0]}

    if needs_charge:
        if "charge" not in lists.fields:
            advice = 'If it is not known, give zeros and models="none", since the shipped taggers rely on it'
            raise ColourtagError(f"{name} have no field 'charge'. {advice}")
        fields["charge"] = "charge"
    if any(lists[field].ndim != 2 for field in fields.values()):
        raise ColourtagError(f"{name} must have a list for each jet; flatten events first")
    return fields


def four_vectors(lists: ak.Array, fields: Mapping[str, str], unit: Unit, name: str) -> Particles:
    """The particles of each jet in GeV, without padding.

    Args:
        lists: A list of particles for each jet. A missing jet has none.
        fields: As `component_fields` gives them.
        unit: The unit of the momenta, energies and masses in `lists`.
        name: What the user calls the lists, for messages.
    """
    offsets, components = _flattened(lists, fields, name)
    with np.errstate(all="ignore"):  # padding has no direction
        pt, eta, phi = _pt_eta_phi(components)
        momentum = pt * np.cosh(eta)
        if "mass" in components:
            mass = components["mass"]
        else:
            mass = np.sqrt(np.maximum(components["energy"] ** 2 - momentum**2, 0))

    rows = np.flatnonzero(~_is_padding(components, pt))
    if not all(np.isfinite(values[rows]).all() for values in components.values()):
        raise ColourtagError(f"{name} have a value that is missing or not finite")
    if np.any(pt[rows] < 0):
        raise ColourtagError(f"{name} have a negative pt; give the momenta themselves, and pad with zeros")
    if "energy" in components and np.any(components["energy"][rows] < (1 - ENERGY_ROUNDING) * momentum[rows]):
        raise ColourtagError(f"{name} have an energy below their momentum; check which component is which")

    charge = components.get("charge", np.zeros(len(pt)))
    return Measured(offsets, rows, pt, eta, phi, mass, charge).four_vectors(scale=GEV_PER_UNIT[unit])


def _flattened(lists: ak.Array, fields: Mapping[str, str], name: str) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Where each jet's slots start, and each component's values in all slots. Missing values become NaN."""
    components = {}
    slot_counts = []
    for component, field in fields.items():
        values = ak.from_regular(lists[field], axis=1)
        values = ak.fill_none(values, [], axis=0)
        slot_counts.append(ak.to_numpy(ak.num(values, axis=1), allow_missing=False))
        flat_values = ak.to_numpy(ak.flatten(values, axis=1)).astype(np.float64)
        components[component] = np.ma.filled(flat_values, np.nan)
    if not all(np.array_equal(counts, slot_counts[0]) for counts in slot_counts):
        raise ColourtagError(f"{name}: the lists of a jet must all have the same length")
    return offsets_from(slot_counts[0]), components


def _is_padding(components: Mapping[str, np.ndarray], pt: np.ndarray) -> np.ndarray:
    """Data sets fill their empty slots with zeros, with NaN, or with one negative number such as -999."""
    four_vector = np.stack([values for component, values in components.items() if component != "charge"])
    is_missing = np.isnan(four_vector).all(axis=0)
    is_placeholder = (four_vector[0] < 0) & (four_vector == four_vector[0]).all(axis=0)
    return is_missing | is_placeholder | (pt == 0)


def _pt_eta_phi(components: Mapping[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    if "pt" in components:
        return components["pt"], components["eta"], components["phi"]
    pt = np.hypot(components["px"], components["py"])
    eta = np.arcsinh(components["pz"] / pt)
    phi = np.arctan2(components["py"], components["px"])
    return pt, eta, phi


def require_gev(particles: Particles) -> None:
    """Refuse jets' `particles` that no collider could give if they were in GeV."""
    px, py, pz, energy = particles.p4.T
    pt = np.hypot(px, py)
    jet_px, jet_py = vector_sums(particles.offsets, particles.p4[:, :2]).T
    jet_pt = np.hypot(jet_px, jet_py)
    softest_pt = np.full(len(jet_pt), np.inf)
    np.minimum.at(softest_pt, owners(particles.offsets), pt)

    lacks_soft_particles = (jet_pt > LARGEST_JET_PT_AT_LHC) & (softest_pt > LARGEST_SOFTEST_PT)
    is_impossible = lacks_soft_particles | (jet_pt > LARGEST_JET_PT_AT_FCC)
    if is_impossible.any():
        raise ColourtagError(
            f"particles: a jet has a pT of {jet_pt[is_impossible].max():,.0f}, so these look like MeV. "
            'Give unit="MeV" to have them converted, or unit="GeV" if they are right as they are'
        )

    mass_squared = energy**2 - pt**2 - pz**2
    if np.any(mass_squared > LARGEST_PARTICLE_MASS**2):
        raise ColourtagError(
            f"particles: one has a mass of {np.sqrt(mass_squared.max()):,.0f}, which looks like MeV. "
            'Give masses and momenta in the same unit, or unit="GeV" if they are right as they are'
        )
