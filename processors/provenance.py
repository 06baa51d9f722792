"""Which code and choices made a result."""

import functools
import platform
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import JsonValue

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
    # A built-in analysis counts as a user's does: by its settings and functions.
    beside_events = {"statistics", "presets"}
    physics = [
        path for path in (root / "analysis").rglob("*.py") if not beside_events & {*path.relative_to(root).parts}
    ]
    around = (root.glob(pattern) for pattern in ("models/*.py", "processors/*.py", "processors/inputs/*.py"))
    sources = sorted([*physics, *(path for paths in around for path in paths)])
    return f"{version('colourtag')}+{fingerprints.of_sources(sources)[:8]}"


def package_versions() -> dict[str, str]:
    others = {name: version(name) for name in PACKAGES}
    return {"colourtag": code_version(), "python": platform.python_version()} | others


def chunk_recipe(processor: "JetProcessor") -> dict[str, JsonValue]:
    """All that decides what a chunk gives, apart from its events. Bins and labels are no part of it."""
    settings, analysis = processor.settings, processor.analysis
    recipe = {name: value for name, value in settings.flat().items() if not name.startswith(OF_OUTPUTS_ONLY)}
    recipe["levels"] = list(processor.levels)
    recipe["colourtag"] = code_version()
    for section, parameters in analysis.parameters.items():
        recipe |= {f"{section}.{key}": value for key, value in parameters.items()}

    recipe |= {f"variation {item.name}": item.size for item in processor.outline.nuisances if item.size is not None}
    if settings.systematics.uses_alternative_weights:
        recipe["variation event_weights"] = True
    for part in (*analysis.event_parts, *analysis.observables, *analysis.variations):
        options = [getattr(part, "min_vector_pt", None), str(getattr(part, "dtype", None))]
        recipe[f"{part.kind} {part.name}"] = fingerprints.of_function([part.functions(), options])[:12]
    for kind in ("cuts", "weights", "regions", "observables", "event_observables"):  # their order shows in the outputs
        if parts := getattr(analysis, kind):
            recipe[kind] = [part.name for part in parts]
    if analysis.leaves:
        recipe["leaves"] = list(analysis.leaves)
    for level, maker in processor.makers.items():
        recipe |= {f"{level} tagger {tagger.name}": tagger.digest[:12] for tagger in maker.taggers}
        recipe |= {f"{level} tagger {tagger.name}": tagger.digest[:12] for tagger in maker.own_taggers}
    return recipe
