"""Samples drawn from known distributions, for testing the statistics. They stand for no physics."""

import zlib
from dataclasses import replace

import numpy as np
import pyhf
from scipy import sparse

from colourtag.analysis.statistics.categories import Axis, Cuts, Region
from colourtag.analysis.statistics.likelihood import Likelihood
from colourtag.analysis.statistics.model import SIGNAL_STRENGTH, Category, Template
from colourtag.analysis.statistics.samples import Events, Process, Sample
from colourtag.analysis.statistics.settings import Fit
from colourtag.analysis.statistics.templates import FitInputs
from colourtag.analysis.statistics.workspace import workspace

AXIS = Axis("mass", tuple(np.linspace(50, 200, 16).tolist()), is_energy=True)
NO_CUTS = Cuts()
ONE_CUT = Cuts("score", (0.5,))


def events(name, mass, weight, score=0.0, region=0, regions=1):
    """Every argument but `mass` may be one value for all events."""
    count = len(mass)
    columns = {
        "mass": mass,
        "score": np.broadcast_to(score, count),
        "event_id": zlib.crc32(name.encode()) * 10**7 + np.arange(count),
    }
    factors = sparse.csc_array((np.ones(count), (np.broadcast_to(region, count), np.arange(count))), (regions, count))
    return Events(columns, np.broadcast_to(weight, count).astype(float), factors)


def process(name, values, weight, score=0.0, region=0, regions=1, **fields):
    nominal = events(name, values, weight, score, region, regions)
    return Process((Sample(name, nominal, float(np.mean(weight))),), **fields)


def falling(random, count, slope=80):
    """An exponential between the ends of AXIS."""
    return 50 - slope * np.log1p(-random.random(count) * -np.expm1(-150 / slope))


def inputs(processes, regions=1, cuts=NO_CUTS, axis=AXIS, **settings):
    names = [""] if regions == 1 else [f"r{number}" for number in range(regions)]
    return FitInputs(processes, tuple(Region(name, axis) for name in names), cuts, Fit(**settings))


def peak_on_background(seed, regions=4, size=1.0, cuts=ONE_CUT, **settings):
    """120 signal events on 3,000 of background, with `size` times as many simulated events as that has of data."""
    random = np.random.default_rng(seed)
    count = random.poisson(500 * size)
    signal = process(
        "signal",
        random.normal(125, 9, count),
        120 / 500 / size,
        random.beta(3, 1.5, count),
        random.integers(regions, size=count),
        regions,
        is_signal=True,
    )
    count = random.poisson(3000 * size)
    background = process(
        "background",
        falling(random, count),
        1 / size,
        random.beta(1, 3, count),
        random.integers(regions, size=count),
        regions,
        floats=True,
        tagger_uncertainty=0.2,
    )
    return inputs({"signal": signal, "background": background}, regions, cuts, **settings)


def with_process(fit_inputs, name, **fields):
    changed = replace(fit_inputs.processes[name], **fields)
    return replace(fit_inputs, processes={**fit_inputs.processes, name: changed})


def counting(signal, background, region=""):
    """A category with these spectra, and no uncertainty."""

    def template(name, spectrum, factor):
        nominal = np.atleast_1d(spectrum).astype(float)
        return Template(name, nominal, None, np.zeros((1, len(nominal))), {}, {}, factor)

    templates = {"s": template("s", signal, SIGNAL_STRENGTH), "b": template("b", background, None)}
    return Category(Region(region, AXIS), 0, np.arange(np.size(signal) + 1.0), templates, {})


def in_pyhf(model, counts):
    """pyhf's model and data, and a function that gives its parameters at a point of our likelihood."""
    specification = pyhf.Workspace(workspace(model, counts))
    pyhf_model = specification.model()
    likelihood = Likelihood(model, counts)

    def parameters(point):
        values = dict(zip(likelihood.parameters.names, point.values, strict=True))
        for name, bins in likelihood.prediction.bins.items():
            values |= {f"staterror_{name}[{number}]": factor for number, factor in enumerate(point.mc_factors[bins])}
        return [values.get(name, values.get(name.removesuffix("[0]"))) for name in pyhf_model.config.par_names]

    return pyhf_model, specification.data(pyhf_model), parameters


def pyhf_significance(model, data):
    """By pyhf's own fits."""
    config = model.config
    settings = config.suggested_init(), config.suggested_bounds(), config.suggested_fixed()
    return float(np.sqrt(pyhf.infer.test_statistics.q0(0, data, model, *settings)))
