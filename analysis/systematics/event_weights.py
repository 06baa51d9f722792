"""The generator's alternative event weights."""

from colourtag.analysis.systematics import Systematic

DECLARED = [Systematic("event_weights", "reweights", per_process=True)]
