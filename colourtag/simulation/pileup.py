"""The minimum-bias collisions that Delphes draws pile-up from."""

from pathlib import Path

from colourtag.simulation import cache
from colourtag.simulation.delphes_card import PILEUP_FILE, stock_card
from colourtag.simulation.programs import DELPHES, SimulationError, bundled_card, find

COLLISIONS = 5000


def minimum_bias_file(energy_tev: float, log: Path) -> Path:
    """Made once on each machine. All samples share it, so that no tagger can tell them apart by their pile-up."""
    commands = bundled_card("pythia.cmnd") + bundled_card("minimum_bias.cmnd")
    commands += f"Beams:eCM = {1000 * energy_tev:g}\nMain:numberOfEvents = {COLLISIONS}\n"

    def simulate(folder: Path) -> None:
        (folder / "job.cmnd").write_text(commands)
        status = find(DELPHES).run(stock_card("converter_card.tcl"), "job.cmnd", "job.root", folder=folder, log=log)
        if status != 0 or find("root2pileup").run(PILEUP_FILE, "job.root", folder=folder, log=log) != 0:
            raise SimulationError("no minimum-bias events were made")
        (folder / "job.root").unlink()

    return cache.cached("pileup", cache.fingerprint(find(DELPHES).installation, commands), simulate) / PILEUP_FILE
