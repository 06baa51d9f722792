"""Constituents, leptons, pile-up, jets and subjets."""
