"""A run's folder: writing it, resuming it and reading it."""
