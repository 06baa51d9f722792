"""The optional cuts, which follow the jet's own. Each file declares one."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from colourtag.analysis.declarations import declared_in
from colourtag.analysis.objects.jets import Jets
from colourtag.analysis.settings import Settings


class Cut(NamedTuple):
    name: str
    passes: Callable[[Jets], np.ndarray]
    when: Callable[[Settings], bool]
    needs: Literal["detector_leptons", "detector_missing_pt"] | None = None  # a field of Events that must be read
    order: int = 100  # lower ones come first in the cutflow


def cuts_in_use(settings: Settings) -> list[Cut]:
    return sorted((cut for cut in declared_in(__name__).values() if cut.when(settings)), key=lambda cut: cut.order)
