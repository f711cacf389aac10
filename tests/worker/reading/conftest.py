import threading
from contextlib import closing
from dataclasses import fields, replace
from types import SimpleNamespace

import pytest

from pagemill_core.exports.json import written_page
from pagemill_core.page_options import PageOptions
from pagemill_worker.cancellation import Cancellation
from pagemill_worker.decoding.interface import Document
from pagemill_worker.decoding.sandbox.decoder import Decoder
from pagemill_worker.engines.chat_request import Prompt
from pagemill_worker.engines.cpu.engine import CpuEngine
from pagemill_worker.model_client.client import ModelClient
from pagemill_worker.model_client.slots import Slots
from pagemill_worker.pipeline import read_page
from pagemill_worker.profiles.catalogue import load_catalogue
from pagemill_worker.reading.page_run import PageRun
from tests.support.model_server import ScriptedServer
from tests.support.scripts import tesseract_folder

PROFILES = load_catalogue(None)


def described(outcome, meter):
    """The outcome with its page as users get it, and with what it cost."""
    markdown, blocks = written_page(outcome.page)
    return SimpleNamespace(
        **{field.name: getattr(outcome, field.name) for field in fields(outcome)},
        markdown=markdown,
        blocks=tuple(blocks),
        warnings=tuple(outcome.warnings),
        rotation=outcome.page.rotation,
        original_size=outcome.page.size,
        usage=meter.usage,
        stage_seconds=meter.stage_seconds,
    )


@pytest.fixture(scope="session")
def page_decoder():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PAGEMILL_TESSERACT_DIR", tesseract_folder())
        decoder = Decoder(1, timeout_seconds=120, memory_bytes=4 << 30, max_megapixels=300)
    with closing(decoder):
        yield decoder


@pytest.fixture
def model():
    with ScriptedServer(context_size=100_000) as server:
        yield server


@pytest.fixture
def read(page_decoder, model, tmp_path_factory):
    """Reads page 1 of a PDF or PNG with three slots. `changes` alters the profile."""
    server = ModelClient(model.url, timeout_seconds=60, slots=Slots(3))

    def read(file, name="lightonocr-2", *, changes=None, spent=0, cancellation=None, **options):
        profile = replace(PROFILES[name], **{"temperatures": (0.1, 0.4, 0.7), **(changes or {})})
        model.model = profile.weights
        (path := tmp_path_factory.mktemp("page") / "source").write_bytes(file)
        document = Document(path, "application/pdf" if file[:4] == b"%PDF" else "image/png")
        stop = cancellation or Cancellation()
        run = PageRun(
            profile, page_decoder, server, document, 1, PageOptions(**options), stop, spent
        )
        return described(read_page(run), run.meter)

    with closing(server):
        yield read


@pytest.fixture(scope="session")
def cpu_engine():
    return CpuEngine()


@pytest.fixture
def read_with_cpu(read, model, cpu_engine, with_tesseract):
    """With the real engine behind the scripted server."""

    def reply(request):
        pieces = cpu_engine.generate(Prompt.model_validate(request.body), threading.Event())
        return "".join(piece for piece in pieces if isinstance(piece, str))

    model.script = reply
    return lambda file, **options: read(file, "cpu", changes={"temperatures": (0,)}, **options)
