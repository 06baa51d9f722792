// A Pythia plugin that drops most of the events which would count little in a b-tagged, boosted jet, as soon as the
// shower shows it. Those that stay take on their weight, so only the precision of a result depends on the guesses here.

#include "Pythia8/Plugins.h"
#include "Pythia8/Pythia.h"

using namespace Pythia8;

namespace {

// Above this pT the shower shapes the subjets. Below it lie the other parton collisions, which take most of the time.
constexpr double EARLY_SCALE = 6;
// A jet whose subjets are tagged this often is kept. No hard jet counts for less than these shares of that.
constexpr double AMPLE_TAGGING = 0.03, LEAST_EARLY = 0.12, LEAST_LATE = 0.05;
constexpr double LEAST_KINEMATICS = 0.025;
// No event is given more than this share of a job's weight.
constexpr double HEAVIEST = 0.01;
constexpr int IN_A_DECAY = 5;  // Pythia asks again in each resonance's shower, and shows only a part of the event

double ramp(double ratio, int steepness) { return pow(min(1., ratio), steepness); }

// Roughly, how often the two hardest subjets around this axis will be tagged.
double tagging(const Vec4& axis, const Event& partons, SlowJet& small) {
  // However heavy quarks lie in the jet now, their hadrons may end up in those two subjets.
  int b_quarks = 0, c_quarks = 0;
  for (int i = 1; i < partons.size(); ++i)
    if (RRapPhi(partons[i].p(), axis) < 1.2) b_quarks += partons[i].idAbs() == 5, c_quarks += partons[i].idAbs() == 4;
  double most = b_quarks > 1 ? 0.03 : b_quarks && c_quarks ? 0.007 : 0;

  vector<double> pts, rates;
  for (int j = 0; j < small.sizeJet(); ++j) {
    if (RRapPhi(small.p(j), axis) > 0.9) continue;
    double rate = 0.003;
    for (int i : small.constituents(j))
      rate = max(rate, partons[i].idAbs() == 5 ? 0.7 : partons[i].idAbs() == 4 ? 0.1 : 0);
    pts.push_back(small.pT(j));
    rates.push_back(rate);
  }
  for (size_t a = 0; a < pts.size(); ++a)
    for (size_t b = a + 1; b < pts.size(); ++b) {
      double rival = b == 1 ? 10 : pts[a == 0 ? 1 : 0];
      most = max(most, rates[a] * rates[b] * ramp(pts[b] / rival, 4));
    }
  return most;
}

}  // namespace

class Thinning : public UserHooks {
 public:
  Thinning(Pythia*, Settings*, Logger*) {}

  bool canVetoProcessLevel() override { return true; }
  bool doVetoProcessLevel(Event& process) override {
    hard = process;
    unit = min(unit, abs(infoPtr->weight()));
    sum += abs(infoPtr->weight());
    seen += 1;
    return false;
  }

  bool canVetoPT() override { return true; }
  double scaleVetoPT() override { return EARLY_SCALE; }
  bool doVetoPT(int place, const Event& event) override {
    return place != IN_A_DECAY && !survives(importance(event, LEAST_EARLY));
  }

  bool canVetoPartonLevel() override { return true; }
  bool doVetoPartonLevel(const Event& event) override { return !survives(importance(event, LEAST_LATE)); }

 private:
  Event hard, partons;
  Vec4 boson;
  double unit = INFINITY;    // the weight of a hard event that was not thinned
  double sum = 0, seen = 0;  // of the hard events so far
  map<int, double> credits;  // for each class of weight
  SlowJet large{-1, 1.0, 100., 5., 1}, small{-1, 0.2, 4., 5., 1};

  void add(int id, const Vec4& p) {
    if (abs(id) >= 11 && abs(id) <= 16) boson += p;
    else if (p.pT() > 0.5) partons.append(id, 1, 0, 0, p, p.mCalc());
  }

  // Early on, a resonance has not yet been replaced by its products, which will follow its recoil.
  void addProducts(int resonance, const Vec4& momentum) {
    RotBstMatrix recoil;
    recoil.bst(hard[resonance].p(), momentum);
    for (int i : hard[resonance].daughterListRecursive())
      if (hard[i].isFinal()) add(hard[i].id(), recoil * hard[i].p());
  }

  void collect(const Event& event) {
    partons = hard;
    partons.reset();
    boson.reset();
    for (int i = 0; i < event.size(); ++i) {
      if (!event[i].isFinal()) continue;
      int origin = event[i].iTopCopyId();
      if (event[i].isResonance() && origin < hard.size()) addProducts(origin, event[i].p());
      else add(event[i].id(), event[i].p());
    }
  }

  // 1 for an event that is worth keeping at the weight `unit`. Each cut is gentle, since what follows will blur it.
  double importance(const Event& event, double least) {
    collect(event);
    large.analyze(partons);
    small.analyze(partons);
    double most = least * LEAST_KINEMATICS;
    for (int j = 0; j < large.sizeJet(); ++j) {
      double kinematics = ramp(boson.pT() / 245, 10) * ramp(large.pT(j) / 240, 12) * ramp(1.55 / abs(large.y(j)), 20)
                          * ramp(1.15 * large.pT(j) / large.pT(0), 10);
      double tagged = tagging(large.p(j), partons, small) / AMPLE_TAGGING;
      most = max(most, max(kinematics, LEAST_KINEMATICS) * max(least, tagged));
    }
    return most;
  }

  // Each class keeps every so-many-th event rather than drawing lots, so the sum of the weights stays as it was.
  bool survives(double importance) {
    double heaviest = HEAVIEST * sum / seen * mode("Main:numberOfEvents");
    int level = round(2 * log2(min(1 / importance, heaviest / unit)));
    double chance = abs(infoPtr->weight()) / (unit * exp2(level / 2.));
    if (chance >= 1) return true;
    double& credit = credits.emplace(level, rndmPtr->flat()).first->second;
    if ((credit += chance) < 1) return false;
    credit -= 1;
    infoPtr->weightContainerPtr->weightNominal /= chance;
    return true;
  }
};

PYTHIA8_PLUGIN_CLASS(UserHooks, Thinning, false, false, false)
PYTHIA8_PLUGIN_VERSIONS(PYTHIA_VERSION_INTEGER)
