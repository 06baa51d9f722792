"""Observables and scores for jets that a user already has."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import awkward as ak
import numpy as np
import pyarrow as pa

from colourtag.analysis.arrays import Particles, Ragged, offsets_from, vector_sums
from colourtag.analysis.kinematics import polar
from colourtag.analysis.objects.jets import Jets
from colourtag.analysis.objects.subjets import Labels, labelled_subjets
from colourtag.analysis.observables import observables as built_in_columns
from colourtag.analysis.observables.declaration import UNDEFINED
from colourtag.analysis.resolved import ResolvedAnalysis
from colourtag.analysis.selection.jet_columns import JetColumns
from colourtag.analysis.settings import LEVELS, Level, Settings
from colourtag.common.errors import ColourtagError
from colourtag.models import tables
from colourtag.models.tagger import Models
from colourtag.processors import particle_lists
from colourtag.processors.configuration import Config, load_analysis
from colourtag.processors.inputs.user_observables import Observables
from colourtag.processors.jet_tables import TableMaker
from colourtag.processors.lazy import is_lazy, typetracer
from colourtag.processors.particle_lists import Unit


def tag_constituents(
    particles: Any,
    subjets: Any = None,
    *,
    columns: Sequence[str] | None = None,
    unit: Unit | None = None,
    event_id: Any = None,
    level: Level = "reco",
    models: Models = "shipped",
    config: Config = None,
    observables: Observables = (),
) -> Any:
    """Compute the observables and scores of jets from their constituents.

    Args:
        particles: Jets × particles, each with a `charge` and a four-vector: pt, eta and phi, or px, py and pz, with a
            mass or an energy. It may be an awkward or dask-awkward array, a numpy array, or a dictionary of arrays.
            Padding is left out.
        subjets: Jets × 2 four-vectors. Subjets are clustered from the particles, and a and b are those nearest to
            these. By default they are the two hardest.
        columns: For a numpy array of jets × slots × columns, the name of each column. `subjets` lack the charge.
        unit: "GeV" or "MeV". By default GeV, and values that can only be MeV are refused. Results are in GeV.
        event_id: For each jet, so that the model that never saw its event scores it. By default a score is the mean
            over the models.
        level: Whose taggers to use, "reco" or "truth".
        models: As for `run`.
        config: As for `run`.
        observables: As for `run`.

    Returns:
        An awkward array with a record for each jet, in order. It is lazy if the particles are.
    """
    if level not in LEVELS:
        raise ColourtagError(f"the level must be truth or reco, not '{level}'")
    if unit is not None and unit not in particle_lists.GEV_PER_UNIT:
        raise ColourtagError(f"the unit must be GeV or MeV, not '{unit}'")

    arrays = {"particles": particle_lists.as_awkward(particles, columns, "particles")}
    fields = {"particles": particle_lists.component_fields(arrays["particles"], "particles", needs_charge=True)}
    if subjets is not None:
        subjet_columns = None if columns is None else [column for column in columns if column != "charge"]
        arrays["subjets"] = particle_lists.as_awkward(subjets, subjet_columns, "subjets")
        fields["subjets"] = particle_lists.component_fields(arrays["subjets"], "subjets", needs_charge=False)
    if event_id is not None:
        arrays["event_id"] = event_id

    analysis = load_analysis(config, observables)
    settings = _with_labelling(analysis.settings, has_subjets=subjets is not None)
    # These jets have no events, so only the parts that take jets apply.
    of_jets = ResolvedAnalysis(settings, observables=analysis.observables, taggers=analysis.taggers)
    maker = TableMaker(level, of_jets, models, jets_alone=True)
    tag_partition = _PartitionTagger(maker, list(arrays), fields, unit)
    if is_lazy(arrays["particles"]):
        lazy_particles, *other_arrays = arrays.values()
        return lazy_particles.map_partitions(tag_partition, *other_arrays, label="tag-constituents")
    return tag_partition(*arrays.values())


def _with_labelling(settings: Settings, has_subjets: bool) -> Settings:
    """Given subjets act as partons do, from any distance."""
    changes = {"method": "partons", "max_delta_r": np.inf} if has_subjets else {"method": "leading"}
    labelling = settings.labelling.model_copy(update=changes)
    return settings.model_copy(update={"labelling": labelling})


@dataclass(frozen=True)
class _PartitionTagger:
    """Tags all the jets of eager arrays, or those of one partition of lazy ones."""

    maker: TableMaker
    array_names: list[str]  # of those that the user gave: particles, and perhaps subjets and event_id
    fields: dict[str, dict[str, str]]  # of the particles and the subjets, by component
    unit: Unit | None

    def __call__(self, *given_arrays: Any) -> ak.Array:
        arrays = dict(zip(self.array_names, given_arrays, strict=True))
        if ak.backend(arrays["particles"]) == "typetracer":
            return self._trace(arrays)
        if len({len(array) for array in given_arrays}) > 1:
            raise ColourtagError("particles, subjets and event_id must each have an entry for every jet")

        four_vectors = {}
        for name, fields in self.fields.items():
            four_vectors[name] = particle_lists.four_vectors(arrays[name], fields, self.unit or "GeV", name)
        if self.unit is None:
            particle_lists.require_gev(four_vectors["particles"])
        table = _jet_table(self.maker, four_vectors["particles"], four_vectors.get("subjets"), arrays.get("event_id"))
        return tables.to_awkward(table)

    def _trace(self, arrays: dict[str, Any]) -> ak.Array:
        """Dask first calls with arrays that hold no data, to learn which branches to read and what type results."""
        for name, array in arrays.items():
            used_part = array[list(self.fields[name].values())] if name in self.fields else array
            ak.typetracer.touch_data(used_part)
        empty_arrays = [ak.Array(array.layout.form.length_zero_array()) for array in arrays.values()]
        return typetracer(self(*empty_arrays))


def _jet_table(maker: TableMaker, particles: Particles, given_subjets: Particles | None, event_id: Any) -> pa.Table:
    """A row for every jet, also for those that have no particles or lack two subjets."""
    jet_count = len(particles.offsets) - 1
    jets = _jets_with_particles(particles, given_subjets, maker.settings)
    two_pronged = jets.take(jets.subjets.has_two())

    provenance = {}
    if event_id is not None:
        provenance["event_id"] = lambda some_jets: np.asarray(event_id, np.int64)[some_jets.entry]
    measured = maker.jet_columns(JetColumns(two_pronged, maker.recipes, provenance))
    tagged = maker.scored(tables.with_columns(None, measured))

    columns: dict[str, np.ndarray | Ragged] = {"has_two_subjets": np.isin(np.arange(jet_count), two_pronged.entry)}
    for name in tagged.column_names:
        if name != "event_id":
            columns[name] = _spread(tables.column(tagged, name), two_pronged.entry, jet_count)

    # What does not rest on the subjets is known for the other jets too.
    for name in maker.recipes.built_in_names:
        built_in = built_in_columns()[name]
        if "subjets." not in built_in.defined_by:
            columns[name] = _spread(built_in.function(jets), jets.entry, jet_count)
    return tables.with_columns(None, columns)


def _jets_with_particles(particles: Particles, given_subjets: Particles | None, settings: Settings) -> Jets:
    """Their `entry` is their position among all jets."""
    entries = np.flatnonzero(np.diff(particles.offsets) > 0)
    constituents = particles.take(entries)
    axes = polar(vector_sums(constituents.offsets, constituents.p4))
    labels = None if given_subjets is None else Labels(given_subjets.take(entries), None)
    subjets = labelled_subjets(constituents, labels, axes, settings)
    return Jets(axes, constituents, subjets, settings, entries)


def _spread(values: np.ndarray | Ragged, rows: np.ndarray, size: int) -> np.ndarray | Ragged:
    """Put `values` into some rows of a longer column. The others get the placeholder, or an empty list."""
    if isinstance(values, Ragged):
        counts = np.zeros(size, np.int64)
        counts[rows] = np.diff(values.offsets)
        return Ragged(offsets_from(counts), values.values)
    column = np.full(size, UNDEFINED, values.dtype)
    column[rows] = values
    return column
