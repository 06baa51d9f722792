"""A fit's results in words."""

from typing import Any

from colourtag.analysis.settings import Settings
from colourtag.fitting.model import Cuts, Model


def cut_in_words(name: str, cuts: Cuts) -> str:
    if not cuts.values:
        return "no tagger"
    return f"{name} {'>' if cuts.sign > 0 else '<'} {', '.join(f'{value:.3g}' for value in cuts.values)}"


def b_tagging_in_words(settings: Settings, tags_by_flavour: bool) -> str:
    if tags_by_flavour:
        return "by weights for b, charm and light subjets"
    kind = "the two hardest subjets" if settings.labelling.method == "leading" else "two true b-subjets"
    return f"{kind}, each tagged at {settings.fit.b_tagging_efficiency:.0%}, and no mistags"


def scope(model: Model) -> str:
    """What must stand beside any significance."""
    backgrounds = ", ".join(name for name, process in model.processes.items() if not process.is_signal)
    b_tagging = b_tagging_in_words(model.settings, model.run.outline.tags_by_flavour)
    return f"Backgrounds: only {backgrounds}. b-tagging: {b_tagging}."


def summary(results: dict[str, Any]) -> str:
    choices, goodness, has_data = results["settings"], results["goodness_of_fit"], results["data"] is not None
    source = results["data"] if has_data else f"Asimov data with signal strength {results['injected']:g}"
    lines = [
        f"Fit of {choices['mass']} at {choices['level']} level, with {results['selection']}, to {source}, at "
        f"{results['luminosity_fb']:g}/fb.",
        results["scope"],
    ]
    if has_data:
        lines.append(
            "Goodness of fit: χ² {chi2:.1f} for {degrees_of_freedom} degrees of freedom, p = {p_value:.2g}.".format(
                **goodness
            )
        )
    if not goodness["describes_data"]:
        lines.append("The model does not describe the data, so there is no signal strength, significance or limit.")
        return "\n".join(lines)
    lines += [
        f"Signal strength {round(results['signal_strength'], 2) + 0:.2f} ± {results['error']:.2f} "
        f"(68% interval {results['interval'][0]:.2f} to {results['interval'][1]:.2f}; "
        f"± {results['error_from_data_statistics']:.2f} from data statistics alone).",
        f"Expected: significance {results['expected_significance']:.2f}σ, after the simulation's statistics take "
        f"{results['cost_of_simulation_statistics']:.0%}; 95% CL limit without signal "
        f"{results['expected_limits'][2]:.2f}.",
    ]
    if has_data:
        lines.append(
            f"Observed: significance {results['observed_significance']:.2f}σ; limit {results['observed_limit']:.2f}."
        )
    if check := results["cross_check"]:
        lines.append(
            f"Cross-check with {' and '.join(check['processes'])} as the signal: "
            f"strength {check['signal_strength']:.2f} ± {check['error']:.2f}; "
            f"expected significance {check['expected_significance']:.2f}σ."
        )
    return "\n".join(lines)
