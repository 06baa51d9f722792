# Added to Delphes' ATLAS card when only a skim is kept: no jet finders, and no branch that a skim drops.
set steps {}
foreach step $ExecutionPath {
  if {$step == "NeutrinoFilter"} break
  lappend steps $step
}
set ExecutionPath [concat $steps UniqueObjectFinder TreeWriter]
set UniqueObjectFinder::InputArray {
  PhotonIsolation/photons photons ElectronIsolation/electrons electrons MuonIsolation/muons muons
}
set TreeWriter::Branch {
  Delphes/allParticles Particle GenParticle
  HCal/eflowTracks EFlowTrack Track
  ECal/eflowPhotons EFlowPhoton Tower
  HCal/eflowNeutralHadrons EFlowNeutralHadron Tower
  UniqueObjectFinder/electrons Electron Electron
  UniqueObjectFinder/photons Photon Photon
  UniqueObjectFinder/muons Muon Muon
  MissingET/momentum MissingET MissingET
}
