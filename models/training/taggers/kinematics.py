"""The baseline that colour must add to."""

from colourtag.models.training.taggers import Design

COLUMNS = ("jet_pt", "pt_a", "pt_b", "mbb", "jet_mass", "jet_softdrop_mass")
DESIGNS = [Design("kinematics", "BDT on the pT and masses of the jet and its two subjets", {"jets": COLUMNS})]
