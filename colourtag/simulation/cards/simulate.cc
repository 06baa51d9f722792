// Pythia 8 and Delphes in one program. It does what DelphesPythia8 does, and also thins events, writes no more than a
// skim needs, and reports what Pythia really ran. pythia.py compiles it, and reads the report.
//
//   simulate DELPHES_CARD PYTHIA_CARD OUTPUT.root REPORT.json

#include <fstream>
#include <iomanip>
#include <iostream>
#include <stdexcept>

#include "Pythia8/Pythia.h"
#include "Pythia8Plugins/CombineMatchingInput.h"
#include "Pythia8Plugins/PowhegHooks.h"

#include "TDatabasePDG.h"
#include "TFile.h"
#include "TObjArray.h"
#include "TParticlePDG.h"
#include "TROOT.h"

#include "ExRootAnalysis/ExRootConfReader.h"
#include "ExRootAnalysis/ExRootTreeBranch.h"
#include "ExRootAnalysis/ExRootTreeWriter.h"
#include "classes/DelphesClasses.h"
#include "classes/DelphesFactory.h"
#include "modules/Delphes.h"

#include "thinning.h"

namespace {

using Pythia8::Particle;
using Pythia8::Pythia;

constexpr int BAD_CARD = 2;  // the exit status for a fault that another seed would not cure
constexpr int B_QUARK = 5, TAU = 15, GLUON = 21, NEUTRAL_PION = 111;
constexpr int UNKNOWN_CHARGE = -999;
constexpr double PB_PER_MB = 1e9;
constexpr double DETECTOR_END_IN_ETA = 5.3;  // with a margin, for the stock card, which is the only one with a slim record

// Counts the hard events before anything can veto them.
struct HardEvents : Pythia8::UserHooks {
  long count = 0;
  double sumWeights = 0;

  bool canVetoProcessLevel() override { return true; }
  bool doVetoProcessLevel(Pythia8::Event&) override {
    count += 1;
    sumWeights += infoPtr->weight();
    return false;
  }
};

bool isHeavyHadron(const Particle& particle) {
  return particle.isHadron() && std::abs(particle.particleDataEntry().heaviestQuark()) >= 4;
}

// Runs Delphes on Pythia's events, and writes its tree.
class Detector {
 public:
  Detector(const char* cardPath, const char* outputPath, bool forSkim, bool slimRecord)
      : file(outputPath, "RECREATE"), writer(&file, "Delphes"), delphes(new Delphes("Delphes")), slim(slimRecord) {
    // The file is read once and removed, and compressing it would take as long as the shower.
    if (forSkim) file.SetCompressionLevel(0);
    eventBranch = writer.NewBranch("Event", HepMCEvent::Class());
    weightBranch = writer.NewBranch("Weight", Weight::Class());
    card.ReadFile(cardPath);
    delphes->SetConfReader(&card);
    delphes->SetTreeWriter(&writer);
    allParticles = delphes->ExportArray("allParticles");
    stableParticles = delphes->ExportArray("stableParticles");
    partons = delphes->ExportArray("partons");
    delphes->InitTask();
  }

  // `factor` multiplies Pythia's weights. `number` is the hard event's place in the job.
  void simulate(const Pythia& pythia, long number, double factor) {
    writer.Clear();
    delphes->Clear();
    addParticles(pythia.event);
    delphes->ProcessTask();
    describeEvent(pythia.info, number, factor);
    writer.Fill();
  }

  void finish() {
    delphes->FinishTask();
    writer.Write();
  }

 private:
  void addParticles(const Pythia8::Event& event) {
    bool hasPion = false;
    for (int row = 1; row < event.size(); ++row) {
      const Particle& particle = event[row];
      // One neutral pion shows a reader that the record lists hadrons, even where there is no heavy one.
      bool isFirstPion = particle.id() == NEUTRAL_PION && !hasPion;
      hasPion |= isFirstPion;
      bool labelsSubjets = particle.idAbs() == B_QUARK || isHeavyHadron(particle);
      if (!slim || particle.isFinal() || labelsSubjets || isFirstPion) addParticle(particle);
    }
  }

  void addParticle(const Particle& particle) {
    const TParticlePDG* species = TDatabasePDG::Instance()->GetParticle(particle.id());
    Candidate* candidate = delphes->GetFactory()->NewCandidate();
    candidate->PID = particle.id();
    candidate->Status = particle.statusHepMC();
    candidate->Charge = species ? int(species->Charge() / 3) : UNKNOWN_CHARGE;
    candidate->Mass = particle.m();
    candidate->Momentum.SetPxPyPzE(particle.px(), particle.py(), particle.pz(), particle.e());
    candidate->Position.SetXYZT(particle.xProd(), particle.yProd(), particle.zProd(), particle.tProd());
    candidate->DecayPosition.SetXYZT(particle.xDec(), particle.yDec(), particle.zDec(), particle.tDec());
    if (!slim) {
      // Delphes has no row for the event as a whole, so its row numbers are one lower than Pythia's.
      candidate->M1 = particle.mother1() - 1;
      candidate->M2 = particle.mother2() - 1;
      candidate->D1 = particle.daughter1() - 1;
      candidate->D2 = particle.daughter2() - 1;
    }
    allParticles->Add(candidate);

    bool missesDetector = slim && std::abs(particle.eta()) > DETECTOR_END_IN_ETA;
    if (!species || missesDetector) return;
    bool isParton = particle.idAbs() <= B_QUARK || particle.id() == GLUON || particle.idAbs() == TAU;
    if (candidate->Status == 1) stableParticles->Add(candidate);
    else if (isParton) partons->Add(candidate);
  }

  void describeEvent(const Pythia8::Info& info, long number, double factor) {
    auto* event = static_cast<HepMCEvent*>(eventBranch->NewEntry());
    event->Number = number;
    event->Weight = factor * info.weight();
    event->ProcessID = info.code();
    event->MPI = info.nMPI();
    event->Scale = info.QRen();
    event->AlphaQED = info.alphaEM();
    event->AlphaQCD = info.alphaS();
    event->ID1 = info.id1();
    event->ID2 = info.id2();
    event->X1 = info.x1();
    event->X2 = info.x2();
    event->ScalePDF = info.QFac();
    event->PDF1 = info.pdf1();
    event->PDF2 = info.pdf2();
    event->CrossSection = event->CrossSectionError = event->ReadTime = event->ProcTime = 0;
    for (double weight : info.weightValueVector())
      static_cast<Weight*>(weightBranch->NewEntry())->Weight = factor * weight;
  }

  TFile file;
  ExRootTreeWriter writer;
  ExRootConfReader card;
  Delphes* delphes;
  bool slim;
  ExRootTreeBranch *eventBranch, *weightBranch;
  TObjArray *allParticles, *stableParticles, *partons;
};

void declareSettings(Pythia8::Settings& settings) {
  settings.addFlag("Output:forSkim", false);
  settings.addFlag("Output:slimRecord", false);
  settings.addParm("Output:weightFactor", 1, false, false, 0, 0);
  Thinning::declareSettings(settings);
}

// Pythia's settings for MLM matching and for POWHEG's veto do nothing without these hooks.
void addHooks(Pythia& pythia, std::shared_ptr<HardEvents> hardEvents, std::shared_ptr<Thinning> thinning) {
  Pythia8::CombineMatchingInput matching;
  if (pythia.flag("JetMatching:merge")) matching.setHook(pythia);
  pythia.setUserHooksPtr(hardEvents);
  if (matching.hook) pythia.addUserHooksPtr(matching.hook);
  if (pythia.mode("POWHEG:veto") > 0) pythia.addUserHooksPtr(std::make_shared<Pythia8::PowhegHooks>());
  if (pythia.flag("Thinning:on")) pythia.addUserHooksPtr(thinning);
}

struct Counts {
  long written = 0, failed = 0;
  double sumWeights = 0;  // of the events that were written, before Output:weightFactor
};

Counts simulateEvents(Pythia& pythia, Detector& detector, const HardEvents& hardEvents, const Thinning& thinning) {
  Counts counts;
  bool readsFile = pythia.mode("Beams:frameType") == 4;
  double weightFactor = pythia.parm("Output:weightFactor");
  while (readsFile || counts.written < pythia.mode("Main:numberOfEvents")) {
    if (!pythia.next()) {
      if (pythia.info.atEndOfFile()) break;
      if (++counts.failed > pythia.mode("Main:timesAllowErrors")) break;
      continue;
    }
    double factor = thinning.weightFactor() * pythia.info.mergingWeight();
    if (readsFile && factor * pythia.info.weight() == 0) continue;  // CKKW-L vetoes an event in this way
    detector.simulate(pythia, hardEvents.count - 1, factor * weightFactor);
    counts.written += 1;
    counts.sumWeights += factor * pythia.info.weight();
  }
  return counts;
}

bool isMerged(Pythia& pythia) {
  for (std::string scheme : {"", "KT", "MG", "PTLund", "CutBased", "User"})
    if (pythia.flag("Merging:do" + scheme + "Merging")) return true;
  return pythia.flag("JetMatching:merge");
}

void writeReport(const char* path, Pythia& pythia, const HardEvents& hardEvents, const Counts& counts) {
  bool isComplete = pythia.info.atEndOfFile() || counts.written == pythia.mode("Main:numberOfEvents");
  std::ofstream report(path);
  report << std::setprecision(12) << std::boolalpha << "{"
         << "\"is_complete\": " << isComplete << ", \"is_merged\": " << isMerged(pythia)
         << ", \"hard_events\": " << hardEvents.count << ", \"failed_events\": " << counts.failed
         << ", \"hard_weight\": " << hardEvents.sumWeights << ", \"showered_weight\": " << counts.sumWeights
         << ", \"cross_section_pb\": " << PB_PER_MB * pythia.info.sigmaGen()
         << ", \"energy_gev\": " << pythia.info.eCM() << ", \"phase_space\": {";
  const char* separator = "";
  for (const auto& [name, setting] : pythia.settings.getParmMap("PhaseSpace:")) {
    if (setting.valNow == setting.valDefault) continue;
    report << separator << "\"" << name << "\": " << setting.valNow;
    separator = ", ";
  }
  report << "}}\n";
}

}  // namespace

int main(int count, char* arguments[]) {
  if (count != 5) {
    std::cerr << "usage: simulate DELPHES_CARD PYTHIA_CARD OUTPUT.root REPORT.json\n";
    return BAD_CARD;
  }
  gROOT->SetBatch();
  try {
    Pythia pythia("../share/Pythia8/xmldoc", false);
    declareSettings(pythia.settings);
    if (!pythia.readFile(arguments[2])) return BAD_CARD;

    auto hardEvents = std::make_shared<HardEvents>();
    auto thinning = std::make_shared<Thinning>();
    addHooks(pythia, hardEvents, thinning);
    if (!pythia.init()) return BAD_CARD;

    // It is never deleted, since ROOT closes the file and frees the tree by itself at exit.
    auto* detector =
        new Detector(arguments[1], arguments[3], pythia.flag("Output:forSkim"), pythia.flag("Output:slimRecord"));
    Counts counts = simulateEvents(pythia, *detector, *hardEvents, *thinning);
    detector->finish();
    pythia.stat();
    writeReport(arguments[4], pythia, *hardEvents, counts);
    return 0;
  } catch (const std::runtime_error& error) {
    std::cerr << "Delphes Error: " << error.what() << "\n";
    return BAD_CARD;
  }
}
