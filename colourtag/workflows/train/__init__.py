"""`colourtag train`: from a run's jet tables to a model folder. The training itself is in models/training."""

from colourtag.workflows.train.command import train

__all__ = ["train"]
