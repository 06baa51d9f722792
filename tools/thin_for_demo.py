"""Make the events of `colourtag demo vh` from a run of the full samples. See docs/generating.md.

python tools/thin_for_demo.py RUN_DIR colourtag/demo_events/vh

Only selected events stay, and of those more of the ones that count much in the fit. Their weights make up for the rest.
"""

import sys
from pathlib import Path

import awkward as ak
import numpy as np
import uproot

import colourtag
from colourtag.analysis.statistics.metrics import Scored, cut_for
from colourtag.common.files import write_json
from colourtag.processors.inputs import skims
from colourtag.processors.inputs.record import B_HADRON, CHARM_HADRON, PIDS
from colourtag.processors.inputs.skim_records import Served, SkimRecord, deciding_settings
from colourtag.workflows.fit.axes import fitted_regions

EVENTS = 9300  # that fit into 15 MB
FEWEST = {"signal": 200, "background": 200, "other": 60}  # of a sample, by its role
CATEGORY_FACTORS = (4.0, 1.8, 1.0)  # the tightest first
BEYOND_FIT, INCLUSIVE_PAIRS = 0.15, 0.2  # outside the mass range; b pairs that give only a rate
OF_TOP_PAIRS = 0.4  # most of their weight is in the control regions
HADRONS = [*PIDS[B_HADRON], *PIDS[CHARM_HADRON]]


def importance(run: colourtag.Run, sample: str, jets: ak.Array, cuts: list[float]) -> np.ndarray:
    fit = run.settings.fit
    expected = (jets.weight * jets.tag_weight).to_numpy() * run.scale(sample)
    category = np.sum([jets[f"score_{fit.tagger}"].to_numpy() < cut for cut in cuts], axis=0)
    mass = jets[fit.mass].to_numpy()
    edges = fitted_regions(run, fit)[0].axis.edges
    in_range = (edges[0] < mass) & (mass < edges[-1])
    is_pair = ((jets.flavour_a == 5) & (jets.flavour_b == 5)).to_numpy()
    gives_rate = is_pair & (run.samples[sample].process in dict(fit.b_pairs))
    factor = np.where(in_range, np.take(CATEGORY_FACTORS, category), BEYOND_FIT)
    factor *= OF_TOP_PAIRS if run.samples[sample].process == "ttbar" else 1
    return np.abs(expected) * np.where(gives_rate, INCLUSIVE_PAIRS, factor)


def thinned(jets: ak.Array, chance: np.ndarray) -> ak.Array:
    """Every so-many-th jet, in an order that keeps each flavour's yield nearly exact."""
    order = np.lexsort([jets[name].to_numpy() for name in ("event_id", "channel", "flavour_b", "flavour_a")])
    kept = np.sort(order[np.diff(np.floor(0.5 + np.cumsum(chance[order])), prepend=0) > 0])
    jets = ak.with_field(jets[kept], 1 / chance[kept], "factor")
    parts = []
    for file in dict.fromkeys(jets.file.tolist()):
        own = jets[jets.file == file]
        events = colourtag.read_events(file, config="vh")[own.entry]
        events = ak.with_field(events, events.Event.Weight * own.factor, ("Event", "Weight"))
        parts.append(ak.with_field(events, ak.zip({"ID": ak.singletons(own.event_id)}), "Skim"))
    return ak.concatenate(parts)


def _rounded(values: ak.Array) -> ak.Array:
    return ak.unflatten(skims.with_fewer_bits(ak.flatten(values).to_numpy()), ak.num(values))


def write(path: Path, events: ak.Array, run: colourtag.Run, sample: str) -> None:
    """As a skim for the reco level, whose first event carries the sums of the whole sample."""
    branches = {name: events[name] for name in events.fields}
    particles = events.Particle[["PID", "PT", "Eta", "Phi", "Mass"]]
    is_hadron = ak.unflatten(np.isin(abs(ak.flatten(particles.PID).to_numpy()), HADRONS), ak.num(particles))
    branches["Particle"] = particles[is_hadron & (particles.PT > 0.9 * run.settings.labelling.min_pt)]
    for name, collection in branches.items():
        leaves = {leaf: collection[leaf] for leaf in collection.fields}
        branches[name] = ak.zip(leaves | {leaf: _rounded(leaves[leaf]) for leaf in skims.KINEMATICS if leaf in leaves})

    branches["MissingET"] = ak.with_field(branches["MissingET"], ak.zeros_like(events.MissingET.MET), "Eta")
    about, is_first = run.info["samples"][sample], ak.singletons(np.arange(len(events)) == 0)
    sums = {"Events": "events", "SumWeights": "sum_weights", "SumMagnitudes": "sum_weights"}
    sums["SumSquares"] = "sum_squared_weights"
    branches["Skim"] = ak.zip({"ID": events.Skim.ID} | {leaf: is_first * about[key] for leaf, key in sums.items()})
    lowest_vector_pt = run.info["parameters"]["channels"]["vector_pt_edges"][0]
    served = Served(settings=deciding_settings(run.settings), min_vector_pt=lowest_vector_pt)
    energy_tev = run.samples[sample].generator.energy_tev
    record = SkimRecord(analyses=[served], levels=["reco"], room=1.0, energy_tev=energy_tev).as_bytes()
    branches["SkimRecord"] = ak.zip({"Byte": ak.from_regular(np.tile(record, (len(events), 1)))})
    branches = {name: ak.drop_none(array) for name, array in branches.items() if "Weight" not in name}
    with uproot.recreate(path, compression=uproot.LZMA(9)) as file:
        skims.make_tree(file, "Delphes", branches).extend(branches)


def main(run: colourtag.Run, folder: Path) -> None:
    score = f"score_{run.settings.fit.tagger}"
    columns = ["file", "entry", "event_id", "weight", "tag_weight", "channel", "flavour_a", "flavour_b"]
    jets = {name: run.jets(name, "reco", [*columns, score, run.settings.fit.mass]) for name in run.with_role(*FEWEST)}
    signal, weight = run.pooled(run.with_role("signal"), "reco", [score])
    shares = np.atleast_1d(run.settings.fit.signal_efficiency)
    cuts = [cut_for(Scored(signal[score].to_numpy(), weight), share) for share in shares]
    wishes = {name: importance(run, name, found, cuts) for name, found in jets.items()}
    per_importance = EVENTS / sum(wish.sum() for wish in wishes.values())

    folder.mkdir(exist_ok=True)
    listing = {}
    for name, wish in wishes.items():
        chance = (wish * max(per_importance, FEWEST[run.samples[name].role] / wish.sum())).clip(1e-9, 1)
        write(folder / f"{name}.root", thinned(jets[name], chance), run, name)
        metadata = run.samples[name].model_dump(mode="json", exclude_defaults=True)
        listing[name] = {"files": [f"{name}.root"], "metadata": metadata | {"skim_jet_pt": run.settings.jet.min_pt}}
    write_json(folder / "samples.json", listing)


if __name__ == "__main__":
    main(colourtag.Run(sys.argv[1]), Path(sys.argv[2]))
