"""Taggers: their inputs, cards, evaluation and training."""
