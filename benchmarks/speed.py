"""Time colourtag against the C++ reference and the cost of decompression, side by side. See docs/speed.md.

python benchmarks/speed.py --reference PROGRAM --signal zh.root --background zbb.root
"""

import argparse
import os
import tempfile
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from features import commands, interfaces, many_samples, own_analyses, taggers  # noqa: E402
from growth import client, scaling  # noqa: E402
from rivals import against_reference, one_file, pileup, vh  # noqa: E402
from timing import TINY, in_this_process  # noqa: E402

PARTS = (
    against_reference,
    vh,
    pileup,
    one_file,
    interfaces,
    own_analyses,
    taggers,
    commands,
    many_samples,
    scaling,
    client,
)


def main() -> None:
    parts = {part.__name__: part for part in PARTS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reference", type=Path, required=True, help="called as PROGRAM LEVEL IN.root OUT.csv")
    parser.add_argument("--signal", type=Path, required=True, help="a stock Delphes file of some thousand events")
    parser.add_argument("--background", type=Path, required=True)
    parser.add_argument("--vh", type=Path, nargs="+", help="files of top pairs or V+jet, for the part of this name")
    parser.add_argument("--pileup", type=Path, help="a file with pile-up, for the part of this name")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--events", type=int, default=100_000, help="for scaling; takes 25 kB of disk each")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    in_this_process(level="both", models="shipped")(TINY)  # fills numba's cache
    for name in (name for name in options.only if getattr(options, name, True)):
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](options, Path(scratch))


if __name__ == "__main__":
    main()
