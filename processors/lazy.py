"""Events in dask-awkward arrays, which are read only when a result is computed."""

import functools
from collections.abc import Callable
from typing import Any

import awkward as ak
from coffea.processor import accumulate

from colourtag.processors.inputs import arrays
from colourtag.processors.inputs.delphes import advising
from colourtag.processors.inputs.leaves import Needs


def is_lazy(array: object) -> bool:
    return hasattr(array, "map_partitions")


def typetracer(array: ak.Array) -> ak.Array:
    """An array of the same type with no values, which is how Dask describes a result before it is computed."""
    return ak.Array(array.layout.to_typetracer(forget_length=True))


def without_entries(array: ak.Array) -> ak.Array:
    return ak.Array(array.layout.form.length_zero_array())


def needed_leaves(events: Any, needs: Needs) -> Any:
    """The lazy events with only the leaves that an analysis needs, so that Dask reads no others."""
    no_events = arrays.batch_of(ak.Array(events.form.length_zero_array()), "the events")
    with advising(no_events, needs):
        leaves = needs.all_leaves(no_events.catalogue)
    return events.map_partitions(functools.partial(arrays.only_leaves, leaves=leaves), label="needed-leaves")


def summed_over_partitions(events: Any, process: Callable[[ak.Array], Any], finish: Callable[[Any], Any]) -> Any:
    """A `dask.delayed` that processes each partition, adds up the outputs as Coffea does, and finishes the sum."""
    import dask

    outputs = [dask.delayed(process)(partition) for partition in events.to_delayed()]
    return dask.delayed(finish)(dask.delayed(accumulate)(outputs))
