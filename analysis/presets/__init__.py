"""The built-in analyses. Each is a file like a user's, and is run as one: nothing imports them."""

from pathlib import Path

PRESETS = {name: Path(__file__).with_name(f"{name}.py") for name in ("default", "paper", "vh")}

# Sections of parameters that any settings may have, whatever their base. Beside each is the built-in analysis whose
# cuts, observables and regions it then brings along, and the defaults under which those are none.
SHARED_PARAMETERS: dict[str, tuple[str, dict[str, object]]] = {"channels": ("vh", {"use": ()})}
