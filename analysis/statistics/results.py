"""What `fit` returns, and writes to results.json. docs/fit.md describes each entry."""

from pydantic import JsonValue

from colourtag.analysis.statistics.comparison import Comparison
from colourtag.analysis.statistics.measurement import Measurement
from colourtag.analysis.statistics.scan import Scan
from colourtag.analysis.statistics.transfer_factor import TransferFactorResult
from colourtag.analysis.statistics.validation import Check


class FitResults(Measurement, Comparison):
    settings: dict[str, JsonValue]
    systematics: dict[str, JsonValue]
    luminosity_fb: float
    cut: float | list[float] | None
    selection: str
    conditions: str
    scope: str
    data: str | None
    blind: list[str]  # the categories whose data were not looked at
    injected: float | None
    signals: dict[str, dict[str, float]]  # by process and sample, the expected events that the signal strength scales
    edges: dict[str, list[float]]
    yields: dict[str, dict[str, float]]
    fitted: dict[str, list[float]]
    transfer_factor: TransferFactorResult | None
    scan: Scan | None
    validation: list[Check] | None
    summary: str
