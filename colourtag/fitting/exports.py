"""The model for other programs: one shapes file, a cabinetry configuration and a Combine datacard."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import hist
import numpy as np

from colourtag.analysis.statistics.templates import Category
from colourtag.analysis.statistics.workspace import (
    FLOATING_BOUNDS,
    MEASUREMENT,
    SIGNAL_STRENGTH,
    floating_name,
    free_parameters,
)
from colourtag.fitting.processes import DATA
from colourtag.processors.storage.histogram_file import HistogramFile

SHAPES = "shapes.root"
Categories = Mapping[str, Category]


def write_shapes(path: Path, categories: Categories, data: Mapping[str, np.ndarray]) -> None:
    """Histograms at CHANNEL/SAMPLE/nominal, and at CHANNEL/SAMPLE/NUISANCEUp and …Down."""
    axes = {name: [hist.axis.Variable(category.edges, name="mass")] for name, category in categories.items()}
    with path.open("wb") as stream:
        file = HistogramFile(stream, path.name)
        for name, category in categories.items():
            spectra = {(DATA, "nominal"): (data[name], data[name])}
            for sample, template in category.templates.items():
                spectra[sample, "nominal"] = template.nominal, template.variance
                for nuisance, (up, down) in template.shapes.items():
                    spectra[sample, f"{nuisance}Up"] = up, template.variance
                    spectra[sample, f"{nuisance}Down"] = down, template.variance
            for (sample, variation), contents in spectra.items():
                with_overflows = np.pad(np.stack(contents, axis=1), ((1, 1), (0, 0)))
                file.add(f"{name}/{sample}", variation, axes[name], with_overflows)
        file.finish()


def cabinetry_configuration(categories: Categories, data: Mapping[str, np.ndarray]) -> dict[str, Any]:
    homes: dict[str, list[str]] = {}
    scaled: dict[str, set[str]] = {}
    systematics = []
    for name, category in categories.items():
        for sample, template in category.templates.items():
            homes.setdefault(sample, []).append(name)
            if template.is_signal or template.floats:
                scaled.setdefault(SIGNAL_STRENGTH if template.is_signal else floating_name(sample), set()).add(sample)
            kinds: list[tuple[str, str, Any, Any]] = [
                ("Normalization", n, {"Normalization": up - 1}, {"Normalization": down - 1})
                for n, (up, down) in template.rates.items()
            ]
            kinds += [
                ("NormPlusShape", n, {"VariationPath": f"{n}Up"}, {"VariationPath": f"{n}Down"})
                for n in template.shapes
            ]
            systematics += [
                {"Name": f"{nuisance}_{name}_{sample}", "ModifierName": nuisance, "Type": kind}
                | {"Regions": name, "Samples": sample, "Up": up, "Down": down}
                for kind, nuisance, up, down in kinds
            ]
    return {
        "General": {
            "Measurement": MEASUREMENT,
            "POI": SIGNAL_STRENGTH,
            "HistogramFolder": "cabinetry_histograms/",
            "InputPath": SHAPES + ":{RegionPath}/{SamplePath}/{VariationPath}",
            "VariationPath": "nominal",
        },
        "Regions": [{"Name": name, "RegionPath": name} for name in categories],
        "Samples": [
            {"Name": DATA, "SamplePath": DATA, "Data": True},
            *({"Name": sample, "SamplePath": sample, "Regions": regions} for sample, regions in homes.items()),
        ],
        "Systematics": systematics,
        "NormFactors": [
            {"Name": name, "Samples": sorted(scaled[name]), "Nominal": 1, "Bounds": list(bounds)}
            for name, bounds in free_parameters(categories, data).items()
        ],
    }


def datacard(categories: Categories) -> str:
    columns = [
        (name, sample, template)
        for name, category in categories.items()
        for sample, template in category.templates.items()
    ]
    # Signals count down from 0, backgrounds up from 1.
    signals, backgrounds = (dict.fromkeys(s for _, s, t in columns if t.is_signal == kind) for kind in (True, False))
    number = {sample: -n for n, sample in enumerate(signals)} | {sample: n for n, sample in enumerate(backgrounds, 1)}
    rows = [
        ["bin", "", *(name for name, _, _ in columns)],
        ["process", "", *(sample for _, sample, _ in columns)],
        ["process", "", *(str(number[sample]) for _, sample, _ in columns)],
        ["rate", "", *(f"{template.nominal.sum():.8g}" for _, _, template in columns)],
    ]
    for nuisance in dict.fromkeys(name for _, _, template in columns for name in template.rates):
        factors = (template.rates.get(nuisance) for _, _, template in columns)
        rows.append([nuisance, "lnN", *(f"{pair[1]:.6g}/{pair[0]:.6g}" if pair else "-" for pair in factors)])
    for nuisance in dict.fromkeys(name for _, _, template in columns for name in template.shapes):
        rows.append([nuisance, "shape", *("1" if nuisance in template.shapes else "-" for _, _, template in columns)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    floating = dict.fromkeys(sample for _, sample, template in columns if template.floats)
    lines += [
        "{} rateParam * {} 1 [{:g},{:g}]".format(floating_name(name), name, *FLOATING_BOUNDS) for name in floating
    ]
    sections = [
        [f"imax {len(categories)}", f"jmax {len(number) - 1}", f"kmax {len(rows) - 4}"],
        [f"shapes * * {SHAPES} $CHANNEL/$PROCESS/nominal $CHANNEL/$PROCESS/$SYSTEMATIC"],
        ["bin " + " ".join(categories), "observation" + " -1" * len(categories)],
        lines[:4],
        [*lines[4:], "* autoMCStats 0 1"],
    ]
    return f"\n{'-' * 40}\n".join("\n".join(section) for section in sections) + "\n"
