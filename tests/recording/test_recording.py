from dataclasses import replace

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_array_equal

from carom.errors import InputError
from carom.recording import Episode, Recording


def orientation(rows):
    return dict(zip(("b.qw", "b.qx", "b.qy", "b.qz"), np.transpose(rows), strict=True))


def test_lists_and_masks_become_arrays_with_holes():
    episode = Episode([0, 1], {"a.pos": [1, None], "a.vel": np.ma.array([1, 2], mask=[1, 0])})
    assert episode.time.dtype == np.float64
    assert_array_equal(list(episode.columns.values()), [[1, nan], [nan, 2]])
    assert replace(episode, label="x").label == "x"


def test_sign_flips_are_removed_without_touching_the_callers_array():
    rows = np.array([[1.0, 0, 0, 0], [-1, 0, 0, 0]])
    assert_array_equal(Episode([0, 1], orientation(rows)).columns["b.qw"], [1, 1])
    assert rows[1, 0] == -1


@pytest.mark.parametrize(
    ("time", "columns", "message"),
    [
        ([], {}, "at least one row"),
        ([[0, 1]], {}, r"shape \(1, 2\)"),
        ([0, nan], {}, "nan at index 1"),
        ([0, 2, 1], {}, "backwards at index 2"),
        (np.array([0, 5], "timedelta64[ms]"), {}, "not numeric"),
        ([0, 1], {"a.pos": [1]}, r"'a.pos' has shape \(1,\)"),
        ([0, 1], {"a.pos": [1, inf]}, "infinite at index 1"),
        ([0], {"a.pos": ["x"]}, "not numeric"),
        ([0], {"time": [0]}, "cannot name a column"),
        ([0], [[1]], "no names"),
        ([0], {"b.qw": [1]}, "lacks 'b.qx'"),
        ([0], orientation([[1, nan, 0, 0]]), "part of a quaternion"),
        ([0], orientation([[2, 0, 0, 0]]), "norm 2"),
    ],
)
def test_bad_episodes_are_refused(time, columns, message):
    with pytest.raises(InputError, match=message):
        Episode(time, columns)


@pytest.mark.parametrize("episodes", [[], "run.csv", [{"time": [0]}]])
def test_a_recording_needs_episodes(episodes):
    with pytest.raises(InputError, match="episodes"):
        Recording(episodes)


@pytest.mark.parametrize("name", ["a.csv", "a.tsv"])
def test_save_and_load_round_trip_exactly(tmp_path, name):
    rng = np.random.default_rng(0)
    episodes = []
    for label in ('say "hi", ok', "#2", "é"):
        rows = rng.normal(size=(50, 4))
        rows /= np.linalg.norm(rows, axis=1, keepdims=True) * 1.01
        rows[7] = nan
        values = np.where(rng.random(50) < 0.3, nan, rng.normal(size=50) * 10.0 ** rng.integers(-20, 20, 50))
        episodes.append(
            Episode(1.7e9 + rng.random(50).cumsum(), {"a.pos": values, **orientation(rows)}, label)
        )
    Recording(episodes).save(tmp_path / name)
    for saved, loaded in zip(episodes, Recording.load(tmp_path / name).episodes, strict=True):
        assert (loaded.label, list(loaded.columns)) == (saved.label, list(saved.columns))
        assert_array_equal([loaded.time, *loaded.columns.values()], [saved.time, *saved.columns.values()])


def test_the_episode_column_is_written_only_where_needed(tmp_path):
    first, second = Episode([0, 0.5], {"a.pos": [1, nan]}), Episode([0], {"a.vel": [2]})
    Recording([first]).save(tmp_path / "one.csv")
    Recording([first, second]).save(tmp_path / "two.csv")
    assert (tmp_path / "one.csv").read_text() == "time,a.pos\n0.0,1.0\n0.5,\n"
    assert (tmp_path / "two.csv").read_text() == "time,episode,a.pos,a.vel\n0.0,0,1.0,\n0.5,0,,\n0.0,1,,2.0\n"


def test_save_refuses_labels_that_would_merge(tmp_path):
    with pytest.raises(InputError, match="labelled 'a'"):
        Recording([Episode([0], {}, "a")] * 2).save(tmp_path / "a.csv")
    assert not list(tmp_path.iterdir())


def test_save_replaces_only_when_told(tmp_path):
    path, recording = tmp_path / "a.csv", Recording([Episode([0], {})])
    path.write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        recording.save(path)
    assert path.read_text() == "mine"
    recording.save(path, overwrite=True)
    assert path.read_text() == "time\n0.0\n"
