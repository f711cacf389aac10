"""A deleted document leaves every node's disk within seconds."""

import hashlib
import os
from contextlib import suppress

import psutil
import pytest

from tests.support.documents import text_pdf
from tests.support.waiting import wait_until

# Well below the five minutes for which a large copy may otherwise stay.
SECONDS = 30


def traces(service, name):
    """In the cache, or held open by any of the service's processes, with or without a name."""
    paths = [str(path) for path in (service.directory / "cache/sources").iterdir()]
    for process in service.processes:
        with suppress(psutil.Error):
            for each in (parent := psutil.Process(process.pid), *parent.children()):
                with suppress(OSError):
                    for descriptor in os.scandir(f"/proc/{each.pid}/fd"):
                        with suppress(OSError):
                            paths.append(os.readlink(descriptor))  # noqa: PTH115
    return [path for path in paths if name in path]


@pytest.mark.slow
@pytest.mark.parametrize("padding", [100, 3_000_000], ids=["small", "large"])
@pytest.mark.parametrize("ending", ["deleted", "expired"])
def test_no_process_keeps_a_document_that_is_gone(service, tenant, model, padding, ending):
    model.script = lambda request: "Secret"
    document = text_pdf(["Secret"]).replace(b"%%EOF", b"%%EOF\n%" + os.urandom(8).hex().encode())
    document = document + b" " * padding + document[document.rindex(b"startxref") :]
    job_id, digest = tenant.convert(document)["id"], hashlib.sha256(document).hexdigest()
    assert tenant.get(f"/v1/jobs/{job_id}/pages/1/image").ok

    if ending == "deleted":
        tenant.delete(f"/v1/jobs/{job_id}")
    else:
        service.database.rows("UPDATE jobs SET expires_at = now() WHERE public_id = :id", id=job_id)

    wait_until(lambda: not traces(service, digest), timeout=SECONDS)
