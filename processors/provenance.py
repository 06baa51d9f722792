"""Which code and choices made a result."""

import functools
import platform
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from colourtag.analysis.systematics import systematics
from colourtag.common import fingerprints

if TYPE_CHECKING:
    from colourtag.processors.processor import JetProcessor

PACKAGES = ("awkward", "coffea", "dask", "fastjet", "numba", "numpy", "onnxruntime", "pyarrow", "uproot")
# These only shape the outputs, which are made anew without reading an event.
OF_OUTPUTS_ONLY = ("fit.", "normalisation.", "systematics.", "input.chunk_size", "input.allow_repeated_events")


@functools.cache
def code_version() -> str:
    """With a hash of the code that processes events, since installs from different commits share a version number."""
    root = Path(__file__).parent.parent
    physics = [path for path in (root / "analysis").rglob("*.py") if "statistics" not in path.relative_to(root).parts]
    around = (root.glob(pattern) for pattern in ("models/*.py", "processors/*.py", "processors/inputs/*.py"))
    sources = sorted([*physics, *(path for paths in around for path in paths)])
    return f"{version('colourtag')}+{fingerprints.of_sources(sources)[:8]}"


def package_versions() -> dict[str, str]:
    others = {name: version(name) for name in PACKAGES}
    return {"colourtag": code_version(), "python": platform.python_version()} | others


def chunk_recipe(processor: "JetProcessor") -> dict[str, Any]:
    """All that decides what a chunk gives, apart from its events."""
    settings = processor.settings
    recipe = {name: value for name, value in settings.flat().items() if not name.startswith(OF_OUTPUTS_ONLY)}
    recipe |= {"levels": list(processor.levels), "colourtag": code_version()}
    for name in settings.systematics.variations:
        if systematics()[name].kind != "scales":
            recipe[f"variation {name}"] = getattr(settings.systematics, name, True)
    for observable in processor.observables:
        recipe[f"observable {observable.name}"] = fingerprints.of_function(observable.function)[:12]
    for level, maker in processor.makers.items():
        recipe |= {f"{level} tagger {tagger.name}": tagger.digest[:12] for tagger in maker.taggers}
    return recipe
