#!/usr/bin/env bash
# Build the C++ references into a folder, in an environment that micromamba makes there: make.sh DIR
set -euo pipefail
here=$(dirname "$(realpath "$0")")
mkdir -p "$1" && cd "$1"
[ -d env ] || micromamba create -y -q -p "$PWD/env" -c conda-forge root_base fastjet-contrib-devel fastjet-cxx-devel cxx-compiler
for name in reference soft_killer; do
  micromamba run -p "$PWD/env" bash -c 'c++ -O3 -o "$1" "$0" $(root-config --cflags) -L"$CONDA_PREFIX/lib" \
    -Wl,-rpath,"$CONDA_PREFIX/lib" -lCore -lRIO -lTree -lfastjet -lfastjettools -lfastjetcontribfragile' "$here/$name.cc" $name.bin
  # ROOT looks for the environment's compiler as it starts.
  printf '#!/bin/sh\nhere=$(dirname "$0")\nPATH="$PATH:$here/env/bin" exec "$here/%s.bin" "$@"\n' $name >$name
  chmod +x $name
done
