"""The Pythia plugin that thins events inside the shower: cards/thinning.cc."""

from pathlib import Path

from colourtag.common.errors import ColourtagError
from colourtag.simulation.programs import CARDS, find

LIBRARY = "job.thinning.so"
COMMANDS = f"Init:plugins = {{./{LIBRARY}::Thinning}}\n"
END_OF_EVENTS = "reached end of Les Houches"  # Delphes says so, as it writes fewer events than it was asked for


def build(folder: Path) -> None:
    """Against the Pythia that Delphes uses, into `folder`."""
    pythia, log = find("pythia8-config").prefix, folder / "thinning.log"
    flags = ("-O2", "-shared", "-fPIC", f"-I{pythia / 'include'}", f"-L{pythia / 'lib'}")
    if not find("c++").succeeds(*flags, CARDS / "thinning.cc", "-lpythia8", "-o", LIBRARY, folder=folder, log=log):
        raise ColourtagError(f"{log}: the plugin for Pythia did not compile; `--cuts paper` does without it")
