import itertools

import pytest

from pagemill_core.exports.json import written_page
from pagemill_core.storage.file_types import sniff
from pagemill_worker.decoding.interface import Document
from pagemill_worker.decoding.sandbox.operations import Renderer


@pytest.fixture(scope="session")
def renderer():
    return Renderer(100, 60)


@pytest.fixture
def saved(tmp_path):
    names = itertools.count()

    def saved(data, name=None, password=None):
        data = data.encode() if isinstance(data, str) else data
        (path := tmp_path / str(next(names))).write_bytes(data)
        return Document(path, sniff(data, name), password)

    return saved


@pytest.fixture
def pages(renderer, saved):
    def pages(*file, figures=False, **options):
        document = saved(*file, **options)
        numbers = range(1, renderer.survey(document).pages + 1)
        return [renderer.read_native(document, n, {}, figures, ()).page for n in numbers]

    return pages


@pytest.fixture
def read(pages):
    """Each page's markdown."""
    return lambda *file, **options: [written_page(page)[0] for page in pages(*file, **options)]
