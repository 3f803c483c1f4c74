"""The share of held-out impacts that each method predicts within a relative velocity error."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from unittest.mock import patch

import numpy as np

import carom
from benchmarks import mjx, plots
from benchmarks.calibrations import calibrated, scratch
from benchmarks.figures import DATA, Figure, with_interval
from benchmarks.impacts import SHAPES
from carom.arrays import Floats
from carom.calibration.budget import Budget
from carom.calibration.clash.stages import recorded_strikes, students, with_network
from carom.calibration.objective import Bench, Fit
from carom.calibration.survey import survey
from carom.calibration.units import make_units
from carom.nets import clash
from carom.recording import read_recordings
from carom.replay.columns import body_radius
from carom.replay.encounters import Encounter, encounters, velocity_after
from carom.replay.player import Player
from carom.replay.trials import Trial, prepare
from carom.twin.networks import Network, struck_body
from carom.twin.pairs import pair_name

LARGEST = 0.5
BASELINES = ("MuJoCo", "MJX", "real only")


class Subject:
    """A data set's striking pair, and the rivals that are made from its `clash` twin."""

    def __init__(self, given: carom.Twin, train: Sequence[carom.Recording], twin: carom.Twin) -> None:
        self.twin, (layout, trials, _) = twin, prepare(given, train)
        self.bench, self.units = Bench(given, layout, Budget(), 1, None), make_units(layout, trials)[0]
        (self.student,) = students(self.bench, given, survey(given, layout, trials), self.units)
        self.pairs = self.student.meeting.pairs
        self.pair = pair_name(given.model, self.pairs[0])

    def _with(self, network: Network, contact: Floats) -> carom.Twin:
        return self.bench.twin_of(with_network(Fit(self.twin.parameters), [self.pair], network, contact))

    def variants(self, seed: int) -> dict[str, carom.Twin]:
        """The first stages alone, and the same network trained on the recorded impacts alone."""
        strikes = recorded_strikes(self.bench, self.twin, self.student.meeting, self.units)
        assert strikes is not None
        network, rng = self.student.network, np.random.default_rng(seed)
        given = np.array([self.bench.twin.value(f"{self.pair}.{name}") for name in ("friction", "dampratio")])
        return {
            "distilled": self._with(network, given),
            "identified": self._with(network, clash.identify(network, strikes)),
            "real only": self._with(clash.distil(strikes, given, 1000, rng), given),
        }

    def through_mjx(self, engine: carom.Twin) -> carom.Twin:
        kept = {k: v for k, v in engine.parameters.items() if not k.startswith((self.pair, "option."))}
        # MJX has no margin for meshes.
        if not engine.model.nmesh:
            kept |= {k: v for k, v in engine.parameters.items() if k == f"{self.pair}.margin"}
        found = encounters(self.twin, self.bench.layout, [unit.whole for unit in self.units], self.pairs)
        return mjx.identify(
            self.bench.twin.with_parameters(kept), self.pair, [self._recording(e.clip) for e in found[:12]]
        )

    def _recording(self, clip: Trial) -> carom.Recording:
        layout, seen = self.bench.layout, clip.seen.copy()
        at_start = replace(clip, schedule=replace(clip.schedule, times=np.zeros(1)))
        seen[0] = Player(self.twin, layout, 1).play([at_start])[0, 0]
        return carom.Recording(
            carom.Episode(clip.schedule.times, {k: seen[:, i] for k, i in layout.columns.items()})
        )

    def held_out(self, test: Sequence[carom.Recording]) -> list[Encounter]:
        layout, trials, _ = prepare(self.bench.twin, test)
        return encounters(self.bench.twin, layout, trials, self.pairs)

    def errors(self, twin: carom.Twin, found: Sequence[Encounter]) -> Floats:
        """The struck body's velocity after each impact, by the same fit on both paths."""
        layout, model = self.bench.layout, self.bench.twin.model
        body = struck_body(model, self.pairs[0])
        assert body is not None
        scale, errors = (model.dof_bodyid == body).astype(float), []
        scale[model.body_dofadr[body] + 3 :][:3] = body_radius(model, body)
        for each, rows in zip(
            found, Player(twin, layout, None).predict([e.clip for e in found]), strict=True
        ):
            after = velocity_after(layout, each.clip, each.touch, rows)
            assert after is not None
            errors.append(np.linalg.norm((after - each.after) * scale) / np.linalg.norm(each.after * scale))
        return np.where(np.isnan(errors), np.inf, errors)


def areas(errors: Floats) -> Floats:
    """Each impact's part of the area under the curve, from 0 to `LARGEST`."""
    return np.clip(1 - errors / LARGEST, 0, 1)


def _new_shape(autos: dict[str, carom.Twin], engine: carom.Twin) -> Iterator[Figure]:
    data = DATA / "strikes" / "triangle"
    laws = {
        name: value
        for name, value in autos["strikes/square"].parameters.items()
        if not name.startswith("block.")
    }
    moved = carom.Twin.load(data / "model.xml").with_parameters(laws)
    ours, theirs = (1e3 * carom.gap(t, data / "test").overall["final_position"].mean for t in (moved, engine))
    name = "the square's law on the triangle (simulated): final error"
    yield Figure(name, ours, "mm", at_most=theirs, detail="the target is MuJoCo identified on the triangle")


def figures(seed: int) -> Iterator[Figure]:
    panels, autos, engines, seconds = {}, {}, {}, []
    thresholds = np.linspace(0, LARGEST, 51)
    with patch.dict(os.environ, CAROM_CACHE=str(scratch() / "cache")):
        for name in ("pucks", *(f"strikes/{shape}" for shape in SHAPES), "cube"):
            twin, run = calibrated(name, "clash", seed)
            seconds.append(run.seconds)
            engines[name], autos[name] = (calibrated(name, method, seed)[0] for method in ("engine", "auto"))
            train, test = (read_recordings(DATA / name / split) for split in ("train", "test"))
            subject = Subject(carom.Twin.load(DATA / name / "model.xml"), train, twin)
            rivals = {"clash": twin, "MuJoCo": engines[name], **subject.variants(seed), "auto": autos[name]}
            try:
                rivals["MJX"] = subject.through_mjx(engines[name])
            except ImportError as error:
                yield Figure(f"{name}: MJX was run", 0, at_least=1, detail=str(error))
            found = subject.held_out(test)
            errors = {rival: subject.errors(each, found) for rival, each in rivals.items()}
            for rival, own in errors.items():
                area, interval = with_interval(areas(own))
                yield Figure(f"{name}: area, {rival}", area, detail=interval)
            lead = min(
                areas(errors["clash"]).mean() - areas(errors[b]).mean() for b in BASELINES if b in errors
            )
            yield Figure(
                f"{name}: clash's lead over the best baseline", lead, at_least=None if name == "cube" else 0
            )
            shown = [rival for rival in ("clash", *BASELINES, "auto") if rival in errors]
            panels[name] = {r: (thresholds, (errors[r] <= thresholds[:, None]).mean(axis=1)) for r in shown}
    plots.save(
        "shares.svg", panels, {"0": 0, "25": 0.25, "50": 0.5}, [0, 0.5, 1], "relative velocity error, %"
    )
    yield Figure("slowest calibration with a fresh distillation", max(seconds), "s", at_most=600)
    yield from _new_shape(autos, engines["strikes/triangle"])
