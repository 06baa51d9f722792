// fjcontrib's SoftKiller threshold for the central neutrals of each event, a line each.
//   soft_killer IN.root
#include <TFile.h>
#include <TLeaf.h>
#include <TTree.h>
#include <cstdio>
#include <fastjet/contrib/SoftKiller.hh>

int main(int, char **arguments) {
  TFile file(arguments[1]);
  auto tree = file.Get<TTree>("Delphes");
  fastjet::contrib::SoftKiller killer(2.5, 0.4);
  for (long entry = 0; entry < tree->GetEntries(); ++entry) {
    tree->GetEntry(entry);
    std::vector<fastjet::PseudoJet> neutrals, kept;
    for (TString name : {"EFlowPhoton", "EFlowNeutralHadron"}) {
      auto leaf = [&](const char *quantity) { return tree->GetBranch(name + "." + quantity)->GetLeaf(name + "." + quantity); };
      for (int row = 0; row < leaf("ET")->GetLen(); ++row)
        neutrals.push_back(fastjet::PtYPhiM(leaf("ET")->GetValue(row), leaf("Eta")->GetValue(row), leaf("Phi")->GetValue(row)));
    }
    double threshold;
    killer.apply(neutrals, kept, threshold);
    printf("%.6g\n", threshold);
  }
}
