# Added to a card that has no pile-up of its own, and the modules of Delphes' ATLAS or CMS card.
module PileUpMerger PileUpMerger {
  set InputArray Delphes/stableParticles
  set ZVertexSpread 0.25
  set TVertexSpread 800E-12
  set VertexDistributionFormula {exp(-(t^2/160e-12^2/2))*exp(-(z^2/0.053^2/2))}
}
set ParticlePropagator::InputArray PileUpMerger/stableParticles

# Marks the tracks that lie more than 0.1 mm from the hard vertex.
module TrackPileUpSubtractor TrackPileUpSubtractor {
  add InputArray HCal/eflowTracks eflowTracks
  add InputArray MuonMomentumSmearing/muons muons
  set ZVertexResolution {0.0001}
}

# The density that the leptons' isolation subtracts.
module FastJetGridMedianEstimator Rho {
  set InputArray EFlowMerger/eflow
  add GridRange -5.0 -2.5 1.0 1.0
  add GridRange -2.5 2.5 1.0 1.0
  add GridRange 2.5 5.0 1.0 1.0
}
set PhotonIsolation::RhoInputArray Rho/rho
set ElectronIsolation::RhoInputArray Rho/rho
set MuonIsolation::RhoInputArray Rho/rho

set steps PileUpMerger
foreach step $ExecutionPath {
  lappend steps $step
  if {$step == "EFlowMerger"} { lappend steps TrackPileUpSubtractor Rho }
}
set ExecutionPath $steps
