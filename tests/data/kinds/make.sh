#!/usr/bin/env bash
# Remake the files of this folder with the real programs: make.sh ZH_EVENTS.lhe.gz OUT_DIR [EVENTS]
# Run it in the simulation environment (docs/generating.md), with hepmc3 added. `colourtag generate zh` leaves a
# suitable LHE file under work/zh/.
set -euo pipefail
here=$(dirname "$(realpath "$0")") lhe=$(realpath "$1") events=${3:-3} cards=$CONDA_PREFIX/cards
hepmc=${HEPMC_PREFIX:-$CONDA_PREFIX}
mkdir -p "$2" && out=$(realpath "$2") && cd "$(mktemp -d)"
zcat "$lhe" >all.lhe
awk -v n="$events" '{print} /<\/event>/ && ++seen == n {print "</LesHouchesEvents>"; exit}' all.lhe >few.lhe
printf '%s\n' "Main:numberOfEvents = $events" "Beams:frameType = 4" "Beams:LHEF = all.lhe" >zh.cmnd
printf '%s\n' "SoftQCD:nonDiffractive = on" "Beams:eCM = 13000" >minbias.cmnd
{ cat zh.cmnd; echo "UncertaintyBands:doVariations = on"
  echo "UncertaintyBands:List = {low fsr:muRfac=0.5, high fsr:muRfac=2.0}"; } >weights.cmnd

# Delphes' calorimeter crashes now and then, so each step may try several seeds.
delphes() {
  for seed in 1 2 3 4 5 6; do
    rm -f "$3" && { cat "$2"; echo "set RandomSeed $seed"; } >seeded.tcl
    if [ "$1" = Pythia8 ]; then DelphesPythia8 seeded.tcl "$4" "$3"; else "Delphes$1" seeded.tcl "$3" "$4"; fi && return
  done
}
card() { sed "$3" "$cards/delphes_card_$2.tcl" >"$1.tcl"; }
simulate() { delphes Pythia8 "$1.tcl" "$1.root" "${2:-zh}.cmnd"; }
card atlas ATLAS ''
card cms CMS ''
card renamed ATLAS 's/ EFlowTrack Track/ PFTrack Track/; s/ Particle GenParticle/ Truth GenParticle/'
card towers ATLAS '/add Branch.* EFlow/d'
card twice ATLAS 's/add Branch GenJetFinder.jets GenJet Jet/add Branch GenJetFinder\/jets Particle Jet/'
card pileup CMS_PileUp 's/^#\( *add Branch\) Calorimeter\(.eflowTracks\)/\1 HCal\2/
  s/^#\( *add Branch\) Calorimeter\(.eflowPhotons\)/\1 ECal\2/; s/^#\( *add Branch\) Calorimeter\(.eflowNeutral\)/\1 HCal\2/
  s/add Branch Delphes.allParticles/add Branch WithPileUp\/particles/; s/^ *TreeWriter$/WithPileUp TreeWriter/
  s/set MeanPileUp 50/set MeanPileUp 30/; /add Branch.* Tower Tower/d'
cat >>pileup.tcl <<'CARD'
module Merger WithPileUp {
  add InputArray Delphes/partons
  add InputArray PileUpMerger/stableParticles
  set OutputArray particles
}
CARD
cp "$cards"/*Resolution*.tcl . 2>/dev/null || true
cp atlas.tcl weights.tcl

c++ -O1 -std=c++17 "$here/write_hepmc.cc" -I"$hepmc/include" -L"$hepmc/lib" -Wl,-rpath,"$hepmc/lib" -lHepMC3 -lpythia8 -o write_hepmc
./write_hepmc minbias.cmnd 200 2 minbias.hepmc && hepmc2pileup MinBias.pileup minbias.hepmc
for version in 2 3; do
  ./write_hepmc zh.cmnd "$events" $version zh.hepmc$version
  delphes HepMC$version atlas.tcl hepmc$version.root zh.hepmc$version
done
# The stock calorimeters crash on bare partons, so this card only converts.
echo 'set ExecutionPath {TreeWriter}
module TreeWriter TreeWriter { add Branch Delphes/allParticles Particle GenParticle }' >convert.tcl
delphes LHEF convert.tcl lhef.root few.lhe
for name in atlas cms renamed towers twice pileup; do simulate $name; done
simulate weights weights

# Copy the leaves that colourtag reads, less any that are named, to keep a file small.
thin() {
  root -l -b -q -e "TFile in(\"$1\"); auto t = in.Get<TTree>(\"Delphes\"); t->SetBranchStatus(\"*\", 0);
    for (auto top : {\"Event\", \"Weight\", \"Particle\", \"EFlowTrack\", \"EFlowPhoton\", \"EFlowNeutralHadron\"})
      for (auto leaf : {\"Weight\", \"PID\", \"Status\", \"IsPU\", \"IsRecoPU\", \"Charge\", \"Mass\", \"PT\", \"ET\", \"Eta\", \"Phi\"})
        if (auto name = TString(top) + \".\" + leaf; t->GetBranch(name) && name != \"${3:-}\") t->SetBranchStatus(name, 1);
    TFile to(\"$2\", \"RECREATE\"); t->CloneTree()->Write();" || [ -s "$2" ]
}
thin atlas.root small.root
thin atlas.root massless_tracks.root EFlowTrack.Mass
for name in pileup weights; do thin $name.root thinned.root && mv thinned.root $name.root; done
for pair in none:0 lzma:207 lz4:404 zstd:505; do hadd -f"${pair#*:}" "${pair%:*}.root" small.root; done
hadd -f101 merged.root small.root small.root
cp {atlas,cms,renamed,towers,twice,massless_tracks,pileup,weights,hepmc2,hepmc3,lhef,none,lzma,lz4,zstd,merged}.root "$out"

# These two need colourtag itself. The first belongs in the folder above, with its table from soft_killer.cc.
colourtag generate zh -n 40 -o whole --pileup 50 --seed 11
colourtag skim whole/samples.json -o skim --config default --rounded && cp skim/*.root "$out/pileup_50.root"
colourtag generate zh -n 12 -o stock --pileup 50 --seed 11 --card "$cards/delphes_card_ATLAS_PileUp.tcl" --skim --config default
cp stock/*.root "$out/atlas_pileup.root"
