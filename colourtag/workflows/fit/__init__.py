"""`colourtag fit`: reads a run, calls the statistics, and writes the results."""

from colourtag.workflows.fit.command import fit

__all__ = ["fit"]
