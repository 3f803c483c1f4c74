import pytest

from carom.recording import Recording


@pytest.fixture
def load(tmp_path):
    """Load text or bytes as the file `run.csv`."""

    def load(content):
        path = tmp_path / "run.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return Recording.load(path)

    return load
