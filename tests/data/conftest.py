import pytest

from foldwise.core.columns import Reading
from foldwise.data import open_table


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file and open it. Further keywords are those of `Reading`."""

    def read(content, name="data.csv", *, like=(), as_text=(), memory_limit=None, **reading):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return open_table(path, Reading(**reading), like=like, as_text=as_text, memory_limit=memory_limit)

    return read
