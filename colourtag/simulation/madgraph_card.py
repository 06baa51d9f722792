"""Reading a user's MadGraph commands. Each line is passed on, or is refused by its number."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from colourtag.common.errors import ColourtagError
from colourtag.common.typed_files import read_text
from colourtag.simulation.cache import fingerprint
from colourtag.simulation.card_files import Line, NamedFiles, numbered_lines

# `set` with one of these names changes how the process is built. Any other changes the run or parameter card.
PROCESS_OPTIONS = {
    "acknowledged_v3.1_syntax",
    "auto_convert_model",
    "complex_mass_scheme",
    "default_unset_couplings",
    "ewscheme",
    "gauge",
    "group_subprocesses",
    "ignore_six_quark_processes",
    "include_lepton_initiated_processes",
    "loop_color_flows",
    "loop_optimized_output",
    "low_mem_multicore_nlo_generation",
    "max_npoint_for_channel",
    "max_t_for_channel",
    "nlo_mixed_expansion",
    "zerowidth_tchannel",
}
INSTALLATION_OPTIONS = re.compile(r"\w+_compiler\w*|\w+_path|lhapdf\w*|fastjet|ninja|collier|golem|output_dependencies")
# These choose where and how MadGraph runs, and cannot change an event. -n gives the number of events.
WITHOUT_EFFECT = re.compile(
    r"nevents|run_tag|run_mode|nb_core|cluster_\w+|automatic_html_opening|auto_update|notification_center|"
    r"stdout_level|timeout|crash_on_error|web_browser|text_editor|eps_viewer"
)
FILE_SETTINGS = {"custom_fcts", "bias_module"}
ENDS_OF_ANSWERS = {"done", "0"}
ONLY_PRINT = {"display", "help", "history", "print_results", "open"}
OWN_STEPS = {"shower": ("off", "pythia8", "py8"), "detector": ("off", "delphes"), "analysis": ("off",)}


@dataclass
class MadGraphCard:
    """What MadGraph is told."""

    process: list[str] = field(default_factory=list)  # the commands before `output`
    output_options: list[str] = field(default_factory=list)
    switches: list[str] = field(default_factory=list)  # the answers to the first question of `launch`
    edits: list[str] = field(default_factory=list)  # the answers to its second, which change the cards
    files: NamedFiles = field(default_factory=NamedFiles)
    seed: int | None = None
    pythia_lines: list[Line] = field(default_factory=list)  # what the card tells MadGraph's own Pythia step
    lines: dict[str, Line] = field(default_factory=dict)  # the user's line that each command came from

    @property
    def fingerprint(self) -> str:
        """The same for two cards that make the same kind of events, whatever their seeds."""
        return fingerprint(self.process, self.output_options, self.switches, self.edits)


def read_madgraph_card(path: Path) -> MadGraphCard:
    """From a script as `mg5_aMC FILE` takes it, or from MadGraph's own proc_card_mg5.dat."""
    statements = _statements(path)
    if not any(line.text.split()[0] == "generate" for line in statements):
        raise ColourtagError(f"{path}: has no `generate` line, so it is not MadGraph's commands")
    reader = _Reader()
    for line in statements:
        if line.text in ("exit", "quit"):
            break
        reader.read(line)
    return reader.card


def _statements(path: Path) -> list[Line]:
    """With continued lines joined, `;` split, and comments and surplus blanks removed."""
    statements = []
    begun: Line | None = None
    for line in numbered_lines(path):
        if begun:
            line = begun._replace(text=begun.text + line.text)
        if line.text.rstrip().endswith("\\"):
            begun = line._replace(text=line.text.rstrip().removesuffix("\\"))
            continue
        begun = None
        commands = line.text.split("#")[0].split(";")
        statements += [line._replace(text=" ".join(command.split())) for command in commands if command.strip()]
    if begun:
        raise begun.refusal("the file ends where this line should go on")
    return statements


class _Reader:
    """Sorts a script's lines into a card."""

    def __init__(self) -> None:
        self.card = MadGraphCard()
        self.has_output = False
        self.has_launch = False

    def read(self, line: Line) -> None:
        command = line.text.split()[0]
        if command in ONLY_PRINT or command in ENDS_OF_ANSWERS:
            return
        if command in ("import", "define", "generate", "add"):
            self._define_process(line)
        elif command == "output":
            self._output(line)
        elif command == "launch":
            self._launch(line)
        elif command == "set":
            self._set(line)
        elif command == "decay" and "madspin=off" in self.card.switches:
            raise line.refusal("this is MadSpin's, which the card has switched off")
        elif command == "decay" and not any(switch.startswith("madspin") for switch in self.card.switches):
            raise line.refusal("this is MadSpin's, so it needs `madspin=ON` after `launch`")
        elif command in ("decay", "compute_widths", "update", "change"):
            self._add(self.card.edits, line)
        elif re.fullmatch(r"\w+ ?= ?\w+", line.text):
            self._switch(line)
        else:
            self._whole_card(line)

    def _add(self, commands: list[str], line: Line, command: str | None = None) -> None:
        commands.append(command or line.text)
        self.card.lines[commands[-1]] = line

    def _define_process(self, line: Line) -> None:
        words = line.text.split()
        if self.has_launch and words[0] == "define":
            self._add(self.card.edits, line)  # for MadSpin
            return
        if self.has_output or self.has_launch:
            raise line.refusal("a card makes one sample; give each process a card of its own")
        if re.search(r"\[(?!\s*(noborn|tree))", line.text):
            raise line.refusal("only leading order is run here; give the LHE file of an NLO run, with --pythia-card")
        if words[0] == "import" and words[1:2] != ["model"]:
            raise line.refusal("only models can be imported; put the file's commands into this card")
        if words[1:2] == ["model"] and len(words) > 2:
            words[2] = self._model(line, words[2])
        self._add(self.card.process, line, " ".join(words))

    def _model(self, line: Line, name: str) -> str:
        """A folder beside the card, with any restriction after a dash; or else a model that MadGraph has."""
        base, dash, restriction = name.rpartition("-")
        for folder_name, suffix in ((name, ""), (base, dash + restriction)):
            folder = line.locate(folder_name) if folder_name else None
            if folder and (folder / "particles.py").exists():
                return self.card.files.add(folder) + suffix
        if "/" in name:
            raise line.refusal("there is no such model folder beside the card")
        return name

    def _output(self, line: Line) -> None:
        words = line.text.split()[1:]
        if self.has_output or self.has_launch:
            raise line.refusal("a card makes one sample, so it can have only one `output`")
        if words and re.match(r"standalone|matrix|madweight|pythia8|aloha|matchbox|plugin", words[0]):
            raise line.refusal("this kind of output makes no events")
        self.card.output_options = [word for word in words if word.startswith("--")]
        self.has_output = True

    def _launch(self, line: Line) -> None:
        if self.has_launch:
            raise line.refusal("a card makes one sample; give each `launch` a card of its own")
        if {"-i", "--interactive"} & set(line.text.split()):
            raise line.refusal("an interactive launch cannot be run here")
        self.has_launch = True

    def _switch(self, line: Line) -> None:
        switch = line.text.replace(" ", "").lower()
        name, value = switch.split("=")
        if name in ("madspin", "reweight"):
            self._add(self.card.switches, line, switch)
        elif value not in OWN_STEPS.get(name, ()):
            raise line.refusal("colourtag runs the shower and the detector itself; see --shower and --card")

    def _set(self, line: Line) -> None:
        words = [word for word in line.text.replace("=", " = ").split()[1:] if word != "="]
        if words[:1] == ["run_card"] and words[1:] != ["default"]:
            words = words[1:]
        if not words:
            raise line.refusal("there is nothing to set")
        name, value = words[0].lower(), " ".join(words[1:])

        if WITHOUT_EFFECT.fullmatch(name):
            return
        if name in PROCESS_OPTIONS or INSTALLATION_OPTIONS.fullmatch(name):
            self._add(self.card.process, line)
        elif name == "iseed":
            self.card.seed = _seed(line, value)
        elif name == "pythia8_card" or ":" in name:
            setting = words[1:] if name == "pythia8_card" else words
            self.card.pythia_lines.append(line._replace(text=f"{' '.join(setting[:1])} = {' '.join(setting[1:])}"))
        elif name in FILE_SETTINGS and line.locate(value):
            self._add(self.card.edits, line, f"set {name} {self.card.files.add(line.locate(value) or Path())}")
        elif re.search(r"\bscan\d*:", value):
            raise line.refusal("a card makes one sample; give each point of a scan a card of its own")
        elif name == "gridpack" and value.lower().strip(".") in ("t", "true", "1"):
            raise line.refusal("a gridpack holds no events")
        else:
            self._add(self.card.edits, line)

    def _whole_card(self, line: Line) -> None:
        """A line that is a path replaces the parameter card, the run card or MadSpin's card."""
        path = line.locate(line.text)
        if path is None or not path.is_file():
            raise line.refusal("this is no file beside the card, and no command that colourtag can pass to MadGraph")
        content = read_text(path)
        if re.search(r"^\s*set\s+ExecutionPath", content, re.MULTILINE):
            raise line.refusal("give a Delphes card with --card")
        if re.search(r"^\s*[A-Za-z]\w*:\w+\s*=", content, re.MULTILINE):
            raise line.refusal("give Pythia's card with --pythia-card")
        if re.search(r"^[^#]*\bscan\d*:", content, re.MULTILINE):
            raise line.refusal("this card has a scan; give each of its points a card of its own")
        is_run_card = "ebeam1" in content and "gridpack" in content  # this is how MadGraph knows one
        if not is_run_card and not re.search(r"^\s*(block|decay|change)\s", content, re.MULTILINE | re.IGNORECASE):
            raise line.refusal("MadGraph would not take this as a parameter card, a run card or MadSpin's card")
        self._add(self.card.edits, line, self.card.files.add(path, as_text=True))


def _seed(line: Line, value: str) -> int | None:
    if not value.isdecimal():
        raise line.refusal("a seed is a whole number")
    return int(value) or None  # 0 leaves the choice to the program
