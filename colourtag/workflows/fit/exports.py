"""The model for other programs: one shapes file, a cabinetry configuration and a Combine datacard."""

from pathlib import Path

import hist
import numpy as np
from pydantic import JsonValue

from colourtag.analysis.statistics.model import Counts, Model, Template
from colourtag.analysis.statistics.processes import DATA
from colourtag.analysis.statistics.workspace import MEASUREMENT, free_factors
from colourtag.processors.storage.histogram_file import HistogramFile

SHAPES = "shapes.root"
SECTION_BREAK = "\n" + "-" * 40 + "\n"


def _placed(model: Model) -> list[tuple[str, str, Template]]:
    """Every template, with its category and its name."""
    return [(category, name, template) for category in model for name, template in model[category].templates.items()]


def _variations(template: Template) -> dict[str, np.ndarray]:
    """A nuisance that changes a shape has one histogram for each side, which holds its change of rate too."""
    spectra = {"nominal": template.nominal}
    for nuisance, (up, down) in template.shapes.items():
        up_rate, down_rate = template.rates.get(nuisance, (1, 1))
        spectra[f"{nuisance}Up"] = up_rate * up
        spectra[f"{nuisance}Down"] = down_rate * down
    return spectra


def _rates_alone(template: Template) -> dict[str, tuple[float, float]]:
    return {nuisance: factors for nuisance, factors in template.rates.items() if nuisance not in template.shapes}


def write_shapes(path: Path, model: Model, counts: Counts) -> None:
    """Write histograms at CATEGORY/PROCESS/nominal, and at CATEGORY/PROCESS/NUISANCEUp and …Down."""
    with path.open("wb") as stream:
        file = HistogramFile(stream, path.name)
        axes = {name: [hist.axis.Variable(category.edges, name="mass")] for name, category in model.items()}

        def add(category: str, process: str, variation: str, values: np.ndarray, variances: np.ndarray) -> None:
            with_overflows = np.pad(np.stack([values, variances], axis=1), ((1, 1), (0, 0)))
            file.add(f"{category}/{process}", variation, axes[category], with_overflows)

        shaping = {nuisance for _, _, template in _placed(model) for nuisance in template.shapes}
        for category in model:
            add(category, DATA, "nominal", counts[category], counts[category])
        for category, name, template in _placed(model):
            variances = np.zeros(len(template.nominal)) if template.variance is None else template.variance
            for variation, values in _variations(_with_flat_shapes(template, shaping)).items():
                add(category, name, variation, values, variances)
        file.finish()


def _with_flat_shapes(template: Template, shaping: set[str]) -> Template:
    """A datacard gives each nuisance one type. So one that changes a shape anywhere needs histograms everywhere."""
    flat = {nuisance: (template.nominal, template.nominal) for nuisance in template.rates if nuisance in shaping}
    return template._replace(shapes=flat | dict(template.shapes))


def cabinetry_configuration(model: Model, counts: Counts) -> dict[str, JsonValue]:
    """The configuration from which cabinetry builds the model, with the histograms of `write_shapes`."""
    placed = _placed(model)
    templates = {name: template for _, name, template in placed}

    samples: list[JsonValue] = [{"Name": DATA, "SamplePath": DATA, "Data": True}]
    for name, template in templates.items():
        categories: list[JsonValue] = [category for category, other, _ in placed if other == name]
        samples.append(
            {"Name": name, "SamplePath": name, "Regions": categories, "DisableStaterror": template.variance is None}
        )

    factors = free_factors(model, counts)
    norm_factors: list[JsonValue] = []
    for factor in factors:
        scaled: list[JsonValue] = [
            name for name, template in templates.items() if template.factor and template.factor.name == factor.name
        ]
        norm_factors.append({"Name": factor.name, "Samples": scaled, "Nominal": 1, "Bounds": [0.0, factor.highest]})

    return {
        "General": {
            "Measurement": MEASUREMENT,
            "POI": factors[0].name,
            "HistogramFolder": "cabinetry_histograms/",
            "InputPath": SHAPES + ":{RegionPath}/{SamplePath}/{VariationPath}",
            "VariationPath": "nominal",
        },
        "Regions": [{"Name": name, "RegionPath": name} for name in model],
        "Samples": samples,
        "Systematics": [systematic for place in placed for systematic in _cabinetry_systematics(*place)],
        "NormFactors": norm_factors,
    }


def _cabinetry_systematics(category: str, process: str, template: Template) -> list[JsonValue]:
    def systematic(nuisance: str, kind: str, up: JsonValue, down: JsonValue) -> JsonValue:
        return {
            "Name": f"{nuisance}_{category}_{process}",
            "ModifierName": nuisance,
            "Type": kind,
            "Regions": category,
            "Samples": process,
            "Up": up,
            "Down": down,
        }

    rates = [
        systematic(nuisance, "Normalization", {"Normalization": up - 1}, {"Normalization": down - 1})
        for nuisance, (up, down) in _rates_alone(template).items()
    ]
    shapes = [
        systematic(nuisance, "NormPlusShape", {"VariationPath": f"{nuisance}Up"}, {"VariationPath": f"{nuisance}Down"})
        for nuisance in template.shapes
    ]
    return rates + shapes


def datacard(model: Model) -> str:
    """The text of a Combine datacard, for the histograms of `write_shapes`."""
    categories, names, templates = zip(*_placed(model), strict=True)
    by_name: dict[str, Template] = dict(zip(names, templates, strict=True))

    # Signals count down from 0, and backgrounds up from 1.
    signals = [name for name, template in by_name.items() if template.is_signal]
    backgrounds = [name for name, template in by_name.items() if not template.is_signal]
    numbers = {name: -number for number, name in enumerate(signals)}
    numbers |= {name: number for number, name in enumerate(backgrounds, 1)}

    header = [
        ["bin", "", *categories],
        ["process", "", *names],
        ["process", "", *(str(numbers[name]) for name in names)],
        ["rate", "", *(f"{template.nominal.sum():.8g}" for template in templates)],
    ]
    nuisances = _nuisance_rows(templates)
    widths = [max(map(len, column)) for column in zip(*header, *nuisances, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in header + nuisances]
    for name in backgrounds:
        if factor := by_name[name].factor:
            lines.append(f"{factor.name} rateParam * {name} 1 [0,{factor.highest:g}]")

    sections = [
        [f"imax {len(model)}", f"jmax {len(numbers) - 1}", f"kmax {len(nuisances)}"],
        [f"shapes * * {SHAPES} $CHANNEL/$PROCESS/nominal $CHANNEL/$PROCESS/$SYSTEMATIC"],
        ["bin " + " ".join(model), "observation" + " -1" * len(model)],
        lines[: len(header)],
        [*lines[len(header) :], "* autoMCStats 0 0"],
    ]
    return SECTION_BREAK.join("\n".join(section) for section in sections) + "\n"


def _nuisance_rows(templates: tuple[Template, ...]) -> list[list[str]]:
    shaping = dict.fromkeys(nuisance for template in templates for nuisance in template.shapes)
    scaling = dict.fromkeys(
        nuisance for template in templates for nuisance in template.rates if nuisance not in shaping
    )
    rows = []
    for nuisance in scaling:
        factors = [template.rates.get(nuisance) for template in templates]
        rows.append([nuisance, "lnN", *(f"{pair[1]:.6g}/{pair[0]:.6g}" if pair else "-" for pair in factors)])
    for nuisance in shaping:
        acts = [nuisance in template.shapes or nuisance in template.rates for template in templates]
        rows.append([nuisance, "shape", *("1" if is_acting else "-" for is_acting in acts)])
    return rows
