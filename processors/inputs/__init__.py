"""Samples, and the way from Delphes branches to the objects that the analysis takes."""
