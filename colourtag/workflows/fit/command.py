"""The steps of `colourtag fit`."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from colourtag.analysis.settings import Settings
from colourtag.analysis.statistics import stacks
from colourtag.analysis.statistics.comparison import compare
from colourtag.analysis.statistics.measurement import measure
from colourtag.analysis.statistics.preparation import DataEvents, Prepared, prepare
from colourtag.analysis.statistics.results import FitResults
from colourtag.analysis.statistics.scan import scan
from colourtag.analysis.statistics.sensitivity import TooFewSimulatedEvents
from colourtag.analysis.statistics.validation import Validation
from colourtag.common.errors import ColourtagError
from colourtag.common.files import PathLike, user_path
from colourtag.plots import labels
from colourtag.processors.configuration import Config
from colourtag.processors.storage.ownership import derived_from
from colourtag.processors.storage.run_folder import Run
from colourtag.workflows.fit import outputs, summary
from colourtag.workflows.fit.data import read_histograms
from colourtag.workflows.fit.inputs import RunInputs, read_inputs
from colourtag.workflows.fit.options import check_data_options, fit_settings

MOST_SAMPLES_NAMED = 4
WORTH_NAMING = 1.5  # the growth from which a sample other than the first is named


def fit(
    run: Run | PathLike,
    *,
    config: Config = None,
    luminosity: float | None = None,
    data: PathLike | None = None,
    inject: float | None = None,
    unblind: bool = False,
    validate: bool = False,
    **choices: Any,
) -> FitResults:
    """Fit the signal strength, and write the results, the model and the plots to the run's folder `fit`.

    Args:
        run: a finished run, or its folder.
        config: settings that differ from the run's: a TOML file, or a dictionary of the same shape.
        luminosity: in 1/fb.
        data: a ROOT file with a histogram of data for each category. By default the fit takes the run's samples with
            the role "data" or, if there are none, Asimov data.
        inject: the signal strength of Asimov data. The default is 1.
        unblind: whether to look at the run's data in the signal regions too.
        validate: whether to run the checks of the fit, and write validation.json.
        **choices: any of the settings under [fit], such as `tagger="best"`.

    Returns:
        What results.json holds.

    Raises:
        ColourtagError: if the run or the settings allow no sound fit.
    """
    run = Run(run.path if isinstance(run, Run) else run)
    settings = fit_settings(run, config, luminosity, choices)
    check_data_options(run, settings, data, inject, unblind)
    injected = 1.0 if inject is None else inject

    with _naming(run):
        read = read_inputs(run, settings)
        data_events = DataEvents(read.data, is_blind=not unblind) if read.data and data is None else None
        prepared = prepare(read.inputs, data_events if data is None else partial(read_histograms, user_path(data)))
        fitted = measure(prepared, injected, read.cross_check)
        comparison = compare(prepared, read.taggers, data_events, settings.normalisation.luminosity_fb)

        is_observed = prepared.is_observed and fitted.measurement["goodness_of_fit"]["describes_data"]
        mass_scan = scan(prepared, read.cross_sections_pb, is_observed) if read.inputs.masses else None
        checks = Validation(prepared, data_events).all_checks() if validate else None

    model = prepared.model
    before = stacks.before_fit(model, fitted.likelihood)
    after = stacks.after_fit(model, fitted.likelihood, fitted.best)
    cuts = read.inputs.cuts
    data_name = " and ".join(run.with_role("data")) if data is None else str(data)
    results = FitResults(
        settings=settings.fit.model_dump(mode="json"),
        systematics=settings.systematics.model_dump(mode="json"),
        luminosity_fb=settings.normalisation.luminosity_fb,
        cut=list(cuts.values) if len(cuts.values) > 1 else next(iter(cuts.values), None),
        selection=summary.cuts_in_words(settings.fit.tagger, cuts),
        conditions=labels.conditions(run),
        scope=_scope(run, settings, read),
        data=data_name or None,
        blind=[name for name in model if data_events and name not in prepared.data],
        injected=None if prepared.is_observed else injected,
        signals=_signal_yields(prepared),
        edges={name: category.edges.tolist() for name, category in model.items()},
        yields={name: stack.yields() for name, stack in before.items()},
        fitted={name: stack.total.tolist() for name, stack in after.items()},
        transfer_factor=prepared.transfer_factor,
        scan=mass_scan,
        validation=checks,
        summary="",
        **fitted.measurement,
        **comparison,
    )
    results["summary"] = summary.summary(results, read.inputs)

    with derived_from(run, "fit") as folder:
        outputs.write_results(folder, results, before, after, fitted.counts)
        outputs.write_model(folder, prepared, fitted.counts)
        outputs.write_figures(folder, run, results, prepared, before, after, fitted.counts)
    return results


@contextmanager
def _naming(run: Run) -> Iterator[None]:
    """The statistics know no files, so their errors get the run's name here."""
    try:
        yield
    except TooFewSimulatedEvents as error:
        raise ColourtagError(f"{run.path}: {error}. {_events_needed(run, error)}.") from None
    except ColourtagError as error:
        if str(error).startswith((f"{run.path}:", f"{run.path}/")):
            raise
        raise ColourtagError(f"{run.path}: {error}") from None


def _events_needed(run: Run, error: TooFewSimulatedEvents) -> str:
    needs: list[str] = []
    for sample, factor in list(error.growth.items())[:MOST_SAMPLES_NAMED]:
        if needs and factor < WORTH_NAMING:
            break
        events = run.info["samples"][sample]["events"]
        more = float(f"{events * max(factor - 1, 1):.1g}")
        needs.append(f"'{sample}' needs about {more:,.0f} more than its {events:,}")
    return "; ".join(needs)


def _scope(run: Run, settings: Settings, read: RunInputs) -> str:
    b_tagging = summary.b_tagging_in_words(settings, run.outline.tags_by_flavour)
    return summary.scope(read.inputs, read.absent, b_tagging)


def _signal_yields(prepared: Prepared) -> dict[str, dict[str, float]]:
    layout = prepared.templates.layout
    processes = prepared.templates.inputs.without_other_masses().processes
    return {
        name: {sample.name: float(layout.fill(sample.nominal).sum()) for sample in process.samples}
        for name, process in processes.items()
        if process.is_signal
    }
