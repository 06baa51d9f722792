"""New samples from MadGraph, Pythia 8 and Delphes."""
