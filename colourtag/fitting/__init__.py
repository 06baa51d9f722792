"""From a run folder to a statistical model and its fit."""
