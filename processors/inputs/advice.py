"""What to tell a user whose events do not suit the analysis. Each piece of advice is tried on those events first."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from colourtag.analysis.objects.events import Events
from colourtag.analysis.settings import Level, Settings
from colourtag.common.errors import ColourtagError, UnsuitableError
from colourtag.processors.inputs.batches import Batch
from colourtag.processors.inputs.leaves import LackError, Needs, is_from_delphes, not_from_delphes


class Change(NamedTuple):
    """One thing that a user could do differently."""

    words: str = ""
    settings: tuple[tuple[str, object], ...] = ()  # pairs of "section.key" and its new value
    level: Level | None = None


NO_CHANGE = Change()
TOWERS = Change(
    'set `constituents = "towers"` under [reco], with --models none since the shipped taggers do not know such jets',
    (("reco.constituents", "towers"),),
)
HADRONS = Change('set `method = "hadrons"` under [labelling]', (("labelling.method", "hadrons"),))
LEADING = Change('set `method = "leading"` under [labelling]', (("labelling.method", "leading"),))
PAPER = Change(
    'use the paper\'s labels: --config paper, or `base = "paper"` as the first line of your settings',
    (("labelling.method", "partons"),),
)
NO_WEIGHTS = Change(
    "use an analysis without b-tagging by weights, such as the default", (("b_tagging.weights", False),)
)


# Reads the events for an analysis with these needs, or raises LackError.
Attempt = Callable[[Needs], Events]


def refusal(lack: LackError, batch: Batch, needs: Needs, attempt: Attempt) -> UnsuitableError:
    """An error that names the file, what the `batch` lacks, and a way out if an `attempt` finds one."""
    if not is_from_delphes(batch.catalogue):
        return not_from_delphes(batch.source)
    return UnsuitableError(f"{batch.source}: {lack.cause}. {_advice(lack, batch, needs, attempt)}")


def _advice(lack: LackError, batch: Batch, needs: Needs, attempt: Attempt) -> str:
    for changes in sorted(_combinations(batch, needs), key=len):
        if changes and _lack_with(changes, needs, attempt) is None:
            way_out = ", and ".join(change.words for change in changes)
            return f"{lack.renaming} Otherwise, {way_out}." if lack.renaming else f"To go on, {way_out}."
    if lack.renaming:
        return lack.renaming

    least_demanding = [LEADING, NO_WEIGHTS]
    at_reco = _lack_with([*least_demanding, Change(level="reco")], needs, attempt)
    at_truth = _lack_with([*least_demanding, Change(level="truth")], needs, attempt)
    if at_reco is None or at_truth is None:
        return "This file cannot serve this analysis, because no setting makes up for that."
    return f"This file cannot serve, because it fails at both levels. Reco: {at_reco}. Truth: {at_truth}."


def _combinations(batch: Batch, needs: Needs) -> Iterator[list[Change]]:
    """Among those of equal length, the ones that keep most of the user's analysis come first."""
    levels = [NO_CHANGE, Change("use --level reco", level="reco"), Change("use --level truth", level="truth")]
    labels = [NO_CHANGE, HADRONS, PAPER, *_own_statuses(batch, needs), LEADING]
    for changes in itertools.product([NO_CHANGE, NO_WEIGHTS], labels, levels, [NO_CHANGE, TOWERS]):
        yield [change for change in changes if change is not NO_CHANGE]


def _own_statuses(batch: Batch, needs: Needs) -> list[Change]:
    """Where all b quarks have one status, as those from DelphesLHEF have, they are the hard process's."""
    name = needs.collection_name("particles")
    if not {"PID", "Status"} <= set(batch.catalogue.get(name, ())):
        return []
    leaves = batch.collection(name, ["PID", "Status"])
    is_b_quark = np.abs(leaves["PID"].values) == 5
    statuses = np.unique(np.abs(leaves["Status"].values[is_b_quark])).tolist()
    if len(statuses) != 1:
        return []
    words = f'set `method = "partons"` and `parton_statuses` to {statuses} under [labelling]'
    return [Change(words, (("labelling.method", "partons"), ("labelling.parton_statuses", tuple(statuses))))]


def _lack_with(changes: list[Change], needs: Needs, attempt: Attempt) -> str | None:
    """What the events would still lack after these changes."""
    settings, levels = needs.settings, needs.levels
    for change in changes:
        settings = settings.changed(dict(change.settings))
        levels = (change.level,) if change.level else levels
    if not _is_possible(settings):
        return "settings that go together"
    try:
        events = attempt(replace(needs, settings=settings, levels=levels))
    except LackError as lack:
        return lack.cause
    except ColourtagError as error:
        return str(error).partition(": ")[2].rstrip(".")
    if events.b_partons and not len(events.b_partons.rows):
        return "b partons"
    return None


def _is_possible(settings: Settings) -> bool:
    return not (settings.b_tagging.weights and settings.labelling.method == "partons")
