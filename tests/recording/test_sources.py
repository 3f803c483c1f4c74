from pathlib import Path

import pytest

from carom.errors import InputError
from carom.recording import Episode, Recording, read_recordings


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "runs" / "old.csv").mkdir(parents=True)
    for name in ("c.tsv", "b.CSV", "a.csv", "._a.csv", "notes.txt", "old.csv/d.csv"):
        (tmp_path / "runs" / name).write_text("time\n0\n")
    return tmp_path / "runs"


def names(sources):
    return [Path(recording.name).name for recording in read_recordings(sources)]


def test_a_folder_gives_its_own_visible_tables_sorted(folder):
    assert names(folder) == names(str(folder)) == ["a.csv", "b.CSV", "c.tsv"]


def test_sources_mix_and_a_file_is_read_once(folder):
    made = Recording([Episode([0], {})], "made")
    sources = iter([folder / "c.tsv", made, folder, folder / ".." / "runs" / "a.csv"])
    assert names(sources) == ["c.tsv", "made", "a.csv", "b.CSV"]
    assert read_recordings(made) == [made]


def test_a_folder_without_recordings_points_to_subfolders(folder):
    with pytest.raises(InputError, match=r"subfolders.*runs"):
        read_recordings(folder.parent)
    (folder / "empty").mkdir()
    with pytest.raises(InputError, match=r"empty: has no \.csv"):
        read_recordings(folder / "empty")


@pytest.mark.parametrize(
    ("sources", "message"),
    [([], "No recordings"), ("", "is empty"), (None, "got NoneType"), ({"time": [0]}, "got dict")],
)
def test_bad_sources(sources, message):
    with pytest.raises(InputError, match=message):
        read_recordings(sources)
