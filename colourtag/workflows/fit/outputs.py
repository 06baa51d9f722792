"""The files of a fit."""

from collections.abc import Mapping
from pathlib import Path

import yaml

from colourtag.analysis.statistics.inference import BAND
from colourtag.analysis.statistics.model import Counts
from colourtag.analysis.statistics.preparation import Prepared
from colourtag.analysis.statistics.results import FitResults
from colourtag.analysis.statistics.scan import ScanPoint
from colourtag.analysis.statistics.stacks import Stack
from colourtag.analysis.statistics.workspace import workspace
from colourtag.common.files import write_json
from colourtag.plots import fit as plots
from colourtag.plots import labels, stacks
from colourtag.plots.style import plot_style
from colourtag.processors.storage.run_folder import Run
from colourtag.workflows.fit import exports
from colourtag.workflows.fit.saving import Row, save_figure, save_table

Stacks = Mapping[str, Stack]


def write_results(folder: Path, results: FitResults, before: Stacks, after: Stacks, counts: Counts) -> None:
    """Write results.json, validation.json and the tables."""
    write_json(folder / "results.json", results)
    if (checks := results["validation"]) is not None:
        write_json(folder / "validation.json", {"passes": all(check["passes"] for check in checks), "checks": checks})

    errors = results["comparison_mc_errors"]
    comparison = [
        {"tagger": name, "expected_significance": value, "mc_error": errors[name], "scope": results["scope"]}
        for name, value in results["comparison"].items()
    ]
    save_table(folder / "comparison.csv", comparison)
    save_table(folder / "ranking.csv", results["ranking"])
    yields = [
        {"category": name, "fit": when, "data": counts[name].sum(), "total": stack.total.sum(), **stack.yields()}
        for when, by_category in (("before", before), ("after", after))
        for name, stack in by_category.items()
    ]
    save_table(folder / "yields.csv", yields)
    if results["scan"]:
        save_table(folder / "scan.csv", [_scan_row(point) for point in results["scan"]["points"]])


def _scan_row(point: ScanPoint) -> Row:
    row: dict[str, object] = {"mass_gev": point["mass_gev"], "cross_section_pb": point["cross_section_pb"]}
    for deviations, limit in zip(BAND, point["expected_limits_pb"], strict=True):
        row[f"expected_limit_{deviations:+d}_sigma_pb" if deviations else "expected_limit_pb"] = limit
    return row | {
        "expected_limit_mc_error_pb": point["cross_section_pb"] * point["expected_limits_mc_errors"][BAND.index(0)],
        "observed_limit_pb": point["observed_limit_pb"],
        "local_p_value": point["local_p_value"],
        "method": point["method"],
    }


def write_model(folder: Path, prepared: Prepared, counts: Counts) -> None:
    """Write the model for other programs. Only a workspace can hold the free bins of a transfer factor."""
    model = prepared.model
    write_json(folder / "workspace.json", workspace(model, counts))
    if prepared.transfer_factor:
        return
    exports.write_shapes(folder / exports.SHAPES, model, counts)
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)  # several times faster, where PyYAML was built with it
    configuration = yaml.dump(exports.cabinetry_configuration(model, counts), Dumper=dumper, sort_keys=False)
    (folder / "cabinetry.yml").write_text(configuration, encoding="utf-8")
    (folder / "datacard.txt").write_text(exports.datacard(model), encoding="utf-8")


def write_figures(
    folder: Path, run: Run, results: FitResults, prepared: Prepared, before: Stacks, after: Stacks, counts: Counts
) -> None:
    """Write every figure, as PNG and as PDF."""
    model = prepared.model
    inputs = prepared.templates.inputs
    cut_labels = labels.cut_ranges(inputs.settings.tagger, inputs.cuts)
    column_labels = labels.columns(run)
    region_labels = {region.name: labels.formula(region.label) for region in run.outline.regions}
    colours = stacks.colours(before.values(), signals=results["signals"])

    with plot_style():
        for region in inputs.regions:
            categories = {name: category for name, category in model.items() if category.region == region}
            if not categories:
                continue
            conditions = [results["conditions"], labels.luminosity(results["luminosity_fb"])]
            if region.name:
                conditions.append(region_labels[region.name])
            for stem, drawn, title in (("templates", before, "Before the fit"), ("post_fit", after, "After the fit")):
                panels = [
                    stacks.Panel(
                        title=cut_labels[category.cut_range],
                        edges=category.edges,
                        stack=drawn[name],
                        counts=counts[name],
                        is_asimov=name not in prepared.data,
                    )
                    for name, category in categories.items()
                ]
                x_label = column_labels.get(region.axis.column, labels.plain(region.axis.column))
                figure = stacks.stacked(panels, x_label, colours, title, "; ".join(conditions))
                save_figure(folder / (f"{stem}_{region.name}" if region.name else stem), figure)

        save_figure(folder / "ranking", plots.ranking(results))
        save_figure(folder / "comparison", plots.comparison(results))
        save_figure(folder / "reach", plots.reach(results))
        if results["scan"]:
            save_figure(folder / "scan", plots.scan(results["scan"], results))
