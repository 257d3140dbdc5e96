import io
from pathlib import Path

import PIL.Image
import pytest


@pytest.fixture(scope="session")
def picture():
    """Writes a small PNG of one grey value, whatever the name says, so tests can tell it again."""

    def write(path, value=0):
        content = io.BytesIO()
        PIL.Image.new("RGB", (4, 3), (value,) * 3).save(content, "PNG")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.getvalue())
        return path

    return write


@pytest.fixture(scope="session")
def seen():
    """Each sample's label and the value of its first pixel."""
    return lambda samples: [(sample.label, int(sample.load()[0, 0, 0])) for sample in samples]


@pytest.fixture(scope="session")
def real_data():
    def find(name):
        path = Path(__file__).resolve().parents[3] / "shared" / "data" / name
        if not path.exists():
            pytest.skip(f"needs the real data set {name}, which is not part of the repository")
        return path

    return find
