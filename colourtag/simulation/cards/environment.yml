# The programs behind `colourtag generate`. install.sh makes this environment, and adds MadGraph to it.
name: colourtag-simulation
channels: [conda-forge]
dependencies:
  - delphes=3.5.1
  - pythia8=8.312
  - python=3.11
  - six
  - numpy
  - fortran-compiler
  - cxx-compiler
  - make
