"""Running MadGraph and DelphesPythia8."""

import gzip
import re
import shutil
import subprocess
from pathlib import Path

import uproot

from colourtag.common.errors import ColourtagError
from colourtag.common.files import remove, whole
from colourtag.generation.recipe import CARDS, Recipe

MADGRAPH, DELPHES = "mg5_aMC", "DelphesPythia8"
ATTEMPTS = 4
LEAST_SHOWERED = 0.95  # Pythia gives up on a few events, and Delphes reports success however many it wrote


def require_programs() -> None:
    if missing := [program for program in (MADGRAPH, DELPHES) if not shutil.which(program)]:
        raise ColourtagError(
            f"{' and '.join(missing)} not found on PATH. Install the simulation programs with\n"
            f"  bash {CARDS / 'install.sh'}   # needs micromamba\n"
            "and run this command after `micromamba activate colourtag-simulation`."
        )


def atlas_card() -> Path:
    """The stock ATLAS card, which lies beside the program (a source build) or beside its folder (conda)."""
    folder = Path(str(shutil.which(DELPHES))).resolve().parent
    return (folder if (folder / "cards").is_dir() else folder.parent) / "cards" / "delphes_card_ATLAS.tcl"


def _call(command: list[str], folder: Path, log: Path) -> bool:
    with log.open("a") as output:
        done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    return done.returncode == 0


def make_hard_events(recipe: Recipe, batch: int, count: int, target: Path, scratch: Path, cores: int) -> None:
    """Write `count` unweighted events to the gzipped LHE file `target`. Compiled code in `scratch` is reused."""
    process = scratch / recipe.process
    setup = "" if process.exists() else f"{recipe.process_card}output {recipe.process}\n"
    (scratch / "commands.mg5").write_text(
        "set automatic_html_opening False\nset auto_update 0\nset notification_center False\n"
        f"set run_mode 2\nset nb_core {cores}\n{setup}launch {recipe.process} -n events\ndone\n{recipe.run_card}"
        f"set nevents {count}\nset iseed {recipe.seed_for('madgraph', batch)}\ndone\n"
    )
    log = target.with_name(f"madgraph_{batch}.log")
    log.parent.mkdir(parents=True, exist_ok=True)
    made = process / "Events" / "events" / "unweighted_events.lhe.gz"
    remove(made.parent)
    if not (_call([MADGRAPH, "commands.mg5"], scratch, log) and made.exists()):
        raise ColourtagError(f"{log}: MadGraph made no events; this log has its reasons")
    if (found := len(read_lhe(made)[1])) < count:
        raise ColourtagError(f"{log}: MadGraph made only {found} of {count} events")
    with whole(target) as partial:
        shutil.move(made, partial)


def read_lhe(path: Path) -> tuple[str, list[str]]:
    """The text before the first event, and the text of each event."""
    text = gzip.decompress(path.read_bytes()).decode()
    return text[: text.index("</init>")] + "</init>\n", re.findall(r"<event[ >].*?</event>\n", text, re.DOTALL)


def cross_section_pb(lhe_header: str) -> float:
    processes = lhe_header.split("<init>")[1].strip().splitlines()[1:]
    return sum(float(line.split()[0]) for line in processes if not line.startswith("<"))


def shower(recipe: Recipe, job: int, header: str, events: list[str], card: Path, target: Path, scratch: Path) -> None:
    """Shower and simulate the events into `target`. A crash is retried with other seeds."""
    folder = scratch / target.stem
    folder.mkdir()
    (folder / "events.lhe").write_text("".join([header, *events, "</LesHouchesEvents>\n"]))
    # A card finds the files it sources, and pile-up files, beside itself.
    for neighbour in card.parent.iterdir():
        if neighbour.name not in ("events.lhe", "job.cmnd", "job.tcl", "job.root"):
            (folder / neighbour.name).symlink_to(neighbour)
    log = scratch.parent / recipe.name / f"delphes_{job}.log"
    for attempt in range(ATTEMPTS):
        seed = recipe.seed_for("shower", job, attempt)
        numbers = f"Random:seed = {seed}\nMain:numberOfEvents = {len(events)}\n"
        (folder / "job.cmnd").write_text(recipe.shower_card + numbers)
        (folder / "job.tcl").write_text(f"{recipe.detector_card}\nset RandomSeed {seed}\n")
        remove(folder / "job.root")
        if _call([DELPHES, "job.tcl", "job.cmnd", "job.root"], folder, log):
            with uproot.open(folder / "job.root") as file:
                showered = file["Delphes"].num_entries if "Delphes" in file else 0
            if showered >= LEAST_SHOWERED * len(events):
                (folder / "job.root").replace(target)
                remove(folder)
                return
    raise ColourtagError(f"{log}: Delphes failed {ATTEMPTS} times; this log has its reasons")
