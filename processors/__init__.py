"""From Delphes files to a run folder."""
