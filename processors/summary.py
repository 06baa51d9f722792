"""What a run read, added up from its chunks' counts and checked for results that would mislead."""

from typing import Any

from coffea.processor import accumulate

from colourtag.analysis.settings import Settings
from colourtag.processors.inputs.samples import Sample
from colourtag.processors.ledger import Ledger
from colourtag.processors.plan import FileState


def _rounded(counts: Any) -> Any:
    """Without the last digits, which depend on how the sums were divided into chunks."""
    if isinstance(counts, dict):
        return {key: _rounded(value) for key, value in counts.items()}
    return float(f"{counts:.12g}") if isinstance(counts, float) else counts


def _sums(counts: dict[str, Any]) -> dict[str, Any]:
    by_number = counts["sum_alternative_weights"]
    alternatives = [by_number[number] for number in sorted(by_number, key=int)]
    return {"events": counts["events"], "sum_weights": counts["sum_weights"], "sum_alternative_weights": alternatives}


def summarise(sample: Sample, files: list[FileState], ledger: Ledger) -> tuple[dict[str, Any], dict[str, Any]]:
    """The sample's entry in run.json, and its counts."""
    listed, total = [], None
    for state in files:
        counts = accumulate(ledger.counts(chunk) for chunk in state.chunks)
        listed.append(
            {"path": state.file.path, "uuid": state.uuid, "entries": state.entries, **_sums(_rounded(counts))}
        )
        total = accumulate([counts], total)
    total = _rounded(total)
    return {
        "metadata": sample.metadata.model_dump(),
        **_sums(total),
        "dropped": total["dropped"],
        "files": listed,
    }, total


def fault(sample: Sample, counts: dict[str, Any], settings: Settings) -> str | None:
    """Why the sample gives no meaningful result, if so."""
    if not counts["events"]:
        return None
    if not counts["labels"]:
        labelling = settings.labelling
        if labelling.method == "hadrons":
            return 'no event has a B hadron to label subjets with. Set `method = "partons"` under [labelling]'
        return (
            f"no event has a b parton of status {' or '.join(map(str, labelling.parton_statuses))} to label subjets "
            'with. Under [labelling], set `parton_statuses` to your generator\'s, or `method = "hadrons"`'
        )
    if sample.metadata.cross_section_pb and counts["sum_weights"] <= 0:
        return f"its event weights sum to {counts['sum_weights']:g}, so it cannot be normalised to its cross section"
    carriers = set(counts["events_with_alternative_weight"].values())
    if "event_weights" in settings.systematics.variations and carriers != {counts["events"]}:
        return "its events do not all have the same number of alternative weights, as `event_weights` needs"
    return None


def warnings_for(counts: dict[str, Any], level: str) -> list[str]:
    found = []
    causes = {"non_finite": "non-finite kinematics", "zero_pt": "zero pT"}
    if dropped := [f"{n} with {causes[cause]}" for cause, n in counts["dropped"][level].items() if n]:
        found.append(f"particles were left out: {' and '.join(dropped)}")
    if counts["events"] and not list(counts["cutflow"][level].values())[-1]["raw"]:
        found.append(f"none of its {counts['events']} events passed the selection")
    return found
