"""The details: the contest, the parameters, the error of each recording, and the notes."""

from collections.abc import Mapping

from carom.calibration.results import Calibration, Entry, Fitted
from carom.replay.results import MEASURES
from carom.report.bars import bar, estimate_cell, reach
from carom.report.digits import MISSING, number, parameter, quantity
from carom.report.markup import Html, heading, join, section, table, tag
from carom.report.summary import measures_in

_MAIN_ERRORS = 3
# The model as given scores 1; an entry far worse than that must not shrink the other bars.
_LONGEST_SCORE = 1.5


def contest(calibration: Calibration) -> Html:
    """Every candidate with its score and main errors."""
    entries = calibration.contest
    if not entries:
        return Html()
    keys = measures_in(*(entry.gap.overall for entry in entries))
    keys = sorted(keys, key=lambda key: (key.startswith("final_"), key in ("velocity", "spin")))[
        :_MAIN_ERRORS
    ]
    scale = min(max(1.0, *(reach(entry.score) for entry in entries)), _LONGEST_SCORE)
    headings = [
        heading("Candidate"),
        heading("Score", class_="number"),
        heading(class_="bars"),
        *(heading(MEASURES[key].label.capitalize(), class_="number") for key in keys),
        heading("Fitted parameters", class_="number"),
        heading("Outcome"),
    ]
    rows = (_entry_row(entry, keys, scale, entry.name == calibration.winner) for entry in entries)
    lead = (
        "The score is the cross-validated error as a share of that of the model as given, with its 95 % "
        "interval. The simplest candidate within noise of the best becomes the twin."
    )
    return section("contest", "The contest", lead, table(headings, rows))


def parameters(calibration: Calibration) -> Html:
    """The twin's parameters, with those that the recordings do not pin down set apart."""
    known = {name: each for name, each in calibration.parameters.items() if each.identified}
    unknown = {name: each for name, each in calibration.parameters.items() if not each.identified}
    parts = []
    if known:
        lead = tag("p", "The recordings pin these down.", class_="lead")
        parts += [tag("h3", "Identified"), lead, _parameter_table(known, "identified")]
    if unknown:
        lead = tag("p", "The recordings do not pin these down: they are not measurements.", class_="lead")
        parts += [tag("h3", "Not identified"), lead, _parameter_table(unknown, "not-identified")]
    return section("parameters", "Parameters", "" if parts else "The twin has no fitted parameters.", *parts)


def recordings(calibration: Calibration) -> Html:
    """Each recording's held-out errors, before and after."""
    before, after = calibration.before.recordings, calibration.after.recordings
    names = dict.fromkeys([*calibration.recordings, *after, *before])
    keys = measures_in(*before.values(), *after.values())
    headings = [
        heading("Recording"),
        *(
            heading(f"{MEASURES[key].label.capitalize()} ({MEASURES[key].unit})", class_="number")
            for key in keys
        ),
    ]
    rows = (
        tag(
            "tr",
            tag("th", name, scope="row", class_="name"),
            *(_change_cell(key, before.get(name, {}), after.get(name, {})) for key in keys),
        )
        for name in names
    )
    lead = "Held-out error of the model as given → that of the twin."
    return section("recordings", "Error by recording", lead, table(headings, rows))


def notes(calibration: Calibration) -> Html:
    """What was assumed or left out, and the seed."""
    unique = dict.fromkeys([*calibration.notes, *calibration.after.notes, *calibration.before.notes])
    items = [tag("li", note) for note in unique]
    return section("notes", "Notes", "", tag("ul", *items, tag("li", f"Seed: {calibration.seed}", id="seed")))


def _entry_row(entry: Entry, keys: list[str], scale: float, won: bool) -> Html:
    errors = entry.gap.overall
    return tag(
        "tr",
        tag("th", tag("b", entry.name), tag("small", entry.summary), scope="row", class_="name"),
        estimate_cell(entry.score, 100, "%", class_="result" if won else ""),
        tag("td", bar(entry.score, scale, "twin" if won else "plain"), class_="bars"),
        *(estimate_cell(errors.get(key), MEASURES[key].factor, MEASURES[key].unit) for key in keys),
        tag("td", str(entry.fitted), class_="number"),
        tag("td", tag("span", entry.outcome, class_="badge" if won else "remark")),
        id="winner" if won else "",
    )


def _parameter_table(fitted: Mapping[str, Fitted], id: str) -> Html:
    headings = [
        heading("Parameter"),
        *(heading(title, class_="number") for title in ("Value", "95 % interval", "As given")),
        heading("Unit"),
        heading("Remark"),
    ]
    return table(headings, (_parameter_row(name, each) for name, each in fitted.items()), id)


def _parameter_row(name: str, fitted: Fitted) -> Html:
    value, interval = parameter(fitted)
    return tag(
        "tr",
        tag("th", tag("code", name), scope="row", class_="name"),
        tag("td", value, class_="number value"),
        tag("td", interval, class_="number"),
        tag("td", MISSING if fitted.given is None else number(fitted.given, 4), class_="number"),
        tag("td", fitted.unit, class_="unit"),
        tag("td", fitted.remark, class_="remark"),
    )


def _change_cell(key: str, before: Mapping[str, float], after: Mapping[str, float]) -> Html:
    if key not in before and key not in after:
        return tag("td", MISSING, class_="number")
    old, new = (
        quantity(each[key], MEASURES[key].factor) if key in each else MISSING for each in (before, after)
    )
    return tag("td", join(tag("span", f"{old} → ", class_="remark"), tag("b", new)), class_="number")
