"""Which settings give a tagger's inputs their meaning. A tagger is refused in a run where these differ."""

from collections.abc import Mapping

from pydantic import JsonValue

from colourtag.analysis.observables import observables
from colourtag.analysis.settings import Level, Settings, differences
from colourtag.models.inputs import Inputs, all_features

FlatSettings = dict[str, JsonValue]  # as {"section.key": value}

# How one file marks its pile-up says nothing about what a jet is.
ABOUT_THE_FILE = ("reco.pileup_flags",)
# For each kind of constituents, the thresholds that apply only to the other kind.
UNUSED_THRESHOLDS = {
    "eflow": ("reco.tower_min_energy",),
    "towers": ("reco.track_min_pt", "reco.neutral_hadron_min_energy"),
}


def defining_settings(inputs: Inputs, level: Level, settings: Settings) -> FlatSettings:
    """Those of the `settings` that define these `inputs` at one `level`, as opposed to those that choose events."""
    built_in = observables()
    prefixes = [f"{level}.", "jet.radius"]
    for feature in all_features(inputs):
        if feature in built_in:
            prefixes += built_in[feature].defined_by
        elif feature != "is_reco":  # derived features, scores and users' observables may rest on the subjets
            prefixes.append("subjets.")
    return settings.flat(*prefixes)


def changed_definitions(made_for: Mapping[str, JsonValue], settings: Settings) -> list[str]:
    """In words, where a run's `settings` define the inputs otherwise than those that a tagger was `made_for`."""
    without_effect = (*ABOUT_THE_FILE, *UNUSED_THRESHOLDS[settings.reco.constituents])
    expected = {name: _effective(name, value) for name, value in made_for.items() if name not in without_effect}
    actual = {name: _effective(name, value) for name, value in settings.flat().items()}
    return differences(expected, actual)


def _effective(name: str, value: JsonValue) -> JsonValue:
    """A setting's value, as far as it changes the jets of Standard Model events."""
    if name != "truth.invisible_pids" or not isinstance(value, list):
        return value
    # A new particle that escapes leaves a jet just as a neutrino does.
    pids = {abs(pid) for pid in value if isinstance(pid, int)}
    return [pid for pid in sorted(pids) if not _is_beyond_standard_model(pid)]


def _is_beyond_standard_model(pid: int) -> bool:
    """By the PDG's numbering scheme."""
    is_fourth_generation = pid in (7, 8, 17, 18)
    is_new_boson_or_dark_matter = 25 < pid < 100
    has_model_prefix = 10**6 <= pid < 10**9  # supersymmetry, hidden valleys and others; nuclei lie above
    return is_fourth_generation or is_new_boson_or_dark_matter or has_model_prefix
