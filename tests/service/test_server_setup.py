"""What a worker makes of the label with which Pagemill starts a model server."""

import threading

import pytest

from tests.support.model_server import Hold, ScriptedServer
from tests.support.numbered_pages import numbered_document
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("dialect", "slots", "requests"), [("vllm", 48, 54), ("llamacpp", 3, 3)], ids=str
)
def test_a_worker_fills_the_slots_that_its_server_has(deploy, dialect, slots, requests):
    with ScriptedServer(script=lambda request: Hold(threading.Event()), dialect=dialect) as gpu:
        gpu.label = f"pagemill-{slots}-slots-abc"
        service = deploy(drain_seconds=0).start(gpu, concurrency=None)

        service.new_tenant().submit(numbered_document(requests + 20))

        def loads():
            return [(worker.slots, worker.in_flight) for worker in service.workers()]

        wait_until(lambda: loads() == [(slots, slots)] and gpu.in_flight == requests)
        assert gpu.peak_in_flight == requests


def test_cached_pages_are_kept_apart_by_profile_and_by_the_server_s_setup(deploy, tmp_path):
    profiles = tmp_path / "profiles.toml"
    profiles.write_text(
        '[profiles.fp8]\nbase = "lightonocr-2"\nserve_flags = ["--quantization", "fp8"]'
    )
    document = numbered_document(1)

    def read(model):
        job = tenant.convert(document, model=model)
        (page,) = tenant.pages(job["id"])
        return page["method"], tenant.markdown(job["id"]).split()[-1]

    with (
        ScriptedServer(script=lambda request: "Base") as base,
        ScriptedServer(script=lambda request: "Quantised") as quantised,
    ):
        service = deploy(profiles_file=profiles).start(base)
        service.start_worker(quantised, model="fp8")
        service.wait_for_workers(2)
        tenant = service.new_tenant()
        assert read("lightonocr-2") == ("model", "Base")
        assert read("fp8") == ("model", "Quantised")
        assert read("lightonocr-2") == ("cache", "Base")

        base.stop()
        service.wait_for_workers(1)
        base.label, base.script = "pagemill-4-slots-abc", lambda request: "Tuned"
        base.start()
        service.wait_for_workers(2)
        assert read("lightonocr-2") == ("model", "Tuned")
        assert read("lightonocr-2") == ("cache", "Tuned")
