#!/usr/bin/env bash
# Make the conda environment colourtag-simulation, with micromamba. `install.sh herwig` adds Herwig.
set -euo pipefail
micromamba create -y -f "$(dirname "$0")/environment.yml"
# MadGraph is installed by its address, which skips its dependencies: they serve NLO only, and cannot always be solved.
address=$(micromamba search --json -c conda-forge 'mg5amcnlo=3.5.7=py311*' | awk -F'"' '$2 == "url" && !seen++ {print $4}')
micromamba install -y -n colourtag-simulation "${address:?conda-forge has no mg5amcnlo for this machine}"
# Herwig needs other versions of some libraries, so it has an environment of its own.
if [ "${1:-}" = herwig ]; then micromamba create -y -n colourtag-herwig -c conda-forge herwig=7.3.0; fi
