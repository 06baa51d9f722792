"""Samples like the demo's, drawn from known mass spectra, give those spectra's significance. Run with -rP to see it.

Each drawn sample keeps the demo's weights, regions and scores. Only its masses are invented, to have a known answer.
"""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm
from support import DEMO, run

from colourtag.analysis.statistics.categories import Cuts
from colourtag.analysis.statistics.inference import expected_significance
from colourtag.analysis.statistics.likelihood import Likelihood
from colourtag.analysis.statistics.samples import Events, Sample
from colourtag.analysis.statistics.templates import Templates
from colourtag.models.tagger import SHIPPED
from colourtag.workflows.fit.inputs import read_inputs

pytestmark = pytest.mark.slow
MASS = "jet_softdrop_mass"
EDGES = np.linspace(50, 200, 46)
CENTRES = (EDGES[1:] + EDGES[:-1]) / 2


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("truth")
    shutil.copytree(SHIPPED / "reco" / "mass_blind", folder / "models" / "reco" / "mass_blind")
    finished = run(DEMO / "vh" / "samples.json", folder / "run", "vh", level="reco", models=folder / "models")
    return read_inputs(finished, finished.settings).inputs


def true_spectrum(process, cut_range, region):
    def gaussians(*terms):
        return sum(share * norm.pdf(CENTRES, mean, width) for share, mean, width in terms)

    if process in ("WH", "ZH"):
        return gaussians((0.6, 123, 6 + cut_range), (0.33, 112, 14), (0.07, 110, 50))
    if process in ("WZ", "ZZ"):
        return gaussians((0.8, 87, 8), (0.2, 90, 35))
    if process == "ttbar":
        return gaussians((0.4, 168, 12), (0.6, 135, 45))
    if process == "tW":
        return gaussians((1, 140, 50))
    return np.exp(-CENTRES / (130 if "400" in region else 80))


def events_and_spectra(demo, process, sample):
    """The sample's events in the fitted range, and the true mass spectrum of each."""
    mass = sample.nominal.columns[MASS]
    events = sample.nominal.where((EDGES[0] <= mass) & (mass < EDGES[-1]))
    places = zip(demo.cuts.failed(events), events.region_factors.toarray().argmax(axis=0), strict=True)
    spectra = np.reshape([true_spectrum(process, cut, demo.regions[row].name) for cut, row in places], (-1, 45))
    return events, spectra / spectra.sum(axis=1, keepdims=True)


def with_masses(events, rows, masses, factors=1.0):
    columns = {name: values[rows] for name, values in events.columns.items()} | {MASS: masses}
    return Events(columns, events.weight[rows] * factors, events.region_factors[:, rows])


@pytest.mark.parametrize("with_tagger", [True, False])
def test_the_significance_is_unbiased_and_its_error_is_right(demo, with_tagger):
    sources = {
        name: [(sample, *events_and_spectra(demo, name, sample)) for sample in process.samples]
        for name, process in demo.processes.items()
    }
    random = np.random.default_rng(1)

    def templates(make_events, smoothing=True):
        processes = {}
        for name, parts in sources.items():
            samples = tuple(Sample(sample.name, make_events(*rest), sample.mean_weight) for sample, *rest in parts)
            processes[name] = replace(demo.processes[name], samples=samples, rate_mc_error=0)
        settings = demo.settings.model_copy(update={"smoothing": smoothing})
        return Templates(
            replace(demo, processes=processes, settings=settings, cuts=demo.cuts if with_tagger else Cuts())
        )

    def drawn(events, spectra):
        rows = np.repeat(np.arange(len(spectra)), random.poisson(1, len(spectra)))
        bins = np.sum(spectra[rows].cumsum(axis=1) < random.random((len(rows), 1)), axis=1)
        return with_masses(events, rows, CENTRES[bins.clip(max=44)])

    def spread(power):
        """Each event in every bin. A power of 1 gives the true sums of weights, and 1/2 those of their squares."""
        return lambda events, spectra: with_masses(
            events, np.repeat(np.arange(len(spectra)), 45), np.tile(CENTRES, len(spectra)), spectra.ravel() ** power
        )

    exact = templates(spread(1), smoothing=False)
    model = exact.model(unmerged=[slot.name for slot in exact.layout.slots])
    squares = templates(spread(0.5), smoothing=False).spectra
    variance = sum(squares[name].variance for name, process in demo.processes.items() if not process.is_signal)
    background = np.concatenate([category.background for category in model.values()])
    likelihood = Likelihood(model)
    likelihood.mc_variance = np.concatenate(list(exact.rebinned(variance, model).values())) / background.clip(1e-9) ** 2
    truth = expected_significance(likelihood).value

    values, errors = np.transpose([expected_significance(Likelihood(templates(drawn).model())) for _ in range(100)])
    print(f"truth {truth:.2f}; mean {values.mean():.2f}; spread {values.std():.3f}; MC error {errors.mean():.3f}")
    assert values.mean() == pytest.approx(truth, rel=0.05)
    assert errors.mean() == pytest.approx(values.std(), rel=0.3)
