"""The records of older run folders, in today's form. Their files are never changed."""

import hashlib
import json
from pathlib import Path
from typing import Any

from colourtag.analysis.observables import observables
from colourtag.analysis.observables.declaration import ABOVE
from colourtag.common.typed_files import read_json
from colourtag.processors.histograms import Column
from colourtag.processors.storage import format_2
from colourtag.processors.storage.table_files import PARTS, table_folder

HISTOGRAMS_OF_FORMAT_1 = (
    *("jet_pt", "jet_y", "jet_phi", "jet_mass", "jet_softdrop_mass", "mbb", "n_constituents", "n_subjets"),
    *("t_par_a", "t_par_b", "t_perp_a", "t_perp_b", "theta_a", "theta_b", "colour_ring", "d2"),
)


OldRecord = dict[str, Any]  # a run.json of an earlier format, which has no type of its own


def from_format_2(record: OldRecord) -> OldRecord:
    """Its jet tables have no columns for the regions. format_2.py works those out from the `parameters`."""
    record = format_2.with_fit_settings(record)
    settings = dict(record["settings"])
    outline = format_2.outline(settings).model_dump(mode="json")
    parameters = {"channels": settings.pop("channels", {})}
    samples = {name: {"other_metadata": {}} | sample for name, sample in record["samples"].items()}
    return record | {
        "settings": settings,
        "parameters": parameters,
        "outline": outline,
        "leaves": [],
        "samples": samples,
    }


def from_format_1(record: OldRecord, folder: Path) -> OldRecord:
    """As format 2 would have it. `folder` is the run's."""
    built_in = [observables()[name] for name in HISTOGRAMS_OF_FORMAT_1]
    columns = [
        Column(item.name, *item.bins, item.label, item.latex, item.placeholder) for item in built_in if item.bins
    ]
    columns += [Column(name, *axis) for name, axis in record["observables"].items()]
    scores = {
        level: [Column(f"score_{name}", 50, 0, ABOVE, f"{name} score") for name in taggers]
        for level, taggers in record["models"].items()
    }
    cutflow = read_json(folder / "cutflow.json") if (folder / "cutflow.json").exists() else {}
    samples, files = {}, ["cutflow.json", "histograms.root"]
    for name, sample in record["samples"].items():
        flows = cutflow.get(name, {})
        jets = {f"nominal/{level}": list(flow.values())[-1]["raw"] for level, flow in flows.items()}
        squares = next((flow["all"]["sum_squared_weights"] for flow in flows.values()), 0.0)
        samples[name] = sample | {"jets": jets, "sum_squared_weights": squares}
        for table in (f"{variation}/{level}" for variation in record["variations"] for level in record["levels"]):
            files += [path.relative_to(folder).as_posix() for path in (folder / table_folder(table, name)).glob(PARTS)]
    return record | {
        "results": hashlib.sha256(json.dumps(record).encode()).hexdigest()[:16],
        "recipe": {},
        "settings": record["settings"] | {"leptons": {"remove": False}, "pileup": {"subtract": False}},
        "columns": {level: [column._asdict() for column in (*columns, *own)] for level, own in scores.items()},
        "samples": samples,
        "files": dict.fromkeys(files),  # their sizes were not recorded
        "timing": record["timing"] | {"is_unchanged": False},
    }
