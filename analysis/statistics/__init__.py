"""Figures of merit and the statistical model."""
