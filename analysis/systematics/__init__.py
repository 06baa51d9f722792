"""Systematic variations: the analysis done again with something changed by its uncertainty."""

NOMINAL = "nominal"
