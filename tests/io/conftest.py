import pytest

from jaxtopics.io.documents import read_documents


@pytest.fixture
def read(tmp_path):
    def read(name, content, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_documents(tmp_path / name, **options)

    return read
