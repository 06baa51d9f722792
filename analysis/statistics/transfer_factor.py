"""A background from the data, as in rhalphalib.

In each bin of a failing category the background is a free parameter. In a passing category it is that parameter times
a Bernstein polynomial, in the fitted column and in the position of the region. Each term of the polynomial is a
template of its own, which is how HistFactory can hold it.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple, TypedDict

import numpy as np
from scipy.special import comb, fdtrc

from colourtag.analysis.statistics.categories import Layout, Slot, identifier
from colourtag.analysis.statistics.likelihood import STRENGTH, Likelihood
from colourtag.analysis.statistics.model import Category, Counts, Factor, Model, Template, without_processes
from colourtag.analysis.statistics.prediction import bin_factor_names
from colourtag.analysis.statistics.settings import TransferFactor
from colourtag.analysis.statistics.spectra import REPLICAS
from colourtag.common.errors import ColourtagError
from colourtag.common.validation import suggestion

HIGHEST_ORDERS = (5, 3)  # that the F-test tries: in the fitted column, and in the position
ORDER_STEPS = ((1, 0), (0, 1), (2, 0), (0, 2))  # a step of two finds a curvature where there is no slope
F_TEST_P_VALUE = 0.05
HIGHEST_COEFFICIENT = 1000.0  # in units of the mean ratio of passing to failing events
LEAST_COEFFICIENT = 1e-3  # as a nominal value: data with no passing event must not leave a background of zero
FEWEST_FAILING_EVENTS = 0.1  # an empty bin starts from this, so that its free parameter has something to scale
Order = tuple[int, int]


class Pair(NamedTuple):
    """Two categories. The background in the first follows from that in the second."""

    passing: str
    failing: str
    polynomial: str  # pairs with the same name here share their coefficients
    position: float  # from 0 to 1


class FTest(TypedDict):
    simpler: list[int]
    richer: list[int]
    p_value: float


class TransferFactorResult(TypedDict):
    process: str
    order: list[int]
    f_tests: list[FTest]
    ratios: dict[str, list[float]]  # by passing category, its fitted ratio to the failing one in each bin


def category_pairs(settings: TransferFactor, layout: Layout) -> list[Pair]:
    """The pairs that the settings name, or else each region's passing categories with its failing one."""
    slots = {(slot.region.name, slot.cut_range): slot for slot in layout.slots}
    regions = [region.name for region in layout.regions]
    *passing_names, _ = layout.cuts.names
    if bool(settings.regions) == bool(passing_names):
        raise ColourtagError(
            "a transfer factor needs either a tagger, or pairs of regions in [fit.transfer_factor] and --tagger none"
        )

    places = len(settings.regions or regions)
    positions = np.array(settings.positions or range(places), float)
    if len(positions) != places:
        raise ColourtagError(f"[fit.transfer_factor] needs {places} positions, not {len(positions)}")
    positions = (positions - positions.min()) / (np.ptp(positions) or 1)

    if not settings.regions:
        return [
            _pair(slots[region, cut_range], slots[region, len(passing_names)], f"transfer_{name}", position)
            for region, position in zip(regions, positions, strict=True)
            for cut_range, name in enumerate(passing_names)
        ]
    for name in itertools.chain(*settings.regions):
        if name not in regions:
            raise ColourtagError(f"[fit.transfer_factor]: no region '{name}' is fitted; {suggestion(name, regions)}")
    passing_regions, failing_regions = zip(*settings.regions, strict=True)
    if len(set(passing_regions) - set(failing_regions)) < len(passing_regions):
        raise ColourtagError("[fit.transfer_factor]: a passing region may be in only one pair")
    return [
        _pair(slots[passing, 0], slots[failing, 0], "transfer", position)
        for (passing, failing), position in zip(settings.regions, positions, strict=True)
    ]


def _pair(passing: Slot, failing: Slot, polynomial: str, position: float) -> Pair:
    if passing.region.axis != failing.region.axis:
        raise ColourtagError(
            f"a transfer factor needs the same column and bins in '{passing.region.name}' and '{failing.region.name}'"
        )
    return Pair(passing.name, failing.name, polynomial, float(position))


def bernstein(order: int, term: int, x: np.ndarray | float) -> np.ndarray:
    """One of the polynomials of a Bernstein basis. They are positive between 0 and 1, and add up to 1."""
    return comb(order, term) * np.power(x, term) * np.power(1 - x, order - term)


class DataDriven:
    """Builds the templates of a background from the counts in its categories.

    Args:
        model: with any simulation of the background, which is replaced.
        process: the background's name.
        pairs: of categories.
        counts: in every category of the model.
        simulated_weight: None if the counts are data. If they are a simulation's expectation, with no signal, the
            mean weight of its passing events. The F-test then disregards what may be MC noise.
    """

    def __init__(
        self, model: Model, process: str, pairs: Sequence[Pair], counts: Counts, simulated_weight: float | None
    ) -> None:
        self._process = process
        self._pairs = pairs
        self._counts = counts
        self._simulated_weight = simulated_weight
        self._simulated = {name: category.templates.get(process) for name, category in model.items()}
        paired = {name: model[name] for pair in pairs for name in (pair.passing, pair.failing)}
        self._others = {**model, **without_processes(paired, [process])}

        self._excess = {name: (counts[name] - self._others[name].background).clip(0) for name in paired}
        self._mean_ratio = {}
        for polynomial in {pair.polynomial for pair in pairs}:
            own = [pair for pair in pairs if pair.polynomial == polynomial]
            passing = sum(self._excess[pair.passing].sum() for pair in own)
            failing = sum(self._excess[pair.failing].sum() for pair in own)
            if failing <= 0:
                raise ColourtagError(f"'{own[0].failing}' has no events to take the background '{process}' from")
            self._mean_ratio[polynomial] = max(passing, 1.0) / failing

    def fitted(self, order: Order | None) -> tuple[dict[str, dict[str, Template]], TransferFactorResult]:
        """The background's templates in each category, whose nominal values are those that fit the counts.

        Args:
            order: of the polynomial, or None to let an F-test choose it.
        """
        highest = self._highest_order()
        if order and (order[0] >= highest[0] or order[1] >= highest[1]):
            raise ColourtagError(f"a transfer factor of order {list(order)} needs more bins or more pairs of regions")
        order, f_tests = (order, []) if order else self._order_by_f_test()
        values = self._fit(order).values
        templates = self._templates(order, values)

        ratios = {}
        for pair in self._pairs:
            passing = np.sum([template.expected for template in templates[pair.passing].values()], axis=0)
            ratios[pair.passing] = (passing / templates[pair.failing][self._process].nominal).tolist()
        return templates, TransferFactorResult(process=self._process, order=list(order), f_tests=f_tests, ratios=ratios)

    def _highest_order(self) -> Order:
        """One more than the orders at which the polynomial could pass through every point."""
        bins = max(len(self._others[pair.passing].edges) - 1 for pair in self._pairs)
        return bins, len({pair.position for pair in self._pairs})

    def _order_by_f_test(self) -> tuple[Order, list[FTest]]:
        """From a constant, take the most significant step up for as long as there is one."""
        limits = np.minimum(HIGHEST_ORDERS, np.subtract(self._highest_order(), 1))
        order = (0, 0)
        simpler = self._fit(order)
        f_tests: list[FTest] = []
        while True:
            candidates = []
            for step in ORDER_STEPS:
                richer_order = (order[0] + step[0], order[1] + step[1])
                if np.all(richer_order <= limits):
                    richer = self._fit(richer_order)
                    p_value = self._f_test(simpler, richer)
                    f_tests.append(FTest(simpler=list(order), richer=list(richer_order), p_value=p_value))
                    candidates.append((p_value, richer_order, richer))
            significant = [candidate for candidate in candidates if candidate[0] < F_TEST_P_VALUE]
            if not significant:
                return order, f_tests
            _, order, simpler = min(significant, key=lambda candidate: candidate[0])

    def _f_test(self, simpler: "_Fitted", richer: "_Fitted") -> float:
        if richer.freedom < 1:
            return 1.0
        added = simpler.freedom - richer.freedom
        # Counts that scatter less than data do, such as expected ones, must not make every improvement significant.
        scatter = max(richer.cost / richer.freedom, 1 + (self._simulated_weight or 0))
        return float(fdtrc(added, richer.freedom, max(simpler.cost - richer.cost, 0) / added / scatter))

    def _fit(self, order: Order) -> "_Fitted":
        """On data the signal is free, so that the polynomial need not describe it."""
        likelihood = Likelihood(with_templates(self._others, self._templates(order, {})), self._counts)
        best = likelihood.fit(likelihood.observed, None if self._simulated_weight is None else {STRENGTH: 0})
        values = dict(zip(likelihood.parameters.names, best.values.tolist(), strict=True))
        return _Fitted(values, best.cost, len(best.expected) - int(likelihood.parameters.is_free.sum()))

    def _templates(self, order: Order, values: dict[str, float]) -> dict[str, dict[str, Template]]:
        """With these values of the parameters as the nominal ones. Any that is not given is 1."""
        templates = {}
        for pair in self._pairs:
            failing = self._template(pair.failing, self._excess[pair.failing].clip(FEWEST_FAILING_EVENTS), pair)
            bin_factors = np.array([values.get(name, 1.0) for name in bin_factor_names(failing)])
            failing = failing._replace(nominal=(failing.nominal * bin_factors).clip(FEWEST_FAILING_EVENTS))
            templates[pair.failing] = {self._process: failing}

            edges = self._others[pair.passing].edges
            centres = ((edges[1:] + edges[:-1]) / 2 - edges[0]) / (edges[-1] - edges[0])
            templates[pair.passing] = {}
            for i, j in np.ndindex(order[0] + 1, order[1] + 1):
                basis = bernstein(order[0], i, centres) * bernstein(order[1], j, pair.position)
                if not basis.any():
                    continue
                name = f"{pair.polynomial}_{i}_{j}"
                coefficient = Factor(name, max(values.get(name, 1.0), LEAST_COEFFICIENT), HIGHEST_COEFFICIENT)
                term = self._template(pair.passing, self._mean_ratio[pair.polynomial] * basis * failing.nominal, pair)
                templates[pair.passing][f"{self._process}_{name}"] = term._replace(factor=coefficient)
        return templates

    def _template(self, category: str, nominal: np.ndarray, pair: Pair) -> Template:
        # Where a simulation stands in for the data, what is expected has the MC error of that simulation.
        simulated = self._simulated[category]
        has_mc_error = simulated is not None and self._simulated_weight is not None
        fluctuations = simulated.fluctuations if simulated and has_mc_error else np.zeros((REPLICAS, len(nominal)))
        bin_factors = identifier(f"{self._process}_{pair.failing}")
        return Template(self._process, nominal, None, fluctuations, {}, {}, bin_factors=bin_factors)


class _Fitted(NamedTuple):
    values: dict[str, float]
    cost: float
    freedom: int


def with_templates(model: Model, templates: dict[str, dict[str, Template]]) -> Model:
    """The model with these templates, by category, in place of any others of their process."""
    changed: dict[str, Category] = dict(model)
    for name, added in templates.items():
        processes = {template.process for template in added.values()}
        kept = {key: item for key, item in model[name].templates.items() if item.process not in processes}
        changed[name] = model[name]._replace(templates=kept | added)
    return changed
