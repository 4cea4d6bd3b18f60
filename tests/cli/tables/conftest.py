import pytest


@pytest.fixture
def save(tmp_path):
    def save(text, encoding="utf-8", name="t.csv"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save
