"""An analysis, and the parts that it is made of. docs/analysis.md explains them with examples."""

import inspect
import math
import operator
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from colourtag.analysis.settings import BTagging
from colourtag.common.errors import ColourtagError
from colourtag.common.files import PathLike
from colourtag.common.validation import check_name

# A user's function of an awkward array of events, of jets or of constituents.
Function = Callable[[Any], Any]
MOST_BINS = 100_000


def _caller() -> tuple[str, int]:
    """The file and line that are creating a part."""
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__") in (__name__, "dataclasses"):
        frame = frame.f_back
    return (frame.f_code.co_filename, frame.f_lineno) if frame else ("", 0)


@dataclass(frozen=True)
class Part:
    """What all parts of an analysis share: a name, and the place in the user's file that messages point to."""

    kind: ClassVar[str]
    name: str
    defined_at: tuple[str, int] = field(default_factory=_caller, init=False, repr=False, compare=False)
    # Where each function starts. A function that has been sent to a worker no longer knows its file.
    functions_at: dict[str, tuple[str, int]] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise self.error("its first argument must be its name")
        try:
            check_name(self.name)
        except ValueError as error:
            raise self.error(str(error)) from None
        for role, function in self.functions().items():
            if not callable(function):
                raise self.error(f"`{role}` must be a function, not {function!r:.40}. Pass it without calling it")
            code = getattr(function, "__code__", None)
            self.functions_at[role] = (code.co_filename, code.co_firstlineno) if code else self.defined_at

    def functions(self) -> dict[str, Function]:
        """The user's functions, by the arguments that they were given as."""
        optional = {role: getattr(self, role, None) for role in ("up", "down", "channel", "score")}
        required = {role: getattr(self, role) for role in ("function", "inputs") if hasattr(self, role)}
        return required | {role: function for role, function in optional.items() if function is not None}

    def error(self, cause: str, place: tuple[str, int] | None = None) -> ColourtagError:
        """An error that names this part, the `cause`, and a file and line: by default those of its definition."""
        file, line = place or self.defined_at
        return ColourtagError(f"{file}, line {line}: {self.kind} '{self.name}': {cause}")


@dataclass(frozen=True)
class Cut(Part):
    """A requirement on events, and a row of the cutflow.

    Args:
        name: Its name in the cutflow.
        function: From the events that earlier cuts have left, true or false for each.
        min_vector_pt: Also require this much pT, in GeV, of the leptons' sum, with or without the missing momentum.
            Skims and samples that hold only events with a hard vector boson serve an analysis that has such a cut.
    """

    kind = "cut"
    function: Function
    _: KW_ONLY
    min_vector_pt: float = 0.0


class Binning(NamedTuple):
    """The bins of a histogram. `edges` is empty if they are even."""

    number: int
    low: float
    high: float
    edges: tuple[float, ...] = ()


@dataclass(frozen=True)
class Observable(Part):
    """A number for each jet or for each event: a column of the jet tables, and histograms.

    Args:
        name: The column's name.
        function: From jets, or from events if it is among the `event_observables`, a finite number for each.
        bins: A tuple (number, low, high), a list of edges, or a `hist` axis. With None there is no histogram.
        label: What the histogram's axis is called. It may hold formulae between dollar signs.
        placeholder: The value that marks a jet or event for which it is not defined.
        dtype: The numpy type of the column.
    """

    kind = "observable"
    function: Function
    bins: Any = None
    label: str = ""
    _: KW_ONLY
    placeholder: float | None = None
    dtype: Any = "float64"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.name.isidentifier() or self.name.startswith("score_"):
            raise self.error("the name must be an identifier not starting with score_")
        self.binning()

    def binning(self) -> Binning | None:
        """Its `bins`, in Python's own numbers, since numpy's cannot be written as JSON."""
        if self.bins is None:
            return None
        try:
            binning = _binning(self.bins)
            edges = binning.edges or (binning.low, binning.high)
            if 1 <= binning.number <= MOST_BINS and all(map(math.isfinite, edges)) and np.all(np.diff(edges) > 0):
                return binning
        except (TypeError, ValueError, IndexError):
            pass
        raise self.error(
            "bins must be (whole number, lower edge, upper edge), a list of ascending edges, or a hist axis of numbers"
        )


def _binning(bins: Any) -> Binning:
    is_axis = hasattr(bins, "edges")
    if is_axis and not bins.traits.ordered:
        raise ValueError("categories have no edges")
    # Three numbers that do not ascend cannot be edges.
    if not is_axis and (isinstance(bins, tuple) or (len(bins) == 3 and bins[0] >= bins[1])):
        number, low, high = bins
        return Binning(operator.index(number), float(low), float(high))
    edges = tuple(float(edge) for edge in (bins.edges if is_axis else bins))
    return Binning(len(edges) - 1, edges[0], edges[-1], edges)


@dataclass(frozen=True)
class Region(Part):
    """A part of the selected events, with its own cutflow and histograms, and a channel of the fit.

    Args:
        name: Its name in the outputs.
        function: From the selected events, true or false for each, or the share of each that counts here.
        label: What figures call it; by default its name.
        is_control: Whether it only measures backgrounds.
        channel: From events, true or false, without reading their jets. Events of other channels are not in the
            region, and its cutflow leaves them out from the first cut on.
    """

    kind = "region"
    function: Function
    _: KW_ONLY
    label: str = ""
    is_control: bool = False
    channel: Function | None = None


@dataclass(frozen=True)
class Weight(Part):
    """A factor on each selected event, in all yields, and a row of the cutflow.

    Args:
        name: Its name in the cutflow, and that of its nuisance in the fit.
        function: From the selected events, the factor for each.
        up: Gives the whole factor under the variation NAME_up.
        down: The same for NAME_down. If only one of the two is given, the fit mirrors it.
    """

    kind = "weight"
    function: Function
    up: Function | None = None
    down: Function | None = None


@dataclass(frozen=True)
class Variation(Part):
    """A change to the constituents, after which jets are found and scored again. It is a nuisance of the fit.

    Args:
        name: Its name in the fit.
        up: From the constituents of each event, those under the variation NAME_up.
        down: The same for NAME_down. Without it the fit mirrors `up`.
    """

    kind = "variation"
    up: Function
    down: Function | None = None


@dataclass(frozen=True)
class Tagger(Part):
    """Any ONNX network, which gives the column score_NAME.

    Args:
        name: Its name in `fit` and `report`.
        files: An ONNX file, or K of them, of which file k scores the events with `event_id % K == k`. A relative path
            is looked for beside the file that defines the tagger, and then in the working directory.
        inputs: From jets, a dictionary with an array for each input of the network.
        score: From the list of the network's outputs, a number for each jet. By default it is the last column of the
            last output.
    """

    kind = "tagger"
    files: PathLike | Sequence[PathLike]
    inputs: Function
    score: Function | None = None

    def paths(self) -> list[Path]:
        """Where its files are."""
        names = [self.files] if isinstance(self.files, str | os.PathLike) else self.files
        if not names or not all(isinstance(name, str | os.PathLike) for name in names):
            raise self.error("`files` must be the path of an ONNX file, or a list of paths")
        folder = Path(self.defined_at[0]).parent
        paths = [Path(name).expanduser() for name in names]
        return [folder / path if (folder / path).exists() else path for path in paths]


# For each list of an analysis, what it may hold.
PART_TYPES: dict[str, tuple[type, ...]] = {
    "cuts": (Cut,),
    "observables": (Observable,),
    "event_observables": (Observable,),
    "regions": (Region,),
    "weights": (Weight, BTagging),
    "variations": (Variation,),
    "taggers": (Tagger,),
    "leaves": (str,),
}


@dataclass(frozen=True, kw_only=True)
class Analysis:
    """A whole analysis. Give it as `config=analysis`, or name it `analysis` in a file and give that as --config.

    Args:
        base: What it adds to: "default", "paper", "vh", the path of another analysis file, or an Analysis.
        settings: Sections of settings, as in a TOML file.
        cuts: Applied in order, after those of the base.
        observables: Of each jet.
        event_observables: Of each event.
        regions: No event may count for more than once over all of them, if they are to be fitted.
        weights: Each `Weight`, and perhaps one `BTagging`.
        variations: Of the constituents.
        taggers: Networks of your own, beside those of --models.
        leaves: Further Delphes leaves, such as "ScalarHT.HT", which become `events.ScalarHT.HT`.
    """

    base: "PathLike | Analysis | None" = "default"
    settings: Mapping[str, Mapping[str, object]] = field(default_factory=dict)
    cuts: Sequence[Cut] = ()
    observables: Sequence[Observable] = ()
    event_observables: Sequence[Observable] = ()
    regions: Sequence[Region] = ()
    weights: Sequence[Weight | BTagging] = ()
    variations: Sequence[Variation] = ()
    taggers: Sequence[Tagger] = ()
    leaves: Sequence[str] = ()
    defined_at: tuple[str, int] = field(default_factory=_caller, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        for name, types in PART_TYPES.items():
            given = getattr(self, name)
            is_one_item = isinstance(given, types) or not isinstance(given, Iterable)
            items = (given,) if is_one_item else tuple(given)
            for item in items:
                if not isinstance(item, types):
                    raise self._error(f"`{name}` must be a list of {types[0].__name__}, but holds {item!r:.60}")
            object.__setattr__(self, name, items)
        if not isinstance(self.settings, Mapping):
            raise self._error('`settings` must be a dictionary of sections, such as {"jet": {"min_pt": 300}}')
        for leaf in self.leaves:
            if leaf.count(".") != 1:
                raise self._error(f"the leaf '{leaf}' must be named as COLLECTION.LEAF, such as 'ScalarHT.HT'")

    def _error(self, cause: str) -> ColourtagError:
        file, line = self.defined_at
        return ColourtagError(f"{file}, line {line}: {cause}")
