"""Showering hard events with Herwig 7."""

import os
import re
import shutil
from pathlib import Path

import uproot

from colourtag.common.errors import ColourtagError
from colourtag.simulation.programs import DELPHES, HERWIG, bundled_card, find

# Herwig does not start without these sets. Beside each is the grid of Pythia's that can stand in for it.
PDF_SETS = {"CT14lo": "NNPDF31_lo_as_0118", "CT14nlo": "NNPDF31_nlo_as_0118_luxqed"}
GRID_INFO = """SetDesc: {grid}, standing in
Format: lhagrid1
DataVersion: 1
NumMembers: 1
Particle: 2212
Flavors: [{flavours}]
OrderQCD: 0
FlavorScheme: variable
NumFlavors: 5
ErrorType: replicas
XMin: 1e-9
XMax: 1
QMin: 1.65
QMax: 10000
MZ: 91.1876
MUp: 0
MDown: 0
MStrange: 0
MCharm: 1.51
MBottom: 4.92
MTop: 172.5
AlphaS_Type: ode
AlphaS_OrderQCD: 1
AlphaS_MZ: 0.118
AlphaS_MassReference: 91.1876
AlphaS_Reference: 0.118
"""
FLAVOURS_LINE = 5


def _pdf_folders() -> list[Path]:
    herwig = find(HERWIG)
    named = herwig.environment.get("LHAPDF_DATA_PATH", "").split(os.pathsep)
    return [*(Path(folder).resolve() for folder in named if folder), herwig.prefix / "share" / "LHAPDF"]


def require_pdfs(stand_in: bool) -> None:
    """Refuse to go on without Herwig, or without its PDF sets unless Pythia's are to `stand_in`."""
    folders = _pdf_folders()
    missing = [name for name in PDF_SETS if not any((folder / name).is_dir() for folder in folders)]
    if missing and not stand_in:
        raise ColourtagError(
            f"Herwig needs the PDF sets {' and '.join(missing)}. Download them with `micromamba run -n "
            f"colourtag-herwig lhapdf install {' '.join(missing)}`, or add --stand-in-pdfs to use Pythia's grids."
        )


def _write_stand_ins(folder: Path) -> None:
    for name, grid in PDF_SETS.items():
        source = find(DELPHES).prefix / "share" / "Pythia8" / "pdfdata" / f"{grid}_0000.dat"
        (folder / name).mkdir(parents=True, exist_ok=True)
        shutil.copy(source, folder / name / f"{name}_0000.dat")
        flavours = ", ".join(source.read_text().splitlines()[FLAVOURS_LINE].split())
        (folder / name / f"{name}.info").write_text(GRID_INFO.format(grid=grid, flavours=flavours))


def simulate(folder: Path, count: int, seed: int, stand_in: bool, log: Path) -> int:
    """Make job.root from events.lhe, with the Delphes card job.tcl. Returns how many events it has, or 0 after a crash.

    Args:
        folder: Where the files are.
        count: The number of hard events.
        seed: Herwig's.
        stand_in: Whether Pythia's PDF grids stand in for Herwig's.
        log: The file that the programs' output is added to.
    """
    if not _shower(folder, count, seed, stand_in, log):
        return 0
    if find("DelphesHepMC2").run("job.tcl", "job.root", "job.hepmc", folder=folder, log=log) != 0:
        return 0
    # Delphes reports success however few events it wrote.
    with uproot.open(folder / "job.root") as file:
        return file["Delphes"].num_entries if "Delphes" in file else 0


def _shower(folder: Path, count: int, seed: int, stand_in: bool, log: Path) -> bool:
    herwig = find(HERWIG)
    pdf_folders = _pdf_folders()
    if stand_in:
        _write_stand_ins(folder / "pdf")
        pdf_folders.insert(0, folder / "pdf")
    search_path = os.pathsep.join(map(str, pdf_folders))

    template = (herwig.prefix / "share" / "Herwig" / "LHE.in").read_text()
    for placeholder, value in {"NAME_OF_PDF": "CT14lo", "NAME_OF_FILE.*": "events.lhe", "saverun .*": ""}.items():
        template = re.sub(placeholder, value, template)
    (folder / "job.in").write_text(template + bundled_card("herwig.in"))

    steps = [("read", "job.in"), ("run", "job.run", "-N", count, "-s", seed)]
    return all(herwig.run(*step, folder=folder, log=log, LHAPDF_DATA_PATH=search_path) == 0 for step in steps)
