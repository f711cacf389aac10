import itertools

import pytest

from pagemill_core.storage.file_types import sniff
from pagemill_worker.decoding.interface import Document, ImageRule
from pagemill_worker.decoding.sandbox.decoder import Decoder

PAGE_RULE = ImageRule(longest_side=1540)


@pytest.fixture(scope="session")
def decoder():
    decoder = Decoder(1, timeout_seconds=120, memory_bytes=2 << 30, max_megapixels=100)
    yield decoder
    decoder.close()


@pytest.fixture
def document(tmp_path):
    """Writes bytes to a new file and returns it as a Document."""
    names = itertools.count()

    def write(data, password=None):
        path = tmp_path / f"文書 {next(names)}"
        path.write_bytes(data)
        return Document(path, sniff(data), password)

    return write


@pytest.fixture
def render(decoder, document):
    """Renders a page of the given bytes."""

    def render(data, rule=PAGE_RULE, *, number=1, **options):
        return decoder.render(document(data), number, rule, **options)

    return render


@pytest.fixture
def shows_writing(decoder, document):
    return lambda data, rule=PAGE_RULE: decoder.shows_writing(document(data), 1, rule)
