"""A whole calibration: from a model and recordings to a twin, and all that is known about it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from carom.calibration import driven, verdict
from carom.calibration.budget import Budget
from carom.calibration.candidates import AS_GIVEN, CLASH, ENGINE, Candidate, candidate
from carom.calibration.clash.stages import Student, students
from carom.calibration.contest import Showing, judge, show
from carom.calibration.diagnosis import diagnose
from carom.calibration.fitting import screen
from carom.calibration.intervals import describe
from carom.calibration.methods import line_up
from carom.calibration.objective import Bench, Fit
from carom.calibration.plan import first_fit, last_fit
from carom.calibration.results import Calibration
from carom.calibration.survey import survey
from carom.calibration.units import Unit, make_folds, make_units
from carom.calibration.wishes import Wishes
from carom.errors import DivergenceError
from carom.recording import Recording
from carom.replay.clips import clips
from carom.replay.shapes import shapes
from carom.replay.trials import prepare
from carom.replay.windows import impact_times
from carom.twin import Twin

# Shares of the budget. What is left over goes to the intervals and the diagnosis.
_FOLDS_SHARE, _FITS_SHARE, _PLAIN_SHARE = 0.62, 0.93, 0.1


def _cross_validate(
    bench: Bench,
    candidates: Mapping[str, Candidate],
    efforts: Mapping[str, float],
    folds: Sequence[Sequence[int]],
    units: Sequence[Unit],
    taught: Sequence[Student],
    seed: int,
) -> dict[str, list[Fit]]:
    """Each candidate's fit in each fold. No fit sees what its fold holds out, even as a first guess."""
    fits: dict[str, list[Fit]] = {name: [] for name in candidates}
    waiting = len(folds) * sum(efforts.values())
    for number, fold in enumerate(folds):
        training = [unit for index, unit in enumerate(units) if index not in fold] or units
        earlier: list[Fit] = []
        for place, (name, each) in enumerate(candidates.items()):
            bench.budget.begin(f"Fitting {name}, fold {number + 1} of {len(folds)}")
            seconds = bench.budget.until(_FOLDS_SHARE) * efforts[name] / waiting
            waiting -= efforts[name]
            rng = np.random.default_rng([seed, number, place])
            earlier.append(first_fit(bench, each, training, earlier, taught, seconds, rng))
            fits[name].append(earlier[-1])
    return fits


def _final_fits(
    bench: Bench,
    candidates: Mapping[str, Candidate],
    showings: Mapping[str, Showing],
    winner: str,
    units: Sequence[Unit],
    taught: Sequence[Student],
    seed: int,
) -> tuple[Fit, Fit | None]:
    """The winner fitted to all units, and plain MuJoCo too, if that improves on the model as given."""
    budget, rng, plain = bench.budget, np.random.default_rng(seed), None
    if winner == AS_GIVEN:
        return showings[AS_GIVEN].fits[0], None
    if winner != ENGINE and showings[ENGINE].errors.mean() < showings[AS_GIVEN].errors.mean():
        budget.begin("Fitting the plain MJCF to all recordings")
        plain = last_fit(
            bench, candidates[ENGINE], units, showings[ENGINE].fits, (), _PLAIN_SHARE * budget.total, rng
        )
    budget.begin(f"Fitting {winner} to all recordings")
    fit = last_fit(
        bench, candidates[winner], units, showings[winner].fits, taught, budget.until(_FITS_SHARE), rng
    )
    return fit, fit if winner == ENGINE else plain


def calibrate(
    given: Twin,
    recordings: Sequence[Recording],
    method: str,
    wishes: Wishes,
    budget: Budget,
    seed: int,
    threads: int | None,
) -> tuple[Twin, Calibration]:
    """The twin, which holds no report yet, and what the report is to show."""
    # A threaded BLAS would fight the simulations for cores, and its sums depend on its threads.
    with threadpool_limits(1):
        return _calibrate(given, recordings, method, wishes, budget, seed, threads)


def _calibrate(
    given: Twin,
    recordings: Sequence[Recording],
    method: str,
    wishes: Wishes,
    budget: Budget,
    seed: int,
    threads: int | None,
) -> tuple[Twin, Calibration]:
    budget.begin("Studying the recordings")
    layout, trials, notes = prepare(given, recordings)
    units, unit_notes = make_units(layout, trials)
    bases, masses = driven.estimate(given, layout, trials, seed)
    named = {parameter.name for parameter in wishes.fixed}
    masses = {name: mass for name, mass in masses.items() if name not in named}
    guesses = {name: value for name, value in bases.items() if name not in named}
    start = given.with_parameters(guesses | {name: mass.value for name, mass in masses.items()})
    meetings = survey(start, layout, trials)
    if not meetings and any(times for unit in units for times in impact_times(layout, unit.whole)):
        notes.append(
            "The recordings show impacts, but nothing in the model touches. Is --scene floor missing?"
        )
    efforts, eligible, method_notes = line_up(method, given, meetings, wishes)
    bench = Bench(Twin(given._source, given._given), layout, budget, len(meetings), threads)
    screened = {name: screen(bench, candidate(name, start, meetings, wishes), units) for name in efforts}
    candidates = {name: each for name, (each, _) in screened.items()}

    taught = students(bench, start, meetings, units) if CLASH in efforts else []

    folds = make_folds(len(units), np.random.default_rng(seed))
    fits = {AS_GIVEN: [Fit(given.parameters, networks=given._networks)] * len(folds)}
    fits |= _cross_validate(bench, candidates, efforts, folds, units, taught, seed)
    showings = {name: show(bench, each, folds, units, seed) for name, each in fits.items()}
    winner, entries = judge(showings, eligible, seed)
    before, after = showings[AS_GIVEN], showings[winner]
    if all(np.isnan(rows).any() for rows in after.predictions):
        raise DivergenceError(
            f"{given.name}: the simulation diverges on every recording, whatever its parameters. Lower the "
            "model's timestep, and check its gains and masses, and that the recordings are in SI units."
        )
    fit, plain = _final_fits(bench, candidates, showings, winner, units, taught, seed)

    budget.begin("Finding intervals and causes")
    subject, unseen = screened[ENGINE if winner == AS_GIVEN else winner]
    # Where the model as given wins, users still want to know which of its values the recordings confirm.
    checked = tuple(v for v in subject.variables if v.role != "offered")
    described = replace(fit, freed=checked) if winner == AS_GIVEN else fit
    others = () if winner == AS_GIVEN else after.fits
    parameters, samples = describe(bench, given, described, others, units, unseen, subject.held, seed)
    parameters |= {name: mass for name, mass in masses.items() if fit.values.get(name) == mass.value}
    twin = bench.twin_of(fit)
    left = float(after.errors.mean() / before.errors.mean())
    notes += [*unit_notes, *method_notes]
    notes += ["The clock shortened the searches, so another run may differ."] * budget.cut_short
    calibration = Calibration(
        given.name,
        tuple(recording.name for recording in recordings),
        verdict.verdict(winner, before.gap, after.gap, held_out=len(folds) > 1),
        winner,
        verdict.held_out(len(folds), len(units)),
        before.gap,
        after.gap,
        tuple(entries),
        dict(sorted(parameters.items())),
        tuple(diagnose(bench, before.fits[0], fit, units, left)),
        clips(
            layout,
            twin.model,
            [unit.whole for unit in units],
            after.predictions,
            before.predictions,
            after.errors,
        ),
        shapes(layout.model),
        tuple(notes),
        seed,
        samples,
    )
    kept = given._without_laws().with_parameters(wishes.values(given, laws=False))
    plain_twin = bench.twin_of(plain) if plain else kept
    return replace(twin, _plain=plain_twin._values), calibration
