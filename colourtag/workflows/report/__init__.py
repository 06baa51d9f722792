"""`colourtag report`: reads a run, and writes a page of figures and tables."""

from colourtag.workflows.report.command import report

__all__ = ["report"]
