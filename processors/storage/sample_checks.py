"""Faults that show only when a sample's chunks are taken together, and would make its yield wrong."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from colourtag.analysis.settings import Settings
from colourtag.common.errors import ColourtagError
from colourtag.processors.accumulation import Output, require_weights
from colourtag.processors.inputs.record import no_partons
from colourtag.processors.inputs.samples import Sample
from colourtag.processors.table_columns import is_first_of_event

WIDEST_WEIGHT_RATIO = 10  # between the mean magnitudes of two files
LEAST_NET_SHARE, LEAST_SIGNIFICANCE = 0.1, 3  # of the sum of weights, against the sum of their magnitudes
SURELY_SOME = 20  # labels that a file would have at the rate of the others
OTHER_LABELS = 'Under [labelling], set `parton_statuses` to your generator\'s, or `method = "hadrons"`'


def check_sample(sample: Sample, by_file: Mapping[str, Output], total: Output, settings: Settings) -> None:
    require_weights(sample.name, total)
    by_file = {path: counts for path, counts in by_file.items() if counts["events"]}
    checks = (_lacks_labels, _mixes_weights, _cancels, _mixes_alternatives) if by_file else ()
    for check in checks:
        if fault := check(sample, by_file, total, settings):
            raise ColourtagError(f"sample '{sample.name}': {fault}.")


def _lacks_labels(sample: Sample, by_file: Mapping[str, Output], total: Output, settings: Settings) -> str | None:
    method = settings.labelling.method
    if method == "partons" and not total["labels"]:
        return f"{next(iter(by_file))}: {no_partons(settings)}. {OTHER_LABELS}"
    most_labels_per_event = max(counts["labels"] / counts["events"] for counts in by_file.values())
    if method == "leading" or most_labels_per_event <= 1:
        return None
    for path, counts in by_file.items():
        if not counts["labels"] and most_labels_per_event * counts["events"] > SURELY_SOME:
            return f"{path}: has no {method} to label subjets with, though other files of the sample have"
    return None


def _mixes_weights(sample: Sample, by_file: Mapping[str, Output], total: Output, settings: Settings) -> str | None:
    if sample.metadata.generator.built_in:
        return None  # its weights are on one scale, and a small job is only thinned less than a large one
    means = {path: counts["sum_weight_magnitudes"] / counts["events"] for path, counts in by_file.items()}
    lightest, heaviest = min(means, key=means.__getitem__), max(means, key=means.__getitem__)
    if means[heaviest] <= WIDEST_WEIGHT_RATIO * means[lightest]:
        return None
    return (
        f"events weigh about {means[heaviest]:.2g} in {heaviest}, but {means[lightest]:.2g} in {lightest}. Files that "
        "were generated differently need a sample and a cross section each; a shared `process` joins them"
    )


def _cancels(sample: Sample, by_file: Mapping[str, Output], total: Output, settings: Settings) -> str | None:
    if not sample.metadata.cross_section_pb:
        return None
    net, magnitudes = total["sum_weights"], total["sum_weight_magnitudes"]
    share = net / magnitudes if magnitudes else 0.0
    from_signs = np.sqrt(max(1 - share**2, 0) * total["sum_squared_weights"])  # the error that they give the sum
    if share > LEAST_NET_SHARE and net > LEAST_SIGNIFICANCE * from_signs:
        return None
    return (
        f"its event weights cancel, to {net:.3g} ± {from_signs:.2g} from magnitudes of {magnitudes:.3g}, so it cannot "
        "be normalised to its cross section"
    )


def _mixes_alternatives(sample: Sample, by_file: Mapping[str, Output], total: Output, settings: Settings) -> str | None:
    carriers = set(total["events_with_alternative_weight"].values())
    if settings.systematics.uses_alternative_weights and carriers != {total["events"]}:
        return "its events do not all have the same number of alternative weights, as `event_weights` needs"
    return None


class RepeatFinder:
    """Finds selected events that are in two files, as those of a merged file and of its parts are."""

    def __init__(self) -> None:
        self._files: list[tuple[str, str]] = []
        self._ids: list[np.ndarray] = []
        self._pts: list[np.ndarray] = []

    def add(self, sample: str, path: str, table: pa.Table) -> None:
        first = is_first_of_event(table)
        self._files.append((sample, path))
        self._ids.append(table["event_id"].to_numpy()[first])
        self._pts.append(table["jet_pt"].to_numpy()[first].astype(np.float32))

    def check(self) -> None:
        ids = np.concatenate(self._ids)
        jet_pts = np.concatenate(self._pts)
        ends = np.cumsum([len(part) for part in self._ids])
        order = np.argsort(ids, kind="stable")
        for place in np.flatnonzero(np.diff(ids[order]) == 0):
            row, other_row = order[place : place + 2]
            sample, path = self._files[np.searchsorted(ends, row, "right")]
            other_sample, other_path = self._files[np.searchsorted(ends, other_row, "right")]
            # Two samples may hold the same generated events, each through another detector.
            is_same_event = sample == other_sample or jet_pts[row] == jet_pts[other_row]
            if path != other_path and is_same_event:
                raise ColourtagError(
                    f"{other_path} (in '{other_sample}') holds events of {path} (in '{sample}'), so they would count "
                    "twice. List a merged file or its parts, not both."
                )
