// Drops most of the events that would count little in a b-tagged, boosted jet, as soon as the shower shows it.
//
// An event's "importance" is 1 if it is worth keeping at the weight of the lightest hard event, and 0.1 if it is worth
// keeping at ten times that weight. A lighter event is kept only so often that it reaches this weight. No weight is
// lost, so only the precision of a result depends on the guesses here, and never its value.

#pragma once

#include <limits>

#include "Pythia8/Pythia.h"

class Thinning : public Pythia8::UserHooks {
  using Event = Pythia8::Event;
  using Vec4 = Pythia8::Vec4;

 public:
  // built_in.py describes them.
  static void declareSettings(Pythia8::Settings& settings) {
    settings.addFlag("Thinning:on", false);
    for (std::string name : {"unit_weight", "heaviest_weight", "boson_pt", "jet_pt", "max_rapidity", "hardest_jet_only",
                             "mistags", "least_early", "least_middle", "least_late", "flat_up_to", "flattening"})
      settings.addParm("Thinning:" + name, 0, false, false, 0, 0);
  }

  // What the weight of the present event has to be multiplied by.
  double weightFactor() const { return factor; }

  bool initAfterBeams() override {
    unitWeight = parm("Thinning:unit_weight");
    heaviestWeight = parm("Thinning:heaviest_weight");
    bosonPt = parm("Thinning:boson_pt");
    jetPt = parm("Thinning:jet_pt");
    maxRapidity = parm("Thinning:max_rapidity");
    hardestJetOnly = parm("Thinning:hardest_jet_only");
    mistags = parm("Thinning:mistags");
    flatUpTo = parm("Thinning:flat_up_to");
    flattening = parm("Thinning:flattening");

    // Above 20 GeV the shower shapes the jets, and above 6 GeV most subjets. Gluons split to b quarks down to about
    // 2 GeV. Each look spares more of the other parton collisions, which take most of the time.
    looks = {{20, 0.55, 1}, {6, 1, parm("Thinning:least_early")}, {3, 1.2, parm("Thinning:least_middle")}};
    lastLook = {0, 1.5, parm("Thinning:least_late")};
    partons.init("", particleDataPtr);
    return true;
  }

  bool canVetoProcessLevel() override { return true; }
  bool doVetoProcessLevel(Event& process) override {
    hardProcess = process;
    factor = 1;
    nextLook = 0;
    return false;
  }

  // Pythia asks after each emission from the hard process, which come in order of falling pT.
  bool canVetoStep() override { return true; }
  int numberVetoStep() override { return std::numeric_limits<int>::max(); }
  bool doVetoStep(int place, int, int, const Event& event) override {
    if (place == IN_A_DECAY) return false;
    const Look* due = nullptr;
    while (nextLook < looks.size() && infoPtr->pTnow() < looks[nextLook].scale) due = &looks[nextLook++];
    return due && !survives(importance(event, *due));
  }

  // The last look comes before hadronisation and the detector.
  bool canVetoPartonLevel() override { return true; }
  bool doVetoPartonLevel(const Event& event) override { return !survives(importance(event, lastLook)); }

 private:
  struct Look {
    double scale;         // the shower's pT at which it is taken
    double sharpness;     // a power of the ramps: the less that can still change, the higher
    double leastTagging;  // the importance of a jet that cannot be tagged as it is now
  };

  static constexpr int IN_A_DECAY = 5;  // Pythia asks again in each resonance's shower, and shows only that part
  static constexpr int CHARM = 4, BOTTOM = 5;
  static constexpr double B_RATE = 0.7, CHARM_RATE = 0.1, LIGHT_RATE = 0.003;
  static constexpr double AMPLE_TAGGING = 0.04;  // a jet whose subjets are both tagged this often is always kept
  static constexpr double LEAST_KINEMATICS = 0.035;
  static constexpr double SUBJET_PT = 10, SUBJET_RADIUS = 0.2;

  // Each cut is a ramp that reaches 1 where the cut is passed, since hadronisation and the detector will blur it.
  static double ramp(double ratio, double steepness) { return pow(std::min(1., ratio), steepness); }

  double importance(const Event& event, const Look& look) {
    collectPartons(event);
    largeJets.analyze(partons);
    hasSubjets = false;

    double leastKinematics = pow(LEAST_KINEMATICS, std::min(look.sharpness, 1.));
    double hardestPt = largeJets.sizeJet() > 0 ? largeJets.pT(0) : 0;
    double highest = leastKinematics * look.leastTagging * flatSpectrum(hardestPt);
    for (int jet = 0; jet < largeJets.sizeJet(); ++jet) {
      Vec4 axis = largeJets.p(jet);
      double kinematics = std::max(pow(passesKinematics(jet), look.sharpness), leastKinematics);
      double tagging = std::max(pow(bPair(axis), look.sharpness), look.leastTagging);
      if (mistags) tagging = std::max(tagging, doubleTagRate(axis, look) / AMPLE_TAGGING);
      highest = std::max(highest, kinematics * tagging * flatSpectrum(axis.pT()));
    }
    return highest;
  }

  // Where a sample is to be flat in pT, a soft jet may weigh much more than a hard one.
  double flatSpectrum(double pt) const {
    if (flatUpTo == 0) return 1;
    return ramp(std::max(pt, jetPt) / flatUpTo, flattening);
  }

  double passesKinematics(int jet) {
    double chance = ramp(largeJets.pT(jet) / jetPt, 12);
    chance *= ramp((maxRapidity + 0.05) / std::abs(largeJets.y(jet)), 20);
    if (bosonPt > 0) chance *= ramp(boson.pT() / (0.98 * bosonPt), 10);
    if (hardestJetOnly) chance *= ramp(1.15 * largeJets.pT(jet) / largeJets.pT(0), 10);
    return chance;
  }

  // Near 1 if two b quarks around this axis could each make a subjet.
  double bPair(const Vec4& axis) const {
    double best = 0;
    for (size_t first = 0; first < bQuarks.size(); ++first)
      for (size_t second = 0; second < first; ++second) {
        const Vec4 &one = bQuarks[first], &other = bQuarks[second];
        double furthest = std::max(RRapPhi(one, axis), RRapPhi(other, axis));
        double areInside = ramp(0.85 / furthest, 10);
        double areApart = ramp(RRapPhi(one, other) / (0.85 * SUBJET_RADIUS), 2);
        double areHard = ramp(std::min(one.pT(), other.pT()) / (0.7 * SUBJET_PT), 3);
        best = std::max(best, areInside * areApart * areHard);
      }
    return best;
  }

  // Roughly, how often the two hardest subjets around this axis will both be b-tagged.
  double doubleTagRate(const Vec4& axis, const Look& look) {
    if (!hasSubjets) subjets.analyze(partons);
    hasSubjets = true;

    std::vector<double> pts, rates;
    for (int subjet = 0; subjet < subjets.sizeJet(); ++subjet) {
      if (RRapPhi(subjets.p(subjet), axis) > 0.9) continue;
      pts.push_back(subjets.pT(subjet));
      rates.push_back(tagRate(subjet));
    }

    double highest = 0;
    for (size_t first = 0; first < pts.size(); ++first)
      for (size_t second = first + 1; second < pts.size(); ++second) {
        // To be among the two hardest, the softer of the pair has to overtake its rival.
        double rivalPt = second == 1 ? SUBJET_PT : pts[first == 0 ? 1 : 0];
        highest = std::max(highest, rates[first] * rates[second] * ramp(pts[second] / rivalPt, 4));
      }

    // However a b and a charm quark lie in the jet now, their hadrons may end up in those two subjets.
    // That is likelier before the decays of top quarks have been showered.
    double chanceToLead = look.scale > 0 ? 0.15 : 0.07;
    if (holds(axis, BOTTOM) && holds(axis, CHARM)) highest = std::max(highest, chanceToLead * B_RATE * CHARM_RATE);
    return highest;
  }

  double tagRate(int subjet) {
    double rate = LIGHT_RATE;
    for (int row : subjets.constituents(subjet)) {
      if (partons[row].idAbs() == BOTTOM) return B_RATE;
      if (partons[row].idAbs() == CHARM) rate = CHARM_RATE;
    }
    return rate;
  }

  bool holds(const Vec4& axis, int flavour) const {
    for (int row = 1; row < partons.size(); ++row)
      if (partons[row].idAbs() == flavour && RRapPhi(partons[row].p(), axis) < 1.2) return true;
    return false;
  }

  void collectPartons(const Event& event) {
    partons.reset();
    bQuarks.clear();
    boson.reset();
    for (int row = 0; row < event.size(); ++row) {
      if (!event[row].isFinal()) continue;
      if (event[row].isResonance()) addResonance(event[row]);
      else addParticle(event[row].id(), event[row].p());
    }
  }

  // Early on, a resonance has not yet been replaced by its decay products, which will follow its recoil.
  void addResonance(const Pythia8::Particle& resonance) {
    int origin = resonance.iTopCopyId();
    if (origin >= hardProcess.size()) return addParticle(resonance.id(), resonance.p());
    Pythia8::RotBstMatrix recoil;
    recoil.bst(hardProcess[origin].p(), resonance.p());
    for (int row : hardProcess[origin].daughterListRecursive())
      if (hardProcess[row].isFinal()) addParticle(hardProcess[row].id(), recoil * hardProcess[row].p());
  }

  void addParticle(int id, const Vec4& momentum) {
    bool isLepton = std::abs(id) >= 11 && std::abs(id) <= 16;
    if (isLepton) boson += momentum;
    else if (momentum.pT() > 0.5) partons.append(id, 1, 0, 0, momentum, momentum.mCalc());
    if (std::abs(id) == BOTTOM) bQuarks.push_back(momentum);
  }

  // Weights are rounded to classes that lie a factor √2 apart. Each class keeps every so-many-th event rather than
  // drawing lots, so that the sum of the weights stays as it was to within one event of each class.
  bool survives(double importance) {
    double wantedWeight = std::min(unitWeight / importance, heaviestWeight);
    int weightClass = round(2 * log2(wantedWeight / unitWeight));
    double chance = std::abs(factor * infoPtr->weight()) / (unitWeight * exp2(weightClass / 2.));
    if (chance >= 1) return true;

    double& credit = credits.emplace(weightClass, rndmPtr->flat()).first->second;
    credit += chance;
    if (credit < 1) return false;
    credit -= 1;
    factor /= chance;
    return true;
  }

  double unitWeight, heaviestWeight, bosonPt, jetPt, maxRapidity, flatUpTo, flattening;
  bool hardestJetOnly, mistags;
  std::vector<Look> looks;
  Look lastLook;

  size_t nextLook = 0;
  double factor = 1;
  std::map<int, double> credits;  // for each class of weight
  Event hardProcess, partons;
  std::vector<Vec4> bQuarks;
  Vec4 boson;  // all leptons and neutrinos together
  Pythia8::SlowJet largeJets{-1, 1.0, 100., 5., 1}, subjets{-1, SUBJET_RADIUS, 4., 5., 1};
  bool hasSubjets = false;
};
