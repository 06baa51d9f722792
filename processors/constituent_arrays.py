"""Observables and scores for jets that a user already has."""

from collections.abc import Iterable
from typing import Any

import awkward as ak
import numpy as np
import pyarrow as pa

from colourtag.analysis.arrays import Particles, Ragged, offsets_from, vector_sums
from colourtag.analysis.kinematics import polar
from colourtag.analysis.objects.events import Measured
from colourtag.analysis.objects.jets import Jets
from colourtag.analysis.objects.subjets import Labels, labelled_subjets
from colourtag.analysis.observables import UNDEFINED, Observable
from colourtag.analysis.settings import LEVELS, Level, Settings
from colourtag.common.errors import ColourtagError
from colourtag.models import tables
from colourtag.models.tagger import Models
from colourtag.processors.configuration import Config, load_settings
from colourtag.processors.jet_arrays import is_lazy, typetracer
from colourtag.processors.jet_tables import TableMaker

KINEMATICS = ("pt", "eta", "phi", "mass")
FIELDS = {"particles": (*KINEMATICS, "charge"), "subjets": KINEMATICS}


def tag_constituents(
    particles: Any,
    subjets: Any = None,
    *,
    event_id: Any = None,
    level: Level = "reco",
    models: Models = "shipped",
    config: Config = None,
    observables: Iterable[Observable] = (),
) -> Any:
    """A row for each jet, in order. Arrays may be awkward's or dask-awkward's.

    `particles` is jets × particles, of pt, eta, phi, mass and charge. Subjets are clustered from them: a and b are
    those nearest to the two `subjets` (pt, eta, phi, mass) of each jet, or else the two hardest. With each jet's
    `event_id`, the model that never saw its event scores it; without, the mean of the models does.
    """
    if level not in LEVELS:
        raise ColourtagError(f"the level must be truth or reco, not '{level}'")
    given = {"particles": particles, "subjets": subjets, "event_id": event_id}
    given = {name: array for name, array in given.items() if array is not None}
    for name in given.keys() & FIELDS.keys():
        _require_fields(given[name], name)
    settings = _labelling_by(load_settings(config), has_subjets=subjets is not None)
    maker = TableMaker(level, settings, models, observables, jets_alone=True)

    def partition(*arrays: Any) -> ak.Array:
        named = dict(zip(given, arrays, strict=True))
        if ak.backend(arrays[0]) != "typetracer":
            return tables.to_awkward(_table(maker, **named))
        for name, array in named.items():  # Dask traces this call to learn which branches to read
            ak.typetracer.touch_data(array[list(FIELDS[name])] if name in FIELDS else array)
        return typetracer(partition(*(ak.Array(array.layout.form.length_zero_array()) for array in arrays)))

    if is_lazy(particles):
        return particles.map_partitions(partition, *list(given.values())[1:], label="tag-constituents")
    return partition(*given.values())


def _require_fields(array: Any, name: str) -> None:
    if not (isinstance(array, ak.Array) or is_lazy(array)) or array.ndim != 2:
        raise ColourtagError(f"{name} must be an awkward array with a list for each jet; flatten events first")
    if missing := [field for field in FIELDS[name] if field not in array.fields]:
        raise ColourtagError(f"{name} have no field '{missing[0]}'; they need {', '.join(FIELDS[name])}")


def _labelling_by(settings: Settings, has_subjets: bool) -> Settings:
    """Given subjets act as partons do, from any distance."""
    labelling = {"method": "partons", "max_delta_r": np.inf} if has_subjets else {"method": "leading"}
    return settings.model_copy(update={"labelling": settings.labelling.model_copy(update=labelling)})


def _four_vectors(array: ak.Array, name: str) -> Particles:
    lists = [ak.drop_none(ak.fill_none(array[field], [], axis=0), axis=1) for field in FIELDS[name]]
    counts = ak.to_numpy(ak.num(lists[0], axis=1), allow_missing=False)
    pt, eta, phi, mass, *charge = (ak.to_numpy(ak.flatten(field)).astype(np.float64) for field in lists)
    if not all(len(values) == len(pt) and np.isfinite(values).all() for values in (pt, eta, phi, mass, *charge)):
        raise ColourtagError(f"{name} have a value that is missing or not finite")
    rows, signs = np.arange(len(pt)), charge[0] if charge else np.zeros(len(pt))
    return Measured(offsets_from(counts), rows, pt, eta, phi, mass, signs).four_vectors()


def _table(maker: TableMaker, particles: ak.Array, subjets: ak.Array | None = None, event_id: Any = None) -> pa.Table:
    if any(array is not None and len(array) != len(particles) for array in (subjets, event_id)):
        raise ColourtagError("particles, subjets and event_id must each have an entry for every jet")
    constituents = _four_vectors(particles, "particles")
    present = np.flatnonzero(np.diff(constituents.offsets) > 0)
    constituents = constituents.take(present)
    labels = None if subjets is None else Labels(_four_vectors(subjets, "subjets").take(present), None)
    axes = polar(vector_sums(constituents.offsets, constituents.p4))
    found = labelled_subjets(constituents, labels, axes, maker.settings)
    jets = Jets(axes, constituents, found, maker.settings, present)

    complete = jets.take(found.has_two())
    ids = {} if event_id is None else {"event_id": np.asarray(event_id, np.int64)[complete.entry]}
    tagged = maker.tagged(maker.measured(complete, ids))
    columns = {
        name: _spread(tables.column(tagged, name), complete.entry, len(particles)) for name in tagged.column_names
    }
    for observable in maker.built_in():
        if observable.on_objects and "subjets." not in observable.defined_by:
            columns[observable.name] = _spread(observable.function(jets), present, len(particles))
    columns.pop("event_id", None)
    return tables.with_columns(None, {"has_two_subjets": np.isin(np.arange(len(particles)), complete.entry)} | columns)


def _spread(values: np.ndarray | Ragged, rows: np.ndarray, size: int) -> np.ndarray | Ragged:
    """Into some rows of a longer column. The others get the placeholder, or an empty list."""
    if isinstance(values, Ragged):
        counts = np.zeros(size, np.int64)
        counts[rows] = np.diff(values.offsets)
        return Ragged(offsets_from(counts), values.values)
    column = np.full(size, UNDEFINED, values.dtype)
    column[rows] = values
    return column
