"""The observables of a selected jet."""
