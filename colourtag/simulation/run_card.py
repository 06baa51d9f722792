"""The run card that MadGraph copies into its event files. It says what MadGraph really ran with."""

import re

from colourtag.simulation.lhe import Header

CUT_NAME = re.compile(r"pt|eta|dr|mm|xpt|ht|iht|misset|xqcut|ktdurham|mxx_min|e_m(in|ax)_pdg|dsqrt_shat")
NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[ed][-+]?\d+)?"


class RunCard:
    """Its settings, by their names in lower case. A file that MadGraph did not write has none."""

    def __init__(self, header: Header) -> None:
        self.settings: dict[str, str] = {}
        for line in header.block("MGRunCard").lower().splitlines():
            setting = re.split("[#!]", line)[0]
            value, has_value, name = setting.rpartition("=")
            if has_value:
                self.settings[name.strip()] = value.strip()

    def number(self, name: str, default: float = 0.0) -> float:
        """A setting that is a number."""
        value = self.settings.get(name, "")
        return _as_number(value) if re.fullmatch(NUMBER, value) else default

    def cuts(self) -> dict[str, float]:
        """The cuts that are switched on. `pt_min_pdg = {25: 250}` becomes `pt_min_pdg_25 = 250`."""
        cuts = {}
        for name in filter(CUT_NAME.match, self.settings):
            cuts[name] = self.number(name)
            for pdg_id, value in re.findall(rf"(\d+)['\"]?\s*:\s*({NUMBER})", self.settings[name]):
                cuts[f"{name}_{pdg_id}"] = _as_number(value)
        return {name: value for name, value in cuts.items() if value > 0}


def _as_number(text: str) -> float:
    return float(text.replace("d", "e"))
