"""A fit's results in words."""

from collections.abc import Iterator, Sequence

from colourtag.analysis.settings import Settings
from colourtag.analysis.statistics.categories import Cuts
from colourtag.analysis.statistics.goodness import LEAST_P_VALUE, Goodness
from colourtag.analysis.statistics.inference import BAND
from colourtag.analysis.statistics.results import FitResults
from colourtag.analysis.statistics.scan import Scan
from colourtag.analysis.statistics.templates import FitInputs
from colourtag.analysis.statistics.toys import FEWEST_EVENTS


def cuts_in_words(tagger: str, cuts: Cuts) -> str:
    if not cuts.values:
        return "no tagger"
    comparison = ">" if cuts.sign > 0 else "<"
    values = ", ".join(f"{value:.3g}" for value in cuts.values)
    return f"{tagger} {comparison} {values}"


def b_tagging_in_words(settings: Settings, tags_by_flavour: bool) -> str:
    if tags_by_flavour:
        return "by weights for b, charm and light subjets"
    subjets = "the two hardest subjets" if settings.labelling.method == "leading" else "two true b-subjets"
    return f"{subjets}, each tagged at {settings.fit.b_tagging_efficiency:.0%}, and no mistags"


def scope(inputs: FitInputs, absent: Sequence[str], b_tagging: str) -> str:
    """What must stand beside any significance.

    Args:
        inputs: of the fit.
        absent: the backgrounds that the settings name, and that the run has no samples of.
        b_tagging: how it is done, in words.
    """
    backgrounds = [name for name, process in inputs.processes.items() if not process.is_signal]
    if inputs.from_data:
        backgrounds = [name for name in backgrounds if name != inputs.from_data]
        backgrounds.append(f"{inputs.from_data} (by a transfer factor)")
    missing = f" The settings also name {', '.join(absent)}, which the run has no samples of." if absent else ""
    return f"Backgrounds: only {', '.join(backgrounds)}.{missing} b-tagging: {b_tagging}."


def summary(results: FitResults, inputs: FitInputs) -> str:
    """The lines that `colourtag fit` prints."""
    lines = [_what_was_fitted(results, inputs), _signals(results, inputs), results["scope"]]
    if transfer_factor := results["transfer_factor"]:
        chooser = "an F-test" if transfer_factor["f_tests"] else "the settings"
        in_column, in_position = transfer_factor["order"]
        lines.append(
            f"Transfer factor: order {in_column} in the fitted column and {in_position} across regions, by {chooser}."
        )
    goodness = results["goodness_of_fit"]
    if goodness["regions"]:
        lines.append(_goodness(goodness))
    if goodness["describes_data"]:
        lines += _numbers(results)
    else:
        lines.append("The model does not describe the data, so there is no signal strength, significance or limit.")
    return "\n".join(lines)


def _what_was_fitted(results: FitResults, inputs: FitInputs) -> str:
    columns = " and ".join(dict.fromkeys(region.axis.column for region in inputs.regions))
    if results["injected"] is None:
        source = results["data"]
    else:
        source = f"Asimov data with signal strength {results['injected']:g}"
    if results["blind"]:
        source = f"{results['data']}, but with {source} in the {len(results['blind'])} blind categories"
    return (
        f"Fit of {columns} at {inputs.settings.level} level, with {results['selection']}, to {source}, at "
        f"{results['luminosity_fb']:g}/fb."
    )


def _signals(results: FitResults, inputs: FitInputs) -> str:
    """With each sample's events, so that one which counts twice can be seen."""
    processes = []
    for process, by_sample in results["signals"].items():
        parts = " + ".join(f"{name} {events:.3g}" for name, events in by_sample.items())
        total = f"{process} {sum(by_sample.values()):.3g}"
        processes.append(f"{total} ({parts})" if len(by_sample) > 1 else total)
    mass = f" at {inputs.signal_mass:g} GeV" if inputs.signal_mass else ""
    return f"Signal events{mass}, which add up under one signal strength: {', '.join(processes)}."


def _goodness(goodness: Goodness) -> str:
    line = (
        f"Goodness of fit: χ² {goodness['chi2']:.1f} for {goodness['degrees_of_freedom']} degrees of freedom, "
        f"p = {goodness['p_value']:.2g} by toys."
    )
    by_region = goodness["regions"]
    worst = min(by_region, key=lambda name: by_region[name])
    if not worst:
        return line
    failing = [name for name, p_value in by_region.items() if p_value <= LEAST_P_VALUE]
    if failing:
        return f"{line} These regions fail their own test: {', '.join(failing)}."
    return f"{line} The worst region is {worst}, with p = {by_region[worst]:.2g}."


def _numbers(results: FitResults) -> Iterator[str]:
    if interval := results["interval"]:
        yield (
            f"Signal strength {results['signal_strength']:z.2f} ± {results['error']:.2f} "
            f"(68% interval {interval[0]:z.2f} to {interval[1]:.2f}; "
            f"± {results['error_from_data_statistics']:.2f} from data statistics alone)."
        )
    median = BAND.index(0)
    yield (
        f"Expected: significance {results['expected_significance']:.2f} ± "
        f"{results['expected_significance_mc_error']:.2f}σ; 95% CL limit without signal "
        f"{results['expected_limits'][median]:.3g} ± {results['expected_limits_mc_errors'][median]:.2g}. "
        f"The errors are MC errors. "
        f"MC statistics lower the significance by {results['cost_of_simulation_statistics']:.0%}."
    )
    if results["observed_limit"] is not None:
        yield (
            f"Observed: significance {results['observed_significance']:.2f} ± "
            f"{results['observed_significance_mc_error']:.2f}σ; limit {results['observed_limit']:.3g} ± "
            f"{results['observed_limit_mc_error']:.2g}."
        )
    yield _method(results)
    if check := results["cross_check"]:
        yield (
            f"Cross-check with {' and '.join(check['processes'])} as the signal: "
            f"strength {check['signal_strength']:.2f} ± {check['error']:.2f}; expected significance "
            f"{check['expected_significance']:.2f} ± {check['expected_significance_mc_error']:.2f}σ."
        )
    if results["scan"]:
        yield _scan(results["scan"])


def _method(results: FitResults) -> str:
    events = results["equivalent_events"]
    count = f"the fit is like a count of {events:,.0f} background events" if events >= FEWEST_EVENTS else ""
    if results["method"] == "asymptotic":
        return f"The asymptotic formulae were checked: {count}, and they need {FEWEST_EVENTS:g}."
    count = f"The fit is like a count of only {events:.2g} background events"
    if results["method"] == "toys":
        return f"{count}, so the limits and any observed significance come from toys."
    return f"{count}, and toys are switched off: the asymptotic formulae may be wrong."


def _scan(scan: Scan) -> str:
    points = scan["points"]
    line = f"Scan: limits at {len(points)} masses, from {points[0]['mass_gev']:g} to {points[-1]['mass_gev']:g} GeV."
    if scan["largest_excess_gev"] is None:
        return line
    (largest,) = (point for point in points if point["mass_gev"] == scan["largest_excess_gev"])
    return (
        f"{line} The largest excess is at {largest['mass_gev']:g} GeV, with a local p-value of "
        f"{largest['local_p_value']:.2g} ({largest['observed_significance']:.2f}σ) and a global one of "
        f"{scan['global_p_value']:.2g} ({scan['global_significance']:.2f}σ)."
    )
