# The programs behind `colourtag generate`. MadGraph is added in a second step, without its dependencies:
# they serve NLO runs only, and often cannot be solved beside Delphes.
#   micromamba create -f environment.yml
#   micromamba install -n colourtag-simulation --no-deps -c conda-forge mg5amcnlo=3.5.7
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
