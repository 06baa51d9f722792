"""The test figures on a tagger's card."""

from typing import Any

import numpy as np

from colourtag.analysis.statistics import metrics
from colourtag.analysis.statistics.metrics import Scored
from colourtag.models.tables import with_columns
from colourtag.models.tagger import Tagger, scores
from colourtag.models.training.data import Labelled

SIGNAL_EFFICIENCIES = (0.5, 0.7, 0.9)
SCORE_BINS = 20
TRAINING_JETS = 20_000  # enough to compare with


def scored(tagger: Tagger, jets: Labelled, lund_bins: int, shift: int = 0) -> np.ndarray:
    """With a shift, each jet is scored by a model that was trained on it."""
    ids = jets.table["event_id"].to_numpy() % len(tagger.files) + shift
    table = with_columns(jets.table.drop_columns("event_id"), {"event_id": ids})
    return scores(table, [tagger], jets.level, lund_bins)[f"score_{tagger.name}"]


def _classes(score: np.ndarray, jets: Labelled) -> tuple[Scored, Scored]:
    signal = jets.is_signal
    return Scored(score[signal], jets.weight[signal]), Scored(score[~signal], jets.weight[~signal])


def _shapes(signal: Scored, background: Scored) -> dict[str, list[float]]:
    return {
        name: np.histogram(part.score, SCORE_BINS, (0, 1), weights=part.weight / part.weight.sum())[0].round(6).tolist()
        for name, part in (("signal", signal), ("background", background))
    }


def card_figures(tagger: Tagger, jets: Labelled, lund_bins: int) -> dict[str, Any]:
    """Each jet is scored by the model that never saw it. `train` holds scores of jets that a model did see."""
    signal, background = _classes(scored(tagger, jets, lund_bins), jets)
    masses = {name: jets.table[name].to_numpy()[~jets.is_signal] for name in ("jet_mass", "mbb")}
    cuts = {efficiency: metrics.cut_for(signal, efficiency) for efficiency in SIGNAL_EFFICIENCIES}
    some = jets.where(np.arange(len(jets.table)) % -(-len(jets.table) // TRAINING_JETS) == 0)
    seen = _classes(scored(tagger, some, lund_bins, shift=1), some)
    return {
        "auc": metrics.auc(signal, background),
        **metrics.working_point(signal, background, masses),
        "working_points": [
            {"signal_efficiency": efficiency, "cut": cut, "background_efficiency": background.efficiency(cut)}
            for efficiency, cut in cuts.items()
        ],
        "train_auc": metrics.auc(*seen),
        "score_shapes": {"test": _shapes(signal, background), "train": _shapes(*seen)},
    }
