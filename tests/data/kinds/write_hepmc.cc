// write_hepmc SETTINGS.cmnd EVENTS VERSION OUT: Pythia's events as a HepMC file of version 2 or 3.
#include <HepMC3/WriterAscii.h>
#include <HepMC3/WriterAsciiHepMC2.h>
#include <Pythia8/Pythia.h>
#include <Pythia8Plugins/HepMC3.h>

int main(int, char** argv) {
  Pythia8::Pythia pythia;
  pythia.readFile(argv[1]);
  pythia.init();
  HepMC3::Pythia8ToHepMC3 convert;
  HepMC3::Writer* writer = argv[3][0] == '2' ? static_cast<HepMC3::Writer*>(new HepMC3::WriterAsciiHepMC2(argv[4]))
                                             : new HepMC3::WriterAscii(argv[4]);
  for (int left = std::stoi(argv[2]); left > 0;) {
    if (!pythia.next()) continue;
    HepMC3::GenEvent event;
    convert.fill_next_event(pythia, &event);
    writer->write_event(event);
    --left;
  }
  writer->close();
}
